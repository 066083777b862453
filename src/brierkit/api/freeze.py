"""Freezing a tournament's rules, questions and forecasts in a plan."""

import os
from dataclasses import dataclass, replace
from typing import Unpack

from brierkit import readers
from brierkit.analyses.contest import contest_protocol
from brierkit.analyses.leaderboard import LeaderboardOptions
from brierkit.analyses.leaderboard.methods import default_method
from brierkit.api.keywords import MethodChoice, ProtocolKeywords, RuleChoice
from brierkit.api.loading import ExecutionOptions, Source, load
from brierkit.api.registry import accepts, all_keywords
from brierkit.engine import Protocol
from brierkit.errors import UsageError, quote
from brierkit.files import replacing
from brierkit.options import Options, Text, Texts, option
from brierkit.plans.plan import Plan
from brierkit.readers import ReadOptions


@dataclass(frozen=True, kw_only=True)
class FreezeOptions(Options):
    """What a plan fixes besides the protocol: the moment that it seals, and the ranking."""

    as_of: str | None = option(
        None,
        "Seal the forecasts up to this moment. Default: that of the latest forecast.",
        metavar="TIME",
    )
    contest: bool = LeaderboardOptions.same_option("contest")
    method: str | None = LeaderboardOptions.same_option("method")
    min_coverage: float = LeaderboardOptions.same_option("min_coverage")


@accepts(FreezeOptions, Protocol, ReadOptions, ExecutionOptions)
def freeze(
    source: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    questions: Source | None = None,
    columns: Texts | None = None,
    where: Texts | None = None,
    rule: RuleChoice | None = None,
    at: Text | None = None,
    reference: str | float | None = None,
    forecaster: Texts | None = None,
    by: Texts | None = None,
    as_of: Text | None = None,
    contest: bool = False,
    method: MethodChoice | None = None,
    min_coverage: float | None = None,
    **options: Unpack[ProtocolKeywords],
) -> Plan:
    """Freeze the rules, questions and forecasts so far in a plan, to score under later.

    Parameters
    ----------
    source, questions, columns, where, rule, at, reference, forecaster, by
        As in `score`. The questions need no outcomes yet.
    output
        The file to write, such as "plan.toml". Without it, the plan is only returned.
    as_of
        Seal the forecasts up to this moment. The default is that of the latest forecast.
    contest, method, min_coverage
        As in `leaderboard`.
    **options
        Any other option of `brierkit freeze --help-all`, with underscores for dashes.

    Returns
    -------
    Plan
        Give it, or its file, to any analysis as `plan=`. Its `checksum` is what to publish.

    Examples
    --------
    >>> import brierkit as bk
    >>> entries = {"question": ["rain", "snow"], "p": [0.7, 0.4], "outcome": [None, None]}
    >>> plan = bk.freeze(entries, rule="log")
    >>> resolved = entries | {"outcome": ["yes", "no"]}
    >>> round(bk.score(resolved, plan=plan).rows["score"][0], 4)
    0.4338
    """
    keywords = all_keywords(locals())
    own_options = FreezeOptions.from_keywords(keywords)
    protocol = Protocol.from_keywords(keywords)
    reading = ReadOptions.from_keywords(keywords)
    data = load(
        source, reading, ExecutionOptions.from_keywords(keywords), protocol, unfinished=True
    )
    moment = None
    if own_options.as_of is not None:
        moment = readers.parse_moment(own_options.as_of, data.timezone)
        if moment is None:
            raise UsageError(
                f"--as-of cannot be {quote(own_options.as_of)}. Give a time, as 2025-06-01 12:00."
            )
    ranking = LeaderboardOptions.from_keywords(keywords)
    if ranking.contest:
        protocol = contest_protocol(data, protocol, ranking, unfinished=True)
    plan = Plan.freeze(data, protocol, moment, _fixed(ranking))
    # Without a rule, the kind of forecast is not known yet, and nor is its default method.
    if plan.ranking["method"] is None and plan.protocol.rule:
        plan = replace(plan, ranking=plan.ranking | {"method": default_method(plan.protocol)})
    if output is not None:
        with replacing(output) as path:
            path.write_text(plan.text(), "utf-8", newline="\n")
    return plan


def _fixed(ranking: LeaderboardOptions) -> dict[str, object]:
    """Choose what a plan stores of the leaderboard's options."""
    if ranking.contest:
        return {"contest": True, "method": "score", "min_coverage": ranking.min_coverage}
    return {"contest": None, "method": ranking.method, "min_coverage": ranking.min_coverage}
