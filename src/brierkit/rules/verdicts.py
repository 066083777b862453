"""Each probability rule on one case: its score, and the faults in the input.

The log rules stop at the probability of what happened, since NumPy takes logarithms faster.
"""

import numpy as np

from brierkit.rules.cases import Value, Verdict, formula
from brierkit.rules.probability import brier_loss, spherical_loss, squared_error

YES_NO_FAULTS = (
    "A yes/no outcome must be 0 or 1, and the outcomes come before the forecasts. "
    "For another coding, name the label that means yes, as in yes=1.",
    "A probability must be from 0 to 1. Divide percentages by 100.",
)
OPTION_FAULTS = (
    "An outcome must be the position of its column, counted from 0. "
    "For other labels, list them in order, as in options=[1, 2, 3].",
    "The options' probabilities must be finite, not negative and not all 0.",
    "The options' probabilities must sum to 1. Pass normalize=True to rescale them.",
)


@formula
def yes_no_faults(y: Value, p: Value) -> tuple[Value, Value]:
    return (y != 0) & (y != 1) & (y == y), (p < 0) | (p > 1)


@formula
def _yes_no_brier(y: Value, p: Value) -> Verdict:
    return squared_error(y, p), yes_no_faults(y, p)


@formula
def _yes_no_log(y: Value, p: Value) -> Verdict:
    return abs(p + (y - 1)), yes_no_faults(y, p)


@formula
def _yes_no_spherical(y: Value, p: Value) -> Verdict:
    hit, faults = _yes_no_log(y, p)
    return spherical_loss(hit, p * p + (1 - p) * (1 - p)), faults


@formula
def _row_sum(y: Value, p: Value, slack: Value) -> Verdict:
    total, negative = 0.0, False
    for k in range(len(p)):
        total += p[k]
        negative |= p[k] < 0
    return total + 0 * y, (
        (y < 0) | (y >= len(p)) | (np.floor(y) < y),
        negative | (total == 0) | (total == np.inf),
        abs(total - 1) > slack,
    )


@formula
def _hit_and_squares(y: Value, p: Value, total: Value) -> tuple[Value, Value]:
    hit, squares = 0.0, 0.0
    for k in range(len(p)):
        share = p[k] / total
        hit += (y == k) * share
        squares += share * share
    return hit, squares


@formula
def _options_brier(y: Value, p: Value, slack: Value) -> Verdict:
    total, faults = _row_sum(y, p, slack)
    return brier_loss(*_hit_and_squares(y, p, total)), faults


@formula
def _options_log(y: Value, p: Value, slack: Value) -> Verdict:
    total, faults = _row_sum(y, p, slack)
    return _hit_and_squares(y, p, total)[0], faults


@formula
def _options_spherical(y: Value, p: Value, slack: Value) -> Verdict:
    total, faults = _row_sum(y, p, slack)
    return spherical_loss(*_hit_and_squares(y, p, total)), faults


@formula
def _options_rps(y: Value, p: Value, slack: Value) -> Verdict:
    total, faults = _row_sum(y, p, slack)
    cumulative, score = 0.0, 0.0
    for k in range(len(p) - 1):
        cumulative += p[k]
        score += squared_error(y <= k, cumulative / total)
    return score, faults


YES_NO = {"brier": _yes_no_brier, "log": _yes_no_log, "spherical": _yes_no_spherical}
OPTIONS = {
    "brier": _options_brier,
    "log": _options_log,
    "spherical": _options_spherical,
    "rps": _options_rps,
}
