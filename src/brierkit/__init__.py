"""brierkit tells you how good your probability forecasts are."""

from importlib import import_module
from typing import TYPE_CHECKING

from brierkit.errors import BrierkitError, BrokenPlanError, InputError, UsageError

if TYPE_CHECKING:
    from brierkit import rules
    from brierkit.api.intake import read
    from brierkit.api.result import Result
    from brierkit.api.score import score
    from brierkit.data import Forecasts
    from brierkit.engine import Protocol

__all__ = [
    "BrierkitError",
    "BrokenPlanError",
    "Forecasts",
    "InputError",
    "Protocol",
    "Result",
    "UsageError",
    "read",
    "rules",
    "score",
]

# Names load on first use, so that each job pays only for the libraries it needs.
_HOMES = {
    "Forecasts": "data",
    "Protocol": "engine",
    "Result": "api.result",
    "read": "api.intake",
    **dict.fromkeys(
        ["brier_score", "brier_skill_score", "log_score", "decompose", "scorer"], "api.metrics"
    ),
}
_ANALYSES = (
    "score",
    "calibration",
    "leaderboard",
    "compare",
    "horizons",
    "report",
    "tidy",
    "freeze",
    "fetch",
)
_HOMES |= {name: f"api.{name}" for name in _ANALYSES}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "rules":
            return import_module("brierkit.rules")
        if name not in _HOMES:
            raise AttributeError(f"module 'brierkit' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"brierkit.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
