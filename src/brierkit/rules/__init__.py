"""Scores of arrays, one for each case. The outcome comes first, and lower is better.

The formulas are in `events`, `quantiles`, `distributions` and `isotonic`, and those that the
engine shares are in `probability`. `registry` describes each rule that `--rule` can name.
`inputs`, `labels` and `probability_cases` convert and check the arguments, and `runner` and
`compiled` apply a formula to them.
"""

from brierkit.rules.distributions import crps_cdf, crps_ensemble, crps_normal
from brierkit.rules.events import brier, brier_ensemble, elementary, log, rps, spherical
from brierkit.rules.quantiles import interval, quantile, wis

__all__ = [
    "brier",
    "brier_ensemble",
    "crps_cdf",
    "crps_ensemble",
    "crps_normal",
    "elementary",
    "interval",
    "log",
    "quantile",
    "rps",
    "spherical",
    "wis",
]


def __dir__() -> list[str]:
    return __all__
