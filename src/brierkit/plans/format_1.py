"""Support for plans of format 1, so that they give the same figures as when they were frozen."""

from dataclasses import replace

import polars as pl

from brierkit.data import Forecasts
from brierkit.engine import Protocol, prepare
from brierkit.engine.windows import NEVER
from brierkit.readers import ReadOptions


def stored_reading(reading: ReadOptions) -> ReadOptions:
    """Ask for the reading of format 1, with the options that were then the defaults."""
    under_one = {"percent": "percent", None: "fraction"}.get(reading.unit)
    return replace(reading, format_1=True, keep_row_order=True, under_one=under_one)


def default_timing(data: Forecasts, protocol: Protocol, comparing: bool) -> Protocol:
    """Fill in format 1's default timing, for a plan that names none.

    The default is continuous scoring if at least half of the answers were updated, or if
    forecasters are compared on questions that have ends. Otherwise it is the first forecast.
    """
    if protocol.every or protocol.at or "time" not in data.forecasts:
        return protocol
    first = replace(protocol, at="first")
    prepared = prepare(data, replace(first, forecaster=()))
    census = prepared.census if comparing else prepared.shown_census()
    has_ends = (prepared.windows.end[prepared.in_play] < NEVER).any()
    half_updated = 0 < census.answers.sum() <= 2 * census.updated.sum()
    if (comparing and has_ends) or half_updated:
        return replace(protocol, every="continuous")
    return first


def with_stored_resolutions(data: Forecasts, both: pl.DataFrame) -> tuple[Forecasts, pl.DataFrame]:
    """Restore the plan's resolution time where its close is now read as the resolution.

    `both` has the plan's record of each question, and today's with the suffix `_now`. It is
    returned with the same correction.
    """
    reread = pl.col("closes_now").is_null() & (pl.col("resolves_now") == pl.col("closes"))
    stored = pl.coalesce(pl.when(reread).then("resolves"), "resolves_now")
    both = both.with_columns(resolves_now=stored)
    resolves = pl.col("question").replace_strict(
        both["id"], both["resolves_now"], default=pl.col("resolves")
    )
    return replace(data, questions=data.questions.with_columns(resolves=resolves)), both
