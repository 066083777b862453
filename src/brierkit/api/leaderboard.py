from typing import Any

from brierkit.analyses import leaderboard as analysis
from brierkit.analyses.leaderboard import LeaderboardOptions
from brierkit.api.intake import COMMON, intake, load_plan, takes
from brierkit.api.platforms import PlatformOptions, on_platform
from brierkit.api.result import Result
from brierkit.errors import UsageError


@takes(LeaderboardOptions, PlatformOptions, *COMMON)
def leaderboard(source: object, **options: Any) -> Result:
    """Rank forecasters fairly, whichever questions they answered, and say who could be first."""
    if (result := on_platform(source, options, ranked=True)) is not None:
        return result
    rank_as_planned(options)
    own = LeaderboardOptions.take(options)
    return Result.of(analysis.leaderboard(*intake(source, options, name_by_file=True), own))


def rank_as_planned(options: dict[str, Any]) -> None:
    """Put a plan's way of ranking among `options`, which may repeat it but not change it."""
    if options.get("plan") is None:
        return
    plan, asked = load_plan(options["plan"]), LeaderboardOptions.take(dict(options))
    for name, planned in plan.ranking.items():
        if options.get(name) is not None and getattr(asked, name) != planned:
            raise UsageError(
                f"The plan fixes the ranking. Drop {asked.flag(name)}, or drop --plan."
            )
    options.update(plan.ranking, plan=plan)
