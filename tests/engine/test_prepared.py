"""A `Prepared` derived from another is what `prepare` would have made."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import brierkit as bk
from brierkit.engine import Protocol, prepare
from brierkit.engine.cells import SLIM_COLUMNS, score_batch

START = datetime(2025, 1, 1)
SAME_BATCHES = [
    {},
    {"at": "2d"},
    {"every": "1d", "reference": "crowd"},
    {"rule": "log", "reference": "ann"},
    {"forecaster": ("ann", "bob")},
    {"by": ("topic",)},
    {"timing": "answers"},
]
OTHER_BATCHES = [
    {"by": ("version",)},
    {"deadline": "2025-01-05"},
    {"timing": "prices"},
    {"reference": "market"},
]


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    rows = [
        {
            "question": f"q{question}",
            "forecaster": name,
            "time": START + timedelta(hours=int(random.integers(200))),
            "p": random.uniform(0.1, 0.9),
            "market": random.uniform(0.1, 0.9),
            "version": f"v{random.integers(2)}",
            "topic": f"t{question % 2}",
            "closes": START + timedelta(days=10),
            "outcome": question % 3 % 2,
        }
        for question in range(6)
        for name in ("ann", "bob", "cy")
        for _ in range(3)
    ]
    return bk.read(pl.DataFrame(rows), columns={"p": "p"})


@pytest.mark.parametrize("first", SAME_BATCHES + OTHER_BATCHES, ids=str)
@pytest.mark.parametrize("comparing", [False, True])
def test_under_agrees_with_preparing_anew(data, first, comparing):
    earlier = prepare(data, Protocol(**first), comparing=not comparing)
    for options in [*SAME_BATCHES, *OTHER_BATCHES, {"before_first": "uniform"}]:
        derived = earlier.under(Protocol(**options), comparing=comparing)
        fresh = prepare(data, Protocol(**options), comparing=comparing)
        assert derived.protocol.to_dict() == fresh.protocol.to_dict()
        found, expected = derived.cells(), fresh.cells()
        assert found.counts == expected.counts
        assert_frame_equal(found.own, expected.own)
        if expected.matched is not None:
            assert_frame_equal(found.matched, expected.matched)


@pytest.mark.parametrize("options", SAME_BATCHES, ids=str)
def test_under_does_not_sort_again(data, options):
    prepared = prepare(data, Protocol())
    assert prepared.under(Protocol(**options)).batches is prepared.batches


def test_slim_cells_are_some_columns_of_the_full_ones(data):
    prepared = prepare(data, Protocol(reference="crowd"))
    slim, full = prepared.cells(score_batch, SLIM_COLUMNS).matched, prepared.cells().matched
    assert slim.width < full.width
    assert_frame_equal(slim, full.select(slim.columns))
