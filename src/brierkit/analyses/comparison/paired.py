"""Tests of the mean difference between two forecasters' scores on the questions that they share."""

import math
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from brierkit.analyses.evidence import (
    Series,
    find_series,
    question_dates,
    question_places,
    residuals,
)
from brierkit.analyses.gaps import cell_gaps, mean_gap
from brierkit.arrays import Flags, Floats, Ints, sum_by
from brierkit.engine import Prepared
from brierkit.engine.losses import worst_loss
from brierkit.engine.windows import option_counts
from brierkit.errors import UsageError
from brierkit.stats.e_values import betting_test
from brierkit.stats.intervals import TAIL, Estimate
from brierkit.stats.units import Units

AUTOCORRELATION_Z = 1.645  # a one-sided test at 5%


@dataclass(frozen=True)
class PairedTest:
    """For each row: A's mean loss minus B's, with its limits and p-value."""

    difference: Floats
    low: Floats
    high: Floats
    p_value: Floats
    widened: bool = False  # for autocorrelation, in any row
    e_values: dict[str, Floats] = field(default_factory=dict)  # by column, if sequential


def paired_test(
    prepared: Prepared, units: Units, matched: pl.DataFrame, tail: float = TAIL
) -> PairedTest:
    """Test the matched cells' mean gap for a single look, allowing for autocorrelation."""
    gap, least, most = cell_gaps(matched)
    plain = mean_gap(units, gap) if prepared.protocol.numeric else mean_gap(units, gap, least, most)
    mean = _widen_for_autocorrelation(prepared, plain, units, gap, matched["question"].to_numpy())
    widened = not np.array_equal((mean.low, mean.high), (plain.low, plain.high), equal_nan=True)
    low, high = mean.interval if tail == TAIL else mean.limits(tail)
    return PairedTest(mean.value, low, high, mean.p_value(), widened)


def sequential_test(
    prepared: Prepared, units: Units, matched: pl.DataFrame, tail: float = TAIL
) -> PairedTest:
    """Test the matched cells' mean gap by betting, which stays valid under repeated looks."""
    bound = _largest_gap(prepared)
    gap = units.merged(cell_gaps(matched)[0])
    series = Series(question_places(prepared, question_dates(prepared)), declared=True)
    in_order = series.in_order(units, matched["question"].to_numpy())
    by_row = np.split(in_order, np.cumsum(units.count))[:-1]
    tests = [betting_test(gap[row], units.weight[row], bound, tail) for row in by_row]
    for_a = np.array([test.log_e_below for test in tests])
    for_b = np.array([test.log_e_above for test in tests])
    with np.errstate(over="ignore"):
        return PairedTest(
            difference=units.mean(gap),
            low=np.array([test.low for test in tests]),
            high=np.array([test.high for test in tests]),
            p_value=np.minimum(2 * np.exp(-np.maximum(for_a, for_b)), 1),
            e_values={"e_value_a": np.exp(for_a), "e_value_b": np.exp(for_b)},
        )


def _largest_gap(prepared: Prepared) -> float:
    """Return the largest gap that the rule allows, or raise if it has no bound."""
    protocol = prepared.protocol
    if protocol.floor:
        return -math.log(protocol.floor)
    options = option_counts(prepared.data.questions).max(initial=2)
    if bound := worst_loss(protocol, int(options)):
        return bound
    remedy = "Leave it out." if protocol.numeric else "Set a --floor, such as 0.01."
    raise UsageError(
        f"--sequential needs a bounded score, and --rule {protocol.rule} is not. {remedy}"
    )


def _widen_for_autocorrelation(
    prepared: Prepared, mean: Estimate, units: Units, values: Floats, question: Ints
) -> Estimate:
    """Widen the interval in the rows that are a series, or are dated and seen to be autocorrelated.

    `values` and `question` are those of the cells.
    """
    series = find_series(prepared)
    if series is not None:
        place, rows = series.place, series.covers(units)
    elif not prepared.data.unsure_dates and (dates := question_dates(prepared)) is not None:
        place, rows = question_places(prepared, dates), np.zeros(units.size, np.bool_)
    else:
        return mean
    ordered = Series(place, declared=True)
    rows |= _is_autocorrelated(units, residuals(units, values), ordered.in_order(units, question))
    return ordered.widened(mean, units, values, question, rows) if rows.any() else mean


def _is_autocorrelated(units: Units, residual: Floats, order: Ints) -> Flags:
    """Mark the rows whose units, taken in `order`, have a lag-1 correlation over 1.645 / √n."""
    residual, row = residual[order], units.row[order]
    with np.errstate(all="ignore"):
        products = np.where(row[1:] == row[:-1], residual[1:] * residual[:-1], 0)
        lagged = sum_by(row[1:], products, units.size)
        standard_error = sum_by(row, np.square(residual), units.size) / np.sqrt(units.count)
    return np.asarray(lagged > AUTOCORRELATION_Z * standard_error)
