"""The notes that tell a reader how markets were sampled, and which were left out."""

from collections import Counter
from datetime import UTC, datetime

import numpy as np

from brierkit.data import Note, plural
from brierkit.errors import listing, quote
from brierkit.readers.layouts import ReadOptions
from brierkit.readers.layouts._markets.groups import SUMS
from brierkit.readers.layouts._markets.records import Market, VenueMarkets

VOID = {
    "50-50": "resolved 50-50",
    "scalar": "paid a fraction",
    "split": "split among several answers",
    "cancelled": "cancelled",
    "unrecorded": "with no recorded result",
}
REMARKS = {
    "inferred_outcome": "For {} the winner is inferred from a last price of 0.99 or more.",
    "inferred_end": "For {} no time of closing is given, so the end of the prices is taken for it.",
    "unowned": "The price history of {} does not say whose it is, and is left out. Give it with "
    "its market's reply, and put the market's id, ticker, slug or token in its file's name.",
    "not_due": "Left out {} not yet due when fetched, since those that end early are mostly the "
    "ones that happened. Fetch again to add those that have fallen due.",
    "partial_bets": "The bets of {} fall short of the volume, so prices start at the first one.",
    "unscorable": "Left out {} of a kind with no probability to score, such as polls.",
    "split_group": "The members of {} are scored as yes/no: a member or a sole winner is missing.",
    "broken_chain": "In {} a bet does not start from the last one's price, so bets may be missing.",
    "stale": "The price of {} went stale for a time, and is no forecast or reference there.",
}


def notes(found: VenueMarkets, markets: list[Market], reading: ReadOptions) -> list[Note]:
    """Return the notes on one venue's markets."""
    venue, said = found.venue.title(), []
    priced = [market for market in markets if len(market.prices)]
    if priced:
        said.append(Note("price_sampling", _sampling(found, priced)))
    if void := Counter(market.void for market in markets if market.void):
        whys = ", ".join(f"{void[why]:,} {words}" for why, words in VOID.items() if void[why])
        count = plural(void.total(), f"{venue} market")
        said.append(Note("annulled_markets", f"Annulled {count}: {whys}."))
    empty = [
        m.id for m in markets if m.outcome and not len(m.prices) and m.id not in found.set_aside
    ]
    if empty:
        count = plural(len(empty), f"resolved {venue} market")
        text = f"There is no price history for {count}: {listing(empty, 3)}."
        said.append(Note("no_prices", text))
    if found.set_aside:
        name, why = min(found.set_aside.items())
        count = plural(len(found.set_aside), f"{venue} market")
        said.append(Note("set_aside", f"Set aside {count}. The first is {quote(name)}: {why}"))
    if groups := [market for market in priced if market.raw_sums is not None]:
        said.append(Note("raw_sum", _raw_sums(groups)))
    for code, words in REMARKS.items():
        if number := found.remarks[code]:
            noun = "exclusive group" if code == "split_group" else "market"
            said.append(Note(code, words.format(plural(number, f"{venue} {noun}"))))
    if reading.min_liquidity is not None and found.venue == "polymarket":
        text = "Polymarket gives only lifetime volume, so --min-liquidity uses later information."
        said.append(Note("lifetime_volume", text))
    return said


def _sampling(found: VenueMarkets, priced: list[Market]) -> str:
    """Say what dates the prices span, and how they were sampled."""
    first = datetime.fromtimestamp(min(market.prices.time[0] for market in priced), UTC)
    last = datetime.fromtimestamp(max(market.prices.time[-1] for market in priced), UTC)
    kinds = found.sampling.most_common(4)
    if len(kinds) == 1:
        how = kinds[0][0]
    else:
        how = "; ".join(f"{kind} ({plural(count, 'market')})" for kind, count in kinds)
    venue = found.venue.title()
    return f"{venue} prices, sampled from {first:%Y-%m-%d} to {last:%Y-%m-%d}, are {how}."


def _raw_sums(groups: list[Market]) -> str:
    """Say that groups' prices were rescaled, and what they summed to before."""
    sums = np.concatenate([one.raw_sums for one in groups if one.raw_sums is not None])
    usable = np.concatenate([~np.isnan(one.prices.p[:, 0]) for one in groups])
    text = f"Prices in {plural(len(groups), 'exclusive group')} are rescaled to sum to 1."
    if usable.any():
        low, middle, high = np.quantile(sums[usable], [0, 0.5, 1])
        text += f" Their raw sum had a median of {middle:.3f} ({low:.3f} to {high:.3f})."
    if unusable := int((~usable).sum()):
        text += (
            f" At {plural(unusable, 'moment')} an option had lost its price or the sum was outside "
            f"{SUMS[0]} to {SUMS[1]}, which is no forecast."
        )
    return text
