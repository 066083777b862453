import math
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

from brierkit.arrays import constant, count_by, dense, range_sums, select, stable_order
from brierkit.runtime import BLOCK, in_threads
from brierkit.stats.rank_sum import rank_sum_test

# Clumps at both ends of a wide range leave ties for the later passes.
values = st.integers(0, 3) | st.integers(2**61 - 3, 2**61) | st.integers(-(2**63) + 1, 2**63 - 1)


@settings(max_examples=200)
@given(st.integers(1, 4).flatmap(lambda keys: st.lists(st.tuples(*[values] * keys), min_size=1)))
def test_stable_order_is_pythons(rows):
    order = stable_order(*np.array(rows).T)
    assert order.tolist() == sorted(range(len(rows)), key=rows.__getitem__)


@pytest.mark.parametrize("shape", ["spread", "few values", "one huge run", "sorted"])
def test_stable_order_of_a_long_array_is_numpys(shape):
    rng, size = np.random.default_rng(0), 2 * BLOCK + 1_000
    first = {
        "spread": rng.random(size).view(np.int64),
        "few values": rng.integers(3, size=size) << 50,
        "one huge run": np.where(rng.random(size) < 0.999, 2**40, rng.integers(2**62, size=size)),
        "sorted": np.arange(size) // 3,
    }[shape]
    second = rng.integers(-(2**40), 2**40, size)
    assert np.array_equal(stable_order(first, second), np.lexsort((second, first)))


@given(st.lists(values.map(abs)))
def test_dense_is_unique_with_its_inverse(keys):
    keys = np.array(keys, np.int64)
    assert [a.tolist() for a in dense(keys)] == [
        a.tolist() for a in np.unique(keys, return_inverse=True)
    ]


@given(st.lists(st.floats(-1e250, 1e250) | st.floats(0, 1) | st.just(math.inf)), st.data())
def test_range_sums_keep_their_digits_beside_huge_values(values, data):
    ends = st.tuples(*[st.integers(0, len(values))] * 2).map(sorted)
    ranges = data.draw(st.lists(ends, min_size=1))
    found = range_sums(np.array(values, float), *np.array(ranges).T)
    for total, (start, end) in zip(found, ranges, strict=True):
        slack = 1e-13 * sum(abs(v) for v in values[start:end] if v < math.inf)
        assert total == pytest.approx(math.fsum(values[start:end]), rel=0, abs=slack)


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans())))
def test_rank_sum_test_is_the_mann_whitney_test(rows):
    values, chosen = np.array([*rows, (0, True), (9, False)]).T
    samples = values[chosen == 1], values[chosen == 0]
    expected = mannwhitneyu(*samples, use_continuity=False, method="asymptotic").pvalue
    assert rank_sum_test(1.0 * values, chosen == 1) == pytest.approx(expected)


def test_threads_keep_order_and_raise_the_earliest_error():
    def inverse(number):
        time.sleep(0.01 * (number == 3))
        return in_threads(lambda n: {1: 1, 2: 0.5}[n], [number] * 2)

    assert in_threads(inverse, [1, 2, 1]) == [[1, 1], [0.5, 0.5], [1, 1]]
    with pytest.raises(KeyError, match="3"):
        in_threads(inverse, [1, 3, 4, 5])


@given(st.lists(st.integers(-2, 4), max_size=4) | st.builds(range, st.integers(-2, 4), st.just(5)))
def test_shortcuts_for_consecutive_positions_change_nothing(positions):
    positions = np.array(positions, np.int64)
    for array in (np.arange(10.0, 15.0), constant(3.0, 5)):
        assert select(array, positions).tolist() == [array[at] for at in positions]
    groups = positions[positions >= 0].astype(np.uint32)
    assert count_by(groups, 5).tolist() == np.bincount(groups, minlength=5).tolist()
