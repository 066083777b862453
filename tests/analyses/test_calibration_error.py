"""The ECE columns, the rows for each class, and buckets by count and for rare events."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import binom

import brierkit as bk
from brierkit.analyses.calibration import statistics
from brierkit.stats.calibration_error import smooth_ece

rng = np.random.default_rng(0)
P = rng.beta(2, 3, 600)
Y = (rng.random(600) < P**1.3).astype(int)
ROWS, CLASS = rng.dirichlet([1, 2, 3], 600), rng.integers(3, size=600)
RARE = 1 / (1 + np.exp(-rng.normal(-5, 0.9, 20_000)))
RARE_Y = rng.random(20_000) < RARE


def only(result):
    return result.rows.row(0, named=True)


@pytest.mark.parametrize(("y", "p"), [(Y, P), (CLASS, ROWS)])
def test_each_row_has_the_errors_of_its_arrays(y, p):
    group, weights = np.arange(600) % 3, rng.random(600)
    for row in bk.calibration(y, p, by=group, weights=weights).rows.to_dicts():
        own = group == row["group"]

        def error(own=own, **keywords):
            found = bk.calibration_error(y[own], p[own], weights=weights[own], **keywords)
            return pytest.approx(found)

        assert row["ece"] == error()
        assert row["smooth_ece"] == error(strategy="smooth")
        assert row["classwise_ece"] == (error(kind="classwise") if p.ndim == 2 else None)


def test_a_huge_input_has_nearly_the_same_errors(monkeypatch):
    columns = "ece", "smooth_ece", "classwise_ece", "chance_ece"
    exact = bk.calibration(CLASS, ROWS).rows.select(columns).row(0)
    monkeypatch.setattr(statistics, "EXACT_UP_TO", 10)
    found = bk.calibration(CLASS, ROWS).rows.select(columns).row(0)
    assert found == pytest.approx(exact, rel=0.02)


def test_the_chance_level_of_one_probability_is_the_binomials_mean_deviation():
    hits = np.arange(41)
    expected = binom.pmf(hits, 40, 0.07) @ abs(hits / 40 - 0.07)
    assert only(bk.calibration(Y[:40], [0.07] * 40))["chance_ece"] == pytest.approx(expected)


@pytest.mark.parametrize("p", [P[:30], P, RARE[:1000], 1 - P**6])
def test_chance_levels_match_simulation(p):
    draws = np.random.default_rng(1).random((800, len(p))) < p
    row = only(bk.calibration(draws[0], p))
    binned = np.mean([bk.calibration_error(y, p) for y in draws])
    smooth = np.mean([bk.calibration_error(y, p, strategy="smooth") for y in draws[:80]])
    assert row["chance_ece"] == pytest.approx(binned, rel=0.05)
    assert row["chance_smooth_ece"] == pytest.approx(smooth, rel=0.15)


def test_dependent_cases_have_no_chance_level():
    row = only(bk.calibration(Y, P, clusters=np.arange(600) // 3))
    assert (row["chance_ece"], row["chance_smooth_ece"]) == (None, None)
    assert row["ece"] == pytest.approx(bk.calibration_error(Y, P))


def test_observed_over_expected():
    row = only(bk.calibration(Y, P))
    assert row["observed_over_expected"] == pytest.approx(Y.sum() / P.sum())
    # The usual interval on the log scale (Debray and others 2017).
    margin = 1.96 * np.sqrt((1 - Y.mean()) / Y.sum())
    limits = row["observed_over_expected_low"], row["observed_over_expected_high"]
    assert limits == pytest.approx(Y.sum() / P.sum() * np.exp([-margin, margin]), abs=0.01)
    assert only(bk.calibration(CLASS, ROWS))["observed_over_expected"] is None


def test_each_class_is_a_yes_no_question():
    result = bk.calibration(CLASS, ROWS, per_class=True)
    columns = "score", "n", "ece", "chance_ece", "slope", "p_value", "auc", "buckets"
    each = [bk.calibration(k == CLASS, ROWS[:, k]).rows.select(columns) for k in range(3)]
    assert_frame_equal(result.rows.select(columns), pl.concat(each))
    assert result.rows["class"].to_list() == ["0", "1", "2"]
    assert result.details["curve"]["row"].n_unique() == 3
    assert result.counts.rows_used == 600


def test_classes_of_a_table_with_open_and_yes_no_questions():
    forecasts = {
        "question": ["match", "match", "match", "rain", "cup", "cup"],
        "option": ["home", "draw", "away", None, "home", "away"],
        "p": [0.5, 0.3, 0.2, 0.9, 0.5, 0.5],
    }
    questions = {"question": ["match", "rain", "cup"], "outcome": ["draw", "yes", None]}
    result = bk.calibration(forecasts, questions=questions, per_class=True)
    scores = dict(result.rows.select("class", "score").rows())
    assert scores == pytest.approx({"home": 0.25, "draw": 0.49, "away": 0.04, "yes": 0.01})
    assert result.counts == bk.calibration(forecasts, questions=questions).counts


def test_buckets_of_equal_count():
    row = only(bk.calibration(Y, P, bins="count:6"))
    assert [bucket["n"] for bucket in row["buckets"]] == [100] * 6
    assert row["ece"] == pytest.approx(bk.calibration_error(Y, P, bins=6, strategy="count"))
    tied = only(bk.calibration([0, 1] * 10, [0.5] * 2 + [1] * 18, bins="count:4"))
    assert [bucket["n"] for bucket in tied["buckets"]] == [2, 18]


@pytest.mark.parametrize(("y", "p"), [(RARE_Y, RARE), (~RARE_Y, 1 - RARE)])
def test_no_bucket_holds_most_forecasts_of_a_rare_event(y, p):
    counts = [bucket["n"] for bucket in only(bk.calibration(y, p))["buckets"]]
    assert max(counts) < len(p) / 2
    assert bk.score(y, p).details["buckets"]["n"].to_list() == counts
    assert len(only(bk.calibration(y, p, bins=10))["buckets"]) <= 3


def test_a_rare_events_chart_and_table_show_its_range():
    result = bk.calibration(RARE_Y, RARE)
    chart = result.plot()
    assert chart.x["scale"]["domain"] == [0, 0.1]
    assert "The axes stop at 10%" in chart.caption
    panels = bk.calibration(RARE_Y, RARE, by=RARE > 0.005).plot("panels")
    assert "The axes stop at" in panels.panels[0].caption
    assert len({panel.caption.split("%")[0] for panel in panels.panels}) == 1
    assert "<1%" not in str(result)
    assert bk.calibration(Y, P).plot().x["scale"]["domain"] == [0, 1]


def test_a_table_of_classes_or_of_arrays_does_not_advise_a_filter():
    table = {
        "a": ROWS[:, 0],
        "b": ROWS[:, 1],
        "c": ROWS[:, 2],
        "outcome": np.array([*"abc"])[CLASS],
    }
    classes = str(bk.calibration(table, columns={"p": "a,b,c"}, per_class=True))
    arrays = str(bk.calibration(Y, P, by=CLASS))
    assert "each class's buckets" in classes
    assert "plot()" in arrays
    assert "For one in detail" not in classes + arrays


def test_a_long_row_has_the_same_smooth_ece_through_the_finest_grid():
    rng, size = np.random.default_rng(0), 40_000
    p = rng.beta(0.5, 0.5, size).round(5)
    row, residual = np.zeros(size, np.int64), ((rng.random(size) < p**1.2) - p) / size
    # Beside two empty rows, it is too short to be put on that grid first.
    alone, among_others = (smooth_ece(row, p, residual, rows)[0] for rows in (1, 3))
    assert alone == pytest.approx(among_others, rel=1e-9)
