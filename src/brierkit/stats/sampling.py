"""Systematic sampling, which thins long histories of forecasts to fit in memory."""

import numpy as np

from brierkit.arrays import Floats, Ints, sum_by

GOLDEN_RATIO = (1 + 5**0.5) / 2  # whose multiples spread evenly between whole numbers


def systematic_weights(run: Ints, weight: Floats, seed: Floats | Ints, rate: float) -> Floats:
    """Move each run's weight onto the items that stand at `rate` evenly spaced points along it.

    `run` rises from 0 in steps of 1, and each has a `seed` that places its first point. A run of no
    more than `rate` items keeps its weights. A rate under 1 keeps that share of the runs.
    """
    total = sum_by(run, weight, len(seed))[run]
    share = weight / total
    passed = np.cumsum(share) - run  # each earlier run's shares sum to 1
    position = rate * passed + ((seed + 1) * GOLDEN_RATIO % 1)[run]
    points = np.floor(position) - np.floor(position - rate * share)
    return np.where(np.bincount(run)[run] > rate, points * total / max(rate, 1), weight)
