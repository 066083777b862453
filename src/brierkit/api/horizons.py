from dataclasses import replace
from typing import Any

from brierkit.analyses import horizons as analysis
from brierkit.analyses.scorecard import Pooling
from brierkit.api.intake import COMMON, intake, takes
from brierkit.api.result import Result


@takes(Pooling, *COMMON)
def horizons(source: object, **options: Any) -> Result:
    """Show accuracy by horizon, on the questions that have a forecast at every one.

    List the horizons with --at (default: 30d,7d,24h before the close).
    """
    own, at, planned = Pooling.take(options), options.pop("at", None), options.get("plan")
    data, protocol = intake(source, options)
    # The horizons are this analysis's own timing, under a plan too.
    protocol = replace(protocol, at=at, every=None if planned else protocol.every)
    return Result.of(analysis.horizons(data, protocol, own))
