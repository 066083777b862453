"""Folds for judging whatever is fitted out of sample.

A unit of evidence is never split. With dates, each fold is judged by a fit to the units whose
outcomes were known before any of its forecasts were made (forward chaining). Without them, it is
judged by a fit to all the other folds (cross-validation).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Flags, Floats, Ints

FOLDS = 10
UNJUDGED = -1


@dataclass(frozen=True)
class Timeline:
    """When each item's forecast was made, and when its outcome became known."""

    made: Ints
    known: Ints

    def take(self, chosen: Ints) -> "Timeline":
        """Select some items."""
        return Timeline(self.made[chosen], self.known[chosen])

    def of_units(self, unit: Ints, units: int) -> "Timeline":
        """Date each unit by its items' first forecast and last outcome."""
        made = np.full(units, np.iinfo(np.int64).max)
        known = np.full(units, np.iinfo(np.int64).min)
        np.minimum.at(made, unit, self.made)
        np.maximum.at(known, unit, self.known)
        return Timeline(made, known)


@dataclass(frozen=True)
class Folds:
    """Which units each fit may use, and which it judges.

    Units in one stratum are used by the same fits, so their data can be summed before fitting.
    """

    fold: Ints  # for each unit: the fit that judges it, or UNJUDGED
    stratum: Ints  # for each unit
    training: Flags  # (fits, strata): the strata that each fit may use
    in_time: bool  # forward chaining, and not cross-validation

    @classmethod
    def of(
        cls,
        units: int,
        timeline: Timeline | None = None,
        count: int = FOLDS,
        fingerprints: Floats | None = None,
    ) -> "Folds":
        """Split units into at most `count` folds of about equal size.

        Units are dealt at random, with a fixed seed, if there is no timeline or if it leaves over
        half of them with nothing to learn from, as when a contest's forecasts are made together.
        With `fingerprints`, they are put in order by those first, so that the order of the input
        only breaks ties. Any order gives a deal that is equally random.
        """
        if timeline is not None and units:
            chained = cls._chained(timeline, count)
            if 2 * np.count_nonzero(chained.fold != UNJUDGED) >= units:
                return chained
        stratum = np.random.default_rng(0).permutation(units) % count
        if fingerprints is not None:
            stratum[np.argsort(fingerprints, kind="stable")] = stratum.copy()
        if units < 2:
            return cls(np.full(units, UNJUDGED), stratum, np.empty((0, 1), np.bool_), in_time=False)
        return cls(stratum, stratum, ~np.eye(min(count, units), dtype=np.bool_), in_time=False)

    @classmethod
    def _chained(cls, timeline: Timeline, count: int) -> "Folds":
        """Cut units into folds by when they were made. Those made together stay together."""
        quantiles = np.arange(count) * len(timeline.made) // count
        starts = np.unique(np.sort(timeline.made)[quantiles])
        fold = np.searchsorted(starts, timeline.made, "right") - 1
        # A unit's stratum is the first fold that starts after its outcome was known.
        stratum = np.searchsorted(starts, np.maximum(timeline.known, timeline.made), "right")
        first = int(stratum.min())
        training = np.arange(len(starts) + 1) <= np.arange(first, len(starts))[:, None]
        return cls(np.maximum(fold - first, UNJUDGED), stratum, training, in_time=True)

    def splits(self) -> Iterator[tuple[Flags, Flags]]:
        """Mark the units to fit to and the units to judge, for each fit."""
        for fold, strata in enumerate(self.training):
            yield strata[self.stratum], self.fold == fold


def fingerprints_of(p: Floats, weight: Floats) -> Floats:
    """Make keys that order cases by their forecasts, and add up over a unit.

    `p` is shaped (cases,), or (options, cases) with NaN for the options that a case lacks.
    """
    rows = np.nan_to_num(np.atleast_2d(p))
    said = np.sqrt(np.arange(len(rows)) + np.pi) @ rows
    # The sine keeps apart units whose chances have the same sum. Whole numbers add up exactly.
    keys = weight / weight.max(initial=1e-300) * (2 + np.sin(said))
    return np.asarray(np.rint(keys * 2**28))
