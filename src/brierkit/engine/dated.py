"""When a forecast with only a date was made, where it meets prices that have times of day.

A date is read as midnight. Against that moment's price, a forecast that only copied the market
later in the day would seem to beat it. So it is taken as made with the last price of its day.
"""

from dataclasses import dataclass
from datetime import time

import numpy as np
import polars as pl

from brierkit.arrays import Ints, marked
from brierkit.data import Forecasts
from brierkit.engine.windows import DAY

QUARTER_HOUR = DAY // 96  # every zone's midnight is a multiple of this


@dataclass(frozen=True)
class Meeting:
    """Who gives only dates, and whose forecasts count as prices besides a market's records."""

    dated: tuple[str | None, ...]  # forecasters
    rivals: tuple[int, ...]  # entrants who are the reference
    pair: tuple[int, ...]  # the two entrants who are compared

    @classmethod
    def of(
        cls, data: Forecasts, rivals: tuple[int, ...], pair: tuple[int, ...]
    ) -> "Meeting | None":
        """Return None where no date can meet a price that has a time of day."""
        if "time" not in data.forecasts or data.bare_dates or len(data.forecasters) < 2:
            return None
        if not (rivals or pair or "record" in data.forecasts):
            return None
        clocked = pl.concat(data.parts.gather(_with_times_of_day, data.timezone))
        has_clock = data.forecasters.is_in(clocked.implode(), nulls_equal=True)
        if has_clock.all() or not has_clock.any():
            return None
        return cls(tuple(data.forecasters.filter(~has_clock)), rivals, pair)


def _with_times_of_day(part: Forecasts, zone: str) -> pl.Series:
    """Name the forecasters who have a time other than midnight."""
    if "time" not in part.forecasts:
        return part.forecasters.clear()
    who, made = part.forecasts["forecaster"], part.forecasts["time"]
    found = who.filter(made.cast(pl.Int64) % QUARTER_HOUR != 0).unique()
    doubtful = ~who.is_in(found.implode())  # only these are worth converting to local time
    by_day = made.filter(doubtful).dt.convert_time_zone(zone).dt.time() != time.min
    return part.forecasters.gather(pl.concat([found, who.filter(doubtful).filter(by_day).unique()]))


def with_dates_at_last_price(
    table: pl.DataFrame, part: Forecasts, ends: Ints, meeting: Meeting
) -> pl.DataFrame:
    """Move the forecasts that have only a date to their day's last price, and mark them `dated`.

    `table` is the part's forecasts with their `entrant`, and `ends` has each question's end.
    """
    entrant, made = pl.col("entrant"), pl.col("time")
    is_price = entrant.is_in(meeting.rivals)
    if "record" in table:
        is_price |= pl.col("record").eq_missing("prices")
    gives_dates = part.forecasters.is_in(list(meeting.dated), nulls_equal=True)
    dated = pl.lit(gives_dates.gather(table["forecaster"])) & ~is_price
    rows = table.select(
        "question", "time", dated=dated, is_price=is_price | (entrant.is_in(meeting.pair) & ~dated)
    )
    rows = rows.with_row_index().drop_nulls("time")
    prices = rows.filter("is_price").select("question", last_price=made)
    prices = prices.filter(
        prices["last_price"].cast(pl.Int64).to_numpy() < ends.take(prices["question"])
    )
    next_day = made.dt.convert_time_zone(part.timezone).dt.offset_by("1d")
    days = rows.filter("dated").with_columns(next_day=next_day.dt.convert_time_zone("UTC"))
    moved = days.sort("next_day").join_asof(
        prices.sort("last_price"),
        left_on="next_day",
        right_on="last_price",
        by="question",
        allow_exact_matches=False,
        check_sortedness=False,
    )
    moved = moved.filter(pl.col("last_price") > made)
    return table.with_columns(
        time=table["time"].clone().scatter(moved["index"], moved["last_price"]),
        dated=marked(moved["index"].to_numpy().astype(np.int64), table.height),
    )
