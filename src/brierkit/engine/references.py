"""References: what a score is compared with, resolved from the whole input."""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brierkit.arrays import Floats, Ints, constant, count_by, dense, ratio, sum_by, weighted
from brierkit.data import Forecasts, values_in
from brierkit.engine.batches import Batch, matrix
from brierkit.engine.books import Book, price_columns
from brierkit.engine.groups import Grouping
from brierkit.engine.losses import probability_losses
from brierkit.engine.picks import Pick, priced_pick
from brierkit.engine.protocol import Protocol
from brierkit.engine.resolved import ReferenceKind, ReferenceLabel
from brierkit.engine.variables import Variable, question_values
from brierkit.engine.windows import NEVER, Windows
from brierkit.errors import UsageError, listing, quote
from brierkit.readers import find_column, parse_probabilities
from brierkit.readers.options import ODDS_UNITS
from brierkit.readers.parse.columns import unit_of
from brierkit.rules.probability import rounding_slack
from brierkit.runtime import blocks, in_threads

KEYWORDS = ("base-rate", "past-rate", "uniform", "crowd")


@dataclass(frozen=True)
class Reference:
    """A baseline for skill. `source` says where its forecasts come from.

    They may be one for each `question`, one beside each forecast's `row`, the `crowd`'s median, or
    those of a `rival`: a forecaster who is the reference.
    """

    source: ReferenceKind
    title: str = "no reference"  # completes "better than ..."
    label: ReferenceLabel | None = None
    explanation: str = ""
    # For each question: `p` on yes/no questions and `values` on the others.
    forecasts: pl.DataFrame = field(default_factory=pl.DataFrame)
    rivals: tuple[int, ...] = ()  # entrants
    column: Variable | Book | None = None  # with a value for each forecast
    pick: Pick | None = None  # where the column has the price of each row's pick

    def by_row(self, data: Forecasts) -> list[pl.Series]:
        """Return the columns to put beside the forecasts, if the reference comes in their rows."""
        if self.column is None:
            return []
        chances = row_chances(self.column, data)
        if self.pick and not chances.dtype.is_nested():
            chances = (1 - chances).zip_with(self.pick.is_no(data), chances)
        questions = data.questions.select("kind", "options", "ordered")[data.forecasts["question"]]
        return [
            column.alias(f"reference_{column.name}")
            for column in _fit_to_questions(chances, questions)
        ]

    def by_question(self, batch: Batch) -> Floats:
        """Return the forecast that holds throughout each of the batch's questions."""
        binary, width = batch.kind == "binary", len(batch.prediction)
        if self.source != "question":
            size = len(batch.windows)
            return np.full(size, 0.5) if binary else np.full((width, size), 1 / width)
        column = self.forecasts["p" if binary else "values"].gather(batch.windows.id)
        return column.to_numpy() if binary else matrix(column, width)


def row_chances(column: Variable | Book, data: Forecasts) -> pl.Series:
    """Parse the chance, or list of chances, that a reference gives beside each forecast."""
    if isinstance(column, Book):
        return column.chances(data)
    values = column.values(data)
    if column.of_questions:
        values = values.gather(data.forecasts["question"])
    return parse_probabilities(values, data, data.forecasts["row"])


UNIFORM = Reference("uniform", "equal chances", "supplied")
CROWD = Reference(
    "crowd", "the crowd", "concurrent", ": the median of the forecasts standing at each moment"
)


def resolve_reference(
    protocol: Protocol, data: Forecasts, windows: Windows, grouping: Grouping
) -> Reference:
    """Interpret --reference as a keyword, a forecaster, a column or expression, or a constant."""
    text = protocol.reference
    keyword = text.lower() if text.lower() in KEYWORDS else None
    names = data.forecasters.drop_nulls().to_list() if not keyword else []
    if (rival := find_column(text.removeprefix("forecaster:"), names)) is not None:
        entrants = tuple((grouping.entrants["name"] == rival).arg_true())
        return Reference("rival", rival, "supplied", ", where both had a forecast", rivals=entrants)
    if protocol.numeric:
        if keyword == "base-rate":
            return Reference("none", explanation="; name a forecaster with --reference for skill")
        raise UsageError(
            f"For numeric forecasts --reference names a forecaster, not {quote(text)}."
        )
    if keyword == "base-rate":
        explanation = ": always forecasting how often each outcome came about in these questions"
        return Reference("base-rate", "the base rate", "hindsight", explanation)
    if keyword == "past-rate":
        explanation = ": how earlier questions had turned out when each one opened"
        return Reference(
            "question", "the past rate", "ex ante", explanation, _past_rates(data, windows)
        )
    if keyword == "crowd" and len(data.forecasters) < 2:
        raise UsageError(
            "--reference crowd needs two or more forecasters. For a column of that name, "
            "write --reference column:crowd."
        )
    if keyword:
        return CROWD if keyword == "crowd" else UNIFORM
    return column_reference(protocol, data) or _constant_reference(text, data)


def column_reference(protocol: Protocol, data: Forecasts) -> Reference | None:
    """Read the reference from a column, an expression or a book, or return None if it is none."""
    name = protocol.reference.removeprefix("column:")
    if book := Book.find(data, name):
        return _book_reference(book, protocol, data)
    if (found := Variable.find(data, name)) is None:
        return None
    title = f"the {'column' if isinstance(found.source, str) else 'expression'} {quote(name)}"
    pick = priced_pick(data, found, protocol.price_of)
    # Where rows have times, a value from one of them must not be carried back to earlier ones.
    column = None if pick else question_values(data, found, any_row="time" not in data.forecasts)
    if column is not None:
        chances = parse_probabilities(column, data, None)
        unit = _unit_words(column, data)
        return Reference(
            "question", title, "supplied", unit, _fit_to_questions(chances, data.questions)
        )
    _check_no_filling(protocol, title)
    unit = max(data.parts.gather(_row_unit_words, found))
    whose = ", as the price of each pick" if pick else ""
    return Reference(
        "row", title, "supplied", f", row by row{whose}{unit}", column=found, pick=pick
    )


def _book_reference(book: Book, protocol: Protocol, data: Forecasts) -> Reference:
    """Take the fair chances behind several columns of prices, row by row."""
    title = f"the market in {listing([column.name for column in book.columns])}"
    _check_no_filling(protocol, title)
    pick = None
    if len(book.columns) == 2 and not book.is_quote:
        pick = priced_pick(data, book.columns[0], protocol.price_of)
    return Reference("row", title, "supplied", book.explanation(data), column=book, pick=pick)


def _check_no_filling(protocol: Protocol, title: str) -> None:
    """Raise if a reference that comes in the forecasts' rows is to stand in for missing ones."""
    if protocol.before_first == "reference":
        raise UsageError(
            f"--before-first reference has nothing to fill with: {title} stands only beside a "
            "forecast. Use --before-first uniform or crowd."
        )


def _row_unit_words(data: Forecasts, variable: Variable) -> str:
    """Say how one part's values of a reference column were read."""
    return _unit_words(variable.values(data), data)


def _unit_words(column: pl.Series, data: Forecasts) -> str:
    """Say how a reference column's numbers were read, unless it was as plain probabilities."""
    unit = unit_of(column, data)
    if unit == "fraction":
        return ""
    # One side's odds do not show the bookmaker's margin, so it cannot be taken out.
    one_sided = unit in ODDS_UNITS and (data.questions["kind"] == "binary").all()
    return f", read as {unit.replace('-', ' ')}{' with their margin' if one_sided else ''}"


def _constant_reference(text: str, data: Forecasts) -> Reference:
    """Read the reference as a probability, or one for each option, or raise if it is neither."""
    try:
        parts = [part.strip() for part in text.split(",")]
        chances = [float(part.removesuffix("%")) / (100 if "%" in part else 1) for part in parts]
    except ValueError:
        known = price_columns(data)
        names = data.forecasters.drop_nulls().to_list()
        columns, people = (f" ({listing(some)})" if some else "" for some in (known, names))
        raise UsageError(
            f"--reference {quote(text)} is not {', '.join(KEYWORDS)}, a probability, a column"
            f"{columns} or a forecaster{people}."
        ) from None
    if not all(0 <= chance <= 1 for chance in chances):
        raise UsageError(f"--reference {text} is not a probability. Write it as 0.3 or 30%.")
    if len(chances) > 1 and not data.questions.filter(kind="options")["ordered"].all():
        raise UsageError(f"--reference {text} needs the options' order. Give it with --options.")
    given = pl.Series([chances] if len(chances) > 1 else chances)
    shaped = _fit_to_questions(given.new_from_index(0, data.questions.height), data.questions)
    fits = shaped.select(pl.when(data.questions["kind"] == "binary").then("p").is_not_null())
    if (
        len(shaped)
        and not fits.to_series().any()
        and ("values" not in shaped or not shaped["values"].count())
    ):
        raise UsageError(
            f"--reference {text} fits no question. Give one chance for yes/no, or one for each "
            "option, in their order and summing to 1."
        )
    return Reference("question", f"always forecasting {text}", "supplied", "", shaped)


def _fit_to_questions(chances: pl.Series, questions: pl.DataFrame) -> pl.DataFrame:
    """Put chances in the shape of each question's forecasts, with null where they do not fit.

    The result has `p` for yes/no questions and, if there are others, `values`.
    """
    given, options = pl.col("given"), pl.col("options")
    p: pl.Expr
    values: pl.Expr
    if chances.dtype.is_nested():
        p = pl.when(given.list.len() == 1).then(given.list.first())
        total, sizes = given.list.sum(), chances.list.len().drop_nulls().unique()
        slack = given.list.len().replace_strict(
            {size: rounding_slack(size) for size in sizes}, default=0.0
        )
        fits = (given.list.len() == options.list.len()) & ((total - 1).abs() <= slack)
        values = pl.when(fits).then(given.list.eval(pl.element().fill_null(0)) / total)
    else:
        # With two options, one number is the chance of the one that means yes, or of the first.
        yes = options.list.eval(pl.element().str.to_lowercase().is_in(["yes", "true", "1"]))
        two = options.list.len() == 2
        p = given
        values = (
            pl.when(two & yes.list.last()).then(pl.concat_list(1 - given, given))
            .when(two & (yes.list.first() | pl.col("ordered")))
            .then(pl.concat_list(given, 1 - given))
        )  # fmt: skip
    shaped = questions.with_columns(given=chances)
    if (questions["kind"] == "binary").all():
        return shaped.select(p=p)
    return shaped.select(p=p, values=values)


def option_sets(questions: pl.DataFrame) -> tuple[Ints, Ints]:
    """Number the distinct lists of options, yes/no being 0, and give each question's length."""
    if "options" not in values_in(questions["kind"]):
        return constant(0, questions.height), constant(2, questions.height)
    # Joining comes first, so that a list which all questions share is not copied to each.
    options, if_listed = pl.col("options").list, pl.when(pl.col("kind") == "options")
    found = questions.select(
        number=if_listed.then(options.join("\0")).rank("dense").fill_null(0).cast(pl.Int64),
        width=if_listed.then(options.len()).fill_null(2).cast(pl.Int64),
    )
    return found["number"].to_numpy(), found["width"].to_numpy()


def _past_rates(data: Forecasts, windows: Windows) -> pl.DataFrame:
    """Forecast each question from those with the same options that resolved before it opened.

    This is Laplace's rule of succession: one is added to the count of each outcome.
    """
    known = np.where(windows.resolves == NEVER, windows.closes, windows.resolves)
    if len(known) and (known == NEVER).all():
        raise UsageError(
            "--reference past-rate needs to know when questions resolved. "
            "Name that column with --col resolves=COLUMN."
        )
    number, width = option_sets(data.questions)
    table = data.questions.select("status", "kind", "outcome").with_row_index("id")
    table = table.with_columns(set=number, width=width, opens=windows.opens, known=known)
    history = (
        table.filter(pl.col("kind").is_in(["binary", "options"]), status="resolved")
        .select("set", "known", option=pl.col("outcome").cast(pl.Int64))
        .sort("known")
        .with_columns(seen=pl.int_range(1, pl.len() + 1).over("set", "option"))
    )
    counts = (
        table.select("id", "set", "opens", option=pl.int_ranges("width"))
        .explode("option")
        .sort("opens")
        .join_asof(
            history, left_on="opens", right_on="known", by=["set", "option"], check_sortedness=False
        )
        .sort("id", "option")
        .group_by("id", maintain_order=True)
        .agg(values=pl.col("seen").fill_null(0) + 1.0)
    )
    rates = pl.col("values") / pl.col("values").list.sum()
    return counts.select(p=rates.list.last(), values=rates)


class BaseRates:
    """The weighted frequency of each outcome, within each group of cells and set of options.

    Options that no other question shares have no frequency to speak of, and get equal chances.
    """

    def __init__(self, questions: pl.DataFrame, cells: pl.DataFrame, group: Ints) -> None:
        """Total the cells' weights by outcome. `group` numbers each cell's group."""
        question, weight = cells["question"].to_numpy(), cells["weight"].to_numpy()
        number, width = option_sets(questions)
        sets = int(number.max(initial=0)) + 1
        keys, pool = dense(group * sets + number[question] if sets > 1 else group)
        widths, shared = np.full(sets, 2), np.ones(sets, np.bool_)
        if sets > 1:
            widths[number] = width
            shared[1:] = count_by(number, sets)[1:] > 1
        self.widths = widths[keys % sets]
        self.starts = np.cumsum(self.widths) - self.widths
        self.pool = pool  # for each cell
        size, outcome = int(self.widths.sum()), cells["outcome"].to_numpy()

        def total(these: slice) -> Floats:
            return sum_by(self.slots(outcome, these), weight[these], size)

        totals = reduce(np.add, in_threads(total, blocks(len(pool), 4 * size)))
        owner = np.repeat(np.arange(len(keys)), self.widths)
        rates = ratio(totals, sum_by(owner, totals, len(keys))[owner])
        informed = shared[keys % sets][owner] & ~np.isnan(rates)
        self.totals = totals  # the cells' weight on each outcome, laid out like `rates`
        self.equal = 1 / self.widths[owner]
        self.rates = np.where(informed, rates, self.equal)

    def slots(self, outcome: NDArray[Any], cells: slice = slice(None)) -> Ints:
        """Return the position in `rates` of each cell's outcome."""
        if len(self.starts) == 1:
            return outcome[cells].astype(np.int64)
        return np.asarray(self.starts.take(self.pool[cells]) + outcome[cells])

    def losses(self, protocol: Protocol, chances: Floats) -> Floats:
        """Compute the loss under each outcome of chances that are laid out like `rates`."""
        losses = np.empty_like(chances)
        for width in np.flatnonzero(np.bincount(self.widths)):
            slots = self.starts[self.widths == width] + np.arange(width)[:, None]
            losses[slots] = probability_losses(protocol, chances[slots])
        return losses

    def mean_loss(self, protocol: Protocol, chances: Floats) -> float:
        """Average over all the cells the loss of chances that are laid out like `rates`."""
        total = weighted(self.losses(protocol, chances), self.totals).sum()
        return float(ratio(total, self.totals.sum()))

    def cell_losses(self, protocol: Protocol, outcomes: list[pl.Series]) -> list[Floats]:
        """Compute the base rate's loss in each cell, under each of some columns of outcomes."""
        losses = self.losses(protocol, self.rates)
        return [self._look_up(losses, outcome.to_numpy()) for outcome in outcomes]

    def _look_up(self, losses: Floats, outcome: NDArray[Any]) -> Floats:
        """Give each cell the loss for its pool and outcome. If all have one, it is a `constant`."""
        if len(self.starts) == 1 and outcome.min() == outcome.max():
            return constant(losses[outcome[0]], len(outcome))
        found = np.empty(len(outcome))

        def fill(these: slice) -> None:
            found[these] = losses.take(self.slots(outcome, these))

        in_threads(fill, blocks(len(outcome)))
        return found

    def matched(self, cells: pl.DataFrame, protocol: Protocol) -> pl.DataFrame:
        """Add the base rate's score to own cells, as their `reference` column."""
        (reference,) = self.cell_losses(protocol, [cells["outcome"]])
        return cells.hstack([pl.Series("reference", reference)])

    def as_forecasts(self, reference: Reference, cells: pl.DataFrame, size: int) -> Reference:
        """Turn the rates into a forecast for each of `size` questions, each in a single group."""
        rates = pl.DataFrame({"start": np.repeat(self.starts, self.widths), "values": self.rates})
        lists = rates.group_by("start", maintain_order=True).agg("values")["values"]
        pool = pl.Series(dtype=pl.Int64).extend_constant(None, size)
        pool.scatter(cells["question"], self.pool)
        values = lists.gather(pool)
        forecasts = pl.DataFrame({"p": values.list.last(), "values": values})
        return replace(reference, source="question", forecasts=forecasts)
