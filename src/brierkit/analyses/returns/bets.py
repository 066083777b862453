"""Matching each forecast with the prices of its moment, and settling the bet that it makes."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from brierkit.analyses.returns.prices import PriceSource
from brierkit.arrays import Floats, Ints, count_by, dense, joined, max_by, run_starts, sum_by
from brierkit.data import Forecasts
from brierkit.data.forecasts import NOT_ON_SALE
from brierkit.engine import BatchScorer, Prepared
from brierkit.engine.answers import Treatment
from brierkit.engine.batches import matrix
from brierkit.engine.steps import Spans, Steps
from brierkit.stats.betting import kelly_growth, with_costs

ROUNDING = 1e-9  # so that 0.55 against 0.5 is not over an edge of 0.05
EDGE_BANDS = np.array([0, 0.02, 0.05, 0.1, 0.2, 1])
NO_BET = -1  # in place of a band


@dataclass(frozen=True)
class Terms:
    """When to bet, what it costs, and how much of the Kelly stake to risk."""

    edge: float
    fee: float
    fee_rate: float
    commission: float
    kelly: float


@dataclass(frozen=True)
class Offers:
    """The forecasts that had prices, summed for each question, entrant and band of edge.

    So memory grows with the questions that were answered, and not with the updates.
    """

    question: Ints
    entrant: Ints
    band: Ints
    weight: Floats  # of the question
    count: Ints
    won: Floats
    profit: Floats  # on a stake of 1 each
    expected: Floats  # the profit if the forecasts were right
    longest_odds: Floats  # the most that a stake of 1 could have won
    growth: Floats  # of a Kelly bankroll

    def take(self, chosen: Ints) -> "Offers":
        """Select some offers."""
        return Offers(*(column[chosen] for column in vars(self).values()))

    @property
    def stake(self) -> Floats:
        """What the flat bets stake in all."""
        return self.weight * self.count


@dataclass(frozen=True)
class OfferCounts:
    """What was counted on the way to the offers."""

    excluded: Counter[str] = field(default_factory=Counter)
    margin_sum: float = 0  # of the prices' excess over 1, where every outcome was on sale
    margin_count: int = 0

    def __add__(self, other: "OfferCounts") -> "OfferCounts":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return OfferCounts(*(mine + theirs for mine, theirs in pairs))


@dataclass(frozen=True)
class Candidates:
    """One batch's forecasts that may bet, and where to find their prices."""

    question: Ints
    entrant: Ints
    weight: Floats
    outcome: Ints
    p: Floats  # (outcomes, forecasts)
    price_position: Ints  # in the part's table of forecasts
    rows: Ints  # of the input
    counted: OfferCounts


def gather_offers(
    prepared: Prepared, source: PriceSource, terms: Terms
) -> tuple[Offers, OfferCounts]:
    """Find every offer, a part of the input at a time, and count the rows that were left out."""
    found, counted = [], OfferCounts()
    names = prepared.grouping.entrants["name"]
    rivals = tuple((names == source.rival).arg_true()) if source.rival else ()
    for number in range(len(prepared.data.part_slices)):
        one = slice(number, number + 1)
        batches = replace(prepared, batches=prepared.batches[one]).map(_candidates, rivals)
        positions = joined([batch.price_position for batch in batches])
        (prices,) = prepared.data.parts[one].gather(_prices_at, source, positions)
        start = 0
        for batch in batches:
            offers, settled = _settle(batch, prices.slice(start, len(batch.rows)), terms)
            found.append(offers)
            counted += batch.counted + settled
            start += len(batch.rows)
    columns = zip(*(vars(offers).values() for offers in found), strict=True)
    return Offers(*map(joined, columns)), counted


def _prices_at(part: Forecasts, source: PriceSource, positions: Ints) -> pl.Series:
    return source.prices(part, positions)


def _candidates(scorer: BatchScorer, rivals: tuple[int, ...]) -> Candidates:
    """List the forecasts that may bet. Each does so once, at the first tick at which it stands."""
    batch, moments = scorer.batch, scorer.moments
    # The default timing scores some answers on one forecast, but every update is a chance to bet.
    spans = moments.standing if scorer.timing.by_answer else moments.scored
    bettor = scorer.shown.copy()
    bettor[list(rivals)] = False
    spans = spans.where(bettor[spans.entrant])
    priced_by = _standing_prices(scorer, spans, rivals) if rivals else spans.forecast

    rows = np.ones(len(batch.time), np.int64) if batch.rows is None else batch.rows.astype(np.int64)
    unused = ~scorer.used(spans)
    unused[priced_by[priced_by >= 0]] = False
    hidden = ~(bettor[batch.entrant] | np.isin(batch.entrant, rivals))
    p = batch.prediction
    excluded = Counter(batch.excluded) + Counter(
        other_forecaster=batch.count_rows(hidden),
        not_at_scored_time=batch.count_rows(unused & ~hidden),
    )
    if samples := moments.samples:
        p = samples.sample_means(p)
        sampled = samples.treated(Treatment.SAMPLES)
        rows[samples.first[sampled]] = np.add.reduceat(rows, samples.first)[sampled]
    excluded["without_a_price"] += int(rows[spans.forecast[priced_by < 0]].sum())

    spans, priced_by = spans.where(priced_by >= 0), priced_by[priced_by >= 0]
    p = p.take(spans.forecast, axis=-1)
    return Candidates(
        question=batch.windows.id[spans.question].astype(np.int64),
        entrant=spans.entrant,
        weight=batch.windows.weight[spans.question],
        outcome=scorer.outcome(spans.question),
        p=np.array([1 - p, p]) if batch.kind == "binary" else p,
        price_position=batch.source[priced_by].astype(np.int64),
        rows=rows[spans.forecast],
        counted=OfferCounts(excluded),
    )


def _standing_prices(scorer: BatchScorer, spans: Spans, rivals: tuple[int, ...]) -> Ints:
    """Find the rival's forecast that stands when each span starts, or -1 if none does."""
    standing = scorer.moments.standing
    theirs = standing.where(np.isin(standing.entrant, rivals))
    steps = Steps.of(scorer.moments.clock, theirs, theirs.forecast[None].astype(np.float64))
    piece = np.searchsorted(steps.edges, spans.start, "right") - 1
    return np.where(steps.stands[piece], steps.values[0, piece], -1).astype(np.int64)


def _settle(candidates: Candidates, lists: pl.Series, terms: Terms) -> tuple[Offers, OfferCounts]:
    """Choose and settle each forecast's bet, which is on the outcome with the largest edge."""
    width = len(candidates.p)
    fits = (lists.list.len() == width).fill_null(False)
    quoted = np.full(candidates.p.shape, np.nan)
    quoted[:, fits.to_numpy()] = matrix(lists.filter(fits), width)
    on_sale = (quoted > ROUNDING) & (quoted < NOT_ON_SALE)
    priced = on_sale.any(axis=0)
    kept = np.flatnonzero(priced & (candidates.weight > 0))
    quoted, on_sale = quoted.take(kept, axis=1), on_sale.take(kept, axis=1)
    p, outcome = candidates.p.take(kept, axis=1), candidates.outcome[kept]

    prices = np.where(on_sale, quoted, NOT_ON_SALE)
    prices = with_costs(prices, terms.fee, terms.fee_rate, terms.commission)
    best = (p - prices).argmax(axis=0), np.arange(len(kept))
    price, edge, won = prices[best], p[best] - prices[best], best[0] == outcome
    placed = edge > terms.edge + ROUNDING
    band = np.where(placed, np.searchsorted(EDGE_BANDS[1:-1], edge - ROUNDING), NO_BET)
    growth = np.where(placed, kelly_growth(p, prices, outcome, terms.kelly), 0)

    question, entrant = candidates.question[kept], candidates.entrant[kept]
    cell = np.cumsum(run_starts(question) | run_starts(entrant))
    keys, group = dense(cell * len(EDGE_BANDS) + band)
    size = len(keys)
    member = np.empty(size, np.int64)
    member[group] = np.arange(len(group))
    offers = Offers(
        question=question[member],
        entrant=entrant[member],
        band=band[member],
        weight=candidates.weight[kept[member]],
        count=count_by(group, size),
        won=sum_by(group, won.astype(np.float64), size),
        profit=sum_by(group, won / price - 1, size),
        expected=sum_by(group, edge / price, size),
        longest_odds=max_by(group, 1 / price - 1, size),
        growth=sum_by(group, growth, size),
    )
    margins = quoted.sum(axis=0)[on_sale.all(axis=0)] - 1
    unpriced = Counter(without_a_price=int(candidates.rows[~priced].sum()))
    return offers, OfferCounts(unpriced, float(margins.sum()), len(margins))
