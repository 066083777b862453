"""Score forecasts by each platform's own rules, as a thin layer on the engine.

Each platform has a module with `TITLE`, `ACCEPTS` (the options that its rules leave open), `BOARDS`
(its leaderboards), `FIGURES` (the totals that `--platform all` shows) and `score(request) ->
Scores`. `summary` turns those scores into findings, and `views/documents/platform_methods.py`
states each method in words.

Only names and options are declared here, so that other jobs import no platform's module.
"""

from dataclasses import dataclass

from brierkit.options import Options, option

NAMES = (
    "metaculus",
    "fatebook",
    "good-judgment",
    "confido",
    "brier-fyi",
    "forecastbench",
    "manifold",
)


@dataclass(frozen=True, kw_only=True)
class PlatformOptions(Options):
    """Which platform's rules to score by, and the choices that those rules leave open."""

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
