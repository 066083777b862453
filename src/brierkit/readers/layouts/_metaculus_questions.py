"""The questions of a Metaculus download, and where on its range a number falls."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from brierkit.arrays import Floats
from brierkit.readers.layouts import File, ReadOptions, Sheet
from brierkit.readers.layouts._exports import (
    Fault,
    blank,
    check_rows,
    parse_flags,
    parse_times,
    stack_files,
)
from brierkit.readers.parse import cells
from brierkit.readers.parse.times import times

ID, TYPE, OPTIONS = "Question ID", "Question Type", "MC Options (All)"
OPENS, CLOSES, ENDS = "Open Time", "Scheduled Close Time", "Actual Close Time"
KNOWN, REVEAL, WEIGHT = "Resolution Known Time", "CP Reveal Time", "Question Weight"
BOUNDS, RANGE = ("Lower Bound", "Upper Bound"), "Continuous Range"
FLAGS = ("Open Lower Bound", "Open Upper Bound", "Include Bots in Aggregates")
KINDS = {"binary": "binary", "multiple_choice": "options"}
KINDS |= dict.fromkeys(["numeric", "date", "discrete"], "cdf")
BEYOND = {"below_lower_bound": -np.inf, "above_upper_bound": np.inf}
LONGEST_LIST = 100_000  # characters
DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Questions:
    """The rows of question_data.csv, and the facts parsed from each.

    `facts` has `kind`, `annulled`, `options`, `slot` (the outcome's position in a vector of
    masses), `x` (a numeric outcome's place on the scale, from 0 to 1) and `ratio` (the scale's last
    step over its first, which is 1 if it is linear).
    """

    sheet: Sheet
    facts: pl.DataFrame

    @classmethod
    def of(cls, files: Sequence[File], reading: ReadOptions) -> Self:
        """Parse and check question_data.csv, keeping the last row for each id."""
        timing = (OPENS, CLOSES, ENDS, KNOWN, REVEAL)
        required = (ID, "Question Title", TYPE, OPTIONS, *BOUNDS, RANGE, *FLAGS, *timing)
        sheet = stack_files(
            files, (*required, "Resolution", WEIGHT), ["Post ID"], {"MC Options": OPTIONS}
        )
        sheet = sheet.filter(pl.col(ID).is_last_distinct())
        kind = sheet.frame[TYPE].str.to_lowercase().replace_strict(KINDS, default=None)
        check_rows(
            sheet, [*blank(ID, TYPE, WEIGHT), Fault(kind.is_null(), TYPE, "is no known type")]
        )
        typed = parse_times(sheet, reading, *timing, ends=(CLOSES, ENDS, KNOWN))
        frame = sheet.frame.with_columns(*typed, *(parse_flags(sheet, name) for name in FLAGS))
        sheet = Sheet(sheet.name, frame, sheet.places)

        said = pl.col("Resolution")
        options = pl.Series(list(map(_labels, frame[OPTIONS])), dtype=pl.List(pl.String))
        facts = frame.select(said, kind=kind, options=options)
        facts = facts.with_columns(
            annulled=said.str.to_lowercase().is_in(["annulled", "ambiguous"])
        )
        facts = facts.with_columns(pl.col("annulled").fill_null(False))
        facts = facts.with_columns(pl.when(~pl.col("annulled")).then(said))
        labelled = [
            labels.index(text) if labels and text in labels else None
            for text, labels in facts.select(said, "options").iter_rows()
        ]
        yes = said.str.to_lowercase().replace_strict({"no": 0, "yes": 1}, default=None)
        slot = pl.when(kind == "binary").then(yes).otherwise(pl.Series(labelled, dtype=pl.Int64))
        facts = facts.with_columns(*_scales(sheet, kind, facts["Resolution"]), slot=slot)
        unplaced = facts.select(said.is_not_null() & pl.coalesce("slot", "x").is_null()).to_series()
        unlisted = (kind == "options") & (facts["options"].list.len().fill_null(0) < 2)
        faults = [
            Fault(unlisted, OPTIONS, "is not a list of labels"),
            Fault(unplaced, "Resolution", "is no outcome of this question"),
        ]
        check_rows(sheet, faults)
        return cls(sheet, facts)


def _labels(text: str | None) -> list[str] | None:
    """Parse a Python list of text without running it. Return None for anything else."""
    if text and len(text) <= LONGEST_LIST:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            found = ast.literal_eval(text)
            if isinstance(found, list) and all(isinstance(label, str) for label in found):
                return [label.encode().decode().strip() for label in found]
    return None


def list_item(text: pl.Expr) -> pl.Expr:
    """Trim an item of a printed Python list, in which NumPy 2 writes 0.4 as np.float64(0.4)."""
    return text.str.strip_chars().str.strip_prefix("np.float64(").str.strip_suffix(")")


def _scales(sheet: Sheet, kind: pl.Series, resolution: pl.Series) -> list[pl.Series]:
    """Compute `x` and `ratio` for each numeric question.

    The download does not say which scales are logarithmic, so that is told from the middle point of
    the range.
    """
    numeric, frame = (kind == "cdf").to_numpy(), sheet.frame
    dated = frame[TYPE].str.to_lowercase() == "date"

    def amounts(column: pl.Series) -> Floats:
        """Parse numbers, or for a date question seconds since 1970."""
        values = cells.numbers(column).values.copy()
        seconds = times(column.filter(dated), "UTC").values.to_physical() / 1e6
        values[dated.to_numpy()] = seconds.to_numpy()
        return np.where(numeric, values, np.nan)

    points = frame[RANGE].str.extract(r"^\[(.*)\]$").str.split(",")
    low, high = (amounts(frame[name]) for name in BOUNDS)
    point = list_item(pl.lit(points).list.get(100, null_on_oob=True)).str.strip_chars("'")
    middle = amounts(pl.select(point).to_series())
    # Dates lose their time of day, which must not be taken for a bend in the scale.
    slack = np.where(dated, DAY_SECONDS, 2e-10 * (high - low))
    linear = np.abs(middle - (low + high) / 2) <= slack
    inside_bounds = linear | ((low < middle) & (middle < high))
    faults = [
        Fault(pl.Series(numeric & np.isnan(low)), BOUNDS[0], "is not a bound"),
        Fault(pl.Series(numeric & ~(high > low)), BOUNDS[1], "is not above the lower bound"),
        Fault(pl.Series(numeric & ~inside_bounds), RANGE, "does not run between the bounds"),
    ]
    check_rows(sheet, faults)
    beyond = resolution.replace_strict(BEYOND, default=None, return_dtype=pl.Float64).to_numpy()
    share = np.where(numeric & np.isinf(beyond), beyond, (amounts(resolution) - low) / (high - low))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(linear, 1, ((high - middle) / (middle - low)) ** 2)
        inside = (share > 0) & (share < 1) & ~linear
        x = np.where(inside, np.log1p(share * (ratio - 1)) / np.log(ratio), share)
    return [pl.Series("x", x, nan_to_null=True), pl.Series("ratio", ratio, nan_to_null=True)]


def share_of_range(x: pl.Expr) -> pl.Expr:
    """Convert a place on a question's scale, linear or logarithmic, to a share of its range."""
    ratio = pl.col("ratio")
    return pl.when(ratio == 1).then(x).otherwise((ratio.pow(x) - 1) / (ratio - 1))
