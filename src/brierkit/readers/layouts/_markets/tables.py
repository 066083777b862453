"""Convert `Market` records to tables of forecasts and questions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats
from brierkit.data import RECORD, TIME
from brierkit.errors import InputError
from brierkit.readers.layouts import Export, File, ReadOptions, Sheet, Table
from brierkit.readers.layouts._markets.groups import join_groups
from brierkit.readers.layouts._markets.notes import notes
from brierkit.readers.layouts._markets.records import Market, VenueMarkets
from brierkit.readers.parse.ragged import Ragged
from brierkit.readers.tables import as_text


def export(
    found: VenueMarkets, files: Sequence[File], reading: ReadOptions, *, alone: bool
) -> Export:
    """Build the export from a venue's markets.

    If these files are the whole input (`alone`) and hold no prices, raise with advice.
    """
    markets = join_groups(found)
    _infer_ends(found, markets)
    _count_unpriced(found, markets)
    priced = [market for market in markets if len(market.prices)]
    yes_no = [market for market in priced if market.options is None]
    groups = [market for market in priced if market.options is not None]
    forecasts = [_forecasts(found, some, reading) for some in (yes_no, groups) if some]
    applied = ["stale_days"]
    if found.venue == "kalshi":
        applied.append("max_spread")
    said = notes(found, markets, reading)
    if alone and not any(map(len, forecasts)):
        raise InputError(
            f"These {found.venue.title()} replies hold no usable price history, or not together "
            "with its market. A market's last price already knows the result, so it is never "
            f"scored. Get both with: brierkit fetch {found.venue} ID -o DIR"
            + "".join(f"\n  {note.message}" for note in said)
        )
    return Export(
        claimed=files,
        forecasts=forecasts,
        questions=[_questions(found.venue, markets)] if markets else [],
        notes=said,
        excluded=+found.excluded,
        attachments=found.attachments,
        link=partial(_market_ids, markets),
        applied=applied,
    )


def _infer_ends(found: VenueMarkets, markets: list[Market]) -> None:
    """End each resolved market that has no actual end one step after its last price.

    Otherwise the last price, which knows the result, would stand until the scheduled end.
    """
    for market in markets:
        if market.outcome and market.ends is None and len(market.prices):
            ends = market.prices.time[-1] + (market.prices.step or 86_400)
            if (market.opens or 0) < ends < (market.closes or np.inf):
                market.ends = ends
                found.remarks["inferred_end"] += 1


def _count_unpriced(found: VenueMarkets, markets: list[Market]) -> None:
    """Count each market that gives no rows as one excluded row, by reason."""
    for market in markets:
        if len(market.prices) or market.id in found.set_aside:
            continue
        if market.void:
            found.excluded["annulled"] += 1
        elif market.outcome:
            found.excluded["no_prices"] += 1
        else:
            found.excluded["unresolved"] += 1
    found.excluded["set_aside"] += len(found.set_aside)
    found.excluded["not_due"] = found.remarks["not_due"] = len(found.not_due)


def _times(name: str, seconds: Floats) -> pl.Series:
    """Convert seconds since 1970 to a column of times."""
    return pl.Series(name, np.rint(seconds * 1e6), nan_to_null=True).cast(pl.Int64).cast(TIME)


def _forecasts(found: VenueMarkets, markets: list[Market], reading: ReadOptions) -> Table:
    """Build a table of forecasts from the prices of yes/no markets, or from those of groups.

    A missing price ends the one before it. So does going stale under --stale-days.
    """
    sizes = np.array([len(market.prices) for market in markets])
    owner = np.repeat(np.arange(len(markets), dtype=np.uint32), sizes)
    time, liquidity, rows, p = (
        np.concatenate([getattr(market.prices, name).ravel() for market in markets])
        for name in ("time", "liquidity", "rows", "p")
    )
    widths = np.array([len(market.options) if market.options else 1 for market in markets]).take(
        owner
    )
    grouped = markets[0].options is not None
    starts = np.cumsum(widths) - widths if grouped else None
    gone = np.isnan(p if starts is None else p[starts])
    found.excluded["unpriced_group" if grouped else "thin"] += int(rows[gone].sum())
    frame = pl.DataFrame(
        [_times("time", time), pl.Series("liquidity", liquidity, nan_to_null=True)]
    )
    until = _next_time(time, owner, gone) if gone.any() else None
    if reading.stale_days is not None:
        lapses = _stale_times(markets, time, reading.stale_days)
        ends = np.array([min(m.closes or np.inf, m.ends or np.inf) for m in markets]).take(owner)
        following = np.fmin(_next_time(time, owner, np.ones(len(time), bool)), ends)
        found.remarks["stale"] += len(np.unique(owner[~gone & (lapses < following)]))
        found.excluded["stale"] += int(rows[~gone & (lapses <= time)].sum())
        until = lapses if until is None else np.fmin(until, lapses)
        gone = gone | (lapses <= time)
    if until is not None:
        frame = frame.with_columns(_times("until", until))
    if grouped:
        frame = frame.with_columns(
            probabilities=Ragged(p, widths).series(), rows=rows.astype(np.uint32)
        )
        sums = np.concatenate([m.raw_sums for m in markets if m.raw_sums is not None])
        own = pl.DataFrame({"raw_sum": sums})
    else:
        frame, own = frame.with_columns(p=p), pl.DataFrame()
    if any(market.prices.contracts is not None for market in markets):
        paid = np.concatenate([market.prices.contract_prices().ravel() for market in markets])
        frame = frame.with_columns(contract_prices=Ragged(paid, np.maximum(widths, 2)).series())
    names = pl.DataFrame({"question": [m.id for m in markets], "file": [m.file for m in markets]})
    names = names.with_columns(pl.col("question").cast(pl.Categorical(pl.Categories.random())))
    place = np.arange(1, len(time) + 1) - (np.cumsum(sizes) - sizes).take(owner)
    cells = frame.hstack(names[owner]).with_columns(
        forecaster=pl.lit(found.venue, pl.Enum([found.venue])),
        row=place.astype(np.uint32),
        record=pl.lit("prices", RECORD),
    )
    columns = {"probabilities" if grouped else "p": f"{found.venue} prices"}
    table = Table(markets[0].file, cells, own, columns).knowing(unit="fraction")
    return table.take(np.flatnonzero(~gone)) if gone.any() else table


def _next_time(time: Floats, owner: np.ndarray, marked: Flags) -> Floats:
    """Return for each row the time of the next marked row of the same market, or NaN."""
    places = np.flatnonzero(marked)
    following = places.take(places.searchsorted(np.arange(len(time)), "right"), mode="clip")
    within = (following > np.arange(len(time))) & (owner[following] == owner)
    return np.where(within, time[following], np.nan)


def _stale_times(markets: list[Market], time: Floats, days: float) -> Floats:
    """Return the time at which each price will have been unchanged for this many days."""
    moved = []
    for market in markets:
        p = market.prices.p.reshape(len(market.prices), -1)
        moved += [np.ones(1, bool), (p[1:] != p[:-1]).any(axis=1)]
    last_move = np.maximum.accumulate(np.where(np.concatenate(moved), np.arange(len(time)), 0))
    return time[last_move] + days * 86_400


def _questions(venue: str, markets: list[Market]) -> Table:
    """Build the questions table, with each market's event as its cluster."""

    def text(name: str) -> pl.Series:
        """Collect one field of every market as text."""
        values = [getattr(market, name) for market in markets]
        return pl.Series(name, [None if v is None else str(v) for v in values], pl.String)

    def numbers(name: str) -> Floats:
        """Collect one field of every market as floats, with NaN for None."""
        return np.array([getattr(market, name) for market in markets], np.float64)

    frame = pl.DataFrame(
        [
            *map(text, ("id", "title", "outcome", "category", "event", "void")),
            *(_times(name, numbers(name)) for name in ("opens", "closes", "ends")),
            pl.Series("volume", numbers("volume"), nan_to_null=True),
            pl.Series("options", [market.options for market in markets], pl.List(pl.String)),
        ]
    ).with_columns(venue=pl.lit(venue))
    places = pl.DataFrame(text("file")).with_columns(row=pl.lit(1, pl.UInt32))
    table = Table.of(
        Sheet(markets[0].file, frame, places),
        **{role: role for role in ("title", "outcome", "opens", "closes", "options")},
        question="id",
        resolves="ends",
        cluster="event",
        status=pl.when(pl.col("void").is_not_null()).then(pl.lit("annulled")),
        ordered=pl.lit(False),
    )
    return replace(
        table, own=frame.select("id", "venue", "category", "event", "volume"), columns={}
    )


def _market_ids(markets: list[Market], names: pl.Series) -> pl.Series:
    """Replace the slugs and page addresses in a user's own table with these markets' ids."""
    ids = {str(name).lower(): one.id for one in markets for name in (*one.aliases, one.id) if name}
    text = as_text(names).str.strip_chars()
    last = text.str.extract(r"^[^?#\s]*\.(?:com|markets)/(?:[^?#\s]*/)?([^/?#\s]+)/?(?:[?#]\S*)?$")
    linked = (
        last.fill_null(text)
        .str.to_lowercase()
        .replace_strict(ids, default=None, return_dtype=pl.String)
    )
    exact = text.is_in([market.id for market in markets])
    return text.zip_with(exact, linked.fill_null(text)).rename(names.name)
