import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import brierkit as bk

LEVELS = [0.1, 0.25, 0.5, 0.75, 0.9]


def quantiles(values, levels=LEVELS, outcome=13, **columns):
    rows = zip(levels, values, strict=True)
    return [
        {"question": "q", "quantile": a, "value": v, "outcome": outcome} | columns for a, v in rows
    ]


def samples(values, outcome=3, **columns):
    return [
        {"question": "q", "sample": n, "value": v, "outcome": outcome} | columns
        for n, v in enumerate(values)
    ]


def row(rows, **options):
    return bk.score(rows, **options).rows.row(0, named=True)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 4.84),
        ({"rule": "quantile"}, 2.42),
        ({"rule": "quantile", "level": 0.9}, 2.7),
        ({"rule": "interval", "level": 0.8}, 36),
    ],
)
def test_worked_quantile_scores(options, expected):
    assert row(quantiles([4, 6, 7, 8, 10]), **options)["score"] == approx(expected)


def test_the_rule_follows_the_kind_and_wis_has_its_parts():
    result = bk.score(quantiles([4, 6, 7, 8, 10]))
    assert result.rows.select("dispersion", "underprediction", "overprediction").row(0) == approx(
        (0.44, 4.4, 0)
    )
    assert "Weighted interval score" in repr(result)
    assert row(samples([1, 2, 4, 7]))["score"] == approx(0.75)


def test_a_missing_level_is_named():
    with pytest.raises(bk.UsageError, match=r"0\.05 quantile"):
        bk.score(quantiles([4, 6, 7, 8, 10]), rule="interval")


def test_crossing_quantiles_are_scored_and_reported():
    result = bk.score(quantiles([8, 4, 2], [0.25, 0.5, 0.75], 5))
    assert result.rows["score"][0] == approx(10 / 3)
    assert any("cross" in note.code for note in result.notes)


def test_rules_are_never_averaged_together():
    rows = quantiles([4, 6, 7, 8, 10]) + samples([1, 2, 4, 7], question="r")
    for rule, score, others in [(None, 4.84, 4), ("crps", 0.75, 5)]:
        result = bk.score(rows, rule=rule)
        assert (result.rows["score"][0], result.counts.excluded) == (
            approx(score),
            {"other_kind": others},
        )


def test_the_log_transform():
    assert row(samples([9], 99), transform="log1p")["score"] == approx(math.log(10))
    with pytest.raises(bk.InputError, match="above -1"):
        bk.score(samples([-2]), transform="log1p")


def test_timing_and_a_rival():
    window = {"opens": "2025-01-01 00:00", "closes": "2025-01-11 00:00"}
    rows = [
        *samples([1], forecaster="a", time="2025-01-01 00:00", **window),
        *samples([1, 2, 4, 7], forecaster="a", time="2025-01-09 00:00", **window),
        *samples([7, 7], forecaster="b", time="2025-01-07 00:00", **window),
    ]
    card = row(rows, reference="b")
    assert (card["score"], card["matched_score"], card["reference_score"]) == approx(
        (1.75, 1.375, 4)
    )
    assert bk.horizons(rows, at=["3d", "1d"], forecaster="a").rows["score"].to_list() == approx(
        [2, 0.75]
    )
    with pytest.raises(bk.UsageError, match="forecaster"):
        bk.score(rows, reference="crowd")


@given(
    st.lists(st.dictionaries(st.sampled_from(LEVELS), st.integers(-9, 9), min_size=1), min_size=1)
)
def test_forecasters_may_give_different_levels(forecasts):
    rows = [
        r
        for n, f in enumerate(forecasts)
        for r in quantiles(f.values(), f, 2, forecaster=f"{n:03}")
    ]
    expected = [2 * sum(((q > 2) - a) * (q - 2) for a, q in f.items()) / len(f) for f in forecasts]
    assert bk.score(pl.DataFrame(rows)).rows["score"].to_list() == approx(expected)


@pytest.mark.parametrize("questions", [1, 2, 4, 10])
def test_equal_models_seldom_beat_each_other(questions):
    rng, trials = np.random.default_rng(0), 300
    size = np.repeat(rng.lognormal(size=trials * questions), 2)
    table = pl.DataFrame({"value": size * rng.normal(size=len(size))}).with_row_index("n")
    table = table.select(
        "value",
        question=pl.col("n") // 2,
        forecaster=pl.col("n") % 2,
        trial=pl.col("n") // (2 * questions),
        sample=1,
        outcome=0,
    )
    rows = bk.score(table, reference="1", forecaster="0", by="trial").rows
    assert ((rows["skill_low"] > 0) | (rows["skill_high"] < 0)).mean() <= 0.06


def test_different_levels_are_noted():
    rows = quantiles([4, 6, 7, 8, 10], forecaster="a") + quantiles([7], [0.5], forecaster="b")
    assert "mixed_levels" in {note.code for note in bk.score(rows).notes}


def test_levels_that_were_saved_as_float32_still_pair_up():
    rows = quantiles([4, 6, 7, 8, 10], np.float32(LEVELS).tolist())
    assert row(rows, rule="interval", level=0.8)["score"] == approx(36)
    assert row(rows)["dispersion"] == approx((0.1 * 6 + 0.25 * 2) / 2.5)
