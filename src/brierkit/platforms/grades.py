"""Brier.fyi's scores and letter grades, in the 32-bit arithmetic that decides its close cases."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

Singles = NDArray[np.float32]

# The highest Brier score that earns each grade: absolute, and relative to the median.
LIMITS = {
    "S": (0.0001, -0.070),
    "A+": (0.0009, -0.040),
    "A": (0.0064, -0.016),
    "A-": (0.0100, -0.006),
    "B+": (0.0144, -0.004),
    "B": (0.0320, 0.002),
    "B-": (0.0400, 0.003),
    "C+": (0.0576, 0.005),
    "C": (0.1296, 0.010),
    "C-": (0.1600, 0.015),
    "D+": (0.1936, 0.020),
    "D": (0.3136, 0.030),
    "D-": (0.3600, 0.040),
    "F": (1, 1),
}


def scores(rule: str, p: ArrayLike, resolution: ArrayLike) -> Singles:
    """Compute the brier, log or spherical score. For the last two, higher is better."""
    yes, r = np.asarray(p, np.float32), np.asarray(resolution, np.float32)
    no = 1 - yes
    if rule == "brier":
        return np.asarray(np.square(yes - r))
    if rule == "spherical":
        return np.asarray((r * yes + (1 - r) * no) / np.sqrt(yes * yes + no * no))
    with np.errstate(divide="ignore", invalid="ignore"):
        # NumPy's own 32-bit functions round differently from the site's.
        logs = [np.log(side, dtype=np.float64).astype(np.float32) for side in (yes, no)]
        total = np.where(r > 0, r * logs[0], 0) + np.where(r < 1, (1 - r) * logs[1], 0)
    return np.asarray(np.maximum(total, np.finfo(np.float32).min))


def grades(rule: str, score: ArrayLike, relative: bool = False) -> pl.Series:
    """Convert scores to letter grades, or to null where the site gives none.

    A log or spherical score is first converted to the equivalent Brier score, as on the site.
    """
    s = np.atleast_1d(np.asarray(score, np.float32))
    with np.errstate(all="ignore"):
        if rule == "brier":
            brier = s
        elif relative:
            brier = s * (-3 if rule == "log" else -1)
        elif rule == "log":
            brier = np.square(np.exp(s, dtype=np.float64).astype(np.float32) - 1)
        else:
            square = s * s
            brier = np.square((square - np.sqrt(square - square * square)) / (2 * square - 1) - 1)
    column = 1 if relative else 0
    limits = np.array([pair[column] for pair in LIMITS.values()], np.float32)
    return pl.Series([*LIMITS, None]).gather(np.searchsorted(limits, brier))
