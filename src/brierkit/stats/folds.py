"""Folds for judging whatever is fitted out of sample.

A unit of evidence is never split. With dates, each fold is judged by a fit to earlier units alone
(forward chaining). Without them, it is judged by a fit to all the other folds (cross-validation).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Flags, Ints

FOLDS = 10


@dataclass(frozen=True)
class Folds:
    """An assignment of units to folds. It depends on no outcome."""

    fold: Ints  # for each unit, from 0
    count: int
    in_time: bool  # the folds follow each other in time, so the first is never judged

    @classmethod
    def of(cls, units: int, dates: Ints | None = None, count: int = FOLDS) -> "Folds":
        """Split units into at most `count` folds of about equal size.

        `dates` has each unit's date, and units of one date stay together. If there are no dates,
        or over half of the units share one, units are dealt at random with a fixed seed.
        """
        if dates is not None and units:
            _, date, sizes = np.unique(dates, return_inverse=True, return_counts=True)
            if 2 * sizes.max() <= units:
                earlier = np.cumsum(sizes) - sizes
                used, fold = np.unique(earlier * count // units, return_inverse=True)
                return cls(fold[date], len(used), in_time=True)
        fold = np.random.default_rng(0).permutation(units) % count
        return cls(fold, min(count, units), in_time=False)

    def training_folds(self, fold: int) -> list[int]:
        """List the folds that may be fitted to, when this one is judged."""
        if self.in_time:
            return list(range(fold))
        return [other for other in range(self.count) if other != fold]

    def splits(self) -> Iterator[tuple[Flags, Flags]]:
        """Mark the units to fit to and the units to judge, for each fold that can be judged."""
        for fold in range(self.count):
            if training := self.training_folds(fold):
                yield np.isin(self.fold, training), self.fold == fold


def unit_dates(unit: Ints, dates: Ints, units: int) -> Ints:
    """Date each unit by the latest of its items' dates."""
    latest = np.full(units, np.iinfo(np.int64).min)
    np.maximum.at(latest, unit, dates)
    return latest
