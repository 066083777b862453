"""Read Manifold's markets and bets into `Market` records."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from brierkit.arrays import Floats
from brierkit.data import TIME
from brierkit.readers.layouts import File, ReadOptions
from brierkit.readers.layouts._markets.records import (
    NO_PRICES,
    Market,
    Prices,
    VenueMarkets,
    category,
    column,
    number,
    seconds,
)
from brierkit.readers.tables import Positions

TRADES = "manifold trades"  # the attachment: every bet on a yes/no market
KINDS = ("BINARY", "MULTIPLE_CHOICE", "MULTI_NUMERIC", "NUMBER", "DATE")
VOID = {"CANCEL": "cancelled", "MKT": "scalar", "CHOOSE_MULTIPLE": "split"}
TRADED_SHARE = 0.9  # of the volume; the rest can be orders filled with no change of price
LONGEST_WAIT = 7 * 86_400  # seconds from closing a market by hand to resolving it
BET_FIELDS = ("createdTime", "probBefore", "probAfter")

Trades = dict[str, tuple[Floats, int, bool]]  # by market: its bets, bettors, and if it is public


def is_scorable(market: Any) -> bool:
    """Tell whether a market has probabilities to score.

    A market for cash is left out, because it is the twin of one for mana.
    """
    pooled = str(market.get("mechanism", "cpmm")).startswith("cpmm")
    return market.get("outcomeType") in KINDS and pooled and market.get("token") != "CASH"


def read(files: Sequence[File], reading: ReadOptions) -> VenueMarkets:
    """Read the markets with their bets, and attach a table of all bets on yes/no markets."""
    found, trades = VenueMarkets("manifold"), Trades()
    markets: dict[str, tuple[str, Any]] = {}
    bets: dict[str, dict[object, Any]] = defaultdict(dict)
    for file, replies, fetched in found.documents(files):
        for reply in replies if fetched else _records(replies):
            with found.set_aside_on_error(None, file.name):
                if fetched:
                    own = fetched["histories"][reply["id"]]["bets"]
                    _add_market(found, trades, file.name, reply, own, True, fetched.get("category"))
                elif "probAfter" in reply:
                    own = bets[reply["contractId"]]
                    own[reply.get("id") or len(own)] = reply
                else:
                    known = markets.get(reply["id"], ("", {}))[1]
                    stale = known.get("isResolved") and not reply.get("isResolved")
                    markets[reply["id"]] = file.name, reply | known if stale else known | reply
                    for place, bet in enumerate(reply.get("bets") or []):
                        bets[reply["id"]][bet.get("id") or place] = bet
    for name, (source, market) in markets.items():
        _add_market(
            found, trades, source, market, list(bets.pop(name, {}).values()), "bets" in market
        )
    found.excluded["no_market"] += sum(map(len, bets.values()))
    found.attachments[TRADES] = _trades(trades)
    return found


def _records(saved: Any, key: str | None = None) -> Iterator[Any]:
    """Yield the markets and bets in lists and dicts of them. Bets may be keyed by their market."""
    if isinstance(saved, list):
        for part in saved:
            yield from _records(part, key)
    elif not isinstance(saved, dict):
        return
    elif "probAfter" in saved:
        yield saved if "contractId" in saved or key is None else saved | {"contractId": key}
    elif "id" in saved or "outcomeType" in saved:
        yield saved
    else:
        for name, part in saved.items():
            yield from _records(part, key if name == "bets" else name)


def _add_market(
    found: VenueMarkets,
    trades: Trades,
    file: str,
    market: Any,
    bets: list[Any],
    complete: bool,
    asked: str | None = None,
) -> None:
    """Add a yes/no market, or each answer of a multiple-choice one, to `found`.

    `complete` says that `bets` is known to hold every bet. `asked` is the topic that it was fetched
    by.
    """
    with found.set_aside_on_error(market["id"], file):
        if not is_scorable(market):
            found.remarks["unscorable"] += 1
            found.excluded["unscorable"] += len(bets) or 1
            return
        closes, ends = _schedule(market)
        whole = Market(
            market["id"],
            file,
            market.get("question"),
            *_result(market.get("resolution")),
            opens=seconds(market.get("createdTime")),
            closes=closes,
            ends=ends,
            category=category(market.get("groupSlugs") or market.get("tags") or [], asked),
            volume=number(market.get("volume")),
            aliases=[market.get("slug") or str(market.get("url") or "").rpartition("/")[2]],
        )
        # One page of bets holds the latest, and the price before them is not the opening price.
        complete = (
            complete or not bets or _traded_amount(bets) >= TRADED_SHARE * (whole.volume or 0)
        )
        if not complete:
            found.remarks["partial_bets"] += 1
        if market["outcomeType"] == "BINARY":
            numbers = _bet_array(bets)
            parts = [
                replace(whole, prices=_prices(found, numbers, whole.opens if complete else None))
            ]
            bettors = market.get("uniqueBettorCount") or len({bet.get("userId") for bet in bets})
            redeemed = np.array([bool(bet.get("isRedemption")) for bet in bets])
            public = market.get("visibility", "public") == "public"
            trades[whole.id] = np.vstack([numbers, redeemed]), min(int(bettors), 10**9), public
        else:
            parts = _answers(found, whole, market, bets, complete)
        found.markets += parts
        if any(len(one.prices) for one in parts):
            found.sampling["the probability after each bet"] += 1


def _schedule(market: Any) -> tuple[float | None, float | None]:
    """Return the scheduled and the actual end. Ending a market early overwrites its schedule."""
    opens, closes, ends, game = (
        seconds(market.get(key))
        for key in ("createdTime", "closeTime", "resolutionTime", "sportsStartTimestamp")
    )
    if closes and ends and (closes == ends or _was_closed_by_hand(opens or 0, closes, ends)):
        closes, ends = None, closes
    if game and (opens or 0) < game < (closes or np.inf):
        closes = game  # games trade on while they are played
    return closes, ends


def _was_closed_by_hand(opens: float, closes: float, resolved: float) -> bool:
    """Tell whether the close is the moment at which someone pressed "Close now".

    A chosen close is a whole second or the last instant of one. A program's default is a whole
    number of hours after the market's creation.
    """
    is_round = round(closes * 1000) % 1000 in (0, 999)
    is_default = closes - opens > 1_800 and abs(math.remainder(closes - opens, 3_600)) < 10
    return 0 < resolved - closes <= LONGEST_WAIT and not is_round and not is_default


def _result(resolution: str | None) -> tuple[str | None, str | None]:
    """Return the outcome, or else why the market is void. Both are None if it is unresolved."""
    if resolution in ("YES", "NO"):
        return resolution.lower(), None
    return None, VOID.get(resolution, "unrecorded") if resolution else None


def _answers(
    found: VenueMarkets, whole: Market, market: Any, bets: list[Any], complete: bool
) -> list[Market]:
    """Build a yes/no market for each answer. Answers that sum to one form an exclusive group."""
    by_answer: dict[str, list[Any]] = defaultdict(list)
    for bet in bets:
        by_answer[bet.get("answerId")].append(bet)
    answers, resolution = market.get("answers") or [], market.get("resolution")
    exclusive = market.get("shouldAnswersSumToOne")
    decided = any(answer["id"] == resolution for answer in answers)
    parts = []
    for answer in answers:
        opens = seconds(answer.get("createdTime")) or whole.opens
        outcome, void = _result("CANCEL" if resolution == "CANCEL" else answer.get("resolution"))
        if exclusive and decided:
            outcome, void = "yes" if answer["id"] == resolution else "no", None
        elif exclusive:
            outcome, void = _result("CHOOSE_MULTIPLE" if resolution == "MKT" else resolution)
        own = _bet_array(by_answer.pop(answer["id"], []))
        parts.append(
            replace(
                whole,
                id=f"{whole.id}/{answer['id']}",
                title=f"{whole.title} [{answer.get('text')}]",
                outcome=outcome,
                void=void,
                opens=opens,
                ends=min(
                    filter(None, [seconds(answer.get("resolutionTime")), whole.ends]), default=None
                ),
                prices=_prices(found, own, opens if complete else None),
                event=whole.id,
                volume=number(answer.get("volume")),
                label=answer.get("text") or answer["id"],
                aliases=whole.aliases if exclusive else [answer["id"]],
                group=whole.id if exclusive else None,
                group_title=whole.title,
                is_other=bool(answer.get("isOther")),
            )
        )
    found.excluded["no_market"] += sum(map(len, by_answer.values()))
    return parts or [replace(whole, outcome=None, void=None)]


def _bet_array(bets: list[Any]) -> Floats:
    """Return bets as four rows: time, probability before, probability after and amount."""
    amounts = np.array([bet.get("amount") or 0 for bet in bets], np.float64)
    return np.vstack([*(column(bets, key) for key in BET_FIELDS), amounts])


def _traded_amount(bets: list[Any]) -> float:
    """Sum the amounts of the bets that moved the price."""
    _, before, after, amount = _bet_array(bets)
    return float(np.abs(amount[before != after]).sum())


def _prices(found: VenueMarkets, bets: Floats, opens: float | None) -> Prices:
    """Build prices from bets: the opening price, and then the price after each move.

    The probabilities are compared because no flag tells reliably which bets moved the price.
    """
    moved = bets[1] != bets[2]
    found.excluded["no_price_change"] += int((~moved).sum())
    if not moved.any():
        return NO_PRICES
    moves = bets[:, moved]
    time, before, after, _ = moves
    time, before, after, amount = moves[:, _bet_order(time, before, after)]
    if (np.abs(before[1:] - after[:-1]) > 1e-6).any():
        found.remarks["broken_chain"] += 1
    return Prices.of(
        np.concatenate([[min(opens or np.inf, time[0] / 1000)], time / 1000]),
        np.concatenate([before[:1], after]),
        np.concatenate([[0], np.abs(amount).cumsum()]),
    )


def _bet_order(time: Floats, before: Floats, after: Floats) -> Positions:
    """Order bets by time, and within a millisecond so that each starts at the last one's price."""
    order = np.argsort(time, kind="stable")
    ordered = time[order]
    for moment in np.unique(ordered[1:][ordered[1:] == ordered[:-1]]):
        start, stop = ordered.searchsorted(moment), ordered.searchsorted(moment, "right")
        tied = order[start:stop].tolist()
        waiting: dict[float, list[int]] = defaultdict(list)
        for bet in reversed(tied):
            waiting[before[bet]].append(bet)
        reached = set(after[tied])
        price = after[order[start - 1]] if start else np.nan
        if price not in waiting:
            price = next((p for p in reversed(waiting) if p not in reached), before[tied[0]])
        for place in range(start, stop):
            price = price if price in waiting else next(reversed(waiting))
            order[place] = waiting[price].pop()
            if not waiting[price]:
                del waiting[price]
            price = after[order[place]]
    return order


def _trades(trades: Trades) -> pl.DataFrame:
    """Tabulate the bets on yes/no markets, which `--platform manifold` scores."""
    numbers, bettors, public = zip(*trades.values(), strict=True) if trades else ((), (), ())
    time, before, after, amount, redeemed = np.hstack([np.empty((5, 0)), *numbers])
    owner = np.repeat(np.arange(len(trades)), [some.shape[1] for some in numbers])
    return pl.DataFrame(
        {
            "question": pl.Series(list(trades), dtype=pl.String).gather(owner),
            "time": pl.Series(time * 1000).cast(pl.Int64, strict=False).cast(TIME),
            "before": before,
            "after": after,
            "amount": amount,
            "redemption": redeemed > 0,
            "bettors": pl.Series(bettors, dtype=pl.Int64).gather(owner),
            "public": pl.Series(public, dtype=pl.Boolean).gather(owner),
        }
    )
