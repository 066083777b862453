"""What to say of JSON that does not have the shape which its source documents."""

from brierkit.errors import quote

# What a document of the wrong shape raises when it is taken apart.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)


class ShapeError(ValueError):
    """A fault in a document, in words that are meant for the user."""


def explain(error: Exception) -> str:
    """Return the fault behind one of the `MALFORMED` errors, as a clause."""
    if isinstance(error, ShapeError):
        return str(error)
    if isinstance(error, KeyError):
        return f"a record has no {quote(error.args[0])}"
    return "a field holds the wrong kind of value"
