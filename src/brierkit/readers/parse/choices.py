"""Forecasts over options: their labels, their order and their sum."""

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
from brierkit.readers.parse.rows import REASONS, Ledger, Rows
from brierkit.readers.tables import Positions, identify
from brierkit.rules.probability import rounding_slack

_LABELS = pl.List(pl.String)


@dataclass
class Vectors:
    kinds: Positions  # of each question, with its options and whether their order is known
    options: pl.Series
    ordered: Flags
    by_position: Flags  # an outcome may be a position, because the options came in an order
    position: Positions | None = None  # of each row's option
    leader: Positions | None = None  # each row's forecast, as its first row; None if all are alone
    values: Ragged | None = None  # beside the leaders
    levels: Ragged | None = None


@dataclass(frozen=True)
class Choices:
    """The option that each row names. Text is worked on once for each question and label."""

    pair: Positions  # each row's place in `pairs`
    pairs: pl.DataFrame  # `question`, `option`, and that in lower case as `key`

    @classmethod
    def of(cls, ledger: Ledger, rows: Rows) -> "Choices":
        if "option" in ledger:
            label, labels, _ = identify(ledger.column("option"))
        else:
            label, labels = np.zeros(len(ledger), np.uint32), pl.Series([None], dtype=pl.String)
        keys, pair = dense(rows.question.astype(np.int64) * len(labels) + label)
        question, label = np.divmod(keys, max(len(labels), 1))
        spelled = pl.DataFrame({"option": labels, "key": labels.str.to_lowercase()})
        return cls(pair, spelled[label].hstack([pl.Series("question", question)]))

    def each(self, values: pl.Series | Positions) -> NDArray[Any]:
        """Something of each pair, beside each row."""
        return np.asarray(values).take(self.pair)


def option_vectors(
    ledger: Ledger,
    rows: Rows,
    found: Vectors,
    reading: ReadOptions,
    option: Choices,
    leader: Positions,
    chosen: Flags,
    gathered: Flags,
) -> Ragged:
    nothing = Ragged.empty(len(ledger))
    if not (chosen := chosen & ledger.live).any():
        return nothing
    given = (
        interleaved([rows.lists[r] for r in ("probabilities", "values") if r in rows.lists])
        or nothing
    )
    listed, single = chosen & ~gathered, chosen & gathered
    _label(ledger, rows, found, reading, option, given.sizes * listed, single)
    widths = found.options.list.len().fill_null(0).to_numpy().astype(np.int64)
    what, remedy = "options in a question", "Check which column holds the options."
    limits.check(ledger.parts[0][0].name, int(widths.max()), limits.OPTIONS, what, remedy)
    width = widths.take(rows.question)
    role = "probabilities" if "probabilities" in ledger else "values"
    ledger.reject(
        listed & (given.sizes != width),
        role,
        lambda row: f"has {given.sizes[row]} probabilities for {plural(width[row], 'option')}",
        "Give each option one probability.",
    )
    found.position = position = _option_positions(ledger, rows, found.options, option, single)
    ledger.reject(
        chosen & (width < 2),
        "option" if single.any() else role,
        "is its question's only option",
        "Add the other options, or check that --col question= names what they share.",
    )
    ledger.spread(leader)

    leads = chosen & ledger.live & (leader == np.arange(len(ledger)))
    size, stored = int(width[leads].sum()), int(single.sum() + given.sizes.sum())
    remedy = "Its forecasts name few of their questions' options: check which column holds them."
    limits.check_grid(ledger.parts[0][0].name, size, stored, remedy)
    vectors = Ragged(np.zeros(size), width * leads)
    owner = vectors.owner
    if (listed := listed & ledger.live).any():
        vectors.values[listed[owner]] = given.values[listed[given.owner]]
    if (single := single & ledger.live).any():
        starts = np.cumsum(vectors.sizes) - vectors.sizes
        vectors.values[starts[leader[single]] + position[single]] = rows.numbers["p"][single]
    _rescale(ledger, rows, vectors, role, gathered)
    return vectors


def _label(
    ledger: Ledger,
    rows: Rows,
    found: Vectors,
    reading: ReadOptions,
    option: Choices,
    sizes: Positions,
    single: Flags,
) -> None:
    """Options for the questions that state none: --options, headers, positions, or their rows'."""

    def fill(questions: Positions, labels: pl.Series, ordered: bool) -> None:
        source = np.full(len(found.kinds), -1)
        source[questions] = np.arange(len(questions)) if len(labels) > 1 else 0
        if (lacking := (source >= 0) & found.options.is_null().to_numpy()).any():
            labels = labels.gather(np.maximum(source, 0))
            found.options = labels.zip_with(pl.Series(lacking), found.options)
            found.ordered = np.where(lacking, ordered, found.ordered)

    if reading.labels:
        fill(np.flatnonzero(found.kinds == OPTIONS), pl.Series([list(reading.labels)]), True)
    for (table, _), start in zip(ledger.parts, ledger.starts, strict=False):
        if table.headers:
            these = slice(start, start + len(table))
            questions = rows.question[these][sizes[these] > 0]
            if len(ledger.parts) == 1 and not single.any():
                questions = np.flatnonzero(found.kinds == OPTIONS)
            fill(questions, pl.Series([list(table.headers)]), True)
    if single.any():
        # An option whose probability is blank is an option all the same.
        offered = option.pair[single | (ledger.reasons == REASONS.index("blank"))]
        frame = option.pairs.filter(marked(offered, option.pairs.height)).drop_nulls()
        frame = frame.sort("key", "option").unique(
            ["question", "key"], keep="first", maintain_order=True
        )
        named = frame.group_by("question").agg("option")
        fill(named["question"].to_numpy(), named["option"], False)
    if len(listed := np.flatnonzero(sizes)[::-1]):
        first = np.zeros(len(found.kinds), np.int64)
        first[rows.question[listed]] = np.minimum(sizes[listed], limits.OPTIONS + 1)
        counts = np.unique(first)
        labels = pl.select(pl.int_ranges(0, pl.Series(counts)).cast(_LABELS)).to_series()
        fill(np.flatnonzero(first), labels.gather(np.searchsorted(counts, first[first > 0])), True)


def _option_positions(
    ledger: Ledger, rows: Rows, options: pl.Series, option: Choices, single: Flags
) -> Positions:
    if not single.any():
        return np.zeros(len(ledger), np.int64)
    known = options.rename("option").to_frame().with_row_index("question")
    known = known.explode("option").select(
        pl.col("question").cast(pl.Int64),
        key=pl.col("option").str.to_lowercase(),
        position=pl.int_range(pl.len()).over("question"),
    )
    on = ["question", "key"]
    found = option.pairs.join(known.unique(on), on, "left", maintain_order="left")["position"]
    ledger.reject(
        single & option.each(found.is_null()),
        "option",
        lambda row: f"is not one of {listing(options[int(rows.question[row])].to_list())}",
        "Correct it, or add it to the question's options.",
    )
    return option.each(found.fill_null(0))


def _rescale(ledger: Ledger, rows: Rows, vectors: Ragged, role: str, gathered: Flags) -> None:
    """Check each forecast's sum, and bring it to 1."""
    owner, present = vectors.owner, vectors.sizes > 0
    sums = np.bincount(owner, vectors.values, len(ledger))
    odds = ledger.per_row(lambda _, how: how.unit in ODDS_UNITS) & present
    free = ledger.per_row(lambda _, how: how.reading.normalize)
    slack = np.array([*map(rounding_slack, range(vectors.sizes.max() + 1))])
    far = present.copy()
    far[present] = np.abs(sums[present] - 1) > slack.take(vectors.sizes[present])
    off = present & ((sums <= 0) | (~odds & ~free & far))
    for these, column, verb in (
        (~gathered, role, "sums"),
        (gathered, "p", "starts a forecast whose options sum"),
    ):
        ledger.reject(
            off & these,
            column,
            lambda row, verb=verb: f"{verb} to {sums[row]:.4g}, not 1",  # type: ignore[misc]
            "Correct it, or rescale every forecast with --normalize.",
        )
    if odds.any():
        unpriced = odds & vectors.any(vectors.values == 0)
        unpriced |= odds & gathered & ~free & (sums < 0.9)  # an option's row must be missing
        ledger.reject(unpriced, "question", "lacks odds for an option", "A margin needs them all.")
        odds &= ledger.live
    fair = vectors.values / np.repeat(np.where(sums > 0, sums, 1)[present], vectors.sizes[present])
    if odds.any():
        method = ledger.parts[0][1].reading.margin
        market = (np.cumsum(odds) - 1).take(owner[odds[owner]])
        fair[odds[owner]] = remove_margin(vectors.values[odds[owner]], market, method)
        text = f"The {method} method removed a mean margin of {sums[odds].mean() - 1:.2%}."
        if method == "shin" and (under := int((sums[odds] < 1).sum())):
            text += f" It cannot where odds sum to under 1: {plural(under, 'forecast')}, rescaled."
        rows.notes.append(Note("margin", text))
    vectors.values = fair


def remove_margin(implied: Floats, market: Positions, method: str) -> Floats:
    """Probabilities that sum to 1 in each market. `market` numbers each price's market from 0.

    Shin's method has no solution where the prices sum to under 1, and rescales those.
    """
    sums = np.bincount(market, implied)
    if method == "power":
        # The exponent t / (1 - t) covers every positive number as t goes from 0 to 1.
        fair = _solved(lambda t: implied ** (t / (1 - t)), market)
    elif method == "shin":
        share = implied**2 / sums[market]
        # The usual (sqrt(z² + 4(1 - z) share) - z) / (2(1 - z)), without its cancellation.
        fair = _solved(lambda z: 2 * share / (np.sqrt(z**2 + 4 * (1 - z) * share) + z), market)
        fair = np.where(sums[market] > 1, fair, implied)
    else:
        fair = implied
    return np.asarray(fair / np.bincount(market, fair)[market])


def _solved(probabilities: Callable[[Floats], Floats], market: Positions) -> Floats:
    """Bisect each market's parameter, from 0 to 1, on which the sum falls."""
    middle = np.full(int(market.max(initial=0)) + 1, 0.5)
    for halving in range(2, 53):
        too_high = np.bincount(market, probabilities(middle[market])) > 1
        middle += np.where(too_high, 1, -1) * 0.5**halving
    return probabilities(middle[market])
