"""Scores of arrays, one for each case. The outcome comes first, and lower is better."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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

if not TYPE_CHECKING:
    # The command imports this package for the engine's formulas alone.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'brierkit.rules' has no attribute {name!r}")
        homes = (import_module(f"{__name__}.{m}") for m in ("quantiles", "distributions", "events"))
        globals()[name] = next(getattr(home, name) for home in homes if hasattr(home, name))
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
