"""Net benefit and relative value: peers' figures, literal definitions, and awkward input."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import brierkit as bk
from brierkit.stats.intervals import bounded_mean
from brierkit.stats.net_benefit import Decisions, levels

EXAMPLES = Path(__file__).parents[2] / "examples"
TOURNAMENT = {"source": EXAMPLES / "forecasts.csv", "questions": EXAMPLES / "questions.csv"}
P = [0.05, 0.12, 0.18, 0.27, 0.33, 0.46, 0.54, 0.62, 0.71, 0.78, 0.86, 0.95]
Y = [0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1]


def sample(size, seed=0):
    rng = np.random.default_rng(seed)
    p = rng.beta(2, 3, size)
    return (rng.random(size) < p).astype(int), p


def test_figures_match_dcurves_and_scores():
    rows = bk.value(Y, P, thresholds=np.array([0.75, 0.2, 0.46])).rows
    assert rows["net_benefit"].round(6).to_list() == [0.333333, 0.274691, -0.083333]
    assert rows["relative_value"].round(6).to_list() == [-0.333333, 0.471014, -0.166667]
    assert rows.select("act_always", "acted", "hit_rate", "false_alarm_rate").row(0) == (
        pytest.approx((0.375, 9 / 12, 5 / 6, 4 / 6))
    )


@pytest.mark.parametrize("clusters", [None, 9])
@pytest.mark.parametrize("seed", range(3))
def test_one_pass_gives_the_interval_of_each_threshold_alone(seed, clusters):
    rng = np.random.default_rng(seed)
    y, p = sample(80, seed)
    grid, row = np.array([0.02, 0.1, 0.35, 0.6, 0.97]), rng.integers(0, 2, 80)
    key = clusters and rng.integers(0, clusters, 80)
    decisions = Decisions.of(grid, row, 2, y, rng.exponential(size=80), key)
    for q in (np.zeros(80), np.ones(80), rng.random(80)):
        found = decisions.difference(levels(p, grid), levels(q, grid))
        for at, t in enumerate(grid):
            acts = (p >= t).astype(float) - (q >= t)
            either = np.array([-acts * t / (1 - t), acts])
            least, most = (
                np.array([extreme(either[:, row == r]) for r in (0, 1)])
                for extreme in (np.min, np.max)
            )
            gains = decisions.units.merged(either[y, np.arange(80)])
            alone = bounded_mean(decisions.units, gains, least, most)
            for name in ("value", "low", "high"):
                assert getattr(found, name)[:, at] == pytest.approx(getattr(alone, name), abs=1e-7)


@pytest.mark.parametrize("timing", [{}, {"every": "1d"}, {"at": "7d"}])
def test_regret_over_all_thresholds_is_the_brier_score(timing):
    # Schervish's representation, which holds only if the timing and weights are the score's.
    grid = (np.arange(100) + 0.5) / 100
    rows = bk.value(**TOURNAMENT, thresholds=grid, pooled=True, **timing).rows
    regret = (1 - grid) * (rows["yes_share"] - rows["net_benefit"]).to_numpy()
    score = bk.score(**TOURNAMENT, pooled=True, **timing)
    assert 2 * regret.mean() == pytest.approx(score.rows["score"][0])


def test_a_pair_has_the_timing_and_rows_of_compare():
    grid, pair = (np.arange(100) + 0.5) / 100, ("entrant-02", "entrant-01")
    result = bk.value(**TOURNAMENT, thresholds=grid, pair=pair)
    compared = bk.compare(**TOURNAMENT, pair=pair)
    difference = -2 * ((1 - grid) * result.rows["difference"].to_numpy()).mean()
    assert difference == pytest.approx(compared.rows["difference"][0])
    assert result.counts.rows_used == compared.counts.rows_used


def test_a_clearly_better_model_is_named_and_drawn():
    y, p = sample(2000)
    result = bk.value(y, {"good": p, "blind": p[::-1]}, pair=("blind", "good"), thresholds=0.4)
    assert result.verdict == "On 2,000 shared questions, acting on good is better at 40%."
    assert result.plot().title == "blind against good"


def test_costs_set_the_threshold_and_the_saving():
    y, p = sample(500)
    result = bk.value(y, p, costs=(10, 30))
    cost = np.where(p >= 0.25, 10 * (1 - y), 30 * y).mean()
    assert "act from 25%" in result.verdict
    assert f"Against always acting, it saves {10 * (1 - y).mean() - cost:.3f}" in result.verdict


def test_copies_in_a_cluster_add_no_evidence():
    y, p = sample(60)
    copied = bk.value(np.tile(y, 5), np.tile(p, 5), clusters=np.tile(np.arange(60), 5)).rows
    assert copied["gain_low"].to_numpy() == pytest.approx(bk.value(y, p).rows["gain_low"], abs=1e-6)


def test_a_series_with_long_runs_gets_wider_intervals():
    y, p = np.repeat([0, 1, 1, 0], 50), np.repeat([0.2, 0.8, 0.3, 0.6], 50)
    plain, serial = (bk.value(y, p, thresholds=0.5, series=s).rows for s in (False, True))
    assert serial["high"][0] > 2 * plain["high"][0]


def test_each_option_is_judged_against_the_rest():
    rng = np.random.default_rng(0)
    y, p = rng.integers(0, 3, 50), rng.dirichlet([1, 1, 1], 50)
    rows = bk.value(y, p, thresholds=0.3).rows
    alone = [bk.value(y == k, p[:, k], thresholds=0.3).rows["net_benefit"][0] for k in range(3)]
    assert rows["net_benefit"].to_list() == pytest.approx(alone)
    paired = bk.value(y, {"a": p, "b": p[::-1]}, thresholds=0.3, pair=("a", "b")).rows
    assert paired["net_benefit_a"].to_list() == pytest.approx(alone)


def test_one_outcome_and_too_little_data_claim_nothing():
    same = bk.value([0] * 40, np.linspace(0, 1, 40))
    assert same.verdict.endswith("no forecast could beat never acting.")
    assert same.rows["relative_value"].is_null().all()
    assert "<svg" in same.plot("relative_value").svg()
    assert bk.value([0, 1], [0.1, 0.9]).verdict.endswith("There are too few questions to tell.")
    assert bk.value([1], [0.9]).rows["low"].is_null().all()


def test_perfect_separation_has_all_the_value():
    result = bk.value([0, 1] * 50, [0.1, 0.9] * 50, thresholds=[0.05, 0.3, 0.5, 0.95])
    assert result.rows["relative_value"].to_list() == pytest.approx([0, 1, 1, 0])
    assert result.verdict.endswith("at thresholds of 30%, 50%.")


def test_input_on_disk_gives_the_same_rows():
    whole, parts = (
        bk.value(**TOURNAMENT, thresholds="20%,50%", by="category", **limit).rows
        for limit in ({}, {"rows_in_memory": 100})
    )
    numbers = pl.selectors.numeric()
    assert parts.select(numbers).to_numpy() == pytest.approx(
        whole.select(numbers).to_numpy(), nan_ok=True, abs=1e-7
    )


@pytest.mark.parametrize(
    "options",
    [{"thresholds": t} for t in (0, 1, 20, "x", "nan", [])]
    + [{"costs": c} for c in (1, (0, 1), (1, -1), (1, 1e-99), "1,2,3")]
    + [{"costs": (1, 2), "thresholds": 0.1}, {"pair": ["a"]}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(bk.UsageError, match=next(iter(options))):
        bk.value(Y, P, **options)


def test_a_few_chosen_thresholds_are_listed_and_not_given_as_a_range():
    result = bk.value([1, 0] * 100, [0.95, 0.05] * 100, thresholds=[0.1, 0.5, 0.9])
    assert result.verdict.endswith("at thresholds of 10%, 50%, 90%.")


def test_a_threshold_that_loses_is_blamed_on_calibration():
    y, p = [1] + [0] * 9, [0.6] * 8 + [0.1] * 2
    result = bk.value(y * 50, p * 50, costs=(1, 1))
    assert "act from 50%, as long as the forecasts are calibrated" in result.verdict
    # Seven false alarms in ten cases, against one miss.
    assert "Against never acting, it costs 0.600 more a question" in result.verdict
    assert result.verdict.endswith("so recalibrate these.")
    assert "act on 100% of what happened, and on 78% of what did not" in result.to_text()


@pytest.mark.parametrize("at", ["first", "last"])
def test_a_pair_is_judged_at_a_moment_when_both_had_a_forecast(at):
    # Once b has come in, the two agree on everything.
    rows = [
        {"question": f"q{i}", "forecaster": who, "time": f"2025-01-0{day}", "p": p, "outcome": y}
        for i, (y, good) in enumerate([(0, 0.1), (1, 0.9)] * 20)
        for who, day, p in [("a", 1, 0.5), ("a", 3, good), ("b", 5, good)]
    ]
    result = bk.value(rows, pair=["a", "b"], thresholds=[0.4], at=at)
    assert result.rows.select("n", "net_benefit_a", "net_benefit_b").rows() == [(40, 0.5, 0.5)]
    assert result.counts == bk.compare(rows, "a", "b", at=at).counts
