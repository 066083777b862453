"""Old import path, until its users have moved."""

from brierkit.readers.options import AmbiguityError as UnsettledError

__all__ = ["UnsettledError"]
