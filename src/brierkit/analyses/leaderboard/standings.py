"""Standings: one method's ratings under one protocol, turned into ranks."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.analyses.intervals import TAIL
from brierkit.analyses.leaderboard.discount import discounted
from brierkit.analyses.leaderboard.field import TIE, Field, Ratings
from brierkit.analyses.leaderboard.first_place import is_dense
from brierkit.analyses.leaderboard.methods import METHODS, Method
from brierkit.analyses.leaderboard.ranks import clear_rivals
from brierkit.analyses.scorecard import Scorecard
from brierkit.analyses.units import Units
from brierkit.arrays import Flags, Floats, Ints, dense, max_by, run_starts
from brierkit.data import plural
from brierkit.engine import Cells, Prepared
from brierkit.engine.groups import Rows
from brierkit.engine.losses import shown
from brierkit.engine.relative import own_cells, ranking_cells
from brierkit.errors import UsageError
from brierkit.runtime import cached_property

UNSEEN_DIFFERENCE = 5e-5  # scores are shown to four decimals


def ranks_by_score(rows: pl.DataFrame) -> bool:
    """Whether one ranking's rating and adjusted score say nothing that the raw score does not.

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
    prepared: Prepared  # timed to compare forecasters
    scored: Prepared  # timed as `score` times them, which gives the own cells
    method: Method
    cells: Cells
    rows: Rows
    field: Field
    ratings: Ratings
    min_coverage: float

    @classmethod
    def of(cls, prepared: Prepared, name: str, min_coverage: float) -> "Standings":
        method = METHODS[name]
        scored = prepared.as_scored()
        if name == "score":
            cells = scored.cells(own_cells)
        else:
            with_expected_gap = name == "adjusted" and is_dense(prepared)
            cells = prepared.cells(ranking_cells, scored.setup, method.crowd, with_expected_gap)
        rows = prepared.rows(cells.own)
        basis = cells.own if cells.matched is None else cells.matched
        field = Field.of(prepared, rows, basis, contested=name != "score")
        if name != "score" and (ruined := int(field.cells["score"].is_infinite().sum())):
            raise UsageError(
                f"{plural(ruined, 'answer')} gave 0% to what happened, and an infinite log score "
                "would spoil everyone's rating. Set a --floor, such as 0.001."
            )
        if name == "adjusted":
            field = discounted(field)
        return cls(prepared, scored, method, cells, rows, field, method.rate(field), min_coverage)

    @property
    def scaled(self) -> bool:
        """Whether the ratings are ratios to those of the forecaster named as the reference."""
        return self.method.unit == "ratio" and self.prepared.setup.reference.source == "rival"

    @cached_property
    def score(self) -> Floats:
        own = self.cells.own
        units = Units.of(self.rows.code, own["weight"].to_numpy(), len(self.rows))
        return units.mean(own["score"].to_numpy())

    @cached_property
    def coverage(self) -> Floats:
        prepared, rows, filled = self.prepared, self.rows, self.cells.own["covered"].is_nan()
        own = rows.code[~filled.to_numpy()] if filled.any() else rows.code
        offered = np.bincount(prepared.grouping.question_group[prepared.in_play])
        return np.bincount(own, minlength=len(rows)) / offered[rows.question_group]

    @cached_property
    def ranked(self) -> Flags:
        return ~np.isnan(self.ratings.rating) & (self.coverage >= self.min_coverage - TIE)

    @cached_property
    def board(self) -> Ints:
        """For each row, a number shared by those that it is ranked among."""
        return dense(self.rows.group * len(self.rows) + self.field.group)[1]

    @cached_property
    def in_main_group(self) -> Flags:
        """The ranked rows of the lowest-numbered group that has any, within each `--by` group."""
        by, number = self.rows.group, self._group_number()
        lowest = -max_by(by[self.ranked], -number[self.ranked].astype(np.float64), len(by))
        main: Flags = self.ranked & (number == lowest[by])
        return main

    @cached_property
    def rank(self) -> Ints:
        """Ties share the better rank. Only the `ranked` rows' entries mean anything."""
        order, rank = self._order, np.zeros(len(self.rows), np.int64)
        rating, first = self.ratings.rating[order], run_starts(self.board[order])
        fresh, position = first.copy(), np.arange(len(order))
        fresh[1:] |= rating[:-1] < rating[1:] - self._rounding[1:]
        ahead = np.maximum.accumulate(position * fresh) - np.maximum.accumulate(position * first)
        rank[order] = 1 + ahead
        return rank

    def rank_interval(self) -> tuple[Ints, Ints]:
        """From one more than those clearly better, to the last place less those clearly worse."""
        size = np.bincount(self.board, self.ranked)[self.board].astype(np.int64)
        cleared = np.zeros((2, len(size)), np.int64)
        if len(order := self._order):
            cleared[:, order] = clear_rivals(
                self.field, self.ratings, order, self.board[order], self._rounding
            )
        return np.minimum(1 + cleared[0], self.rank), np.maximum(size - cleared[1], self.rank)

    def table(self) -> pl.DataFrame:
        """A row for each of `rows`, in their order."""
        ratings = self.ratings
        rank_low, rank_high = self.rank_interval()
        low, high = self._limits()
        if self.prepared.protocol.higher_is_better and self.method.unit != "ratio":
            low, high = high, low
        table = self.rows.table(
            rank=self.rank,
            rank_low=rank_low,
            rank_high=rank_high,
            rating=self.on_scale(ratings.rating),
            adjusted=self.on_scale(ratings.adjusted.value),
            low=self.on_scale(low),
            high=self.on_scale(high),
            evidence=self.field.evidence,
            score=shown(self.score, self.prepared.protocol),
            n=np.bincount(self.rows.code, minlength=len(self.rows)),
            coverage=self.coverage,
            could_be_first=rank_low == 1,
            group=self._group_number(),
        )
        ranks = ["rank", "rank_low", "rank_high"]
        table = table.with_columns(
            pl.when(pl.Series(self.ranked)).then(pl.col(*ranks, "could_be_first")),
            pl.when(pl.col("rating").is_not_null()).then("group"),
        )
        by = table.columns[: len(self.prepared.protocol.by)]
        first = [*by, *ranks]
        return pl.DataFrame(
            [table[c] for c in first + [c for c in table.columns if c not in first]]
        )

    def on_scale(self, values: Floats, difference: bool = False) -> Floats:
        """Figures in the method's unit, on the scale that the reader asked for."""
        protocol, unit = self.prepared.protocol, self.method.unit
        if unit == "ratio":
            return values
        origin = shown(0.0, protocol) if difference or unit == "difference" else 0.0
        return shown(values, protocol) - origin

    def _limits(self) -> tuple[Floats, Floats]:
        """The 95% limits of `adjusted`. On a board where it is the raw score, the scorecard's."""
        low, high = self.ratings.adjusted.limits(TAIL)
        if self.method not in (METHODS["adjusted"], METHODS["score"]):
            return low, high
        with np.errstate(invalid="ignore"):
            is_raw = np.abs(self.ratings.adjusted.value - self.score) <= UNSEEN_DIFFERENCE
        is_raw &= np.bincount(self.board, ~is_raw)[self.board] == 0
        if not is_raw.any():
            return low, high
        raw = Scorecard(self.scored, self.cells, self.rows, pooled=False).score
        return np.where(is_raw, raw.low, low), np.where(is_raw, raw.high, high)

    @cached_property
    def _order(self) -> Ints:
        """The ranked rows, by board and then by rating."""
        rows = np.flatnonzero(self.ranked)
        return rows[np.lexsort((self.ratings.rating[rows], self.board[rows]))]

    @cached_property
    def _rounding(self) -> Floats:
        """For each of those, the gap from another rating that is only rounding."""
        size = np.fmax(
            np.abs(self.ratings.rating), 0 if self.method.unit == "ratio" else self.score
        )
        return np.asarray(TIE * np.nan_to_num(size[self._order], posinf=0))

    def _group_number(self) -> Ints:
        """Boards numbered from 1 within each `--by` group, the largest first."""
        rated = ~np.isnan(self.ratings.rating)
        _, first = np.unique(self.board, return_index=True)
        by, size = self.rows.group[first], np.bincount(self.board, rated)
        order = np.lexsort((first, -size, by))
        position = np.arange(len(order))
        number = np.empty_like(order)
        number[order] = 1 + position - np.maximum.accumulate(position * run_starts(by[order]))
        return number[self.board]
