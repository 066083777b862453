"""Rules for probabilities, giving the loss under every outcome that could happen.

Each takes yes/no chances shaped (cases,) or option vectors shaped (options, cases), and returns
(outcomes, cases). For yes/no, outcome 0 is no and outcome 1 is yes.

The formulas that they share with the array functions come first. In those, `hit` is the
probability given to what happened, and `squares` the sum of all the squared probabilities.
"""

import numpy as np

from brierkit.arrays import Floats
from brierkit.rules.cases import Value, formula


@formula
def squared_error(y: Value, p: Value) -> Value:
    error = p - y
    error *= error
    return error


@formula
def brier_loss(hit: Value, squares: Value) -> Value:
    return squared_error(1, hit) + (squares - hit * hit)


@formula
def spherical_loss(hit: Value, squares: Value) -> Value:
    return 1 - hit / np.sqrt(squares)


def log_loss(hit: Floats, floor: float = 0.0, out: Floats | None = None) -> Floats:
    with np.errstate(divide="ignore"):
        logs = np.log(np.maximum(hit, floor, out=out) if floor else hit, out=out)
    losses: Floats = np.subtract(0.0, logs, out=logs)
    return losses


def rounding_slack(options: int) -> float:
    """How far from 1 the probabilities of so many options may sum, through rounding alone."""
    return min(0.005 * options, 0.03) + 1e-9


def vectors(p: Floats) -> Floats:
    return np.stack([1 - p, p]) if p.ndim == 1 else p


def missed(p: Floats) -> Floats:
    """The squared error of the option that happens, alone: the 0-1 Brier score of yes/no."""
    losses: Floats = squared_error(np.array([[0.0], [1.0]]) if p.ndim == 1 else 1, p)
    return losses


def brier(p: Floats) -> Floats:
    """The squared error summed over all options, from 0 to 2."""
    losses: Floats = 2 * missed(p) if p.ndim == 1 else brier_loss(p, np.square(p).sum(axis=0))
    return losses


def log(p: Floats, floor: float = 0.0) -> Floats:
    return log_loss(vectors(p), floor)


def spherical(p: Floats) -> Floats:
    p = vectors(p)
    losses: Floats = spherical_loss(p, np.square(p).sum(axis=0))
    return losses


def rps(p: Floats) -> Floats:
    """The squared error of the cumulative probabilities, summed over the splits."""
    cumulative = np.cumsum(vectors(p)[:-1], axis=0)
    losses = np.zeros((len(cumulative) + 1, p.shape[-1]))
    losses[1:] += np.cumsum(squared_error(0, cumulative), axis=0)
    losses[:-1] += np.cumsum(squared_error(1, cumulative)[::-1], axis=0)[::-1]
    return losses


def normalized_rps(p: Floats) -> Floats:
    """Divide the ranked probability score by the number of splits, so that it is at most 1."""
    losses = rps(p)
    return losses / (len(losses) - 1)
