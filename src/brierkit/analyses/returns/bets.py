"""Matching each forecast with the prices of its moment, and settling the bet that it makes."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.returns.prices import PriceSource
from brierkit.arrays import Flags, Floats, Ints, joined
from brierkit.data import Counts, Forecasts
from brierkit.data.forecasts import NOT_ON_SALE
from brierkit.engine import BatchScorer, Prepared
from brierkit.engine.answers import Treatment
from brierkit.engine.batches import matrix
from brierkit.engine.steps import Spans, Steps
from brierkit.stats.betting import kelly_growth, with_costs

ROUNDING = 1e-9  # so that 0.55 against 0.5 is not over an edge of 0.05


@dataclass(frozen=True)
class Terms:
    """When to bet, what it costs, and how much of the Kelly stake to risk."""

    edge: float
    fee: float
    commission: float
    kelly: float


@dataclass(frozen=True)
class Offers:
    """Each forecast that had prices, and the outcome on which its edge was largest."""

    question: Ints
    entrant: Ints
    weight: Floats
    price: Floats  # with costs
    edge: Floats  # the forecast's probability minus that price
    won: Floats  # 1 or 0
    placed: Flags  # the edge was enough to bet on
    growth: Floats  # of a Kelly bankroll; 0 with no bet
    margin: Floats  # the sum of the prices before costs, minus 1; NaN unless all are on sale

    def take(self, chosen: Ints) -> "Offers":
        """Select some offers."""
        return Offers(*(column[chosen] for column in vars(self).values()))

    @property
    def returns(self) -> Floats:
        """The profit on a stake of 1."""
        return self.won / self.price - 1


@dataclass(frozen=True)
class Moments:
    """One batch's forecasts that may bet, and where to find their prices."""

    question: Ints
    entrant: Ints
    weight: Floats
    outcome: Ints
    p: Floats  # (outcomes, forecasts)
    price_position: Ints  # in the part's table of forecasts
    rows: Ints  # of the input
    excluded: Counter[str]


def gather_offers(prepared: Prepared, source: PriceSource, terms: Terms) -> tuple[Offers, Counts]:
    """Find every offer, a part of the input at a time, and count the rows that were left out."""
    found, excluded = [], Counter[str]()
    names = prepared.grouping.entrants["name"]
    rivals = tuple((names == source.rival).arg_true()) if source.rival else ()
    for number in range(len(prepared.data.part_slices)):
        one = slice(number, number + 1)
        batches = replace(prepared, batches=prepared.batches[one]).map(_moments, rivals)
        positions = joined([batch.price_position for batch in batches])
        (prices,) = prepared.data.parts[one].gather(_prices_at, source, positions)
        start = 0
        for batch in batches:
            offers, unpriced = _settle(batch, prices.slice(start, len(batch.rows)), terms)
            found.append(offers)
            excluded += batch.excluded + Counter(without_a_price=unpriced)
            start += len(batch.rows)
    columns = zip(*(vars(offers).values() for offers in found), strict=True)
    return Offers(*map(joined, columns)), prepared.counts.excluding(**excluded)


def _prices_at(part: Forecasts, source: PriceSource, positions: Ints) -> pl.Series:
    return source.prices(part, positions)


def _moments(scorer: BatchScorer, rivals: tuple[int, ...]) -> Moments:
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
    return Moments(
        question=batch.windows.id[spans.question].astype(np.int64),
        entrant=spans.entrant,
        weight=batch.windows.weight[spans.question],
        outcome=scorer.outcome(spans.question),
        p=np.array([1 - p, p]) if batch.kind == "binary" else p,
        price_position=batch.source[priced_by].astype(np.int64),
        rows=rows[spans.forecast],
        excluded=excluded,
    )


def _standing_prices(scorer: BatchScorer, spans: Spans, rivals: tuple[int, ...]) -> Ints:
    """Find the rival's forecast that stands when each span starts, or -1 if none does."""
    standing = scorer.moments.standing
    theirs = standing.where(np.isin(standing.entrant, rivals))
    steps = Steps.of(scorer.moments.clock, theirs, theirs.forecast[None].astype(np.float64))
    piece = np.searchsorted(steps.edges, spans.start, "right") - 1
    return np.where(steps.stands[piece], steps.values[0, piece], -1).astype(np.int64)


def _settle(moments: Moments, lists: pl.Series, terms: Terms) -> tuple[Offers, int]:
    """Choose and settle each forecast's bet. Also count the input rows that had no price."""
    width = len(moments.p)
    fits = (lists.list.len() == width).fill_null(False)
    quoted = np.full(moments.p.shape, np.nan)
    quoted[:, fits.to_numpy()] = matrix(lists.filter(fits), width)
    on_sale = (quoted > ROUNDING) & (quoted < NOT_ON_SALE)
    priced = on_sale.any(axis=0)
    kept = np.flatnonzero(priced & (moments.weight > 0))
    quoted, on_sale = quoted.take(kept, axis=1), on_sale.take(kept, axis=1)
    p, outcome = moments.p.take(kept, axis=1), moments.outcome[kept]

    prices = with_costs(np.where(on_sale, quoted, NOT_ON_SALE), terms.fee, terms.commission)
    best = (p - prices).argmax(axis=0), np.arange(len(kept))
    edge = p[best] - prices[best]
    placed = edge > terms.edge + ROUNDING
    offers = Offers(
        question=moments.question[kept],
        entrant=moments.entrant[kept],
        weight=moments.weight[kept],
        price=prices[best],
        edge=edge,
        won=(best[0] == outcome).astype(np.float64),
        placed=placed,
        growth=np.where(placed, kelly_growth(p, prices, outcome, terms.kelly), 0),
        margin=np.where(on_sale.all(axis=0), quoted.sum(axis=0) - 1, np.nan),
    )
    return offers, int(moments.rows[~priced].sum())
