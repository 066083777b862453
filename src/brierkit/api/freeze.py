import os
from dataclasses import dataclass, replace
from typing import Any

from brierkit import readers
from brierkit.analyses.leaderboard import LeaderboardOptions
from brierkit.analyses.leaderboard.methods import default_method
from brierkit.api.intake import takes
from brierkit.api.scale import ExecutionOptions, load
from brierkit.engine import Protocol
from brierkit.errors import UsageError, quote
from brierkit.files import replacing
from brierkit.options import Options, option
from brierkit.plans.plan import Plan
from brierkit.readers import ReadOptions


@dataclass(frozen=True, kw_only=True)
class FreezeOptions(Options):
    as_of: str | None = option(
        None,
        "Seal the forecasts up to this moment. Default: that of the latest forecast.",
        metavar="TIME",
    )
    method: str | None = option(None, **vars(LeaderboardOptions.specs()["method"]))
    min_coverage: float = option(0.0, **vars(LeaderboardOptions.specs()["min_coverage"]))


@takes(FreezeOptions, Protocol, ReadOptions, ExecutionOptions)
def freeze(source: object, output: str | os.PathLike[str] | None = None, **options: Any) -> Plan:
    """Freeze the rules, questions and forecasts so far in a plan, to score under with --plan."""
    own, protocol, reading = (
        FreezeOptions.take(options),
        Protocol.take(options),
        ReadOptions.take(options),
    )
    data = load(source, reading, ExecutionOptions.take(options), protocol, unfinished=True)
    as_of = None if own.as_of is None else readers.parse_moment(own.as_of, data.timezone)
    if own.as_of is not None and as_of is None:
        raise UsageError(f"--as-of cannot be {quote(own.as_of)}. Give a time, as 2025-06-01 12:00.")
    plan = Plan.freeze(data, protocol, as_of, own.method, own.min_coverage)
    if own.method is None and plan.protocol.rule:  # or else the kind of forecast is yet unknown
        plan = replace(plan, ranking=plan.ranking | {"method": default_method(plan.protocol)})
    if output is not None:
        with replacing(output) as path:
            path.write_text(plan.text(), "utf-8", newline="\n")
    return plan
