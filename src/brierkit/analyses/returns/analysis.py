"""Returns as an analysis: options in, and the sums of each row's bets out."""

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
from brierkit.analyses.returns.bets import EDGE_BANDS, NO_BET, Offers, Terms, gather_offers
from brierkit.analyses.returns.prices import PriceSource
from brierkit.analyses.scorecard import Pooling
from brierkit.arrays import Floats, Ints, ratio, stable_order, sum_by
from brierkit.data import Forecasts, Note
from brierkit.engine import Prepared, Protocol, prepare
from brierkit.engine.losses import require_probabilities, resolve_rule
from brierkit.errors import UsageError, quote
from brierkit.options import option
from brierkit.stats.betting import mean_return
from brierkit.stats.intervals import TAIL
from brierkit.stats.units import Units

BAND_COLUMNS = ("edge_from", "edge_to", "bets", "profit", "roi", "roi_low", "roi_high")
CURVE_POINTS = 300


@dataclass(frozen=True, kw_only=True)
class ReturnsOptions(Pooling):
    edge: float = option(
        0.0, "Bet only if the chance is over the price and its costs by this much.", within=(0, 1)
    )
    fee: float | None = option(
        None, "What is paid on top for each contract that pays 1.", kind=float, within=(0, 1)
    )
    fee_rate: float = option(
        0.0, "A fee of this times price times (1 - price), such as Kalshi's 0.07.", within=(0, 1)
    )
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
    clear_profits: int  # rows whose profit is clear, allowing for the number of rows
    margin: float | None  # the mean excess of the prices' sum over 1, where all were on sale
    options: tuple[str, ...]  # of the first question, if it has any
    units: Ints  # for each row: the units of evidence that were bet on
    evidence: Evidence
    input_notes: list[Note]


def betting_returns(data: Forecasts, protocol: Protocol, options: ReturnsOptions) -> Findings:
    """Bet on each forecast against the reference's prices, and sum up each forecaster's bets."""
    require_probabilities(resolve_rule(protocol, data.questions), "Betting")
    if protocol.before_first != "skip":
        raise UsageError("Only forecasts that were made can bet. Drop --before-first.")
    source = PriceSource.find(data, protocol.reference, protocol.price_of)
    if options.fee is None and source.may_have_lost_its_spread(data):
        raise UsageError(
            f"This tidy table has no spread or margin for {quote(str(source.rival))}. If it was "
            "made from odds or quotes, use the original files, or run `brierkit tidy` on them "
            "again. Otherwise give a --fee for the spread, or --fee 0."
        )
    timed = source.has_times(data)
    # The engine need know only of a forecaster with times, against whom it refuses bets with none.
    reference = protocol.reference if source.rival and timed else "uniform"
    prepared = prepare(data, replace(protocol, reference=reference))
    bettors = prepared.grouping.entrants["name"].filter(prepared.shown)
    if source.rival and bettors.eq_missing(source.rival).all():
        raise UsageError("--forecaster names who bets, and --reference whose prices they pay.")
    terms = Terms(
        options.edge, options.fee or 0, options.fee_rate, options.commission, options.kelly
    )
    offers, counted = gather_offers(prepared, source, terms)
    rows = prepared.grouping.rows(offers.question, offers.entrant, options.pooled)
    placed = np.flatnonzero(offers.band != NO_BET)
    bets, row, series = offers.take(placed), rows.code[placed], find_series(prepared)

    figures, units, clear_profits = _flat_figures(data, bets, row, len(rows), series)
    table = rows.table(
        **figures,
        kelly_growth=ratio(
            sum_by(rows.code, offers.weight * offers.growth, len(rows)),
            sum_by(rows.code, offers.stake, len(rows)),
        ),
        forecasts=_total(rows.code, offers.count, len(rows)),
        n=rows.question_counts(bets.question, row, pooled=True),
        by_edge=_by_edge(data, bets, row, len(rows), series),
    )
    labels = data.questions["options"].drop_nulls()
    facts = ReturnsFacts(
        terms=terms,
        source=source,
        timed=timed,
        clear_profits=clear_profits,
        margin=counted.margin_sum / counted.margin_count if counted.margin_count else None,
        options=tuple(labels[0]) if len(labels) else (),
        units=units,
        evidence=summarise_evidence(prepared, series),
        input_notes=prepared.notes(),
    )
    details = {"running": _running_profit(prepared, bets, row)}
    resolved = replace(prepared.protocol, reference=protocol.reference)
    counts = prepared.counts.excluding(**counted.excluded)
    return Findings("returns", table, resolved, counts, [], details=details, facts=facts)


def _flat_figures(
    data: Forecasts, bets: Offers, row: Ints, size: int, series: Series | None
) -> tuple[dict[str, Floats | Ints], Ints, int]:
    """Sum up each row's bets, which stake their question's weight.

    Also count each row's units of evidence, and the rows with a clear profit.
    """
    key = evidence_key(data.questions, bets.question, shared=True)
    units, returns = Units.of(row, bets.stake, size, key), bets.profit / bets.count
    roi = mean_return(units, row, returns, bets.longest_odds)
    if series and len(row):
        roi = series.widened(roi, units, returns, bets.question)
    has_interval = units.count > 1
    low, high = (np.where(has_interval, limit, np.nan) for limit in roi.interval)
    # Among many rows, some interval would exclude zero by luck. This is Bonferroni's remedy.
    strict_low, _ = roi.limits(TAIL / max(int(has_interval.sum()), 1))
    staked = sum_by(row, bets.stake, size)
    figures: dict[str, Floats | Ints] = {
        "bets": _total(row, bets.count, size),
        "won": _total(row, bets.won, size),
        "staked": staked,
        "profit": sum_by(row, bets.weight * bets.profit, size),
        "roi": roi.value,
        "roi_low": np.maximum(low, -1),
        "roi_high": high,
        "expected_roi": ratio(sum_by(row, bets.weight * bets.expected, size), staked),
    }
    return figures, units.count, int((has_interval & (strict_low > 0)).sum())


def _total(row: Ints, counts: Ints | Floats, size: int) -> Ints:
    return sum_by(row, counts.astype(np.float64), size).astype(np.int64)


def _by_edge(
    data: Forecasts, bets: Offers, row: Ints, size: int, series: Series | None
) -> pl.Series:
    """List for each row the figures of its bets in each band of edge that has any."""
    bands = len(EDGE_BANDS) - 1
    figures, *_ = _flat_figures(data, bets, row * bands + bets.band, size * bands, series)
    ends = {"edge_from": np.tile(EDGE_BANDS[:-1], size), "edge_to": np.tile(EDGE_BANDS[1:], size)}
    table = pl.DataFrame(ends | figures, nan_to_null=True)
    each_row = table.group_by(row=pl.int_range(pl.len()) // bands, maintain_order=True)
    return each_row.agg(by_edge=pl.struct(BAND_COLUMNS).filter(pl.col("bets") > 0))["by_edge"]


def _running_profit(prepared: Prepared, bets: Offers, row: Ints) -> pl.DataFrame:
    """Trace each row's profit in the questions' order, at `CURVE_POINTS` or so."""
    dates = None if prepared.data.unsure_dates else question_dates(prepared)
    order = stable_order(row, question_places(prepared, dates)[bets.question].astype(np.int64))
    table = pl.DataFrame({"row": row, "profit": bets.weight * bets.profit, "bets": bets.count})
    table = table[order].with_columns(pl.col("bets", "profit").cum_sum().over("row"))
    still_to_come = pl.int_range(pl.len()).reverse()
    return table.filter((still_to_come % (pl.len() // CURVE_POINTS + 1) == 0).over("row"))
