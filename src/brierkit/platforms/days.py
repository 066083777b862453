"""Each day's mean probability, for platforms that average a day's forecasts before scoring it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from brierkit.arrays import Floats, run_ends, run_starts
from brierkit.engine.steps import Spans
from brierkit.engine.timing import Clock
from brierkit.engine.windows import DAY


@dataclass(frozen=True)
class Days:
    """Spans on a clock that ticks once a day, and the probability that stands for each.

    A day with a new forecast is a span by itself, and so is each run of days with none.
    """

    clock: Clock
    spans: Spans
    p: Floats

    @classmethod
    def of(cls, line: Clock, spans: Spans, p: Floats, backdate: bool = False) -> Self:
        """`spans` lie on a continuous clock with no gaps in a cell, and days start at its origin.

        With `backdate`, the hours before someone's first forecast go to that day's last one.
        """
        days = -(-line.ticks // DAY)
        clock = Clock(line.origin, DAY, days, days)
        offset = line.bounds[spans.question]
        start, end = spans.start - offset, spans.end - offset
        day, joins = start // DAY, spans.cell_starts()
        opening = joins | run_starts(day)
        first, last = np.flatnonzero(opening), np.flatnonzero(run_ends(opening))
        held = np.minimum(end, (day + 1) * DAY) - start
        day, joins = day[first], joins[first]
        lead = (start[first] - day * DAY) * (backdate | ~joins)
        area = np.add.reduceat(p * held, first) + lead * p[np.where(joins, last, first - 1)]
        mean = area / (np.add.reduceat(held, first) + lead)

        stop = np.where(run_ends(joins), -(-end[last] // DAY), np.roll(day, -1))
        origin = clock.bounds[spans.question[first]]
        edges = [origin + day, origin + day + 1, origin + stop]
        kept = np.flatnonzero(np.column_stack([day >= 0, stop > day + 1]))
        source = last[kept // 2]
        start, end, p = (
            np.column_stack(pair).take(kept) for pair in (edges[:2], edges[1:], (mean, p[last]))
        )
        question, entrant = spans.question[source], spans.entrant[source]
        return cls(clock, Spans(question, entrant, start, end, spans.forecast[source]), p)
