"""Taking a bookmaker's margin out of the probabilities that odds imply."""

from collections.abc import Callable

import numpy as np

from brierkit.arrays import Floats
from brierkit.readers.tables import Positions


def remove_margin(implied: Floats, market: Positions, method: str) -> Floats:
    """Probabilities that sum to 1 in each market. `market` numbers each price's market from 0.

    Shin's method has no solution where the prices sum to under 1, and rescales those.
    """
    sums = np.bincount(market, implied)
    if method == "power":
        # The exponent t / (1 - t) covers every positive number as t goes from 0 to 1.
        fair = _solved(lambda t: implied ** (t / (1 - t)), market)
    elif method == "shin":
        share = implied**2 / sums[market]
        # The usual (sqrt(z² + 4(1 - z) share) - z) / (2(1 - z)), without its cancellation.
        fair = _solved(lambda z: 2 * share / (np.sqrt(z**2 + 4 * (1 - z) * share) + z), market)
        fair = np.where(sums[market] > 1, fair, implied)
    else:
        fair = implied
    return np.asarray(fair / np.bincount(market, fair)[market])


def _solved(probabilities: Callable[[Floats], Floats], market: Positions) -> Floats:
    """Bisect each market's parameter, from 0 to 1, on which the sum falls."""
    middle = np.full(int(market.max(initial=0)) + 1, 0.5)
    for halving in range(2, 53):
        too_high = np.bincount(market, probabilities(middle[market])) > 1
        middle += np.where(too_high, 1, -1) * 0.5**halving
    return probabilities(middle[market])
