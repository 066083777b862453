"""A contest's rules, as a protocol that every analysis can follow."""

from dataclasses import replace

from brierkit.analyses.leaderboard import LeaderboardOptions
from brierkit.data import Forecasts
from brierkit.engine import Protocol, prepare
from brierkit.engine.answers import Treatment
from brierkit.engine.losses import resolve_rule
from brierkit.engine.unresolved import as_if_resolved
from brierkit.errors import UsageError

THROUGH_TIME = [Treatment.SINGLE, Treatment.BY_TIME, Treatment.FIRST, Treatment.PRICES]


def contest_protocol(
    data: Forecasts, asked: Protocol, options: LeaderboardOptions, unfinished: bool = False
) -> Protocol:
    """Add a contest's timing and its filler to a protocol. Raise if an option contradicts them.

    `unfinished` says that more forecasts may yet come, as when a plan is frozen.
    """
    _refuse_other_rules(asked, options)
    if data.counts.rows_used and resolve_rule(asked, data.questions).numeric:
        raise UsageError(
            "--contest counts a skip as equal chances, which forecasts of numbers do not have. "
            "Drop --contest."
        )
    protocol = replace(asked, before_first="uniform")
    if asked.at or asked.timing:
        return protocol
    if "time" in data.forecasts or "record" in data.forecasts:
        # Without times, the default timing refuses the repeats that a contest settles by row order.
        at = None if "time" in data.forecasts else "last"
        census = prepare(as_if_resolved(data), replace(asked, before_first="skip", at=at)).census
        if census.only(Treatment.SAMPLES):
            return replace(protocol, timing="samples")
        moving = census.answers if unfinished else census.updated
        if "time" in data.forecasts and not asked.deadline and moving[THROUGH_TIME].any():
            raise UsageError(
                "These forecasts can be updated through time, so --contest needs to know which "
                "one counts. Close the entries with --deadline 2025-06-01, or name a moment in "
                "each question, such as --at 7d (before its close) or --at last."
            )
    return replace(protocol, timing="form")


def _refuse_other_rules(asked: Protocol, options: LeaderboardOptions) -> None:
    """Raise for an option that chooses the forecasts, the filler or the ranking in another way."""
    clashes = {
        "--every": asked.every,
        "--max-age": asked.max_age,
        "--after-close": asked.after_close and not asked.at,
        "--timing": asked.timing in ("answers", "prices"),
        "--before-first": asked.before_first not in ("skip", "uniform"),
        "--method": options.method not in (None, "score"),
        "--stability": options.stability,
    }
    for flag, clashing in clashes.items():
        if clashing:
            raise UsageError(
                "--contest ranks by the plain mean of one entry each, with a skip as equal "
                f"chances. That leaves no room for {flag}. Leave out one of the two."
            )
