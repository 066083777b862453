"""The public functions. Each loads its input, runs an analysis and returns a result."""
