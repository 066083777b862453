"""Old import path, until its users have moved."""

from brierkit.readers.parse.rows import too_many_invalid

__all__ = ["too_many_invalid"]
