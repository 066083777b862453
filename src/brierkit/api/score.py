from typing import Any

from brierkit.analyses.scorecard import ScoreOptions, scorecard
from brierkit.api.intake import COMMON, intake, takes
from brierkit.api.platforms import PlatformOptions, on_platform
from brierkit.api.result import Result
from brierkit.errors import UsageError


@takes(ScoreOptions, PlatformOptions, *COMMON)
def score(source: object, **options: Any) -> Result:
    """Score forecasts: each forecaster's score and skill, with intervals, N and coverage."""
    if (result := on_platform(source, options)) is not None:
        return result
    if options.get("anchor") == "resolves" and not (options.get("at") or options.get("plan")):
        raise UsageError("--anchor says what --at counts back from. Add a checkpoint: --at 24h.")
    own = ScoreOptions.take(options)
    data, protocol = intake(source, options)
    return Result.of(scorecard(data, protocol, own), data)
