"""Net benefit (Vickers and Elkin, 2006) at every threshold, with its interval.

At threshold t, acting on a case gains 1 if the event happens, and loses t / (1 − t) if not. A
*strategy* is given by each case's level: it acts at that many of the lowest thresholds. So all the
thresholds share one pass over the cases.
"""

from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Floats, Ints, ratio, run_starts, stable_order, sum_by
from brierkit.runtime import cached_property
from brierkit.stats.intervals import Estimate, Pair, Tail, share_of_sums
from brierkit.stats.units import Units

ROUNDING = 1e-12  # so that a forecast of 1 − 0.9 reaches a threshold of 0.1


def levels(p: Floats, thresholds: Floats) -> Ints:
    """Count the rising thresholds at which each forecast leads to action, which is when p ≥ t."""
    return np.searchsorted(thresholds - ROUNDING, p, side="right")


@dataclass(frozen=True)
class Decisions:
    """Cases to decide on. Every figure is shaped (rows, thresholds)."""

    thresholds: Floats
    units: Units
    row: Ints  # for each case
    outcome: Ints  # for each case: 1 if the event happened
    weight: Floats  # for each case, on the scale of the units' weights

    @classmethod
    def of(
        cls,
        thresholds: Floats,
        row: Ints,
        rows: int,
        outcome: Ints,
        weight: Floats,
        key: Ints | None,
    ) -> "Decisions":
        """Group the cases into units of evidence. `key` is that of `Units.of`."""
        weight = weight / (weight.max(initial=0) or 1)
        return cls(thresholds, Units.of(row, weight, rows, key), row, outcome, weight)

    @property
    def odds(self) -> Floats:
        """What a false alarm loses at each threshold."""
        return self.thresholds / (1 - self.thresholds)

    @cached_property
    def never(self) -> Ints:
        """The strategy of never acting."""
        return np.zeros(len(self.row), np.int64)

    @cached_property
    def always(self) -> Ints:
        """The strategy of always acting."""
        return np.full(len(self.row), len(self.thresholds))

    def rates(self, strategy: Ints) -> Floats:
        """Compute the shares of all cases that are false alarms, and that are hits."""
        return ratio(self._by_outcome(strategy, self.weight), self.units.total_weight[:, None])

    def gains(self, strategy: Ints, rival: Ints, at: int) -> Floats:
        """Compute what a strategy gains over a rival on each case, at one threshold's position."""
        acts = (strategy > at).astype(np.float64) - (rival > at)
        return acts * np.where(self.outcome, 1, -self.odds[at])

    def difference(self, strategy: Ints, rival: Ints) -> Estimate:
        """Estimate a strategy's net benefit minus a rival's, with the interval of `bounded_mean`.

        The interval allows for either outcome of any case on which the two differ.
        """
        units, odds = self.units, self.odds
        both, ones = np.minimum(strategy, rival), np.ones(len(self.row))
        agreed = self._acting(self.row, both, ones)
        only_own = self._acting(self.row, strategy, ones) > agreed
        only_rival = self._acting(self.row, rival, ones) > agreed
        least = -np.maximum(only_own * odds, only_rival)
        width = np.maximum(only_own, only_rival * odds) - least

        def total(weight: Floats) -> Floats:
            """Sum the gains by weight. Where the strategies agree, no rounding error is left."""
            alarms, hits = self._by_outcome(strategy, weight) - self._by_outcome(rival, weight)
            return np.where(width > 0, hits - odds * alarms, 0)

        unit_weight = units.weight if units.of_cell is None else units.weight[units.of_cell]
        count, sum_w, sum_ww = (
            each[:, None] for each in (units.count, units.total_weight, units.squares)
        )
        sum_wx, sum_wwx = total(self.weight), total(self.weight * unit_weight)
        sum_wwxx = self._squared_gains(strategy, rival)
        # The same sums for u = (x − least) / width, which lies from 0 to 1.
        scale = np.where(width > 0, width, 1)
        sums = np.broadcast_arrays(
            count,
            sum_w,
            sum_ww,
            np.maximum(sum_wx - least * sum_w, 0) / scale,
            (sum_wwx - least * sum_ww) / scale,
            (sum_wwxx - 2 * least * sum_wwx + least**2 * sum_ww) / scale**2,
        )
        value = ratio(sum_wx, sum_w)

        def limits(tail: Tail) -> Pair:
            _, *shares = share_of_sums(np.reshape(sums, (len(sums), -1)), float(tail))
            low, high = (least + width * share.reshape(width.shape) for share in shares)
            return np.minimum(low, value), np.maximum(high, value)

        return Estimate(value, limits)

    def _acting(self, group: Ints, level: Ints, values: Floats, each_row: int = 1) -> Floats:
        """Sum each group's values over the items whose level acts at each threshold."""
        groups, span = self.units.size * each_row, len(self.thresholds) + 1
        by_level = sum_by(group * span + level, values, groups * span).reshape(groups, span)
        return np.cumsum(by_level[:, :0:-1], axis=1)[:, ::-1]

    @cached_property
    def _outcome_and_row(self) -> Ints:
        return self.outcome * self.units.size + self.row

    def _by_outcome(self, strategy: Ints, values: Floats) -> Floats:
        """Sum values over the false alarms, and over the hits."""
        sums = self._acting(self._outcome_and_row, strategy, values, each_row=2)
        return sums.reshape(2, self.units.size, len(self.thresholds))

    def _squared_gains(self, strategy: Ints, rival: Ints) -> Floats:
        """Sum over the units the square of each one's weighted gain."""
        odds, unit = self.odds, self.units.of_cell
        if unit is None or len(unit) == len(self.units.row):
            either, both = np.maximum(strategy, rival), np.minimum(strategy, rival)
            squares = self.weight**2
            alarms, hits = self._by_outcome(either, squares) - self._by_outcome(both, squares)
            return np.asarray(hits + odds**2 * alarms)

        # As the threshold falls past a case's level, its unit's net hits H or false alarms F
        # change. The gain is H − odds·F, so the changes in H², HF and F² give every square.
        unit, level = np.tile(unit, 2), np.concatenate([strategy, rival])
        order = stable_order(unit, -level)
        unit, level = unit[order], level[order]
        change = np.concatenate([self.weight, -self.weight])[order]
        hit = change * np.tile(self.outcome, 2)[order]
        changes = np.array([hit, change - hit])
        after = np.cumsum(changes, axis=1)
        starts = np.flatnonzero(run_starts(unit))
        after -= np.repeat((after - changes)[:, starts], np.diff(starts, append=len(unit)), axis=1)
        before, row = after - changes, self.units.row[unit]
        hh, hf, ff = (
            self._acting(row, level, after[i] * after[j] - before[i] * before[j])
            for i, j in ((0, 0), (0, 1), (1, 1))
        )
        return np.asarray(hh - 2 * odds * hf + odds**2 * ff)
