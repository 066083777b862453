"""The registry of analyses, and the public function of each.

To add an analysis, write its module in `brierkit.analyses`, its view in `views.documents` and its
function in this package, and list that here. The library, the command, the page's API and the
reference all read `ANALYSES`. Each function imports what it needs when it is called, so that
listing the analyses loads nothing.
"""

from brierkit.api.analyses.accuracy import calibration, horizons, score
from brierkit.api.analyses.acting import returns, value
from brierkit.api.analyses.improving import combine, recalibrate
from brierkit.api.analyses.ranking import compare, leaderboard
from brierkit.api.registry import by_name

__all__ = [
    "calibration",
    "combine",
    "compare",
    "horizons",
    "leaderboard",
    "recalibrate",
    "returns",
    "score",
    "value",
]

# In the order in which the help and the reference list them.
ANALYSES = by_name(
    score, calibration, leaderboard, compare, horizons, recalibrate, value, combine, returns
)
