"""Forecasts over options: label them, check that they sum to 1, and remove any margin."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats, Ints, dense, marked
from brierkit.data import Note, plural
from brierkit.errors import listing
from brierkit.readers import limits
from brierkit.readers.options import ODDS_UNITS, ReadOptions
from brierkit.readers.parse.labels import LABELS, OptionLabels, OptionLists
from brierkit.readers.parse.questions import OPTIONS
from brierkit.readers.parse.ragged import Ragged, interleaved
from brierkit.readers.parse.rows import REASONS, ForecastRows, RowStatus
from brierkit.readers.tables import Positions
from brierkit.rules.probability import rounding_slack


@dataclass
class Vectors:
    """Each question's kind and options, and each forecast's list of numbers."""

    # For each question.
    kinds: Positions
    labels: OptionLists
    ordered: Flags
    by_position: Flags  # an outcome may be a position, because the options came in an order
    # For each row.
    position: Positions | None = None  # of its option
    leader: Positions | None = None  # its forecast's first row; None if each row is a forecast
    values: Ragged | None = None  # beside the leaders
    levels: Ragged | None = None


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
    widths = vectors.labels.counts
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
        row_status, rows, vectors.labels, option, single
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
    parts = []
    if (listed := listed & row_status.live).any():
        parts.append(given.filter(listed, blank=True))
    if (single := single & row_status.live).any():
        sizes = np.where(leads & is_entry, width, 0)
        parts.append(_gather_entries(rows.numbers["p"], single, leader, position, sizes))
    return _rescale(row_status, rows, interleaved(parts) or nothing, role, is_entry)


def _gather_entries(
    p: Floats, entries: Flags, leader: Positions, position: Positions, sizes: Positions
) -> Ragged:
    """Put each marked row's probability at its position in its leader's list. Others are 0."""
    chosen = slice(None) if entries.all() else entries
    ends = np.cumsum(sizes)
    values = np.zeros(ends[-1])
    values[(ends - sizes).take(leader[chosen]) + position[chosen]] = p[chosen]
    return Ragged(values, sizes)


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

    def fill(questions: Positions, lists: pl.Series, which: Ints | int, ordered: bool) -> None:
        """Give `lists[which]` to those of the questions that still have no options."""
        lacking = ~vectors.labels.known
        vectors.labels = vectors.labels.filled(questions, lists, which)
        vectors.ordered = np.where(lacking & vectors.labels.known, ordered, vectors.ordered)

    if read_options.labels:
        given = pl.Series([list(read_options.labels)])
        fill(np.flatnonzero(vectors.kinds == OPTIONS), given, 0, True)
    for (table, _), start in zip(row_status.tables, row_status.starts, strict=False):
        if table.headers:
            these = slice(start, start + len(table))
            questions = rows.question[these][sizes[these] > 0]
            if len(row_status.tables) == 1 and not single.any():
                questions = np.flatnonzero(vectors.kinds == OPTIONS)
            fill(questions, pl.Series([list(table.headers)]), 0, True)
    if single.any():
        # An option whose probability is blank is an option all the same.
        questions, lists = option.by_question(
            single | (row_status.reasons == REASONS.index("blank"))
        )
        fill(questions, lists, np.arange(len(lists)), False)
    if len(listed := np.flatnonzero(sizes)[::-1]):
        first = np.zeros(len(vectors.kinds), np.int64)
        first[rows.question[listed]] = np.minimum(sizes[listed], limits.OPTIONS + 1)
        counts = np.unique(first)
        labels = pl.select(pl.int_ranges(0, pl.Series(counts)).cast(LABELS)).to_series()
        fill(np.flatnonzero(first), labels, np.searchsorted(counts, first[first > 0]), True)


def _option_positions(
    row_status: RowStatus,
    rows: ForecastRows,
    options: OptionLists,
    option: OptionLabels,
    single: Flags,
) -> Positions:
    """Find each row's option among its question's, and reject the rows that name another.

    `single` marks the rows that give one option's probability. Only those are checked.
    """
    if not single.any():
        return np.zeros(len(row_status), np.int64)
    places = option.positions(options)
    row_status.reject(
        single & option.each(places < 0),
        "option",
        lambda row: f"is not one of {listing(options.of(rows.question[row]))}",
        "Correct it, or add it to the question's options.",
    )
    return option.each(places.clip(0))


def _rescale(
    row_status: RowStatus, rows: ForecastRows, chances: Ragged, role: str, is_entry: Flags
) -> Ragged:
    """Reject forecasts whose sum is far from 1, and rescale the rest."""
    present, sums = chances.sizes > 0, chances.sums()
    odds = row_status.per_row(lambda _, dialect: dialect.unit in ODDS_UNITS) & present
    free = row_status.per_row(lambda _, dialect: dialect.options.normalize)
    leaders = np.flatnonzero(present)
    widths, which = dense(chances.sizes[leaders].astype(np.int64))
    slack = np.array([rounding_slack(width) for width in widths]).take(which)
    far = marked(leaders[np.abs(sums[leaders] - 1) > slack], len(row_status))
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
    fair = np.repeat(np.where(sums[leaders] > 0, sums[leaders], 1.0), chances.sizes[leaders])
    np.divide(chances.values, fair, out=fair)
    if odds.any():
        method, owner = row_status.tables[0][1].options.margin, chances.owner
        market = (np.cumsum(odds) - 1).take(owner[odds[owner]])
        fair[odds[owner]] = remove_margin(chances.values[odds[owner]], market, method)
        text = f"The {method} method removed a mean margin of {sums[odds].mean() - 1:.2%}."
        if method == "shin" and (under := int((sums[odds] < 1).sum())):
            text += f" It cannot where odds sum to under 1: {plural(under, 'forecast')}, rescaled."
        rows.notes.append(Note("margin", text))
    return Ragged(fair, chances.sizes)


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
