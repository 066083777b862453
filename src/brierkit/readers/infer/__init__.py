"""From sheets to a reading: which column plays which role, and in what shape."""
