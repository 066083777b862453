"""The input and output of a platform's `score`, and the steps that all platforms share."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from brierkit.arrays import Ints
from brierkit.data import Counts, Forecasts, Note, plural
from brierkit.engine import Prepared, Protocol
from brierkit.engine.batches import Batch
from brierkit.engine.cells import cell_table
from brierkit.errors import UsageError
from brierkit.platforms import PlatformOptions

# The engine's notes that speak of brierkit's own rules, and so do not apply under a platform's.
OUR_NOTES = ("other_kind", "numeric_rows", "range_scaled", "unanswered_questions")

BatchScores = tuple[pl.DataFrame, Counter[str]]  # a batch's cells, and its unused rows by reason


class Unsupported(UsageError):
    """The data lacks something that a platform's rules need."""


@dataclass(frozen=True)
class Request:
    """The data to score and what the user asked for."""

    data: Forecasts
    protocol: Protocol  # as the user gave it
    options: PlatformOptions
    groups: Ints  # each question's group under --by
    ranked: bool = False  # for a leaderboard
    brief: bool = False  # for --platform all, which needs only FIGURES and no aggregates

    def refuse_board(self, title: str) -> None:
        """Raise if --board is given to `score`, for a platform whose boards only rank."""
        if self.options.board and not self.ranked:
            raise UsageError(f"{title}'s --board chooses a ranking. Use it with `leaderboard`.")


@dataclass(frozen=True)
class Total:
    """Describes one column of a platform's totals for each forecaster."""

    column: str
    title: str
    scale: str
    why: str = ""  # why it differs from a plain Brier score
    higher_is_better: bool = False
    needs: str = ""  # what the data must have for it to have a value
    relative: bool = False  # it compares forecasters, and so is meaningless for one alone


@dataclass(frozen=True)
class AppliedRules:
    """What a platform's open choices came to. A field is empty where there is no choice."""

    rule: str = ""
    timing: str = ""  # such as "last", "midpoint" or "purchases"
    board: str = ""


@dataclass(frozen=True)
class Scores:
    """A platform's scores for each question and forecaster, and how to total them.

    `cells` has `question` (a row of the questions table), `forecaster` (a position in `names`) and
    the platform's figures. Columns that start with an underscore are used only for the totals.
    """

    cells: pl.DataFrame
    names: pl.Series
    counts: Counts
    notes: Sequence[Note]
    totals: Mapping[str, pl.Expr]  # aggregations of one forecaster's cells
    headline: Total  # the total that says who did best
    choices: AppliedRules = field(default_factory=AppliedRules)
    keys: tuple[str, ...] = ()  # further columns of the cells to group the totals by
    finish: Callable[[pl.DataFrame], pl.DataFrame] | None = None  # adds columns to the totals
    rank: pl.Expr | None = None  # ranks the sorted totals, if the platform has its own tie rule
    listed: bool = False  # the cells are the result, and have no totals
    details: Mapping[str, pl.DataFrame] = field(default_factory=dict)


def batch_cells(
    batch: Batch, used: Ints, question: Ints, entrant: Ints, /, **figures: Any
) -> BatchScores:
    """Build a batch's table of cells from arrays, and count the rows that went unused.

    `used` indexes the forecasts that were scored. `question` and `entrant` identify each cell
    within the batch. NaN in a figure becomes null.
    """
    cells = cell_table(batch, question, entrant, **figures).rename({"entrant": "forecaster"})
    return cells, batch.unused_rows(used, "not_at_scored_time")


def engine_notes(prepared: Prepared, scored: str) -> list[Note]:
    """Return the engine's notes that still apply under a platform's rules.

    `scored` says what the platform scores, for the note on rows of other kinds.
    """
    notes = [note for note in prepared.notes() if note.code not in OUR_NOTES]
    if rows := prepared.counts.excluded.get("other_kind"):
        message = f"This platform scores {scored}, which leaves out {plural(rows, 'row')}."
        notes.append(Note("other_kind", message))
    return notes
