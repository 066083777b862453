"""Losses of numeric forecasts, which may differ in their number of values and in their levels.

A batch holds each forecast as a column, padded with NaN to the length of the longest.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from brierkit.arrays import Floats, Ints
from brierkit.engine.batches import Batch
from brierkit.engine.protocol import Protocol
from brierkit.errors import InputError
from brierkit.rules.quantiles import levels_pair_up, wis
from brierkit.rules.registry import rule_of

WIS_PARTS = ("dispersion", "underprediction", "overprediction")


def numeric_losses(protocol: Protocol, batch: Batch, forecast: Ints) -> Floats:
    """Compute the loss of each of these forecasts, shaped (1, forecasts)."""
    if not len(forecast):
        return np.empty((1, 0))
    loss = rule_of(protocol).loss
    y, values = _outcomes_and_values(protocol, batch, forecast)
    if batch.levels is None:
        return loss(y, values, None, protocol)[None]
    if batch.kind == "cdf":
        return loss(y, values, batch.levels.T[forecast], protocol)[None]
    losses = np.empty((1, len(y)))
    for cases, levels in level_sets(batch.levels[:, forecast]):
        losses[0, cases] = loss(y[cases], values[cases, : len(levels)], levels, protocol)
    return losses


def wis_parts(protocol: Protocol, batch: Batch, forecast: Ints) -> Floats:
    """Compute the `WIS_PARTS` of these forecasts, shaped (3, forecasts).

    They are NaN for a forecast whose levels do not pair up about 0.5.
    """
    if batch.levels is None:  # an empty batch
        return np.empty((len(WIS_PARTS), 0))
    y, values = _outcomes_and_values(protocol, batch, forecast)
    parts = np.full((len(WIS_PARTS), len(y)), np.nan)
    for cases, levels in level_sets(batch.levels[:, forecast]):
        if levels_pair_up(levels):
            quantiles = values[cases, : len(levels)]
            found = wis(y[cases], quantiles, levels, parts=True, allow_crossing=True)
            parts[:, cases] = [getattr(found, name) for name in WIS_PARTS]
    return parts


def level_sets(levels: Floats) -> Iterator[tuple[Ints, Floats]]:
    """Group forecasts by their quantile levels. Yield each group's positions and its levels.

    `levels` is shaped (width, forecasts).
    """
    count = levels.shape[1]
    if not count:
        return
    if (levels == levels[:, :1]).all():
        yield np.arange(count), levels[:, 0]
        return
    table = pl.DataFrame({"levels": levels.T}).with_row_index("case")
    for members in table.group_by("levels", maintain_order=True).agg("case")["case"]:
        padded = levels[:, members[0]]
        yield members.to_numpy(), padded[~np.isnan(padded)]


def _outcomes_and_values(protocol: Protocol, batch: Batch, forecast: Ints) -> tuple[Floats, Floats]:
    """Return these forecasts' outcomes and their rows of values, after any --transform."""
    y = batch.windows.outcome[batch.question[forecast]]
    values = batch.prediction.T[forecast]
    if protocol.transform == "symlog":
        return _symlog(y), _symlog(values)
    if protocol.transform != "log1p":
        return y, values
    if (least := np.nanmin(values, initial=0)) <= -1:
        raise InputError(
            f"--transform log1p needs every forecast value above -1, and one is {least:g}. "
            "Leave such targets out with --where, or drop --transform."
        )
    return np.log1p(y), np.log1p(values)


def _symlog(values: Floats) -> Floats:
    """Compute log(1 + |value|), with the value's sign. It rises, so quantiles stay quantiles."""
    return np.asarray(np.copysign(np.log1p(np.abs(values)), values))
