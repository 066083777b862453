"""The crowd through time: how many forecasts stand, and their running mean or median."""

from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Floats, Ints, cached_property, kernel, stable_order, sum_by
from brierkit.engine.steps import Overlap, Spans, Steps, cut
from brierkit.engine.timing import Clock


@dataclass(frozen=True)
class Crowd:
    """Everyone's spans. Its step functions stand wherever `least` or more forecasts do."""

    clock: Clock
    spans: Spans
    least: int = 2

    @cached_property
    def pieces(self) -> tuple[Ints, Ints, Ints]:
        return cut(self.clock, self.spans)

    @cached_property
    def size(self) -> Ints:
        """How many forecasts stand in each piece."""
        edges, enters, leaves = self.pieces
        change = np.bincount(enters, minlength=len(edges)) - np.bincount(
            leaves, minlength=len(edges)
        )
        return np.cumsum(change)[:-1]

    def steps(self, values: Floats) -> Steps:
        """A step function with the given column of values in each piece."""
        return Steps(self.clock, self.pieces[0], self.size >= self.least, values)

    def over_own_spans(self, steps: Steps) -> Overlap:
        """Integrate one of this crowd's step functions over each member's span."""
        return steps.over(self.spans, self.pieces[1:])

    def mean(self, values: Floats) -> Steps:
        """The mean of finite values, shaped (values, spans), over the spans that stand."""
        edges, enters, leaves = self.pieces
        entering = sum_by(enters, values, len(edges))
        change = entering - sum_by(leaves, values, len(edges))
        total = np.cumsum(change, axis=1)[:, :-1]
        # Rounding left over from one question must not reach the next.
        starts = np.searchsorted(edges, np.unique(self.clock.bounds))
        carried = total[:, starts[:-1]] - entering[:, starts[:-1]]
        total -= np.repeat(carried, np.diff(starts), axis=1)
        return self.steps(total / np.maximum(self.size, 1))

    def median(self, values: Floats) -> Steps:
        """The median of each line of values, shaped (values, spans), in O(n log n)."""
        _, enters, leaves = self.pieces
        question = self.spans.question
        bounds = np.searchsorted(question, np.arange(len(self.clock.bounds)))
        sweep = kernel(_running_median, values.size)
        medians = np.zeros((len(values), len(self.size)))
        for line, median in zip(values, medians, strict=True):
            ranked = stable_order(question, _sort_key(line))
            sweep(enters[ranked], leaves[ranked], line[ranked], bounds, median)
        return self.steps(medians)


def _sort_key(values: Floats) -> Ints:
    """Integers in the order of the floats, but for their last bit."""
    bits = np.ascontiguousarray(values, np.float64).view(np.int64)
    return (bits ^ ((bits >> 63) & (2**63 - 1))) >> 1


def _running_median(
    enters: Ints, leaves: Ints, ranked: Floats, bounds: Ints, median: Floats
) -> None:
    """Sweep each question's pieces, counting the ranks that stand in a binary tree.

    The spans come in order of question, then value. `enters` and `leaves` are pieces.
    """
    # For each piece, a linked list of the spans that enter there and one of those that leave.
    head = np.full((len(median) + 1, 2), -1, dtype=np.int32)
    link = np.empty((len(ranked), 2), dtype=np.int32)
    tree = np.zeros(4 * len(ranked) + 2, dtype=np.int32)
    for question in range(len(bounds) - 1):
        base, members = bounds[question], bounds[question + 1] - bounds[question]
        first, last, depth = len(median), 0, 0
        while 1 << depth < members:
            depth += 1
        for span in range(base, base + members):
            link[span, 0], link[span, 1] = head[enters[span], 0], head[leaves[span], 1]
            head[enters[span], 0], head[leaves[span], 1] = span, span
            first, last = min(first, enters[span]), max(last, leaves[span])
        for piece in range(first, last + 1):
            for side in range(2):
                span = int(head[piece, side])
                head[piece, side] = -1
                while span >= 0:
                    leaf = (1 << depth) + span - base
                    for level in range(depth + 1):
                        tree[leaf >> level] += 1 - 2 * side
                    span = int(link[span, side])
            size = int(tree[1])
            if size == 0:
                continue
            total, middles = 0.0, 2 - size % 2
            for middle in range(middles):
                node, wanted = 1, (size - 1) // 2 + middle
                for _ in range(depth):
                    below = int(tree[2 * node])
                    right = int(below <= wanted)
                    node, wanted = 2 * node + right, wanted - below * right
                total += ranked[base + node - (1 << depth)]
            median[piece] = total / middles
