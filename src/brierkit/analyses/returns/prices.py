"""Where the prices come from: a forecaster such as a market, or some columns of the input.

Prices are lists, with what a contract that pays 1 on each outcome costs: no and then yes, or each
option in order. Any margin or spread is kept.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.arrays import Ints
from brierkit.data import Forecasts
from brierkit.data.forecasts import NOT_ON_SALE
from brierkit.engine.books import column_prices, outcome_order, price_columns, quote_named
from brierkit.engine.picks import Pick, priced_pick
from brierkit.engine.variables import Variable, column_names
from brierkit.errors import UsageError, listing, quote
from brierkit.readers import find_column
from brierkit.readers.options import ODDS_UNITS
from brierkit.readers.parse.columns import unit_of


@dataclass(frozen=True)
class PriceColumn:
    """A column or an expression of prices, or one price throughout."""

    name: str
    source: Variable | float

    @classmethod
    def find(cls, data: Forecasts, text: str) -> "PriceColumn | None":
        """Interpret text as a column, an expression or a price, if it is one of them."""
        if variable := Variable.find(data, text):
            return cls(variable.source if isinstance(variable.source, str) else text, variable)
        try:
            price = float(text.removesuffix("%")) / (100 if "%" in text else 1)
        except ValueError:
            return None
        if not 0 < price < 1:
            raise UsageError(f"--reference {text} is not a price. Write it as 0.3 or 30%.")
        return cls(text, price)

    def beside_forecasts(self, part: Forecasts) -> pl.Series:
        """Parse the price, or list of prices, beside each forecast. Odds become 1 / odds."""
        if not isinstance(self.source, Variable):
            return pl.repeat(self.source, part.forecasts.height, eager=True)
        return column_prices(self.source, part)

    def is_odds(self, part: Forecasts) -> bool:
        """Tell whether these are a bookmaker's odds."""
        if not isinstance(self.source, Variable):
            return False
        return unit_of(self.source.values(part), part) in ODDS_UNITS


@dataclass(frozen=True)
class PriceSource:
    """What `--reference` named. Quotes come before the other two where a row has them."""

    rival: str | None = None  # a forecaster
    columns: tuple[PriceColumn, ...] = ()  # the price of yes; of yes and of no; or of each option
    bid: PriceColumn | None = None
    ask: PriceColumn | None = None
    pick: Pick | None = None  # where the first column has the price of each pick
    unused_ask: str | None = None  # a column of asks beside those that were named

    @classmethod
    def find(cls, data: Forecasts, text: str, price_of: str | None) -> "PriceSource":
        """Interpret `--reference` and `--price-of`, or raise with the choices."""
        bid, ask = (_quote_column(data, side, data.spare_columns) for side in ("bid", "ask"))
        names = data.forecasters.drop_nulls().to_list()
        if (rival := find_column(text.removeprefix("forecaster:"), names)) is not None:
            if len(data.forecasters) == 1:
                raise UsageError(
                    f"{quote(rival)} is the only forecaster here, so nobody bets against its "
                    "prices. Add a file of your own forecasts."
                )
            return cls(rival, bid=bid, ask=ask) if bid and ask else cls(rival)

        columns = _named_columns(data, text.removeprefix("column:"))
        named = [column.name for column in columns]
        _check_not_forecasts(data, named)
        quotes = [_quote_column(data, side, named) for side in ("bid", "ask")]
        if sum(each is not None for each in quotes) == len(columns):
            return cls(bid=quotes[0] or bid, ask=quotes[1] or ask)
        unused_ask = ask.name if ask and ask.name not in named else None
        if len(columns) > 1:
            columns = tuple(columns[place] for place in outcome_order(data, named))
        source = columns[0].source
        pick = None
        if isinstance(source, Variable) and len(columns) <= 2:
            pick = priced_pick(data, source, price_of)
        return cls(columns=columns, pick=pick, unused_ask=unused_ask)

    def may_have_lost_its_spread(self, data: Forecasts) -> bool:
        """Tell whether these are a forecaster's probabilities in a tidy table, with no quotes.

        A tidy table need not have `contract_prices`, and then nothing shows whether its
        probabilities were made from odds or quotes.
        """
        is_tidy = all(data.roles.get(role) == role for role in ("kind", "status", "outcome"))
        if not is_tidy or not self.rival or self.ask:
            return False
        return not _has_rows(data, self.rival, pl.col("contract_prices").is_not_null())

    def has_times(self, data: Forecasts) -> bool:
        """Tell whether the input says when the prices stood."""
        if self.rival:
            return _has_rows(data, self.rival, pl.col("time").is_not_null())
        sources = [column.source for column in (*self.columns, self.bid, self.ask) if column]
        in_rows = all(isinstance(each, Variable) and not each.of_questions for each in sources)
        return in_rows and "time" in data.forecasts

    def prices(self, part: Forecasts, positions: Ints) -> pl.Series:
        """List the prices beside some of a part's forecasts, or null where there are none."""
        choices = []
        if self.bid or self.ask:
            choices.append(self._quoted(part))
        if self.rival:
            choices += _own_prices(part.forecasts)
        if len(self.columns) == 1:
            choices.append(_from_one_column(self.columns[0], self.pick, part))
        elif self.columns:
            each = [column.beside_forecasts(part) for column in self.columns]
            if any(prices.dtype.is_nested() for prices in each):
                raise UsageError("A column with a price for each option goes alone in --reference.")
            in_order = pl.concat_list([pl.lit(prices) for prices in each])
            yes_first = _is_binary(part)
            if self.pick:
                yes_first &= ~self.pick.is_no(part)
            choices.append(pl.when(yes_first).then(in_order.list.reverse()).otherwise(in_order))
        return part.forecasts.select(pl.coalesce(choices)).to_series().gather(positions)

    def _quoted(self, part: Forecasts) -> pl.Expr:
        """Buy yes at the ask, and no at 1 minus the bid."""
        bid, ask = (
            side.beside_forecasts(part) if side else pl.Series(dtype=pl.Float64)
            for side in (self.bid, self.ask)
        )
        if ask.dtype.is_nested() or bid.dtype.is_nested():  # a row for each option
            return pl.lit(ask) if len(ask) else pl.lit(None, pl.List(pl.Float64))
        height = part.forecasts.height
        bid, ask = (side if len(side) else side.clear(height) for side in (bid, ask))
        crossed = np.flatnonzero(((bid > ask) & (ask > 0)).fill_null(False))
        if len(crossed):
            row = part.forecasts["row"][int(crossed[0])]
            raise UsageError(
                f"In row {row}, the bid is above the ask. Check that the two are not swapped."
            )
        both = pl.concat_list(1 - pl.lit(bid), pl.lit(ask))
        return pl.when(bid.is_not_null() | ask.is_not_null()).then(both)


def is_market(data: Forecasts, name: str | None) -> bool:
    """Tell whether a forecaster's rows are a history of prices, or quotes or odds."""
    quoted = pl.col("contract_prices").is_not_null()
    return name is not None and any(
        _has_rows(data, name, test) for test in (pl.col("record") == "prices", quoted)
    )


def _has_rows(data: Forecasts, name: str, test: pl.Expr) -> bool:
    """Tell whether any of a forecaster's rows passes a test on one optional column."""
    return any(data.parts.gather(_part_has_rows, name, test))


def _part_has_rows(part: Forecasts, name: str, test: pl.Expr) -> bool:
    if test.meta.root_names()[0] not in part.forecasts:
        return False
    passed = part.forecasts.select(pl.col("forecaster").filter(test).unique()).to_series()
    return name in part.forecasters.gather(passed)


def _check_not_forecasts(data: Forecasts, names: list[str]) -> None:
    """Raise if a column of prices was itself read as the forecasts."""
    labels = [data.roles.get(role, "") for role in ("p", "probabilities", "bid", "ask")]
    if len(data.forecasters) > 1 or (labels[0] and labels[0] not in names):
        return
    if taken := [name for name in names if name in ",".join(labels).split(",")]:
        raise UsageError(
            f"{quote(taken[0])} was read as the forecasts, which cannot bet against themselves. "
            "Name your own with --col p=COLUMN."
        )


def _quote_column(data: Forecasts, side: str, names: list[str]) -> PriceColumn | None:
    """Find among these names the column that is called the bid, or the ask."""
    found = quote_named(side, names)
    return PriceColumn.find(data, found) if found else None


def _named_columns(data: Forecasts, text: str) -> tuple[PriceColumn, ...]:
    """Find one column or expression, or several between commas. Raise if there is none."""
    several = [text] if find_column(text, column_names(data)) or "(" in text else text.split(",")
    columns = [PriceColumn.find(data, name.strip()) for name in several]
    if all(columns):
        return tuple(filter(None, columns))
    names = data.forecasters.drop_nulls().to_list()
    known = price_columns(data)
    choices = [f"a column, or one for each outcome ({listing(known)})" if known else "a column"]
    if len(names) > 1:
        choices.append(f"a forecaster ({listing(names)})")
    problem = "Bets need prices." if text == "base-rate" else f"{quote(text)} names no prices."
    raise UsageError(f"{problem} Give --reference {' or '.join(choices)}.")


def _own_prices(forecasts: pl.DataFrame) -> list[pl.Expr]:
    """List where a forecaster's prices may be: as they were quoted, or else as probabilities."""
    choices = [pl.col(name) for name in ("contract_prices", "values") if name in forecasts]
    if "p" in forecasts:
        p = pl.col("p")
        choices.append(pl.when(p.is_not_null()).then(pl.concat_list(1 - p, p)))
    return choices or [pl.lit(None, pl.List(pl.Float64))]


def _from_one_column(column: PriceColumn, pick: Pick | None, part: Forecasts) -> pl.Expr:
    """Take lists as they are. One price is that of yes, or of the pick.

    The other side costs 1 minus that price, but odds on one side give no price for the other.
    """
    given = column.beside_forecasts(part)
    if given.dtype.is_nested():
        return pl.lit(given)
    other = pl.lit(NOT_ON_SALE) if column.is_odds(part) else 1 - pl.lit(given)
    prices = pl.concat_list(other, pl.lit(given))
    if pick:
        prices = pl.when(pick.is_no(part)).then(prices.list.reverse()).otherwise(prices)
    return pl.when(_is_binary(part) & given.is_not_null()).then(prices)


def _is_binary(part: Forecasts) -> pl.Series:
    """Mark the forecasts of yes/no questions."""
    return (part.questions["kind"] == "binary").gather(part.forecasts["question"])
