"""Codes by hash table, against a dict."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brierkit.readers.codes import distinct, identify
from brierkit.runtime import BLOCK


@pytest.mark.parametrize("names", [3, 5_000, 100_000, None])
def test_codes_follow_first_appearance(names):
    size = BLOCK + 1
    numbers = np.random.default_rng(0).integers(names, size=size) if names else range(size)
    texts = [f" id {n}" if row % 9 else f"id {n}" for row, n in enumerate(numbers)]
    texts[7], texts[-2] = None, "seen once"
    expected = {}
    codes = [expected.setdefault(text and text.strip(), len(expected)) for text in texts]
    found, ids, _ = identify(pl.Series(texts))
    assert (found.tolist(), ids.to_list()) == (codes, list(expected))


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 9) | st.none()), st.booleans())
def test_values_that_want_one_slot_stay_apart(values, as_text):
    column, expected = pl.Series(values, dtype=pl.Int64), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("brierkit.readers.codes._TABLE_BITS", 1)
        patch.setattr("brierkit.readers.codes._TRUSTED", 2)
        patch.setattr("brierkit.runtime.BLOCK", 3)
        codes, first = distinct(column.cast(pl.String) if as_text else column)
    assert codes.tolist() == [expected.setdefault(value, len(expected)) for value in values]
    assert first.tolist() == [values.index(value) for value in expected]


def test_zero_has_one_name():
    assert identify(pl.Series([-0.0, 1.5, 0.0]))[1].to_list() == ["0", "1.5"]
