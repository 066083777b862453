from typing import Any

from brierkit.analyses.scorecard import ScoreOptions, scorecard
from brierkit.api.intake import COMMON, intake, takes
from brierkit.api.result import Result


@takes(ScoreOptions, *COMMON)
def score(source: object, **options: Any) -> Result:
    """Score forecasts: each forecaster's score and skill, with intervals, N and coverage."""
    own = ScoreOptions.take(options)
    return Result.of(scorecard(*intake(source, options), own))
