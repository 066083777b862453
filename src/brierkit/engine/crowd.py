"""The crowd through time: how many forecasts stand, and their running mean or median."""

from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Floats, Ints, count_by, stable_order, sum_by
from brierkit.engine.steps import Overlap, Spans, Steps, cut
from brierkit.engine.timing import Clock
from brierkit.runtime import cached_property, kernel


@dataclass(frozen=True)
class Crowd:
    """Everyone's spans. Its step functions stand wherever `least` or more forecasts do."""

    clock: Clock
    spans: Spans
    least: int = 2

    @cached_property
    def pieces(self) -> tuple[Ints, Ints, Ints]:
        """The ticks at which the crowd changes, and which of them each span starts and ends at."""
        return cut(self.clock, self.spans)

    @cached_property
    def size(self) -> Ints:
        """How many forecasts stand in each piece."""
        edges, enters, leaves = self.pieces
        return np.cumsum(count_by(enters, len(edges)) - count_by(leaves, len(edges)))[:-1]

    def steps(self, values: Floats) -> Steps:
        """Build a step function with the given column of values in each piece."""
        return Steps(self.clock, self.pieces[0], self.size >= self.least, values)

    def over_own_spans(self, steps: Steps) -> Overlap:
        """Integrate one of this crowd's step functions over each member's span."""
        return steps.between(*self.pieces[1:])

    def mean(self, values: Floats) -> Steps:
        """Average finite values, shaped (values, spans), over those that stand in each piece."""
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
        """Take the running median of each line of values, shaped (values, spans), in O(n log n)."""
        _, enters, leaves = self.pieces
        question = self.spans.question
        bounds = np.searchsorted(question, np.arange(len(self.clock.bounds)))
        sweep = kernel(_running_median, values.size)
        medians = np.zeros((len(values), len(self.size)))
        for line, median in zip(values, medians, strict=True):
            sweep(stable_order(question, _sort_key(line)), enters, leaves, line, bounds, median)
        return self.steps(medians)


def _sort_key(values: Floats) -> Ints:
    """Map floats to integers that sort in the same order."""
    bits = np.ascontiguousarray(values, np.float64).view(np.int64)
    return bits if bits.min(initial=0) >= 0 else bits ^ ((bits >> 63) & (2**63 - 1))


def _running_median(
    ranked: Ints, enters: Ints, leaves: Ints, values: Floats, bounds: Ints, median: Floats
) -> None:
    """Fill `median` with the median of the values that stand in each piece.

    It sweeps each question's pieces, and counts the ranks that stand in an order-statistic tree of
    16 branches. `ranked` lists the spans by question, then value. `enters` and `leaves` are pieces.
    """
    most = np.diff(bounds).max() if len(ranked) else 0
    # An event is twice a rank, plus 1 for leaving. Each piece has a linked list of them.
    head, link = np.full(len(median) + 1, -1, np.int32), np.empty(2 * most, np.int32)
    tree = np.zeros((8, most + 1), np.int32)
    for question in range(len(bounds) - 1):
        spans = ranked[bounds[question] : bounds[question + 1]]
        first, last, depth, size = len(median), 0, 1, 0
        while 16**depth < len(spans):
            depth += 1
        for rank in range(len(spans)):
            start, end = enters[spans[rank]], leaves[spans[rank]]
            link[2 * rank], link[2 * rank + 1] = head[start], head[end]
            head[start], head[end] = 2 * rank, 2 * rank + 1
            first, last = min(first, start), max(last, end)
        for piece in range(first, last + 1):
            event, head[piece] = int(head[piece]), -1
            while event >= 0:
                change = 1 - 2 * (event & 1)
                for level in range(depth):
                    tree[level, np.uint64(event >> (1 + 4 * level))] += change
                event, size = int(link[np.uint64(event)]), size + change
            if size == 0:
                continue
            total, middles = 0.0, 2 - size % 2
            for middle in range(middles):
                node, wanted = 0, (size - 1) // 2 + middle
                for level in range(depth - 1, -1, -1):
                    node *= 16
                    while tree[level, np.uint64(node)] <= wanted:
                        node, wanted = node + 1, wanted - int(tree[level, np.uint64(node)])
                total += values[spans[node]]
            median[piece] = total / middles
