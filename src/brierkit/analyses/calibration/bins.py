"""What --bins asks for, and the buckets that are made from it."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from brierkit.analyses.buckets import Bins
from brierkit.analyses.calibration.statistics import distinct_probabilities, probability_weights
from brierkit.analyses.log_keeper import default_bins
from brierkit.analyses.pooled import largest_weight
from brierkit.engine import Prepared
from brierkit.errors import UsageError, quote
from brierkit.options import parse_numbers
from brierkit.stats.calibration_error import equal_count_starts

MOST_BINS = 10_000
RUNS_PER_BATCH = 100_000  # of probabilities, from which buckets of equal count are found


@dataclass(frozen=True)
class EqualCount:
    """A request for so many buckets that hold about equal weight."""

    count: int


# What --bins asks for: the buckets themselves, or how to make them from the forecasts.
BinsChoice = Bins | EqualCount | Literal["auto", "distinct"]


def parse_bins(text: str) -> BinsChoice:
    """Parse --bins: a count, edges, `count:N`, `distinct` or `auto`."""
    word, _, count = text.strip().lower().partition(":")
    if word in ("auto", "distinct") and not count:
        return "auto" if word == "auto" else "distinct"
    if word == "count" and re.fullmatch("[0-9]{0,5}", count):
        buckets = int(count or 10)
        if 1 <= buckets <= MOST_BINS:
            return EqualCount(buckets)
    given = parse_numbers(text)
    if len(given) == 1 and given[0].is_integer() and 1 <= given[0] <= MOST_BINS:
        return Bins.equal(int(given[0]))
    edges = np.array(given)
    rising = ((edges >= 0) & (edges <= 1)).all() and (np.diff(edges) > 0).all()
    if rising and edges.any() and len(edges) <= MOST_BINS:
        return Bins.between(np.union1d(edges, [0.0, 1.0]))
    raise UsageError(
        f"--bins cannot be {quote(text)}. Give a count from 1 to {MOST_BINS:,}, rising edges "
        "from 0 to 1 such as 0,0.05,0.5,1, count:10 for buckets of equal count, or distinct."
    )


def make_bins(prepared: Prepared, choice: BinsChoice) -> Bins:
    """Make the buckets that were asked for. All the rows of a result share them."""
    if isinstance(choice, Bins):
        return choice
    if isinstance(choice, EqualCount):
        return _equal_count_bins(prepared.first_forecasts(), choice.count)
    return default_bins(prepared) if choice == "auto" else _distinct_bins(prepared)


def _equal_count_bins(prepared: Prepared, count: int) -> Bins:
    """Make buckets that hold about equal weight, over all forecasters and groups together."""
    by_batch = prepared.map(probability_weights, largest_weight(prepared), RUNS_PER_BATCH)
    p, weight = (np.concatenate(each) for each in zip(*by_batch, strict=True))
    if not len(p):
        return Bins.equal(1)
    order = np.argsort(p)
    edges = p[order[equal_count_starts(p[order], count, weight[order])[1:]]]
    return Bins.between(np.concatenate([[0.0], edges, [1.0]]))


def _distinct_bins(prepared: Prepared) -> Bins:
    """Make a bucket for each probability that was given."""
    by_batch = prepared.map(distinct_probabilities, largest_weight(prepared), MOST_BINS)
    values = np.unique(np.concatenate(by_batch))
    if len(values) > MOST_BINS:
        raise UsageError(
            f"--bins distinct would make over {MOST_BINS:,} buckets. Give a count or edges."
        )
    return Bins(values, values) if len(values) else Bins.equal(1)
