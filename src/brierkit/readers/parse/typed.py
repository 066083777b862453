"""Old import path, until its users have moved."""

from brierkit.readers.parse.cleanup import spelling_keys, without_totals

__all__ = ["spelling_keys", "without_totals"]
