"""What a map makes of single probabilities: the advice, and the curve for the chart."""

import numpy as np
from scipy import special

from brierkit.analyses.recalibration.maps import Map
from brierkit.arrays import Floats
from brierkit.stats.recalibration.yes_no import YesNoMap

ADVICE_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
CURVE_POINTS = 51
MOST_TYPICAL = 10_000  # cases from which advice is drawn
BANDS = 10
NEAREST_CERTAINTY = 1e-6


def advice_and_curve(fitted: Map, p: Floats) -> tuple[list[dict[str, float]], Floats]:
    """Pair round probabilities that were often given with what to say, and trace the whole map.

    With options, both are about the favourite. The curve has two lines: said and say.
    """
    if not p.size:
        return [], np.full((2, CURVE_POINTS), np.nan)
    p = p[..., :: 1 + p.shape[-1] // MOST_TYPICAL]
    typical = p if p.ndim == 1 else np.fmax.reduce(p)
    often = np.quantile(typical, ADVICE_QUANTILES, method="nearest")
    doubt = np.minimum(often, 1 - often)
    steps = np.where(doubt >= 0.05, 20, np.where(doubt >= 0.01, 100, 1000))
    rounded = np.unique(np.round(often * steps) / steps)

    said = np.append(rounded, np.linspace(typical.min(), typical.max(), CURVE_POINTS))
    say = fitted(said) if isinstance(fitted, YesNoMap) else _say_of_favourite(fitted(p), p, said)
    pairs, count = np.array([said, say]), len(rounded)
    advice = [{"said": given, "say": better} for given, better in pairs[:, :count].T.tolist()]
    return advice, pairs[:, count:]


def _say_of_favourite(mapped: Floats, p: Floats, said: Floats) -> Floats:
    """Find what became, on average, of favourites that were given about `said`.

    That depends on how the rest was shared, so it is taken from the forecasts themselves.
    """
    favourite = np.nanargmax(p, axis=0), np.arange(p.shape[1])
    before, after = p[favourite], mapped[favourite]
    edges = np.unique(np.quantile(before, np.arange(BANDS) / BANDS, method="lower"))
    band = np.searchsorted(edges, before, "right") - 1
    was, became = (np.bincount(band, each) / np.bincount(band) for each in (before, after))
    shift = np.interp(said, was, _log_odds(became) - _log_odds(was))
    return np.asarray(special.expit(_log_odds(said) + shift))


def _log_odds(p: Floats) -> Floats:
    return np.asarray(special.logit(np.clip(p, NEAREST_CERTAINTY, 1 - NEAREST_CERTAINTY)))
