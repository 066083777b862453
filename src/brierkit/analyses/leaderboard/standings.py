"""Standings: one method's ratings under one protocol, turned into ranks.

A *ranking* is the rows that are ranked among each other: those of one `--by` group whom a chain of
shared questions links.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.analyses.leaderboard.discount import discount_lineups
from brierkit.analyses.leaderboard.first_place import is_dense
from brierkit.analyses.leaderboard.methods import Method
from brierkit.analyses.leaderboard.ranks import count_clear_rivals
from brierkit.analyses.leaderboard.ratings import TIE, RatingData, Ratings
from brierkit.analyses.scorecard import Scorecard
from brierkit.arrays import Flags, Floats, Ints, dense, max_by, run_starts
from brierkit.data import plural
from brierkit.engine import Cells, Prepared
from brierkit.engine.groups import Rows
from brierkit.engine.losses import on_reported_scale
from brierkit.engine.relative import own_cells, ranking_cells
from brierkit.errors import UsageError
from brierkit.runtime import cached_property
from brierkit.stats.units import Units

UNSEEN_DIFFERENCE = 5e-5  # scores are shown to four decimals
RANK_COLUMNS = ("rank", "rank_low", "rank_high")


def ranks_by_score(rows: pl.DataFrame) -> bool:
    """Say whether one ranking's rating and adjusted score add nothing to the raw score.

    That is so where everyone answered the same questions at the same moments.
    """
    rated = rows.drop_nulls("rating")
    adjusted, rating, score, evidence = (
        rated[name].to_numpy() for name in ("adjusted", "rating", "score", "evidence")
    )
    if not np.allclose(adjusted, score, rtol=0, atol=UNSEEN_DIFFERENCE):
        return False
    same_shrinkage = np.allclose(evidence, evidence[:1], rtol=UNSEEN_DIFFERENCE, atol=0)
    return same_shrinkage or np.array_equal(rating, adjusted)


@dataclass(frozen=True)
class Standings:
    """The ratings of the result's rows, and all that follows from them."""

    prepared: Prepared  # timed to compare forecasters
    scored: Prepared  # timed as `score` times them, which gives the own cells
    method: Method
    cells: Cells
    rows: Rows
    data: RatingData
    ratings: Ratings
    min_coverage: float

    @classmethod
    def of(cls, prepared: Prepared, method: Method, min_coverage: float) -> "Standings":
        """Score the cells that the method needs, and rate everyone on them."""
        scored, relative = prepared.as_scored(), method.name != "score"
        if relative:
            with_expected_gap = method.name == "adjusted" and is_dense(prepared)
            cells = prepared.cells(ranking_cells, scored.context, method.crowd, with_expected_gap)
        else:
            cells = scored.cells(own_cells)
        rows = prepared.rows(cells.own)
        rated_on = cells.own if cells.matched is None else cells.matched
        data = RatingData.of(prepared, rows, rated_on, relative)
        if relative:
            _check_finite(data.cells["score"])
        if method.name == "adjusted":
            data = discount_lineups(data)
        return cls(prepared, scored, method, cells, rows, data, method.rate(data), min_coverage)

    @cached_property
    def score(self) -> Floats:
        """Each row's raw mean score."""
        own = self.cells.own
        units = Units.of(self.rows.code, own["weight"].to_numpy(), len(self.rows))
        return units.mean(own["score"].to_numpy())

    @cached_property
    def coverage(self) -> Floats:
        """The share of its questions that each row answered. Filled-in cells do not count."""
        prepared, rows = self.prepared, self.rows
        filled_in = self.cells.own["covered"].is_nan().to_numpy()
        answered = np.bincount(rows.code[~filled_in], minlength=len(rows))
        offered = np.bincount(prepared.grouping.question_group[prepared.in_play])
        return answered / offered[rows.question_group]

    @cached_property
    def rated(self) -> Flags:
        """The rows that have a rating."""
        return ~np.isnan(self.ratings.rating)

    @cached_property
    def ranked(self) -> Flags:
        """The rows that have a rating and enough coverage."""
        return self.rated & (self.coverage >= self.min_coverage - TIE)

    @cached_property
    def ranking(self) -> Ints:
        """For each row, the number of its ranking."""
        return dense(self.rows.group * len(self.rows) + self.data.group)[1]

    @cached_property
    def group_number(self) -> Ints:
        """The `group` column: rankings numbered from 1 in each `--by` group, the largest first."""
        _, first_row = np.unique(self.ranking, return_index=True)
        by, size = self.rows.group[first_row], np.bincount(self.ranking, self.rated)
        order = np.lexsort((first_row, -size, by))
        number = np.empty_like(order)
        number[order] = 1 + np.arange(len(order)) - _start_of_run(run_starts(by[order]))
        return number[self.ranking]

    @cached_property
    def in_main_group(self) -> Flags:
        """The ranked rows of the lowest-numbered group that has any, within each `--by` group."""
        by, number = self.rows.group, self.group_number
        lowest = -max_by(by[self.ranked], -number[self.ranked].astype(np.float64), len(by))
        main: Flags = self.ranked & (number == lowest[by])
        return main

    @cached_property
    def rank(self) -> Ints:
        """Each `ranked` row's rank, and 0 for the others. Ties share the better rank."""
        order = self._best_first
        rating = self.ratings.rating[order]
        starts_ranking = run_starts(self.ranking[order])
        starts_tie = starts_ranking.copy()
        starts_tie[1:] |= rating[:-1] < rating[1:] - self._tolerance[1:]
        rank = np.zeros(len(self.rows), np.int64)
        rank[order] = 1 + _start_of_run(starts_tie) - _start_of_run(starts_ranking)
        return rank

    def rank_interval(self) -> tuple[Ints, Ints]:
        """Return the best and the worst rank that each row could truly have.

        They are 1 + the rivals who are clearly better, and the last place − those clearly worse.
        """
        order = self._best_first
        last_place = np.bincount(self.ranking, self.ranked)[self.ranking].astype(np.int64)
        better, worse = np.zeros((2, len(self.rows)), np.int64)
        if len(order):
            better[order], worse[order] = count_clear_rivals(
                self.data, self.ratings, order, self.ranking[order], self._tolerance
            )
        return np.minimum(1 + better, self.rank), np.maximum(last_place - worse, self.rank)

    def table(self) -> pl.DataFrame:
        """Build the leaderboard's columns, with a row for each of `rows` in their order."""
        rank_low, rank_high = self.rank_interval()
        low, high = self._adjusted_limits()
        if self.prepared.protocol.higher_is_better and self.method.unit != "ratio":
            low, high = high, low
        table = self.rows.table(
            rank=self.rank,
            rank_low=rank_low,
            rank_high=rank_high,
            rating=self.on_scale(self.ratings.rating),
            adjusted=self.on_scale(self.ratings.adjusted.value),
            low=self.on_scale(low),
            high=self.on_scale(high),
            evidence=self.data.evidence,
            score=on_reported_scale(self.score, self.prepared.protocol),
            n=np.bincount(self.rows.code, minlength=len(self.rows)),
            coverage=self.coverage,
            could_be_first=rank_low == 1,
            group=self.group_number,
        )
        table = table.with_columns(
            pl.when(pl.Series(self.ranked)).then(pl.col(*RANK_COLUMNS, "could_be_first")),
            pl.when(pl.col("rating").is_not_null()).then("group"),
        )
        first = [*table.columns[: len(self.prepared.protocol.by)], *RANK_COLUMNS]
        rest = [name for name in table.columns if name not in first]
        return pl.DataFrame([table[name] for name in first + rest])

    def on_scale(self, values: Floats, difference: bool = False) -> Floats:
        """Convert figures in the method's unit, or differences of them, to the scale asked for."""
        protocol, unit = self.prepared.protocol, self.method.unit
        if unit == "ratio":
            return values
        if difference or unit == "difference":
            return on_reported_scale(values, protocol) - on_reported_scale(0.0, protocol)
        return on_reported_scale(values, protocol)

    def _adjusted_limits(self) -> tuple[Floats, Floats]:
        """Return the 95% limits of `adjusted`.

        In a ranking where it equals everyone's raw score, they are the limits that `score` gives.
        """
        adjusted = self.ratings.adjusted
        low, high = adjusted.low, adjusted.high
        if self.method.unit != "score":
            return low, high
        with np.errstate(invalid="ignore"):
            is_raw = np.abs(adjusted.value - self.score) <= UNSEEN_DIFFERENCE
        all_raw = np.bincount(self.ranking, ~is_raw)[self.ranking] == 0
        if not all_raw.any():
            return low, high
        raw = Scorecard(self.scored, self.cells, self.rows, pooled=False).score
        return np.where(all_raw, raw.low, low), np.where(all_raw, raw.high, high)

    @cached_property
    def _best_first(self) -> Ints:
        """The ranked rows, by ranking and then by rating."""
        rows = np.flatnonzero(self.ranked)
        return rows[np.lexsort((self.ratings.rating[rows], self.ranking[rows]))]

    @cached_property
    def _tolerance(self) -> Floats:
        """For each of `_best_first`, the difference from another rating that is only rounding."""
        least_size = 0 if self.method.unit == "ratio" else self.score
        size = np.fmax(np.abs(self.ratings.rating), least_size)
        return np.asarray(TIE * np.nan_to_num(size[self._best_first], posinf=0))


def _check_finite(scores: pl.Series) -> None:
    """Raise if any score is infinite, since forecasters are rated against each other's."""
    if infinite := int(scores.is_infinite().sum()):
        raise UsageError(
            f"{plural(infinite, 'answer')} gave 0% to what happened, and an infinite log score "
            "would spoil everyone's rating. Set a --floor, such as 0.001."
        )


def _start_of_run(starts: Flags) -> Ints:
    """Return, for each item, the position at which its run starts."""
    return np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))
