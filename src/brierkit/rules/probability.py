"""The formulas of the rules for probabilities.

Those of one case come first. In them, `hit` is the probability given to what happened, and
`squares` is the sum of all the options' squared probabilities.

The rest serve the engine, and give the loss under every outcome that could happen. Each takes
yes/no probabilities shaped (cases,) or options shaped (options, cases), and returns (outcomes,
cases). For yes/no, outcome 0 is no and outcome 1 is yes.
"""

import numpy as np

from brierkit.arrays import Floats
from brierkit.rules.runner import Operand, formula


@formula
def squared_error(y: Operand, p: Operand) -> Operand:
    """Compute (p − y)²."""
    return (p - y) ** 2


@formula
def brier_loss(hit: Operand, squares: Operand) -> Operand:
    """Compute the Brier score of options: (1 − hit)², plus the square of every other option."""
    return squared_error(1, hit) + (squares - hit * hit)


@formula
def spherical_loss(hit: Operand, squares: Operand) -> Operand:
    """Compute the spherical score as a loss: 1 − hit / ‖p‖₂."""
    return 1 - hit / np.sqrt(squares)


def log_loss(hit: Floats, floor: float = 0.0, out: Floats | None = None) -> Floats:
    """Compute −ln max(hit, floor), in `out` if that is given."""
    if floor:
        hit = np.maximum(hit, floor, out=out)
    with np.errstate(divide="ignore"):
        logs = np.log(hit, out=out)
    losses: Floats = np.subtract(0.0, logs, out=logs)  # negating would give −0 for a sure hit
    return losses


def yes_no_log_loss(y: Operand, p: Floats) -> Floats:
    """Compute the log score of yes/no forecasts: −ln p if y is 1, and −ln(1 − p) if it is 0."""
    return log_loss(np.abs(1 - y - p))


def rounding_slack(options: int) -> float:
    """Return how far from 1 the probabilities of so many options may sum through rounding."""
    return min(0.005 * options, 0.03) + 1e-9


def as_options(p: Floats) -> Floats:
    """Turn yes/no probabilities into the two options no and yes. Leave options as they are."""
    return np.stack([1 - p, p]) if p.ndim == 1 else p


def winner_brier(p: Floats) -> Floats:
    """Compute the squared error of only the option that happens: for yes/no, Brier from 0 to 1."""
    y = np.array([[0.0], [1.0]]) if p.ndim == 1 else 1
    losses: Floats = squared_error(y, p)
    return losses


def brier(p: Floats) -> Floats:
    """Compute the squared error summed over all options, from 0 to 2."""
    if p.ndim == 1:
        return 2 * winner_brier(p)
    losses: Floats = brier_loss(p, np.square(p).sum(axis=0))
    return losses


def log(p: Floats, floor: float = 0.0) -> Floats:
    """Compute the log score, with each probability raised to at least `floor`."""
    return log_loss(as_options(p), floor)


def spherical(p: Floats) -> Floats:
    """Compute the spherical score as a loss, from 0 to 1."""
    p = as_options(p)
    losses: Floats = spherical_loss(p, np.square(p).sum(axis=0))
    return losses


def rps(p: Floats) -> Floats:
    """Compute the ranked probability score: the summed squared errors of the cumulative sums."""
    cumulative = np.cumsum(as_options(p)[:-1], axis=0)
    losses = np.zeros((len(cumulative) + 1, p.shape[-1]))
    # Under outcome k, the cumulative sums before k should be 0, and those from k on should be 1.
    losses[1:] += np.cumsum(squared_error(0, cumulative), axis=0)
    losses[:-1] += np.cumsum(squared_error(1, cumulative)[::-1], axis=0)[::-1]
    return losses


def normalized_rps(p: Floats) -> Floats:
    """Divide the ranked probability score by the number of splits, so that it is at most 1."""
    losses = rps(p)
    return losses / (len(losses) - 1)
