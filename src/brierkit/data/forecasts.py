"""The two validated tables that readers make and the engine scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from operator import attrgetter

import numpy as np
import polars as pl

from brierkit.arrays import Flags
from brierkit.data.accounts import Counts, Note
from brierkit.errors import InputError, UsageError
from brierkit.options import Options
from brierkit.runtime import InMemory, Parts, cached_property

MOST_ROWS_GATHERED = 50_000_000
NOT_ON_SALE = 1.0  # as a contract's price, which is never worth paying
TIME = pl.Datetime("us", "UTC")
KIND = pl.Enum(["binary", "options", "quantile", "sample", "cdf"])
STATUS = pl.Enum(["resolved", "unresolved", "annulled"])
RECORD = pl.Enum(["answers", "prices", "form", "samples"])

# One row for each forecast, in the order of the input. A column marked optional is absent when
# no row needs it, and null in the rows that do not.
FORECAST_SCHEMA: dict[str, pl.DataType] = {
    "question": pl.UInt32(),  # a row of the questions table
    "forecaster": pl.UInt32(),  # a position in `Forecasts.forecasters`
    "row": pl.UInt32(),  # the row number in its file, as the user sees it
    "rows": pl.UInt32(),  # optional: how many input rows made this forecast; 1 if absent
    # Optional: the kind of record that the row belongs to, which sets its default timing. One
    # forecaster's rows on one question agree on it. Absent means "answers".
    "record": RECORD,
    "time": TIME,  # optional; a null stands from the question's opening
    "until": TIME,  # optional
    "p": pl.Float64(),  # optional: the chance of yes on a binary question
    # Optional: each option's probability in the question's order, summing to 1; or the
    # quantiles, the draws, or the knots of a CDF.
    "values": pl.List(pl.Float64),
    "levels": pl.List(pl.Float64),  # optional: ascending quantile levels, or the CDF at its knots
    # Optional, for quotes and odds: the price of a contract that pays 1 on each outcome, with any
    # spread or margin. The outcomes are no and then yes, or else the options.
    "contract_prices": pl.List(pl.Float64),
}

# One row for each question. Every column is present; what the input does not give is null.
QUESTION_SCHEMA: dict[str, pl.DataType] = {
    "question": pl.String(),  # unique
    "title": pl.String(),  # the wording, where the input has it apart from the id
    "kind": KIND,
    "options": pl.List(pl.String),
    "ordered": pl.Boolean(),  # the order of the options is known, so ordered rules apply
    "status": STATUS,
    "outcome": pl.Float64(),  # 1 or 0, a position in `options`, or a number; null unless resolved
    "opens": TIME,
    "closes": TIME,
    "resolves": TIME,
    "weight": pl.Float64(),  # never null
    "cluster": pl.String(),
}


def values_in(column: pl.Series) -> set[str]:
    """Return the distinct values of an enum column, such as the questions' `kind` or `status`."""
    if len(column) and column.min() == column.max():  # as is usual, and far quicker to tell
        return {column[0]}
    return set(column.unique())


@dataclass(frozen=True, repr=False)
class Forecasts:
    """Forecasts and their questions, checked and ready for any analysis.

    Late rows, repeats, and rows on unresolved or annulled questions are kept: the engine counts
    them. `counts.rows_used` is the number of input rows that the forecasts table stands for.
    """

    forecasts: pl.DataFrame
    questions: pl.DataFrame
    forecasters: pl.Series  # names; one null when the input names nobody
    counts: Counts
    # The input's own columns, row for row beside each table, for grouping and references. Where
    # a forecast has a row per option and a column differs among them, it holds a list.
    forecast_columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    question_columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    # The id (`question`) and `row` of each question that a table of questions lists, in its order.
    listed: pl.DataFrame = field(default_factory=pl.DataFrame)
    roles: Mapping[str, str] = field(default_factory=dict)  # which column played which role
    example: str = ""  # a real row in words, such as "Row 2: 70% that Elm wins; Elm won"
    example_row: int = 0  # by which the parts of a large input choose the same example
    notes: tuple[Note, ...] = ()
    files: tuple[str, ...] = ()  # names only, for messages
    timezone: str = "UTC"  # of times that came without a zone
    bare_dates: bool = False  # every forecast time was a date with no time of day
    priced: bool = False  # the forecasts were read from prices or odds
    from_arrays: bool = False  # they were passed as arrays, so there are no columns to name
    read_options: Options | None = None  # the options that it was read with
    layout: str | None = None  # the export that was recognised
    attachments: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # an export's own tables
    # Input too large for memory lies in parts, each a `Forecasts` of whole questions with codes of
    # its own. The questions here are theirs end to end, and the forecasts have no rows.
    stored: Parts | None = None
    part_sizes: tuple[int, ...] = ()  # in questions

    @property
    def spare_columns(self) -> list[str]:
        """The input's columns that play no role."""
        names = dict.fromkeys(self.question_columns.columns + self.forecast_columns.columns)
        return [name for name in names if name not in self.roles.values()]

    @cached_property
    def is_binary(self) -> Flags:
        """For each question, whether it is a yes/no question. The array is to be read only."""
        kinds = self.questions["kind"]
        if values_in(kinds) == {"binary"}:
            return np.ones(len(kinds), np.bool_)
        return (kinds == "binary").to_numpy()

    @property
    def has_intervals(self) -> bool:
        """Whether its forecasts of numbers were given as a low end, a high end and a confidence."""
        return "low" in self.roles

    @property
    def parts(self) -> Parts:
        """The stored parts of a large input, or else this whole input as one part."""
        return self.stored or InMemory([self])

    @property
    def part_slices(self) -> list[slice]:
        """Each part's rows of the questions table."""
        bounds = accumulate(self.part_sizes or [self.questions.height], initial=0)
        return [slice(*ends) for ends in pairwise(bounds)]

    def in_memory(self) -> "Forecasts":
        """Gather a large input's rows into memory, for work that cannot go part by part."""
        if self.stored is None:
            return self
        if self.counts.rows_used > MOST_ROWS_GATHERED:
            raise UsageError(
                f"This needs all {self.counts.rows_used:,} rows in memory at once, past the limit "
                f"of {MOST_ROWS_GATHERED:,}. Narrow them with --where."
            )
        starts = [rows.start for rows in self.part_slices]
        found = self.stored.gather(_renumbered, self.forecasters, each=starts)
        forecasts, columns = (
            pl.concat(some, how="diagonal_relaxed") for some in zip(*found, strict=True)
        )
        return replace(
            self, forecasts=forecasts, forecast_columns=columns, stored=None, part_sizes=()
        )

    @property
    def unsure_dates(self) -> Note | None:
        """What the reader said, if it could not tell day from month."""
        return next((note for note in self.notes if note.code == "date_order"), None)

    def require_dates(self) -> None:
        """Raise if day and month could not be told apart, which only some results can ignore."""
        if self.unsure_dates:
            raise InputError(self.unsure_dates.message)

    def only(self, questions: pl.Series, reason: str) -> "Forecasts":
        """Keep the marked questions. The others lose their outcomes, and their rows are counted."""
        if questions.all():
            return self
        data = _only(self, questions, reason)
        if self.stored is None:
            return data
        parts = self.stored.map(_only, reason, each=[questions[rows] for rows in self.part_slices])
        dropped = self.counts.rows_used - sum(parts.gather(attrgetter("counts.rows_used")))
        return replace(data, counts=self.counts.excluding(**{reason: dropped}), stored=parts)

    def __repr__(self) -> str:
        return (
            f"Forecasts({self.counts.rows_used:,} rows, {self.questions.height:,} questions, "
            f"{len(self.forecasters):,} forecasters)"
        )


def _only(data: Forecasts, questions: pl.Series, reason: str) -> Forecasts:
    """Do what `Forecasts.only` does, for the rows that are in memory."""
    kept = questions.gather(data.forecasts["question"])
    dropped, columns = data.forecasts.filter(~kept), data.forecast_columns
    rows = int(dropped["rows"].fill_null(1).sum()) if "rows" in dropped else dropped.height
    return replace(
        data,
        forecasts=data.forecasts.filter(kept),
        forecast_columns=columns.filter(kept) if columns.width else columns,
        questions=data.questions.with_columns(
            status=pl.when(questions).then("status").otherwise(pl.lit("annulled", STATUS)),
            outcome=pl.when(questions).then("outcome"),
        ),
        counts=data.counts.excluding(**{reason: rows}),
    )


def _renumbered(part: Forecasts, start: int, names: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a part's forecasts under the whole input's codes, and their own columns."""
    known = names.to_frame("name").with_row_index()
    codes = part.forecasters.to_frame("name").join(
        known, "name", "left", nulls_equal=True, maintain_order="left"
    )
    forecaster = codes["index"].gather(part.forecasts["forecaster"])
    forecasts = part.forecasts.with_columns(pl.col("question") + start, forecaster=forecaster)
    return forecasts, part.forecast_columns
