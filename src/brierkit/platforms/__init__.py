"""Each platform's own scoring, as a thin layer on the engine.

A platform's module has `TITLE`, `ACCEPTS` (the options that it leaves open), `BOARDS`, `FIGURES`
and `score(request)`. Only its name and options are declared here, so that other jobs load none.
"""

from dataclasses import dataclass

from brierkit.options import Options, option

NAMES = (
    *("metaculus", "fatebook", "good-judgment", "confido"),
    *("brier-fyi", "forecastbench", "manifold"),
)


@dataclass(frozen=True, kw_only=True)
class PlatformOptions(Options):
    platform: str | None = option(
        None, "Score by a platform's own rules, or by all side by side.", choices=(*NAMES, "all")
    )
    board: str | None = option(
        None, "Which of the platform's leaderboards, where it has several.", metavar="NAME"
    )
    spot: str | None = option(
        None, "Metaculus: the moment of the spot scores, written like --at.", metavar="WHEN"
    )
    outsider: tuple[str, ...] = option(
        (), "Metaculus: score this forecaster but keep them out of the crowd.", metavar="NAME"
    )
    community: bool = option(False, "Metaculus: list the community prediction through time.")
    as_of: str | None = option(
        None, "Fatebook: the day that the recent record counts back from.", metavar="DATE"
    )
    ordinal: bool = option(False, "Good Judgment: score options whose order is known as ordered.")
    whole_first_day: bool = option(False, "Good Judgment: skip a first day that is not whole.")
    first_of_day: bool = option(False, "Good Judgment: score a day's first forecast, not its last.")
    criterion: str | None = option(
        None, "Brier.fyi: which probability to score. Default: midpoint.", metavar="NAME"
    )
    released: tuple[str, ...] = option(
        (), "ForecastBench: when a model was released.", metavar="MODEL=DATE"
    )
