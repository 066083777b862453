from typing import Any

from brierkit.analyses import leaderboard as analysis
from brierkit.analyses.leaderboard import LeaderboardOptions
from brierkit.api.intake import COMMON, intake, takes
from brierkit.api.platforms import PlatformOptions, on_platform
from brierkit.api.result import Result


@takes(LeaderboardOptions, PlatformOptions, *COMMON)
def leaderboard(source: object, **options: Any) -> Result:
    """Rank forecasters fairly, whichever questions they answered, and say who could be first."""
    if (result := on_platform(source, options, ranked=True)) is not None:
        return result
    own = LeaderboardOptions.take(options)
    return Result.of(analysis.leaderboard(*intake(source, options, name_by_file=True), own))
