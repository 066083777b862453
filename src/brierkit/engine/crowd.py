"""The crowd through time: how many forecasts stand, and their running mean or median."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from brierkit.arrays import Floats, Ints, kernel, stable_order, sum_by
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
        change = sum_by(enters, values, len(edges)) - sum_by(leaves, values, len(edges))
        total = np.cumsum(change, axis=1)[:, :-1]
        # Rounding left over from one question must not reach the next.
        starts = np.searchsorted(edges, np.unique(self.clock.bounds))
        carried = total[:, starts[:-1]] - sum_by(enters, values, len(edges))[:, starts[:-1]]
        total -= np.repeat(carried, np.diff(starts), axis=1)
        return self.steps(total / np.maximum(self.size, 1))

    def median(self, values: Floats) -> Steps:
        """The median of each line of values, shaped (values, spans), in O(n log n)."""
        _, enters, leaves = self.pieces
        events = np.concatenate([enters, leaves])
        order = stable_order(events)
        question = self.spans.question
        bounds = np.searchsorted(question, np.arange(len(self.clock.bounds)))
        sweep = kernel(_running_median, values.size)
        medians = np.zeros((len(values), len(self.size)))
        for line, median in zip(values, medians, strict=True):
            ranked = np.argsort(line)
            ranked = ranked[stable_order(question[ranked])]
            rank = np.empty_like(ranked)
            rank[ranked] = np.arange(len(ranked))
            sweep(order, events[order], rank, line[ranked], question, bounds, self.size, median)
        return self.steps(medians)


def _running_median(
    order: Ints,
    piece: Ints,
    rank: Ints,
    ranked: Floats,
    question: Ints,
    bounds: Ints,
    size: Ints,
    median: Floats,
) -> None:
    """Sweep entries and exits in time order, counting ranks in a Fenwick tree per question."""
    spans = len(rank)
    tree = np.zeros(spans, dtype=np.int32)
    base = length = 0
    for event in range(len(order)):
        entering = order[event] < spans
        span = order[event] if entering else order[event] - spans
        offset = bounds[question[span]]
        members = bounds[question[span] + 1] - offset
        if entering:
            # An exit may belong to the question that has just ended; an entry never does.
            base, length = offset, members
        node = rank[span] - offset + 1
        while node <= members:
            tree[offset + node - 1] += 1 if entering else -1
            node += node & -node
        here = piece[event]
        if event + 1 == len(order) or piece[event + 1] == here or size[here] == 0:
            continue
        top = 1
        while 2 * top <= length:
            top *= 2
        total = 0.0
        middles = 2 - size[here] % 2
        for middle in range(middles):
            wanted = (size[here] - 1) // 2 + middle
            found, stride = 0, top
            while stride:
                below = tree[base + min(found + stride, length) - 1]
                advance = int(found + stride <= length) & int(below <= wanted)
                wanted -= below * advance
                found += stride * advance
                stride >>= 1
            total += ranked[base + found]
        median[here] = total / middles
