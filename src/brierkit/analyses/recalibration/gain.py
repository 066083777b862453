"""The gain from recalibrating, on the cells that each map was not fitted to."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from brierkit.analyses.evidence import (
    Series,
)
from brierkit.analyses.recalibration.cases import SampledCells
from brierkit.analyses.recalibration.maps import Map
from brierkit.arrays import Floats, Ints, count_by, max_by, stable_order
from brierkit.engine import Prepared
from brierkit.engine.groups import Rows
from brierkit.engine.losses import on_reported_scale, reported_unit
from brierkit.stats.folds import UNJUDGED
from brierkit.stats.intervals import bounded_mean
from brierkit.stats.units import Units


@dataclass(frozen=True)
class HeldOutLosses:
    """The mean losses of the judged cells, as given and as mapped."""

    cell: Ints
    before: Floats
    after: Floats
    gain: Floats
    least: Floats  # for each row: the worst gain that any outcome could have brought
    most: Floats


def held_out_losses(
    prepared: Prepared, scored: SampledCells, rows: Rows, tested: list[Map], tested_by: Ints
) -> HeldOutLosses:
    """Score every judged cell before and after the map that it was held out from."""
    totals = np.zeros((3, len(tested_by)))
    least, most = np.full(len(rows), np.inf), np.full(len(rows), -np.inf)
    for cases in scored.every_case(prepared):
        # Sorted by map, each map's cases are one slice.
        order = stable_order(tested_by[cases.cell] - UNJUDGED)
        cases = cases.take(order[np.count_nonzero(tested_by[cases.cell] == UNJUDGED) :])
        ends = np.cumsum(count_by(tested_by[cases.cell], len(tested)))
        mapped = np.empty_like(cases.p)
        for fitted, (start, end) in zip(tested, pairwise([0, *ends]), strict=True):
            if end > start:
                mapped[..., start:end] = fitted(cases.p[..., start:end])

        before, after = (cases.losses(p, prepared.protocol) for p in (cases.p, mapped))
        with np.errstate(invalid="ignore"):
            possible = np.where(before == after, 0, before - after)  # two infinite losses tie
        happened, row = (cases.outcome, np.arange(len(cases.cell))), rows.code[cases.cell]
        share = cases.weight / scored.weight[cases.cell]
        for total, losses in zip(totals, (before, after, possible), strict=True):
            with np.errstate(invalid="ignore"):
                np.add.at(total, cases.cell, losses[happened] * share)
        least = np.minimum(least, -max_by(row, -np.fmin.reduce(possible), len(rows)))
        most = np.maximum(most, max_by(row, np.fmax.reduce(possible), len(rows)))
    judged = np.flatnonzero(tested_by != UNJUDGED)
    before, after, gain = totals.take(judged, axis=1)
    return HeldOutLosses(judged, before, after, gain, least, most)


def gain_columns(
    prepared: Prepared,
    scored: SampledCells,
    rows: Rows,
    key: Ints,
    losses: HeldOutLosses,
    series: Series | None,
) -> tuple[dict[str, Floats | Ints], Ints]:
    """Average the held-out losses in each row. Return the columns, and each row's units."""
    protocol, row, question = (
        prepared.protocol,
        rows.code[losses.cell],
        scored.question[losses.cell],
    )
    units = Units.of(row, scored.weight[losses.cell], len(rows), key[losses.cell])
    with np.errstate(invalid="ignore"):
        # The interval allows for the worst outcome, though it may not have happened yet.
        gain = bounded_mean(units, units.merged(losses.gain), losses.least, losses.most)
        if series:
            gain = series.widened(gain, units, losses.gain, question)
        low, high = (np.where(units.count > 1, limit, np.nan) for limit in gain.interval)
    scale = reported_unit(protocol)
    columns: dict[str, Floats | Ints] = {
        "n": rows.question_counts(question, row, pooled=True),
        "score": on_reported_scale(units.mean(units.merged(losses.before)), protocol),
        "recalibrated_score": on_reported_scale(units.mean(units.merged(losses.after)), protocol),
        "gain": scale * gain.value,
        "gain_low": scale * low,
        "gain_high": scale * high,
    }
    return columns, units.count
