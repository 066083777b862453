"""From bytes or Python objects to sheets: rows under a header."""
