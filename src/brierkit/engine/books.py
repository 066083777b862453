"""Prices in the input's own columns, and the fair chances behind one for each outcome."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.arrays import Floats
from brierkit.data import Forecasts
from brierkit.engine.variables import Variable, column_names, first_cells
from brierkit.errors import BrierkitError, UsageError, listing
from brierkit.readers import ReadOptions, find_column, parse_probabilities
from brierkit.readers.infer.headers import SURE, UNNAMED, ranks, subject, words
from brierkit.readers.options import AmbiguityError
from brierkit.readers.parse.choices import remove_margin

# What the prices of all the outcomes may usually sum to. The best odds of several bookmakers can
# come to a little under 1.
LEAST_TOTAL, MOST_TOTAL = 0.9, 1.5


@dataclass(frozen=True)
class Book:
    """Columns of odds or prices for yes and no, or for each option; or a bid and an ask."""

    columns: tuple[Variable, ...]
    is_quote: bool

    @classmethod
    def find(cls, data: Forecasts, text: str) -> "Book | None":
        """Interpret text as several columns between commas, if it is."""
        is_one = "(" in text or find_column(text, column_names(data))
        parts = [] if is_one else text.split(",")
        columns = [column for part in parts if (column := Variable.find(data, part.strip()))]
        if len(parts) < 2 or len(columns) < len(parts):
            return None
        names = [column.name for column in columns]
        if len(names) == 2 and all(quote_named(side, names) for side in ("bid", "ask")):
            return cls(tuple(columns), is_quote=True)
        return cls(tuple(columns[place] for place in outcome_order(data, names)), is_quote=False)

    def explanation(self, data: Forecasts) -> str:
        """Say how the prices become chances. Raise if they are not those of all the outcomes."""
        if self.is_quote:
            return ", at their midpoint"
        names = listing([column.name for column in self.columns])
        if len(self.columns) > 2 and (data.questions["kind"] == "binary").all():
            raise UsageError(f"A yes/no question has two prices, and {names} are more.")
        totals = pl.Series(data.parts.gather(_usual_total, self), dtype=pl.Float64)
        total = totals.to_frame().select(pl.first().median()).item()
        if total is None:
            raise UsageError(f"No row has a price in each of {names}. Name other columns.")
        if not LEAST_TOTAL <= total <= MOST_TOTAL:
            raise UsageError(
                f"As chances, {names} usually sum to {total:.0%}, and the prices of all the "
                "outcomes sum to about 100%. Name one column for each outcome, or give their "
                "--reference-unit."
            )
        return f", with a usual margin of {total - 1:.1%} taken out"

    def chances(self, part: Forecasts) -> pl.Series:
        """Give the fair chance of yes, or of each option, beside each forecast that has prices."""
        prices = self.prices(part)
        priced = prices.sum(axis=1) > 0
        fair = np.full(prices.shape, np.nan)
        if self.is_quote:
            fair[priced] = prices[priced].mean(axis=1, keepdims=True)
        else:
            reading = part.read_options
            method = reading.margin if isinstance(reading, ReadOptions) else "multiplicative"
            market = np.repeat(np.arange(priced.sum()), len(self.columns))
            flat = remove_margin(prices[priced].ravel(), market, method)
            fair[priced] = flat.reshape(-1, len(self.columns))
        if self.is_quote or (part.questions["kind"] == "binary").all():
            return pl.Series(fair[:, 0], nan_to_null=True)
        lists = pl.Series(fair).arr.to_list()
        return pl.select(pl.when(pl.Series(priced)).then(lists)).to_series()

    def prices(self, part: Forecasts) -> Floats:
        """Give the prices with their margin: a row for each forecast, and NaN for a blank."""
        each = [column_prices(column, part) for column in self.columns]
        if any(prices.dtype.is_nested() for prices in each):
            raise UsageError("A column with a price for each option goes alone in --reference.")
        return np.column_stack([prices.to_numpy() for prices in each])


def _usual_total(part: Forecasts, book: Book) -> float | None:
    """Return the median sum of a forecast's prices, if any forecast has them all."""
    totals = book.prices(part).sum(axis=1)
    totals = totals[~np.isnan(totals)]
    return float(np.median(totals)) if len(totals) else None


def column_prices(column: Variable, part: Forecasts) -> pl.Series:
    """Parse the price, or list of prices, beside each forecast. Odds become 1 / odds."""
    cells = column.values(part)
    if column.of_questions:
        parsed = parse_probabilities(cells, part, keep_margin=True)
        return parsed.gather(part.forecasts["question"])
    return parse_probabilities(cells, part, part.forecasts["row"], keep_margin=True)


def quote_named(side: str, names: list[str]) -> str | None:
    """Find among these names the one that means the bid, or the ask."""
    return next((name for name in names if ranks(name).get(side, UNNAMED) <= SURE), None)


def outcome_order(data: Forecasts, names: list[str]) -> list[int]:
    """Order columns of prices as the options are ordered, or as yes and then no.

    Names decide where they can, as `odds_home` goes with `p_home`. Otherwise the order given does.
    """
    from scipy import optimize

    with_options = data.questions.filter(kind="options")
    if with_options.is_empty():
        outcomes = [subject(data.roles.get("p", "")) | {"yes"}, frozenset({"no"})]
    elif with_options["options"].n_unique() == 1:
        outcomes = [frozenset(words(label)) for label in with_options["options"][0]]
    else:
        outcomes = []
    is_ordered, order = with_options["ordered"].all(), list(range(len(names)))
    if len(outcomes) == len(names):
        shared = np.array([[len(one & set(words(name))) for name in names] for one in outcomes])
        shared -= shared.min(axis=0)  # a word that every outcome has tells nothing
        as_given = np.eye(len(names)) / (len(names) + 1)  # this only breaks ties
        chosen = optimize.linear_sum_assignment(shared + as_given, maximize=True)
        is_ordered = is_ordered or bool(shared[chosen].all())
        order = chosen[1].tolist()
    if not is_ordered:
        raise UsageError("These columns of prices need the options' order. Give it with --options.")
    return order


def price_columns(data: Forecasts) -> list[str]:
    """List the spare columns that could hold chances, prices or odds, to offer in an error."""
    return [name for name in data.spare_columns if _could_be_prices(first_cells(data, name), data)]


def _could_be_prices(cells: pl.Series, data: Forecasts) -> bool:
    """Tell whether some cells read as chances, other than the 0 and 1 of outcomes and flags."""
    try:
        chances = parse_probabilities(cells, data, pl.int_range(len(cells), eager=True))
    except AmbiguityError:  # they are numbers, and only their unit is unclear
        return True
    except BrierkitError:
        return False
    return chances.dtype.is_nested() or chances.is_between(0, 1, closed="none").any()
