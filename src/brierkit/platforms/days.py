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
        """Average each forecaster's probability over each day, weighting by time held.

        `spans` lie on the continuous clock `line`, with no gaps within a cell. Days start at each
        question's origin. With `backdate`, the hours before someone's first forecast take the value
        of that day's last forecast; otherwise they are left out of the mean.
        """
        days = -(-line.ticks // DAY)  # rounded up
        clock = Clock(line.origin, DAY, days, days)
        offset = line.bounds[spans.question]
        start, end = spans.start - offset, spans.end - offset

        # Group each cell's spans by the day on which they start.
        day, new_cell = start // DAY, spans.cell_starts()
        new_day = new_cell | run_starts(day)
        first, last = np.flatnonzero(new_day), np.flatnonzero(run_ends(new_day))
        held = np.minimum(end, (day + 1) * DAY) - start
        day, new_cell = day[first], new_cell[first]

        # The time before the day's first span belongs to the forecast carried into the day.
        lead = np.where(backdate | ~new_cell, start[first] - day * DAY, 0)
        lead_p = p[np.where(new_cell, last, first - 1)]
        area = np.add.reduceat(p * held, first) + lead * lead_p
        mean = area / (np.add.reduceat(held, first) + lead)

        # Each group gives up to two spans: its own day, and the quiet days until the next group.
        stop = np.where(run_ends(new_cell), -(-end[last] // DAY), np.roll(day, -1))
        origin = clock.bounds[spans.question[first]]
        kept = np.flatnonzero(np.column_stack([day >= 0, stop > day + 1]))
        start = np.column_stack([origin + day, origin + day + 1]).take(kept)
        end = np.column_stack([origin + day + 1, origin + stop]).take(kept)
        daily_p = np.column_stack([mean, p[last]]).take(kept)
        source = last[kept // 2]
        question, entrant = spans.question[source], spans.entrant[source]
        return cls(clock, Spans(question, entrant, start, end, spans.forecast[source]), daily_p)
