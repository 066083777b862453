"""Markets of which one at most can win, as one question with several options."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from brierkit.arrays import Floats
from brierkit.data.forecasts import NOT_ON_SALE
from brierkit.readers.layouts._markets.records import NO_PRICES, Market, Prices, VenueMarkets

# Prices that sum to less leave room for an outcome that is not listed, and rescaling them would
# use the knowledge that a listed one won. Prices that sum to more are placeholders.
SUMS = 0.75, 1.5
MOST_CELLS = 5_000_000  # moments times options, in one group


def join_groups(found: VenueMarkets) -> list[Market]:
    """Keep the fullest copy of each market, and merge each complete exclusive group."""
    markets: dict[str, Market] = {}
    left_out = []
    for market in found.markets:
        if market.id in found.not_due and not len(market.prices):
            left_out.append(market)
            continue
        if (earlier := markets.get(market.id)) is None:
            markets[market.id] = market
            continue
        worse, markets[market.id] = sorted([earlier, market], key=_completeness)
        found.excluded["repeated"] += int(worse.prices.rows.sum())
    for market in left_out:
        if market.id not in markets or markets[market.id].group != market.group:
            found.broken_groups.add(str(market.group))
    found.not_due -= markets.keys()  # these were also fetched by name
    groups: dict[str | None, list[Market]] = defaultdict(list)
    for market in markets.values():
        groups[market.group].append(market)
    questions = groups.pop(None, [])
    for members in groups.values():
        if _is_whole(members, found):
            questions.append(_merge_members(members))
        else:
            if len(members) > 1:
                found.remarks["split_group"] += 1
            questions += members
    return questions


def _completeness(market: Market) -> tuple[bool, bool, int]:
    """Return a sort key that prefers a resolved copy, then a grouped one, then more prices."""
    return bool(market.outcome or market.void), bool(market.group), len(market.prices)


def _is_whole(members: list[Market], found: VenueMarkets) -> bool:
    """Tell whether a group can be one question.

    No member may be missing, and either one won, or all are void, or the result is still to come.
    """
    lost = [one for one in members if not len(one.prices) and one.volume]
    if len(members) < 2 or lost or any(one.id in found.set_aside for one in members):
        return False
    if str(members[0].group) in found.broken_groups:
        return False
    results = Counter("void" if one.void else one.outcome for one in members)
    if results["void"]:
        return results["void"] == len(members)
    return results["yes"] == 1 or (results["yes"] == 0 and results[None] > 0)


def _merge_members(members: list[Market]) -> Market:
    """Merge a group's markets into one market with an option for each."""
    first, winner = members[0], next((one for one in members if one.outcome == "yes"), None)
    labels = [" ".join(str(one.label).split()) for one in members]
    uses = Counter(label.casefold() for label in labels)
    labels = [
        label if uses[label.casefold()] == 1 else f"{label} ({one.id})"
        for label, one in zip(labels, members, strict=True)
    ]
    # The schedule must not depend on who won; the result is known once the winner's market ends.
    if winner:
        deciding = [winner]
    elif first.void:
        deciding = members
    else:
        deciding = []
    ends = [one.ends for one in deciding if one.ends]
    prices, sums = _group_prices(members, winner, max(ends, default=np.inf))
    shared = set.intersection(*(set(one.aliases) for one in members))
    return replace(
        first,
        id=str(first.group),
        title=first.group_title or first.title,
        outcome=next(
            (label for label, one in zip(labels, members, strict=True) if one is winner), None
        ),
        opens=min((one.opens for one in members if one.opens), default=None),
        closes=max((one.closes for one in members if one.closes), default=None),
        ends=max(ends, default=None),
        prices=prices,
        volume=sum(one.volume or 0 for one in members) or None,
        aliases=list(shared),
        options=labels,
        raw_sums=sums,
    )


def _group_prices(
    members: list[Market], winner: Market | None, end: float
) -> tuple[Prices, Floats]:
    """Return each option's price whenever one changes, rescaled to sum to 1, and the raw sums.

    Prices are NaN where the raw sum is outside `SUMS`.
    """
    if not any(len(one.prices) for one in members):
        return NO_PRICES, np.empty(0)
    quoted = np.concatenate([one.prices.time for one in members])
    knocked_out = [(one.ends or np.inf) if one.outcome == "no" else np.inf for one in members]
    moments = np.unique(
        np.concatenate([quoted, [t for t in knocked_out if quoted.min() < t < end]])
    )
    step = 60
    while len(moments) * len(members) > MOST_CELLS and len(moments) > 2:
        moments, step = np.unique(np.ceil(moments / step) * step), step * 2
    p, liquidity = np.zeros((len(moments), len(members))), np.zeros(len(moments))
    asks = np.empty_like(p)
    for place, one in enumerate(members):
        standing = one.prices.time.searchsorted(moments, "right")
        # Until its first price an option counts as 0. One that loses its price stops the group.
        priced = np.logical_or.accumulate(~np.isnan(one.prices.p))
        p[:, place] = np.concatenate([[0], np.where(priced, one.prices.p, 0)])[standing]
        p[(moments >= knocked_out[place]) & (knocked_out[place] < end), place] = 0
        asks[:, place] = np.append(NOT_ON_SALE, one.prices.contract_prices()[:, 1])[standing]
        liquidity += np.nan_to_num(np.concatenate([[0], one.prices.liquidity])[standing])
    other = next((place for place, one in enumerate(members) if one.is_other), None)
    won = next((place for place, one in enumerate(members) if one is winner), None)
    if winner and winner.opens and other not in (None, won):
        # Before the winner was listed, a bet on it was a bet on "Other".
        unlisted = moments < winner.opens
        p[unlisted, won], p[unlisted, other] = p[unlisted, other], 0
        asks[unlisted, won] = asks[unlisted, other]
    asks[~(p > 0)] = NOT_ON_SALE
    sums = p.sum(axis=1)
    usable = (sums >= SUMS[0] - 1e-9) & (sums <= SUMS[1] + 1e-9)
    p /= np.where(usable, sums, np.nan)[:, None]
    records = np.concatenate([one.prices.rows for one in members])
    rows = np.bincount(moments.searchsorted(quoted), records, len(moments)).astype(np.float64)
    return Prices(moments, p, liquidity, rows, asks), sums
