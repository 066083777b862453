"""One module for each command that is not an analysis. Each defines `command`."""
