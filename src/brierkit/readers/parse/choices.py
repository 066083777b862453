"""Forecasts over options: label them, check that they sum to 1, and remove any margin."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brierkit.arrays import Flags, Floats, dense, marked
from brierkit.data import Note, plural
from brierkit.errors import listing
from brierkit.readers import limits
from brierkit.readers.options import ODDS_UNITS, ReadOptions
from brierkit.readers.parse.questions import OPTIONS
from brierkit.readers.parse.ragged import Ragged, interleaved
from brierkit.readers.parse.rows import REASONS, ForecastRows, RowStatus
from brierkit.readers.tables import Positions, identify
from brierkit.rules.probability import rounding_slack

_LABELS = pl.List(pl.String)


@dataclass
class Vectors:
    """Each question's kind and options, and each forecast's list of numbers."""

    # For each question.
    kinds: Positions
    options: pl.Series
    ordered: Flags
    by_position: Flags  # an outcome may be a position, because the options came in an order
    # For each row.
    position: Positions | None = None  # of its option
    leader: Positions | None = None  # its forecast's first row; None if each row is a forecast
    values: Ragged | None = None  # beside the leaders
    levels: Ragged | None = None


@dataclass(frozen=True)
class OptionLabels:
    """The option that each row names, held once for each pair of question and label."""

    pair: Positions  # each row's place in `pairs`
    pairs: pl.DataFrame  # `question`, `option`, and that in lower case as `key`

    @classmethod
    def of(cls, row_status: RowStatus, rows: ForecastRows) -> "OptionLabels":
        """Find the distinct pairs of question and label among the rows."""
        if "option" in row_status:
            label, labels, _ = identify(row_status.column("option"))
        else:
            label, labels = np.zeros(len(row_status), np.uint32), pl.Series([None], dtype=pl.String)
        keys, pair = dense(rows.question.astype(np.int64) * len(labels) + label)
        question, label = np.divmod(keys, max(len(labels), 1))
        spelled = pl.DataFrame({"option": labels, "key": labels.str.to_lowercase()})
        return cls(pair, spelled[label].hstack([pl.Series("question", question)]))

    def each(self, values: pl.Series | Positions) -> NDArray[Any]:
        """Expand a value for each pair to a value for each row."""
        return np.asarray(values).take(self.pair)


def option_vectors(
    row_status: RowStatus,
    rows: ForecastRows,
    vectors: Vectors,
    read_options: ReadOptions,
    option: OptionLabels,
    leader: Positions,
    chosen: Flags,
    is_entry: Flags,
) -> Ragged:
    """Return the probabilities of each forecast over options, checked and rescaled.

    `chosen` marks the rows of such forecasts. The options' labels are filled into `vectors`.
    """
    nothing = Ragged.empty(len(row_status))
    if not (chosen := chosen & row_status.live).any():
        return nothing
    given = (
        interleaved([rows.lists[r] for r in ("probabilities", "values") if r in rows.lists])
        or nothing
    )
    listed, single = chosen & ~is_entry, chosen & is_entry
    _fill_in_options(
        row_status, rows, vectors, read_options, option, np.where(listed, given.sizes, 0), single
    )
    widths = vectors.options.list.len().fill_null(0).to_numpy().astype(np.int64)
    what, remedy = "options in a question", "Check which column holds the options."
    limits.check(row_status.tables[0][0].name, int(widths.max()), limits.OPTIONS, what, remedy)
    width = widths.take(rows.question)
    role = "probabilities" if "probabilities" in row_status else "values"
    row_status.reject(
        listed & (given.sizes != width),
        role,
        lambda row: f"has {given.sizes[row]} probabilities for {plural(width[row], 'option')}",
        "Give each option one probability.",
    )
    vectors.position = position = _option_positions(
        row_status, rows, vectors.options, option, single
    )
    row_status.reject(
        chosen & (width < 2),
        "option" if single.any() else role,
        "is its question's only option",
        "Add the other options, or check that --col question= names what they share.",
    )
    row_status.exclude_incomplete(leader)

    leads = chosen & row_status.live & (leader == np.arange(len(row_status)))
    size, stored = int(width[leads].sum()), int(single.sum() + given.sizes.sum())
    remedy = "Its forecasts name few of their questions' options: check which column holds them."
    limits.check_grid(row_status.tables[0][0].name, size, stored, remedy)
    chances = Ragged(np.zeros(size), np.where(leads, width, 0))
    owner = chances.owner
    if (listed := listed & row_status.live).any():
        chances.values[listed[owner]] = given.values[listed[given.owner]]
    if (single := single & row_status.live).any():
        starts = np.cumsum(chances.sizes) - chances.sizes
        chances.values[starts[leader[single]] + position[single]] = rows.numbers["p"][single]
    _rescale(row_status, rows, chances, role, is_entry)
    return chances


def _fill_in_options(
    row_status: RowStatus,
    rows: ForecastRows,
    vectors: Vectors,
    read_options: ReadOptions,
    option: OptionLabels,
    sizes: Positions,
    single: Flags,
) -> None:
    """Give options to the questions that state none.

    They come from the first of these that applies: --options, the headers of a wide table, the
    labels in the question's rows, or the positions 0, 1, 2 and so on.
    """

    def fill(questions: Positions, labels: pl.Series, ordered: bool) -> None:
        """Give these labels to those of the questions that still have none."""
        source = np.full(len(vectors.kinds), -1)
        source[questions] = np.arange(len(questions)) if len(labels) > 1 else 0
        if (lacking := (source >= 0) & vectors.options.is_null().to_numpy()).any():
            labels = labels.gather(np.maximum(source, 0))
            vectors.options = labels.zip_with(pl.Series(lacking), vectors.options)
            vectors.ordered = np.where(lacking, ordered, vectors.ordered)

    if read_options.labels:
        fill(np.flatnonzero(vectors.kinds == OPTIONS), pl.Series([list(read_options.labels)]), True)
    for (table, _), start in zip(row_status.tables, row_status.starts, strict=False):
        if table.headers:
            these = slice(start, start + len(table))
            questions = rows.question[these][sizes[these] > 0]
            if len(row_status.tables) == 1 and not single.any():
                questions = np.flatnonzero(vectors.kinds == OPTIONS)
            fill(questions, pl.Series([list(table.headers)]), True)
    if single.any():
        # An option whose probability is blank is an option all the same.
        offered = option.pair[single | (row_status.reasons == REASONS.index("blank"))]
        frame = option.pairs.filter(marked(offered, option.pairs.height)).drop_nulls()
        frame = frame.sort("key", "option").unique(
            ["question", "key"], keep="first", maintain_order=True
        )
        named = frame.group_by("question").agg("option")
        fill(named["question"].to_numpy(), named["option"], False)
    if len(listed := np.flatnonzero(sizes)[::-1]):
        first = np.zeros(len(vectors.kinds), np.int64)
        first[rows.question[listed]] = np.minimum(sizes[listed], limits.OPTIONS + 1)
        counts = np.unique(first)
        labels = pl.select(pl.int_ranges(0, pl.Series(counts)).cast(_LABELS)).to_series()
        fill(np.flatnonzero(first), labels.gather(np.searchsorted(counts, first[first > 0])), True)


def _option_positions(
    row_status: RowStatus,
    rows: ForecastRows,
    options: pl.Series,
    option: OptionLabels,
    single: Flags,
) -> Positions:
    """Find each row's option among its question's, and reject the rows that name another.

    `single` marks the rows that give one option's probability. Only those are checked.
    """
    if not single.any():
        return np.zeros(len(row_status), np.int64)
    known = options.rename("option").to_frame().with_row_index("question")
    known = known.explode("option").select(
        pl.col("question").cast(pl.Int64),
        key=pl.col("option").str.to_lowercase(),
        position=pl.int_range(pl.len()).over("question"),
    )
    on = ["question", "key"]
    places = option.pairs.join(known.unique(on), on, "left", maintain_order="left")["position"]
    row_status.reject(
        single & option.each(places.is_null()),
        "option",
        lambda row: f"is not one of {listing(options[int(rows.question[row])].to_list())}",
        "Correct it, or add it to the question's options.",
    )
    return option.each(places.fill_null(0))


def _rescale(
    row_status: RowStatus, rows: ForecastRows, chances: Ragged, role: str, is_entry: Flags
) -> None:
    """Reject forecasts whose sum is far from 1, and rescale the rest in place."""
    owner, present = chances.owner, chances.sizes > 0
    sums = np.bincount(owner, chances.values, len(row_status))
    odds = row_status.per_row(lambda _, dialect: dialect.unit in ODDS_UNITS) & present
    free = row_status.per_row(lambda _, dialect: dialect.options.normalize)
    slack = np.array([*map(rounding_slack, range(chances.sizes.max() + 1))])
    far = present.copy()
    far[present] = np.abs(sums[present] - 1) > slack.take(chances.sizes[present])
    off = present & ((sums <= 0) | (~odds & ~free & far))
    remedy = "Correct it, or rescale every forecast with --normalize."
    row_status.reject(off & ~is_entry, role, lambda row: f"sums to {sums[row]:.4g}, not 1", remedy)
    row_status.reject(
        off & is_entry,
        "p",
        lambda row: f"starts a forecast whose options sum to {sums[row]:.4g}, not 1",
        remedy,
    )
    if odds.any():
        unpriced = odds & chances.any(chances.values == 0)
        unpriced |= odds & is_entry & ~free & (sums < 0.9)  # an option's row must be missing
        row_status.reject(
            unpriced, "question", "lacks odds for an option", "A margin needs them all."
        )
        odds &= row_status.live
    fair = chances.values / np.repeat(np.where(sums > 0, sums, 1)[present], chances.sizes[present])
    if odds.any():
        method = row_status.tables[0][1].options.margin
        market = (np.cumsum(odds) - 1).take(owner[odds[owner]])
        fair[odds[owner]] = remove_margin(chances.values[odds[owner]], market, method)
        text = f"The {method} method removed a mean margin of {sums[odds].mean() - 1:.2%}."
        if method == "shin" and (under := int((sums[odds] < 1).sum())):
            text += f" It cannot where odds sum to under 1: {plural(under, 'forecast')}, rescaled."
        rows.notes.append(Note("margin", text))
    chances.values = fair


def remove_margin(implied: Floats, market: Positions, method: str) -> Floats:
    """Remove a bookmaker's margin by the multiplicative, power or Shin method.

    The result sums to 1 in each market. `market` numbers each price's market from 0. Shin's method
    has no solution where the prices sum to under 1, and rescales those.
    """
    sums = np.bincount(market, implied)
    if method == "power":
        # The exponent t / (1 - t) covers every positive number as t goes from 0 to 1.
        fair = _solve_by_bisection(lambda t: implied ** (t / (1 - t)), market)
    elif method == "shin":
        scaled = implied**2 / sums[market]
        # The usual (sqrt(z² + 4(1 - z) share) - z) / (2(1 - z)), without its cancellation.
        fair = _solve_by_bisection(
            lambda z: 2 * scaled / (np.sqrt(z**2 + 4 * (1 - z) * scaled) + z), market
        )
        fair = np.where(sums[market] > 1, fair, implied)
    else:
        fair = implied
    return np.asarray(fair / np.bincount(market, fair)[market])


def _solve_by_bisection(probabilities: Callable[[Floats], Floats], market: Positions) -> Floats:
    """Bisect each market's parameter, from 0 to 1, until its probabilities sum to 1.

    Their sum must fall as the parameter rises.
    """
    middle = np.full(int(market.max(initial=0)) + 1, 0.5)
    for halving in range(2, 53):
        too_high = np.bincount(market, probabilities(middle[market])) > 1
        middle += np.where(too_high, 1, -1) * 0.5**halving
    return probabilities(middle[market])
