"""Limits on input, each well above real use. `docs/files.md` states them."""

from brierkit.errors import InputError

EXPANDED_BYTES = 4 * 2**30
EXPANSION_RATIO = 200  # applies only beyond FREELY_EXPANDED_BYTES
FREELY_EXPANDED_BYTES = 64 * 2**20
ARCHIVE_FILES = 200_000
JSON_DEPTH = 64
COLUMNS = 20_000
OPTIONS = 10_000
CELL_CHARACTERS = 1_000_000
EMPTY_CELLS = 50_000_000  # in a table that is nearly all empty
EMPTY_WORKBOOK_CELLS = 5_000_000  # each takes about 100 bytes while a workbook is read
YAML_ALIAS_VALUES = 1_000_000  # what a file's aliases may stand for, in all

_STRAY_CELLS = "Remove stray cells far to the right of the table or below it."


def check(name: str, count: int, limit: int, what: str, remedy: str) -> None:
    """Raise if a count is past its limit. `what` names the things counted."""
    if count > limit:
        raise InputError(f"{name} is past the limit of {limit:,} {what}. {remedy}")


def most_expanded(packed_bytes: int) -> int:
    """Return how many bytes a packed file of this size may unpack to."""
    return min(EXPANDED_BYTES, max(FREELY_EXPANDED_BYTES, EXPANSION_RATIO * packed_bytes))


def check_expansion(name: str, packed_bytes: int, expanded_bytes: int) -> None:
    """Raise if a packed file unpacks to too many bytes."""
    what = "bytes unpacked from a file of its size"
    check(name, expanded_bytes, most_expanded(packed_bytes), what, "Unpack it yourself first.")


def check_grid(name: str, cells: int, stored: int, remedy: str = _STRAY_CELLS) -> None:
    """Raise if a table is huge and over 95% empty.

    A file pays only for the cells that it stores, but a table holds the whole grid.
    """
    if cells > 20 * stored:
        check(name, cells, EMPTY_CELLS, "cells in a nearly empty table", remedy)


def check_workbook(name: str, cells: int, stored: int) -> None:
    """Raise if a sheet of a workbook is huge and over 95% empty."""
    if cells > 20 * stored:
        check(name, cells, EMPTY_WORKBOOK_CELLS, "cells in a nearly empty sheet", _STRAY_CELLS)


def check_columns(name: str, count: int) -> None:
    """Raise if a table has too many columns."""
    check(name, count, COLUMNS, "columns", "Save it with a row for each forecast.")


def too_deep(name: str) -> InputError:
    """Make the error for a document that is nested too deeply."""
    return InputError(
        f"{name} is past the limit of {JSON_DEPTH} levels of nesting. "
        "It needs a flat list of records."
    )
