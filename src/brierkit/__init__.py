"""brierkit tells you how good your probability forecasts are."""

from importlib import import_module
from typing import TYPE_CHECKING

from brierkit.errors import (
    AmbiguousInputError,
    BrierkitError,
    BrokenPlanError,
    InputError,
    UsageError,
)

if TYPE_CHECKING:
    from brierkit import rules
    from brierkit.api.calibration import calibration
    from brierkit.api.compare import compare
    from brierkit.api.fetch import fetch
    from brierkit.api.freeze import freeze
    from brierkit.api.horizons import horizons
    from brierkit.api.intake import read
    from brierkit.api.leaderboard import leaderboard
    from brierkit.api.metrics import brier_score, brier_skill_score, decompose, log_score, scorer
    from brierkit.api.report import report
    from brierkit.api.result import Result
    from brierkit.api.score import score
    from brierkit.api.tidy import tidy
    from brierkit.data import Forecasts
    from brierkit.engine import Protocol

__all__ = [
    "AmbiguousInputError",
    "BrierkitError",
    "BrokenPlanError",
    "Forecasts",
    "InputError",
    "Protocol",
    "Result",
    "UsageError",
    "brier_score",
    "brier_skill_score",
    "calibration",
    "compare",
    "decompose",
    "fetch",
    "freeze",
    "horizons",
    "leaderboard",
    "log_score",
    "read",
    "report",
    "rules",
    "score",
    "scorer",
    "tidy",
]

# Names load on first use, so that each job pays only for the libraries it needs. One that is not
# listed here lives in the module of `api` that has its name.
_HOMES = {
    "Forecasts": "data",
    "Protocol": "engine",
    "Result": "api.result",
    "read": "api.intake",
    **dict.fromkeys(
        ["brier_score", "brier_skill_score", "log_score", "decompose", "scorer"], "api.metrics"
    ),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "rules":
            return import_module("brierkit.rules")
        if name == "__version__":
            return import_module("importlib.metadata").version("brierkit")
        if name not in __all__:
            raise AttributeError(f"module 'brierkit' has no attribute {name!r}")
        home = import_module(f"brierkit.{_HOMES.get(name, f'api.{name}')}")
        return globals().setdefault(name, getattr(home, name))


def __dir__() -> list[str]:
    return __all__
