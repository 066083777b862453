"""Large columns take a shortcut to the same codes."""

import numpy as np
import polars as pl
import pytest

from brierkit.readers.codes import LARGE, identify


@pytest.mark.parametrize("names", [3, 5_000, 100_000, None])
def test_codes_follow_first_appearance(names):
    size = LARGE + 1
    numbers = np.random.default_rng(0).integers(names, size=size) if names else range(size)
    texts = [f" id {n}" if row % 9 else f"id {n}" for row, n in enumerate(numbers)]
    texts[7], texts[-2] = None, "seen once"
    expected = {}
    codes = [expected.setdefault(text and text.strip(), len(expected)) for text in texts]
    found, ids, _ = identify(pl.Series(texts))
    assert (found.tolist(), ids.to_list()) == (codes, list(expected))
