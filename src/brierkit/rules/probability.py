"""Rules for probabilities, giving the loss under every outcome that could happen.

Each takes yes/no chances shaped (cases,) or option vectors shaped (options, cases), and returns
(outcomes, cases). For yes/no, outcome 0 is no and outcome 1 is yes.
"""

import numpy as np

from brierkit.arrays import Floats


def vectors(p: Floats) -> Floats:
    return np.stack([1 - p, p]) if p.ndim == 1 else p


def missed(p: Floats) -> Floats:
    """The squared error of the option that happens, alone: the 0-1 Brier score of yes/no."""
    return np.square(np.stack([p, 1 - p]) if p.ndim == 1 else 1 - p)


def brier(p: Floats) -> Floats:
    """The squared error summed over all options, from 0 to 2."""
    if p.ndim == 1:
        return 2 * missed(p)
    squares = np.square(p)
    others: Floats = squares.sum(axis=0) - squares
    return missed(p) + others


def log(p: Floats, floor: float = 0.0) -> Floats:
    with np.errstate(divide="ignore"):
        return 0.0 - np.log(np.maximum(vectors(p), floor))


def spherical(p: Floats) -> Floats:
    p = vectors(p)
    length: Floats = np.sqrt(np.square(p).sum(axis=0))
    return 1 - p / length


def rps(p: Floats) -> Floats:
    """The squared error of the cumulative probabilities, summed over the splits."""
    cumulative = np.cumsum(vectors(p)[:-1], axis=0)
    losses = np.zeros((len(cumulative) + 1, p.shape[-1]))
    losses[1:] += np.cumsum(np.square(cumulative), axis=0)
    losses[:-1] += np.cumsum(np.square(1 - cumulative)[::-1], axis=0)[::-1]
    return losses
