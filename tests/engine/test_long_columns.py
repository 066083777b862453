"""Past one block of rows, ids are written in threads and constant columns are stored once."""

import numpy as np
import polars as pl
import pytest

import brierkit as bk
from brierkit.runtime import BLOCK


@pytest.mark.parametrize("last_weight", [1.0, 50_000.0])
def test_a_long_table_has_the_plain_figures_and_its_row_numbers(last_weight):
    rng, size = np.random.default_rng(0), 2 * BLOCK + 5
    p = rng.random(size)
    y = (rng.random(size) < p).astype(np.int64)
    weight = np.append(np.ones(size - 1), last_weight)
    data = bk.read(pl.DataFrame({"p": p, "outcome": y, "w": weight}), columns={"weight": "w"})
    row = bk.score(data).rows.row(0, named=True)

    score, rate = np.average((p - y) ** 2, weights=weight), np.average(y, weights=weight)
    assert row["score"] == pytest.approx(score, rel=1e-12)
    assert row["skill"] == pytest.approx(1 - score / (rate * (1 - rate)), rel=1e-9)
    assert (row["n"], row["coverage"]) == (size, 1)
    assert data.questions["question"].to_list() == [str(n) for n in range(1, size + 1)]
