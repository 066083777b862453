"""The calculator's grid, and the CSV file that it stands for.

The score on the page, the report and the download all come from that one file.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import polars as pl

from brierkit.errors import UsageError
from brierkit.readers import Upload
from brierkit.readers.parse import cells
from brierkit.readers.parse.cleanup import spelling_keys
from brierkit.runtime import cached_property
from brierkit.views.formats import spreadsheet_safe

MOST_ROWS = 500
FILE_NAME = "forecasts.csv"
FIRST_ROW = 2  # of the file, under its header

# Each column's header in the file, and its label on the page.
BASIC_COLUMNS = {"question": "Question", "p": "Chance", "outcome": "Happened"}
OPTIONAL_COLUMNS = {
    "category": "Category",
    "benchmark": "Benchmark",
    "time": "Made on",
    "closes": "Closes",
}
# The values of --reference and --at that the page offers. An empty one is the default.
REFERENCES = {"": "The base rate", "uniform": "Always 50%", "benchmark": "The benchmark column"}
TIMINGS = {
    "": "Whatever suits the rows",
    "first": "First forecast",
    "last": "Last forecast",
    "1h": "1 hour before the close",
    "24h": "24 hours before the close",
    "7d": "7 days before the close",
    "30d": "30 days before the close",
}

Row = dict[str, str]


@dataclass(frozen=True)
class Grid:
    """The rows that hold anything, by their numbers, and the choices of how to score them."""

    rows: dict[int, Row]  # each has a text for every one of `columns`
    columns: tuple[str, ...]
    reference: str = ""
    at: str = ""

    @classmethod
    def of(cls, state: dict[str, Any]) -> Self:
        """Check the state that the page sent, and keep the columns that it shows."""
        rows, shown = state.get("rows"), state.get("columns", [])
        reference, at = state.get("reference", ""), state.get("at", "")
        if not isinstance(rows, list) or not all(map(_is_row, rows)):
            raise UsageError("Send 'rows', each an object whose values are text.")
        if len(rows) > MOST_ROWS:
            raise UsageError(f"The grid holds {MOST_ROWS} rows. For more, score a file.")
        if not isinstance(shown, list) or reference not in [*REFERENCES] or at not in [*TIMINGS]:
            raise UsageError("Send 'columns', 'reference' and 'at' as the page offers them.")
        columns = (*BASIC_COLUMNS, *(name for name in OPTIONAL_COLUMNS if name in shown))
        filled = {}
        for number, row in enumerate(rows, 1):
            texts = {name: one_line(row.get(name, "")) for name in columns}
            if any(texts.values()):
                filled[number] = texts
        return cls(filled, columns, reference, at)

    def column(self, name: str) -> list[str]:
        """Return a column's cells, which are empty if it is not shown."""
        return [row.get(name, "") for row in self.rows.values()]

    def has(self, name: str) -> bool:
        """Say whether any cell of a column is filled."""
        return name in self.columns and any(row[name] for row in self.rows.values())

    @cached_property
    def numbers(self) -> dict[int, int]:
        """The grid's number for each row of the file, which leaves out the empty ones."""
        return dict(enumerate(self.rows, FIRST_ROW))

    @property
    def checkpoint(self) -> str | None:
        """How long before the close the forecasts are scored, such as "24h", if that is chosen."""
        return None if self.at in ("", "first", "last") else self.at

    @property
    def options(self) -> dict[str, Any]:
        """The choices as the library's keywords. An empty benchmark column is no reference yet."""
        options = {"reference": self.reference, "at": self.at}
        if self.reference == "benchmark" and not self.has("benchmark"):
            del options["reference"]
        return {name: value for name, value in options.items() if value}

    @cached_property
    def table(self) -> pl.DataFrame:
        """The filled columns, with what the grid's headings imply written into the cells."""
        written = {name: self.column(name) for name in self.columns}
        written["question"] = self._named_questions()
        written["outcome"] = list(map(_plain_outcome, written["outcome"]))
        for name in written.keys() & {"p", "benchmark"}:
            written[name] = [f"{text}%" if bare_value(text) > 1 else text for text in written[name]]
        return pl.DataFrame(
            pl.Series(name, [text or None for text in texts], pl.String)
            for name, texts in written.items()
            if name in ("p", "outcome") or self.has(name)
        )

    @cached_property
    def csv(self) -> str:
        """The file's text. Its byte order mark tells a spreadsheet that it is UTF-8."""
        return "\ufeff" + spreadsheet_safe(self.table).write_csv()

    @property
    def file(self) -> Upload:
        """The file, as a reader takes it."""
        return Upload(FILE_NAME, self.csv.encode())

    @cached_property
    def questions(self) -> list[list[int]]:
        """The numbers of each question's rows. Spellings that the reader merges are one."""
        if "question" not in self.table:
            return [[number] for number in self.rows]
        found: dict[str, list[int]] = {}
        for number, key in zip(self.rows, spelling_keys(self.table["question"]), strict=True):
            found.setdefault(key, []).append(number)
        return list(found.values())

    def _named_questions(self) -> list[str]:
        """Return the questions, with a name of its own for each that was left empty."""
        typed = self.column("question")
        names = [text or f"Row {number}" for number, text in zip(self.rows, typed, strict=True)]
        return made_distinct(names, [not text for text in typed])


def _is_row(row: object) -> bool:
    return isinstance(row, dict) and all(isinstance(text, str) for text in row.values())


def one_line(text: str) -> str:
    """Fit text for a cell: valid Unicode, on one line, with no stray spaces."""
    return " ".join(text.encode(errors="replace").decode().split())


@lru_cache(maxsize=4096)
def bare_value(text: str) -> float:
    """Return the number in a cell that states no unit, or NaN for any other cell."""
    value, spelling = cells.number(text)
    return value if spelling <= cells.BARE else math.nan


@lru_cache(maxsize=4096)
def _plain_outcome(text: str) -> str:
    """Write an open outcome as a blank, and 1 and 0 as words, which no row of totals has."""
    if math.isnan(cells.meaning(text, {})):
        return ""
    return {"1": "yes", "0": "no"}.get(cells.word_key(text), text)


def made_distinct(names: Sequence[str], may_change: Sequence[bool]) -> list[str]:
    """Number the names that may change, as in "Rain (2)", where the reader would merge them."""
    keys = spelling_keys(pl.Series(names, dtype=pl.String)).str.to_lowercase().to_list()
    taken = {key for key, free in zip(keys, may_change, strict=True) if not free}
    distinct = list(names)
    for place, key in enumerate(keys):
        if not may_change[place]:
            continue
        copy, suffix = 1, ""
        while key + suffix in taken:
            copy += 1
            suffix = f" ({copy})"
        taken.add(key + suffix)
        distinct[place] += suffix
    return distinct
