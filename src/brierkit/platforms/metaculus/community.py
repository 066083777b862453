"""The community prediction: a median of probabilities, or a mean of distributions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from brierkit.arrays import Flags, Floats, Ints, ratio, stable_order
from brierkit.engine.crowd import Crowd
from brierkit.runtime import kernel

LEAST = 0.001  # the least probability that the site takes
METHODS = ("recency_weighted", "unweighted")
_AGE = 2**32 - 1  # masks the low half of an entry of `held` in `_sweep`


def community(crowd: Crowd, values: Floats, row: NDArray[Any], averaged: Flags) -> list[Floats]:
    """Compute the recency-weighted and unweighted predictions in each of the crowd's pieces.

    `values` has a column for each span, and a line for each option or point of a CDF. `row` orders
    forecasts made at one moment. `averaged` flags the questions that take a mean, not a median.
    """
    weighted, plain = _running_medians(crowd, values, row, averaged)
    if averaged.any():
        plain = np.where(averaged[piece_questions(crowd)], crowd.mean(values).values, plain)
    if len(values) == 1 or averaged.all():
        return [weighted, plain]
    return [within_limits(weighted), within_limits(plain)]


def piece_questions(crowd: Crowd) -> Ints:
    """Return the question that each of the crowd's pieces belongs to."""
    pieces = np.diff(np.searchsorted(crowd.pieces[0], crowd.clock.bounds))
    return np.repeat(np.arange(len(pieces)), pieces)


def within_limits(vectors: Floats) -> Floats:
    """Rescale vectors to sum to 1, with no option under the least. Zero marks one not on offer."""
    offered = vectors > 0
    count, spare = offered.sum(axis=0), np.maximum(vectors - LEAST, 0)
    total = spare.sum(axis=0)
    share = np.where(total > 0, ratio(spare, total), 1 / np.maximum(count, 1))
    return np.where(offered, LEAST + np.maximum(1 - LEAST * count, 0) * share, 0.0)


def _running_medians(crowd: Crowd, values: Floats, row: NDArray[Any], averaged: Flags) -> Floats:
    """Compute the recency-weighted and plain medians in each piece, one line at a time.

    This sorts the forecasts' entries and exits into events, and runs `_sweep` over them.
    """
    spans, (_, enters, leaves), size = crowd.spans, crowd.pieces, crowd.size
    leaving = np.flatnonzero(spans.end < crowd.clock.bounds[spans.question + 1])
    piece = np.concatenate([leaves[leaving], enters])
    turn = np.concatenate([np.zeros_like(leaving), row + 1])  # exits, then entries in row order
    order = stable_order(piece * (turn.max(initial=0) + 1) + turn)
    span, entering = np.concatenate([leaving, np.arange(len(spans))])[order], order >= len(leaving)
    most = int(size.max(initial=0))
    # Only their ratios matter, and centring them keeps the weights of a vast crowd finite.
    weights = np.exp(np.sqrt(np.arange(1, most + 2)) - np.sqrt(most) / 2)
    events = piece[order], entering, spans.question[span]
    sweep = kernel(_sweep, len(values) * (2 * len(spans) + int(size.sum()) // 100))
    found = np.zeros((len(values), 2, len(size)))
    for line, result in zip(values, found, strict=True):
        ranked = np.argsort(line)
        rank = np.empty_like(ranked)
        rank[ranked] = np.arange(len(ranked))
        sweep(*events, rank[span], line[ranked], averaged, weights, np.cumsum(weights), result)
    return found.swapaxes(0, 1)


def _sweep(
    piece: Ints,
    entering: Flags,
    question: Ints,
    rank: Ints,
    ranked: Floats,
    averaged: Flags,
    weights: Floats,
    totals: Floats,
    result: Floats,
) -> None:
    """Walk through the events, and write each piece's weighted and plain median to `result`.

    The i-th oldest standing forecast weighs exp(sqrt(i)), unless there are just two. `ranked` is
    the sorted values, `rank` each event's place in it, and `totals` the cumulative `weights`.

    `held` keeps the standing forecasts in order of value. Each entry packs the forecast's rank into
    its high 32 bits and its i into the low 32. `below` is the weight of those before `middle`, or
    for a mean the weighted sum of all. A new forecast leaves the other weights alone. One that
    leaves changes the weights of all later ones, so `below` is then `stale` and is summed anew.
    """
    held = np.zeros(len(weights) + 1, dtype=np.int64)
    count = middle = 0
    below, stale, current = 0.0, False, -1
    for event in range(len(piece)):
        if question[event] != current:
            current, count, middle, below = question[event], 0, 0, 0.0
        key, mean = rank[event] << 32, averaged[current]
        place, width = 0, count
        while width:  # a binary search with no branch to mispredict
            step = (width + 1) >> 1
            place += step * (held[place + step - 1] < key)
            width >>= 1
        moved = held[place : count + 1]
        if entering[event]:
            carried = key | count
            for i in range(len(moved)):
                carried, moved[i] = moved[i], carried
            if mean:
                below += weights[count] * ranked[rank[event]]
            elif place < middle:
                middle, below = middle + 1, below + weights[count]
            count += 1
        else:
            age, after = held[place] & _AGE, moved[1:]
            for i in range(len(after)):
                moved[i] = after[i]
            count, middle, stale = count - 1, middle - int(place < middle), True
            for i in range(count):
                held[i] -= (held[i] & _AGE) > age
        if count == 0 or (event + 1 < len(piece) and piece[event + 1] == piece[event]):
            continue
        if stale:
            below, stale = 0.0, False
            if mean:
                for i in range(count):
                    below += weights[held[i] & _AGE] * ranked[held[i] >> 32]
            else:
                below = weights[held[middle - 1] & _AGE] if middle % 2 else 0.0
                for i in range(middle // 2):  # in pairs, since each sum must wait for the last
                    below += weights[held[2 * i] & _AGE] + weights[held[2 * i + 1] & _AGE]
        median = (ranked[held[(count - 1) // 2] >> 32] + ranked[held[count // 2] >> 32]) / 2
        result[1, piece[event]] = median
        if count <= 2:
            result[0, piece[event]] = median
        elif mean:
            result[0, piece[event]] = below / totals[count - 1]
        else:
            half = totals[count - 1] / 2
            while below >= half:
                middle -= 1
                below -= weights[held[middle] & _AGE]
            while below + weights[held[middle] & _AGE] < half:
                below += weights[held[middle] & _AGE]
                middle += 1
            result[0, piece[event]] = ranked[held[middle] >> 32]
