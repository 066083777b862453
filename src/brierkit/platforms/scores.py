"""What a platform is asked, and what it answers."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from brierkit.arrays import Ints
from brierkit.data import Counts, Forecasts, Note, plural
from brierkit.engine import Prepared, Protocol
from brierkit.engine.batches import Batch
from brierkit.errors import UsageError, quote
from brierkit.platforms import PlatformOptions

LISTED_DIFFERENCES = 10
OUR_NOTES = ("other_kind", "numeric_rows", "range_scaled", "unanswered_questions")

Part = tuple[pl.DataFrame, Counter[str]]  # a shard's cells, and its rows that went unscored


class Unsupported(UsageError):
    """The data lacks something that a platform's rules need."""


@dataclass(frozen=True)
class Request:
    data: Forecasts
    protocol: Protocol  # as the user gave it
    options: PlatformOptions
    groups: Ints  # each question's group under --by
    ranked: bool = False  # for a leaderboard
    brief: bool = False  # only the platform's FIGURES are wanted, and only people's

    def refuse_board(self, title: str) -> None:
        """For a platform whose boards change nothing but the ranking."""
        if self.options.board and not self.ranked:
            raise UsageError(f"{title}'s --board chooses a ranking. Use it with `leaderboard`.")


@dataclass(frozen=True)
class Figure:
    """One of a platform's totals, as it is set beside the others."""

    column: str
    title: str
    scale: str
    why: str  # it differs from a plain Brier score
    higher_is_better: bool = False
    needs: str = ""  # what is missing where it has no value
    relative: bool = False  # to other forecasters, and so meaningless for one alone


@dataclass(frozen=True)
class Scores:
    """`cells` has `question` (a row of the questions table), `forecaster` (a position in `names`)
    and the platform's figures. Columns that start with an underscore serve only the totals."""

    cells: pl.DataFrame
    names: pl.Series
    counts: Counts
    notes: Sequence[Note]
    words: Mapping[str, str]  # topic: sentence
    totals: Mapping[str, pl.Expr]  # of one forecaster's cells
    headline: Figure  # the total that says who did best
    keys: tuple[str, ...] = ()  # columns of the cells that keep totals apart
    finish: Callable[[pl.DataFrame], pl.DataFrame] | None = None  # figures made from the totals
    rank: pl.Expr | None = None  # of totals in order, where ties do not simply share a place
    listed: bool = False  # the cells are the result, and have no totals
    details: Mapping[str, pl.DataFrame] = field(default_factory=dict)


def sweep(
    prepared: Prepared, function: Callable[..., Part], *arguments: Any
) -> tuple[pl.DataFrame, Counts]:
    """Every shard's cells, merged, and the account of the input's rows."""
    parts = prepared.map(function, *arguments)
    excluded = sum((unscored for _, unscored in parts), Counter[str]())
    return pl.concat([cells for cells, _ in parts]), prepared.counts.excluding(**excluded)


def part(batch: Batch, used: Ints, question: Ints, entrant: Ints, /, **figures: Any) -> Part:
    """A shard's cells, given which of its forecasts were used. NaN is no figure."""
    keys = {"question": batch.windows.id[question], "forecaster": entrant}
    return pl.DataFrame(keys | figures, nan_to_null=True), unused(batch, used, "not_at_scored_time")


def unused(batch: Batch, used: Ints, reason: str) -> Counter[str]:
    """The rows that a shard had left out, and under `reason` those of its other forecasts."""
    left = np.ones(len(batch.question), dtype=np.bool_)
    left[used] = False
    return Counter(batch.excluded) + Counter({reason: batch.count_rows(left)})


def study_notes(prepared: Prepared, scored: str) -> list[Note]:
    """The study's notes, less those that speak of our own rules or are reworded here."""
    notes = [note for note in prepared.notes() if note.code not in OUR_NOTES]
    if rows := prepared.counts.excluded.get("other_kind"):
        message = f"This platform scores {scored}, which leaves out {plural(rows, 'row')}."
        notes.append(Note("other_kind", message))
    return notes


def beside_ours(
    exported: pl.DataFrame, cells: pl.DataFrame, names: pl.Series, data: Forecasts
) -> pl.DataFrame:
    """An export's scores on the questions that were read, each beside its cell and `computed`."""
    ids = data.questions["question"]
    ours = cells.with_columns(
        question=ids.gather(cells["question"]), forecaster=names.gather(cells["forecaster"])
    )
    figures = [name for name in exported["figure"].unique() if name in cells]
    wanted = pl.col("question").is_in(ids.implode()) & pl.col("figure").is_in(figures)
    both = exported.filter(wanted).join(
        ours, ["question", "forecaster"], "left", maintain_order="left"
    )
    own = [pl.when(pl.col("figure") == name).then(name) for name in figures]
    return both.with_columns(computed=pl.coalesce(*own, pl.lit(None, pl.Float64)))


def reproduced(
    checked: pl.DataFrame, beyond: int = 0
) -> tuple[list[Note], dict[str, pl.DataFrame]]:
    """Report on an export's own scores, given `question`, `forecaster`, `figure`, `exported`,
    `computed` and whether they `agree`. `beyond` counts more that its forecasts cannot give."""
    if checked.is_empty() or (checked := checked.drop_nulls("exported")).is_empty():
        return [], {}
    differences = checked.filter(~pl.col("agree").fill_null(False))
    differences = differences.select("question", "forecaster", "figure", "exported", "computed")
    total, differing = checked.height, differences.height
    message = f"Reproduced {total - differing:,} of the export's {plural(total + beyond, 'score')}."
    if beyond:
        message += f" It lacks the forecasts behind {beyond:,} of them."
    notes = [Note("reproduced", message)]
    if differing:
        shown = [
            f"{quote(row['question'])}, {quote(row['forecaster'] or 'you')}, {row['figure']}: "
            f"exported {row['exported']:.9g}, computed "
            + ("none" if row["computed"] is None else f"{row['computed']:.9g}")
            for row in differences.head(LISTED_DIFFERENCES).to_dicts()
        ]
        more = differing - len(shown)
        rest = f"; and {more:,} more, marked under --per-question" if more else ""
        notes.append(Note("scores_differ", f"These differ: {'; '.join(shown)}{rest}."))
    return notes, {"differences": differences}
