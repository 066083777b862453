"""The public functions: each ties readers, an analysis and views together."""
