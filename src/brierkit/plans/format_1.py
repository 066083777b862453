"""Plans of format 1, which could leave the timing for the data to settle."""

from dataclasses import replace

from brierkit.data import Forecasts
from brierkit.engine import Protocol, prepare
from brierkit.engine.windows import NEVER


def settled_timing(data: Forecasts, protocol: Protocol, comparing: bool) -> Protocol:
    """Give a plan that names no timing the one that its format promised.

    That is by time if half of the answers were updated, or if forecasters are compared on questions
    that have ends. Otherwise it is the first forecast.
    """
    if protocol.every or protocol.at or "time" not in data.forecasts:
        return protocol
    first = replace(protocol, at="first")
    study = prepare(data, replace(first, forecaster=()))
    census = study.census if comparing else study.shown_census()
    has_ends = (study.windows.end[study.in_play] < NEVER).any()
    if (comparing and has_ends) or 0 < census.answers.sum() <= 2 * census.updated.sum():
        return replace(protocol, every="continuous")
    return first
