"""brierkit tells you how good your probability forecasts are."""

from importlib import import_module
from typing import TYPE_CHECKING

from brierkit.api import analyses as _analyses
from brierkit.api.analyses import *  # noqa: F403 (score, and every other registered analysis)
from brierkit.errors import AmbiguousInputError as AmbiguousInputError
from brierkit.errors import BrierkitError as BrierkitError
from brierkit.errors import BrokenPlanError as BrokenPlanError
from brierkit.errors import InputError as InputError
from brierkit.errors import UsageError as UsageError

# These names load on first use, so that each job pays only for the libraries it needs.
_LAZY_NAMES = {
    "Forecasts": "data",
    "Protocol": "engine",
    "RecalibrationMap": "analyses.recalibration.maps",
    "Result": "api.result",
    "brier_score": "api.metrics",
    "brier_skill_score": "api.metrics",
    "calibration_error": "api.calibration_error",
    "decompose": "api.metrics",
    "fetch": "api.fetch",
    "freeze": "api.freeze",
    "log_score": "api.metrics",
    "read": "api.loading",
    "report": "api.report",
    "scorer": "api.metrics",
    "tidy": "api.tidy",
}

if TYPE_CHECKING:
    from brierkit import rules as rules
    from brierkit.analyses.recalibration.maps import RecalibrationMap as RecalibrationMap
    from brierkit.api.calibration_error import calibration_error as calibration_error
    from brierkit.api.fetch import fetch as fetch
    from brierkit.api.freeze import freeze as freeze
    from brierkit.api.loading import read as read
    from brierkit.api.metrics import brier_score as brier_score
    from brierkit.api.metrics import brier_skill_score as brier_skill_score
    from brierkit.api.metrics import decompose as decompose
    from brierkit.api.metrics import log_score as log_score
    from brierkit.api.metrics import scorer as scorer
    from brierkit.api.report import report as report
    from brierkit.api.result import Result as Result
    from brierkit.api.tidy import tidy as tidy
    from brierkit.data import Forecasts as Forecasts
    from brierkit.engine import Protocol as Protocol
else:
    __all__ = ["AmbiguousInputError", "BrierkitError", "BrokenPlanError", "InputError"]
    __all__ += ["UsageError", "rules", *_LAZY_NAMES, *_analyses.ANALYSES]

    def __getattr__(name: str) -> object:
        """Import a public name the first time that it is used."""
        if name == "rules":
            return import_module("brierkit.rules")
        if name == "__version__":
            return import_module("importlib.metadata").version("brierkit")
        if name not in _LAZY_NAMES:
            raise AttributeError(f"module 'brierkit' has no attribute {name!r}")
        module = import_module(f"brierkit.{_LAZY_NAMES[name]}")
        return globals().setdefault(name, getattr(module, name))

    def __dir__() -> list[str]:
        return __all__
