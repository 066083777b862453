"""Old import path, until its users have moved."""

from brierkit.readers.options import AmbiguityError as UnsettledError
from brierkit.readers.parse.dialect import infer_dialect as settle

__all__ = ["UnsettledError", "settle"]
