"""The arithmetic of pooling probabilities.

Probabilities are shaped (lines, forecasts): one line for the chance of yes, or one for each option.
"""

import numpy as np
from scipy import special

from brierkit.arrays import Floats, Ints, ratio
from brierkit.runtime import kernel

# On the log scale one forecast of exactly 0 would overrule all others, so it counts as this.
ZERO_CHANCE = 0.001
TRIM_ONE_IN = 10  # from each end
# A record of this many questions earns half of its full effect on a weight.
HALF_TRUST = 10
SKILL_POWER = 8
HEAVIEST = 1000.0  # times the weight of an average member; the lightest is its inverse


def log_scale(p: Floats) -> Floats:
    """Convert the chance of yes to log-odds, or each option's chance to its logarithm."""
    logs = np.log(np.where(p > 0, p, ZERO_CHANCE))
    if len(p) > 1:
        return logs
    return np.asarray(logs - np.log(np.where(p < 1, 1 - p, ZERO_CHANCE)))


def from_log_scale(logs: Floats) -> Floats:
    """Convert log-odds, or options' logarithms of any sum, back to probabilities."""
    return np.asarray(special.expit(logs) if len(logs) == 1 else special.softmax(logs, axis=0))


def normalised(p: Floats) -> Floats:
    """Make options' chances sum to 1, equally if all are 0, and undo any rounding past 0 or 1."""
    p = np.clip(p, 0, 1)
    if len(p) == 1:
        return p
    total = p.sum(axis=0)
    return np.where(total > 0, ratio(p, total), 1 / len(p))


def extremizing_factor(members: Ints) -> Floats:
    """Compute Neyman and Roughgarden's multiplier of the mean log-odds: from 1 up to √3."""
    n = members.astype(np.float64)
    return np.asarray(n * (np.sqrt(3 * n**2 - 3 * n + 1) - 2) / (n**2 - n - 1))


def skill_weights(record: Floats) -> Floats:
    """Weight members by their record, whose lines are questions, own loss and the field's loss.

    The ratio of the two losses is shrunk towards 1 while the questions are few.
    """
    questions, own, field = record
    excess = np.where(field > 0, ratio(own, field) - 1, 0)
    relative = 1 + excess * questions / (questions + HALF_TRUST)
    return np.asarray(np.clip(relative**-SKILL_POWER, 1 / HEAVIEST, HEAVIEST))


def running_trimmed_means(
    values: Floats, enters: Ints, leaves: Ints, bounds: Ints, pieces: int
) -> Floats:
    """Average the values that stand in each piece, less the highest and lowest tenth.

    `values` rises within each question, whose items lie between neighbouring `bounds`. An item
    stands from the piece at which it `enters` until the one at which it `leaves`.
    """
    means = np.zeros(pieces)
    kernel(_sweep_trimmed, len(values))(values, enters, leaves, bounds, means)
    return means


def _sweep_trimmed(values: Floats, enters: Ints, leaves: Ints, bounds: Ints, means: Floats) -> None:
    """Fill `means`, keeping the count and the sum of the standing ranks in a Fenwick tree."""
    most = np.diff(bounds).max() if len(values) else 0
    # An event is twice a rank, plus 1 for leaving. Each piece has a linked list of them.
    head, link = np.full(len(means) + 1, -1, np.int64), np.empty(2 * most, np.int64)
    counts, sums = np.zeros(most + 1, np.int64), np.zeros(most + 1)
    for question in range(len(bounds) - 1):
        offset, items = bounds[question], bounds[question + 1] - bounds[question]
        counts[: items + 1], sums[: items + 1] = 0, 0.0
        first, last, size, longest_step = len(means), 0, 0, 1
        while 2 * longest_step <= items:
            longest_step *= 2
        for rank in range(items):
            start, end = enters[offset + rank], leaves[offset + rank]
            link[2 * rank], link[2 * rank + 1] = head[start], head[end]
            head[start], head[end] = 2 * rank, 2 * rank + 1
            first, last = min(first, start), max(last, end)
        for piece in range(first, last):
            event, head[piece] = int(head[piece]), -1
            while event >= 0:
                change, node = 1 - 2 * (event & 1), (event >> 1) + 1
                value = change * values[offset + node - 1]
                while node <= items:
                    counts[node] += change
                    sums[node] += value
                    node += node & -node
                event, size = int(link[event]), size + change
            if size == 0:
                continue
            cut, total = size // TRIM_ONE_IN, 0.0
            for wanted, sign in ((size - cut, 1.0), (cut, -1.0)):  # sums of the lowest few
                node, step = 0, longest_step
                while step and wanted:
                    if node + step <= items and counts[node + step] <= wanted:
                        node += step
                        wanted -= counts[node]
                        total += sign * sums[node]
                    step >>= 1
            means[piece] = total / (size - 2 * cut)
        head[last] = -1
