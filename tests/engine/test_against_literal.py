"""The engine agrees with a scorer that visits every hour, and has the symmetries it should."""

import random
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from literal import Literal, tables, tournament
from polars.testing import assert_frame_equal

import brierkit as bk
from brierkit import runtime
from brierkit.engine import batches

TIMINGS = [
    {},
    {"max_age": "5h"},
    {"every": "continuous"},
    {"every": "continuous", "after_close": "stop"},
    {"every": "continuous", "max_age": "5h"},
    {"every": "3h"},
    {"every": "2h", "max_age": "4h"},
    {"at": "3h"},
    {"at": "3h", "anchor": "resolves"},
    {"at": "+6h", "max_age": "3h"},
    {"at": "50%"},
    {"at": "2025-03-02T02:00:00+00:00"},
    {"at": "first"},
    {"at": "last"},
]
REFERENCES = ["base-rate", "past-rate", "uniform", "0.3", "market", "f1", "crowd"]
FILLS = ["skip", "uniform", "reference", "crowd"]

seeds = st.integers(0, 10**6)
shapes = st.sampled_from([(0,), (3,), (0, 3, 4)])
protocols = st.builds(
    lambda timing, reference, fill: timing | {"reference": reference, "before_first": fill},
    st.sampled_from(TIMINGS),
    st.sampled_from([r for r in REFERENCES if r not in ("market", "0.3")]),
    st.sampled_from(FILLS),
)


def score(questions, forecasts, **options):
    made, asked = tables(questions, forecasts)
    return bk.score(made, questions=asked, **options)


def assert_literal(questions, forecasts, **options):
    result = score(questions, forecasts, **options)
    expected = Literal(questions, forecasts, **options).rows()
    assert set(result.rows["forecaster"]) == set(expected)
    for row in result.rows.to_dicts():
        wanted = expected[row["forecaster"]]
        assert {name: row[name] for name in wanted} == pytest.approx(wanted, abs=1e-12)
    assert result.counts.rows_read == len(forecasts)


def assert_same(one, other):
    assert_frame_equal(one.rows, other.rows, rel_tol=1e-9, abs_tol=1e-12)


@pytest.mark.parametrize("timing", TIMINGS, ids=str)
@pytest.mark.parametrize("reference", REFERENCES)
def test_every_timing_reference_and_fill(timing, reference):
    for fill in FILLS:
        if (fill, reference) != ("reference", "market"):
            for options in [(0,), (0, 0, 3, 4)]:
                data = tournament(f"{timing}{reference}{fill}", options)
                assert_literal(*data, **timing, reference=reference, before_first=fill)


@given(seeds, shapes, protocols, st.sampled_from(["log", "spherical", "rps"]))
def test_other_rules(seed, shape, protocol, rule):
    assert_literal(*tournament(seed, shape), rule=rule, **protocol)


def test_the_compiled_median_is_the_same(monkeypatch):
    monkeypatch.setattr(runtime, "COMPILE_FROM", 0)
    assert_literal(*tournament(1, (0, 3), forecasters=12), every="continuous", reference="crowd")


@given(seeds, shapes, protocols)
def test_shuffling_and_renaming_change_nothing(seed, shape, protocol):
    questions, forecasts = tournament(seed, shape)
    forecasts = list({(f.question, f.forecaster, f.time): f for f in forecasts}.values())
    names = {q.name: f"{9 - number}x" for number, q in enumerate(questions)}
    renamed = [replace(f, question=names[f.question]) for f in forecasts]
    random.Random(seed).shuffle(renamed)
    asked = [replace(q, name=names[q.name]) for q in reversed(questions)]
    assert_same(score(questions, forecasts, **protocol), score(asked, renamed, **protocol))


@given(seeds, shapes, protocols | st.just({}))
def test_reposting_changes_nothing(seed, shape, protocol):
    protocol = {name: value for name, value in protocol.items() if name != "max_age"}
    questions, forecasts = tournament(seed, shape)
    reposts = [replace(f, time=f.time + 0.25) for f in forecasts]
    assert_same(
        score(questions, forecasts, **protocol), score(questions, forecasts + reposts, **protocol)
    )


@given(seeds, shapes, protocols)
def test_three_batches_give_what_one_does(seed, shape, protocol):
    questions, forecasts = tournament(seed, shape, questions=9)
    whole = score(questions, forecasts, **protocol)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BATCH_SIZE", len(forecasts) // 4)
        patch.setattr("brierkit.runtime.BLOCK", 7)
        parts = score(questions, forecasts, **protocol)
    assert_same(whole, parts)
    assert (whole.counts, whole.notes) == (parts.counts, parts.notes)


@given(
    st.integers(1, 9),
    st.floats(0.01, 0.99),
    st.sampled_from(["brier", "log", "spherical"]),
    st.sampled_from([{"every": "continuous"}, {"every": "1d"}, {"at": "2d"}, {"at": "last"}]),
)
def test_honesty_minimises_the_expected_score(tenths, said, rule, timing):
    """Ten questions, of which exactly the believed share resolve yes, give the expectation."""
    rows = [
        {"question": q, "forecaster": who, "time": day, "p": p, "outcome": int(q < tenths)}
        for q in range(10)
        for who, later in (("honest", tenths / 10), ("other", said))
        for day, p in (("2025-01-01", 0.5), ("2025-01-04", later))
    ]
    table = pl.DataFrame(rows).with_columns(closes=pl.lit("2025-01-10"))
    honest, other = bk.score(table, rule=rule, **timing).rows["score"]
    assert honest <= other + 1e-12
