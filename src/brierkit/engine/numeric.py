"""Losses of numeric forecasts, whose padded columns may differ in length and in levels."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from brierkit import rules
from brierkit.arrays import Floats, Ints
from brierkit.engine.batches import Batch
from brierkit.engine.protocol import Protocol
from brierkit.errors import InputError, UsageError
from brierkit.rules.quantiles import LEVEL_TOLERANCE

WIS_PARTS = ("dispersion", "underprediction", "overprediction")

# From outcomes, values shaped (cases, width) and their levels, to losses shaped (lines, cases).
QuantileRule = Callable[[Floats, Floats, Floats], Floats]


def numeric_losses(protocol: Protocol, batch: Batch, forecast: Ints) -> Floats:
    """The loss of each of these forecasts, shaped (1, forecasts)."""
    if batch.kind == "quantile":
        return _by_levels(_quantile_rule(protocol), 1, protocol, batch, forecast)
    y, values = _transformed(protocol, batch, forecast)
    if not len(y):
        return np.empty((1, 0))
    if batch.levels is None:
        return rules.crps_ensemble(y, values)[None]
    # Repeating a CDF's last knot adds nothing to its score.
    knots, cdf = (np.fmax.accumulate(a, axis=1) for a in (values, batch.levels.T[forecast]))
    return rules.crps_cdf(y, knots, cdf)[None]


def wis_parts(protocol: Protocol, batch: Batch, forecast: Ints) -> Floats:
    """The three `WIS_PARTS` of each forecast; NaN where its levels do not pair up."""

    def parts(y: Floats, values: Floats, levels: Floats) -> Floats:
        if np.abs(levels + levels[::-1] - 1).max() > LEVEL_TOLERANCE:
            return np.full((len(WIS_PARTS), len(y)), np.nan)
        found = rules.wis(y, values, levels, parts=True, allow_crossing=True)
        return np.stack([getattr(found, name) for name in WIS_PARTS])

    return _by_levels(parts, len(WIS_PARTS), protocol, batch, forecast)


def _quantile_rule(protocol: Protocol) -> QuantileRule:
    level = protocol.level

    def rule(y: Floats, values: Floats, levels: Floats) -> Floats:
        def at(wanted: float) -> Floats:
            if np.abs(levels - wanted).min() > LEVEL_TOLERANCE:
                raise UsageError(
                    f"--rule {protocol.rule} needs the {wanted:g} quantile, and some forecasts "
                    f"have only {', '.join(f'{x:g}' for x in levels)}. Choose another --level."
                )
            return values[:, np.abs(levels - wanted).argmin()]

        if level is None:
            wis = rules.wis(y, values, levels, allow_crossing=True)
            return wis if protocol.rule == "wis" else wis / 2
        if protocol.rule == "quantile":
            return rules.quantile(y, at(level), level)
        ends = at((1 - level) / 2), at((1 + level) / 2)
        return rules.interval(y, *ends, level=level, allow_crossing=True)

    return rule


def _by_levels(
    rule: QuantileRule, lines: int, protocol: Protocol, batch: Batch, forecast: Ints
) -> Floats:
    if batch.levels is None:  # an empty shard
        return np.empty((lines, 0))
    y, values = _transformed(protocol, batch, forecast)
    losses = np.empty((lines, len(y)))
    for cases, levels in level_sets(batch.levels[:, forecast]):
        losses[:, cases] = rule(y[cases], values[cases, : len(levels)], levels)
    return losses


def level_sets(levels: Floats) -> Iterator[tuple[Ints, Floats]]:
    """The forecasts that share each set of levels."""
    if levels.shape[1] and (levels == levels[:, :1]).all():
        yield np.arange(levels.shape[1]), levels[:, 0]
    elif levels.shape[1]:
        table = pl.DataFrame({"levels": levels.T}).with_row_index("case")
        for members in table.group_by("levels", maintain_order=True).agg("case")["case"]:
            own = levels[:, members[0]]
            yield members.to_numpy(), own[~np.isnan(own)]


def _transformed(protocol: Protocol, batch: Batch, forecast: Ints) -> tuple[Floats, Floats]:
    y, values = batch.windows.outcome[batch.question[forecast]], batch.prediction.T[forecast]
    if not protocol.transform:
        return y, values
    if (least := np.nanmin(values, initial=0)) <= -1:
        raise InputError(
            f"--transform log1p needs every forecast value above -1, and one is {least:g}. "
            "Leave such targets out with --where, or drop --transform."
        )
    return np.log1p(y), np.log1p(values)
