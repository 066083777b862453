"""Returns: whether betting on the forecasts would have paid.

`prices` finds what the contracts cost, `bets` places and settles the bets, and this sums them up.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.evidence import (
    Evidence,
    Series,
    evidence_key,
    find_series,
    question_dates,
    question_places,
    summarise_evidence,
)
from brierkit.analyses.findings import Findings
from brierkit.analyses.returns.bets import ROUNDING, Offers, Terms, gather_offers
from brierkit.analyses.returns.prices import PriceSource
from brierkit.analyses.scorecard import Pooling
from brierkit.arrays import Floats, Ints, count_by, ratio, stable_order, sum_by
from brierkit.data import Forecasts, Note
from brierkit.engine import Prepared, Protocol, prepare
from brierkit.engine.losses import resolve_rule
from brierkit.errors import UsageError
from brierkit.options import option
from brierkit.stats.betting import mean_return
from brierkit.stats.units import Units

EDGE_BANDS = np.array([0, 0.02, 0.05, 0.1, 0.2, 1])
BAND_COLUMNS = ("edge_from", "edge_to", "bets", "profit", "roi", "roi_low", "roi_high")
CURVE_POINTS = 300


@dataclass(frozen=True, kw_only=True)
class ReturnsOptions(Pooling):
    edge: float = option(
        0.0, "Bet only if the chance is over the price and its costs by this much.", within=(0, 1)
    )
    fee: float = option(0.0, "What is paid on top for each contract that pays 1.", within=(0, 1))
    commission: float = option(
        0.0, "The share of a bet's net winnings that an exchange keeps.", within=(0, 1)
    )
    kelly: float = option(0.25, "The fraction of the Kelly stake to risk.", within=(0, 1))


@dataclass(frozen=True)
class ReturnsFacts:
    """What was found beyond the rows."""

    terms: Terms
    source: PriceSource
    timed: bool  # the prices have times
    bare_dates: bool
    margin: float | None  # the mean excess of the prices' sum over 1, where all were on sale
    options: tuple[str, ...]  # of the first question, if it has any
    units: Ints  # for each row: the units of evidence that were bet on
    evidence: Evidence
    input_notes: list[Note]


def betting_returns(data: Forecasts, protocol: Protocol, options: ReturnsOptions) -> Findings:
    """Bet on each forecast against the reference's prices, and sum up each forecaster's bets."""
    if resolve_rule(protocol, data.questions).numeric:
        raise UsageError("Betting needs probabilities, and these are forecasts of a number.")
    if protocol.before_first != "skip":
        raise UsageError("Only forecasts that were made can bet. Drop --before-first.")
    source = PriceSource.find(data, protocol.reference)
    timed = source.has_times(data)
    # The engine need know only of a forecaster with times, against whom it refuses bets with none.
    reference = protocol.reference if source.rival and timed else "uniform"
    prepared = prepare(data, replace(protocol, reference=reference))
    bettors = prepared.grouping.entrants["name"].filter(prepared.shown)
    if source.rival and bettors.eq_missing(source.rival).all():
        raise UsageError("--forecaster names who bets, and --reference whose prices they pay.")
    terms = Terms(options.edge, options.fee, options.commission, options.kelly)
    offers, counts = gather_offers(prepared, source, terms)
    rows = prepared.grouping.rows(offers.question, offers.entrant, options.pooled)
    placed = np.flatnonzero(offers.placed)
    bets, row, series = offers.take(placed), rows.code[placed], find_series(prepared)

    figures, units = _flat_figures(data, bets, row, len(rows), series)
    table = rows.table(
        **figures,
        kelly_growth=Units.of(rows.code, offers.weight, len(rows)).mean(offers.growth),
        forecasts=count_by(rows.code, len(rows)),
        n=rows.question_counts(bets.question, row, pooled=True),
        by_edge=_by_edge(data, bets, row, len(rows), series),
    )
    margins = offers.margin[~np.isnan(offers.margin)]
    labels = data.questions["options"].drop_nulls()
    facts = ReturnsFacts(
        terms=terms,
        source=source,
        timed=timed,
        bare_dates=data.bare_dates,
        margin=float(margins.mean()) if len(margins) else None,
        options=tuple(labels[0]) if len(labels) else (),
        units=units,
        evidence=summarise_evidence(prepared, series),
        input_notes=prepared.notes(),
    )
    details = {"running": _running_profit(prepared, bets, row)}
    resolved = replace(prepared.protocol, reference=protocol.reference)
    return Findings("returns", table, resolved, counts, [], details=details, facts=facts)


def _flat_figures(
    data: Forecasts, bets: Offers, row: Ints, size: int, series: Series | None
) -> tuple[dict[str, Floats | Ints], Ints]:
    """Sum up each row's bets, which stake their question's weight. Also count the row's units."""
    key = evidence_key(data.questions, bets.question, shared=True)
    units, returns = Units.of(row, bets.weight, size, key), bets.returns
    roi = mean_return(units, row, returns, bets.price)
    if series and len(row):
        roi = series.widened(roi, units, returns, bets.question)
    low, high = (np.where(units.count > 1, limit, np.nan) for limit in roi.interval)
    staked = sum_by(row, bets.weight, size)
    figures: dict[str, Floats | Ints] = {
        "bets": count_by(row, size),
        "won": count_by(row[bets.won > 0], size),
        "staked": staked,
        "profit": sum_by(row, bets.weight * returns, size),
        "roi": roi.value,
        "roi_low": np.maximum(low, -1),
        "roi_high": high,
        "expected_roi": ratio(sum_by(row, bets.weight * bets.edge / bets.price, size), staked),
    }
    return figures, units.count


def _by_edge(
    data: Forecasts, bets: Offers, row: Ints, size: int, series: Series | None
) -> pl.Series:
    """List for each row the figures of its bets in each band of edge that has any."""
    bands = len(EDGE_BANDS) - 1
    band = np.searchsorted(EDGE_BANDS[1:-1], bets.edge - ROUNDING)
    figures, _ = _flat_figures(data, bets, row * bands + band, size * bands, series)
    ends = {"edge_from": np.tile(EDGE_BANDS[:-1], size), "edge_to": np.tile(EDGE_BANDS[1:], size)}
    table = pl.DataFrame(ends | figures, nan_to_null=True)
    each_row = table.group_by(row=pl.int_range(pl.len()) // bands, maintain_order=True)
    return each_row.agg(by_edge=pl.struct(BAND_COLUMNS).filter(pl.col("bets") > 0))["by_edge"]


def _running_profit(prepared: Prepared, bets: Offers, row: Ints) -> pl.DataFrame:
    """Trace each row's profit bet by bet, in the questions' order, at `CURVE_POINTS` or so."""
    dates = None if prepared.data.unsure_dates else question_dates(prepared)
    order = stable_order(row, question_places(prepared, dates)[bets.question].astype(np.int64))
    table = pl.DataFrame({"row": row[order], "profit": (bets.weight * bets.returns)[order]})
    table = table.with_columns(
        bets=pl.int_range(1, pl.len() + 1).over("row"),
        profit=pl.col("profit").cum_sum().over("row"),
    )
    count = pl.len().over("row")
    return table.filter((count - pl.col("bets")) % (count // CURVE_POINTS + 1) == 0)
