import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from brierkit.arrays import dense, stable_order

# Clumps at both ends of a wide range leave ties for the later passes.
values = st.integers(0, 3) | st.integers(2**61 - 3, 2**61) | st.integers(-(2**61), 2**61)


@settings(max_examples=200)
@given(st.integers(1, 4).flatmap(lambda keys: st.lists(st.tuples(*[values] * keys), min_size=1)))
def test_stable_order_is_pythons(rows):
    order = stable_order(*np.array(rows).T)
    assert order.tolist() == sorted(range(len(rows)), key=rows.__getitem__)


@given(st.lists(values.map(abs)))
def test_dense_is_unique_with_its_inverse(keys):
    keys = np.array(keys, np.int64)
    assert [a.tolist() for a in dense(keys)] == [
        a.tolist() for a in np.unique(keys, return_inverse=True)
    ]
