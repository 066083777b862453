"""Old import path, until its users have moved."""

from brierkit.readers.pipeline import InputTables as Found
from brierkit.readers.pipeline import find_tables

__all__ = ["Found", "find_tables"]
