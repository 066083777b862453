from datetime import datetime

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import brierkit as bk
from brierkit.analyses.calibration.numeric import _rank_range

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def quantiles(question, outcome, values, levels=LEVELS, **more):
    facts = {"question": question, "outcome": outcome, **more}
    return [facts | {"quantile": q, "value": v} for q, v in zip(levels, values, strict=True)]


def coverage(source, **options):
    table = bk.calibration(source, **options).details["coverage"]
    return dict(table.select("level", "observed").rows())


def test_coverage_includes_the_ends_and_follows_the_weights():
    values = [1, 4, 5, 6, 9]
    rows = quantiles("a", 6, values, weight=1) + quantiles("b", 8, values, weight=3)
    assert coverage(rows) == approx({0.5: 0.25, 0.9: 1})
    ranks = bk.calibration(rows, bins=[0.5, 0.75]).details["ranks"]
    # An outcome on the 75% quantile may rank anywhere between its neighbours.
    assert ranks["share"].to_list() == approx([0, 0.25 * 25 / 45, 0.75 + 0.25 * 20 / 45])


def test_ranks_are_no_finer_than_the_quantiles_given():
    rows = [r for q, y in enumerate([0, 5, 5, 5]) for r in quantiles(q, y, [1, 9], [0.05, 0.95])]
    ranks = bk.calibration(rows).details["ranks"].drop("row")
    assert ranks.to_numpy() == approx(np.array([[0, 0.05, 0.25], [0.05, 0.95, 0.75], [0.95, 1, 0]]))


def test_true_quantiles_of_small_counts_are_not_called_too_wide():
    counts = np.random.default_rng(0).poisson(1, 200).tolist()
    rows = [row for n, y in enumerate(counts) for row in quantiles(f"q{n}", y, [0, 0, 1, 2, 3])]
    found = bk.calibration(rows).rows.row(0, named=True)
    assert found["interval_coverage_50"] > 0.85
    assert found["finding"] == "no clear miscalibration"


def test_an_interval_is_judged_on_the_forecasts_that_give_it():
    rows = quantiles("a", 0, [1, 4, 5, 6, 9]) + quantiles("b", 5, [4, 6], [7 * 0.05, 0.65])
    assert coverage(rows + quantiles("c", 5, [4, 6], [0.25, 0.75])) == {0.3: 1, 0.5: 0.5, 0.9: 0}
    lopsided = bk.calibration(quantiles("a", 3, [1, 4], [0.1, 0.6]))
    assert "no coverage to check" in lopsided.verdict and "Rank" in repr(lopsided)


def test_updates_are_weighted_by_time():
    rows = [
        line
        for date, values in ((1, [1, 2, 3, 4, 9]), (4, [1, 4, 5, 6, 9]))
        for line in quantiles(
            "a", 5, values, time=datetime(2025, 1, date), closes=datetime(2025, 1, 11)
        )
    ]
    assert coverage(rows, every="continuous") == approx({0.5: 0.7, 0.9: 1})
    assert coverage(rows) == {0.5: 0, 0.9: 1}, "by default, the first forecast is judged"


@pytest.mark.parametrize(
    ("spread", "finding"), [(0.5, "too narrow"), (1, "no clear miscalibration"), (2, "too wide")]
)
def test_the_finding_for_quantiles(spread, finding):
    outcomes = stats.norm.ppf((np.arange(100) + 0.5) / 100)
    values = spread * stats.norm.ppf(LEVELS)
    result = bk.calibration([r for q, y in enumerate(outcomes) for r in quantiles(q, y, values)])
    assert result.rows["finding"][0] == finding
    assert max(map(len, repr(result).splitlines())) <= 80


def test_a_small_calibrated_ensemble_has_flat_ranks_and_nominal_coverage():
    rows = [
        {"question": rank, "outcome": rank, "sample": member, "value": member + 0.5}
        for rank in range(4)
        for member in range(3)
    ]
    assert coverage(rows) == approx({level: level for level in (0.5, 0.8, 0.9, 0.95)})
    assert bk.calibration(rows).details["ranks"]["share"].to_list() == approx([0.1] * 10)


def test_a_cdf_ranks_the_outcome_by_interpolation():
    y = np.array([-1, 5, 10, 15, 20, 25.0])
    knots, cdf = (np.tile(np.c_[[*x, np.nan]], 6) for x in ([0, 10, 10, 20], [0, 0.6, 0.8, 1]))
    low, high = _rank_range("cdf", knots, cdf, y)
    assert low == approx([0, 0.3, 0.6, 0.9, 1, 1], abs=1e-8)
    assert high == approx([0, 0.3, 0.8, 0.9, 1, 1], abs=1e-8)


def test_scoringutils(shared):
    folder = shared / "scoringutils"
    rows = bk.calibration(folder / "example_quantile.csv.gz", by="target_type").rows
    published = pl.read_csv(folder / "published_scores.csv").sort("target_type", "model")
    for name in ("interval_coverage_50", "interval_coverage_90"):
        assert rows[name].to_list() == approx(published[name].to_list(), abs=1e-5)
    assert rows["score"].to_list() == approx(published["wis"].to_list(), abs=1e-4)


def test_hubverse(shared):
    result = bk.calibration(shared / "hubverse/hub", where="output_type=quantile")
    found = result.details["coverage"]
    assert found.filter(level=0.8)["observed"].to_list() == approx([0, 0.5, 0.5])
    assert found.filter(level=0.9)["observed"].to_list() == approx([0.125, 0.5625, 0.5])
