import itertools
import json
import math
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, special, stats

import brierkit as bk
from brierkit.analyses.calibration import statistics
from brierkit.analyses.calibration.fit import pooled_slope
from brierkit.engine import prepare
from brierkit.rules import isotonic
from brierkit.stats.calibration import significance

EXAMPLES = Path(__file__).parents[2] / "examples"
X = {"p": [0.1, 0.3, 0.3, 0.4, 0.6, 0.7, 0.7, 0.9], "outcome": [0, 0, 1, 0, 1, 0, 1, 1]}
CORP = ("score", "miscalibration", "discrimination", "uncertainty")
BINNED = ("reliability", "resolution", "within_bin_variance", "within_bin_covariance")


def row(source, **options):
    (only,) = bk.calibration(source, **options).rows.to_dicts()
    return only


def figures(source, names, **options):
    found = row(source, **options)
    return [found[name] for name in names]


def buckets(p, outcome, *names, **options):
    found = row({"p": p, "outcome": outcome}, **options)["buckets"]
    return [tuple(bucket[name] for name in names) for bucket in found]


def codes(result):
    return {note.code for note in result.notes}


def day(number):
    return datetime(2025, 1, 1) + timedelta(days=number)


def sample(size, slope=1.0, shift=0.0, seed=0):
    rng = np.random.default_rng(seed)
    p = rng.beta(2, 2, size)
    return {"p": p, "outcome": rng.random(size) < special.expit(shift + slope * special.logit(p))}


def tournament(widths):
    """Three forecasters who update, on weighted questions that may end early."""
    rng, rows = np.random.default_rng(1), []
    for question in range(24):
        width = widths[question % len(widths)]
        facts = {
            "question": question,
            "outcome": str(rng.integers(max(width, 2))),
            "weight": rng.choice([0, 1, 2.5]),
            "topic": "ab"[question // 12],
            "opens": day(0),
            "closes": day(10),
            "resolves": day(int(rng.integers(6, 14))),
        }
        for _ in range(5):
            chances = rng.dirichlet(np.ones(max(width, 2)))
            said = {"probabilities": chances.tolist()} if width > 1 else {"p": chances[0]}
            who = {"forecaster": f"model-{rng.integers(3)}", "time": day(8 * rng.random())}
            rows.append({"p": None, "probabilities": None} | facts | who | said)
    table = pl.DataFrame(rows, infer_schema_length=None)
    return bk.read(table.select(c for c in table if c.null_count() < table.height))


def test_the_running_example():
    assert figures(X, CORP) == approx([0.1875, 0.020833, 0.083333, 0.25], abs=1e-6)
    assert figures(X, BINNED, bins=2) == approx([0.000625, 0.0625, 0.011875, 0.0125])
    assert row(X)["auc"] == approx(0.75)
    murphy = bk.calibration(X).details["murphy"]
    assert murphy.filter(pl.col("threshold").is_in([0.3, 0.35]))["score"].to_list() == approx(
        [0.1625, 0.16875]
    )
    assert 2 * np.trapezoid(murphy["score"], murphy["threshold"]) == approx(0.1875, abs=0.002)


def test_distinct_values_do_not_make_all_error_miscalibration():
    data = {"p": [0.1, 0.4, 0.6, 0.9], "outcome": [0, 1, 0, 1]}
    assert figures(data, CORP) == approx([0.185, 0.06, 0.125, 0.25])


def test_murphys_three_parts():
    data = {"p": [0.8, 0.8, 0.2, 0.2], "outcome": [1, 0, 0, 0]}
    assert figures(data, ("score", "uncertainty", *BINNED)) == approx(
        [0.19, 0.1875, 0.065, 0.0625, 0, 0]
    )


def test_the_bias_correction_follows_its_formula():
    # Each half of the example holds four forecasts, at rates of 1/4 and 3/4.
    a, c = 2 * 4 * (3 / 16) / 3 / 8, 0.25 / 7
    names = [f"{part}_corrected" for part in ("reliability", "resolution", "uncertainty")]
    assert figures(X, names, bins=2) == approx([0.000625 - a, 0.0625 - a + c, 0.25 + c])
    assert figures(X, names, rule="log") == [None] * 3


@pytest.mark.parametrize("outcome", [[1] * 10 + [0] * 10, [1, 0] * 10])
def test_ties_are_never_split(outcome):
    data = {"p": [0.5] * 20, "outcome": outcome}
    assert figures(data, ("miscalibration", "reliability", "p_value", "auc")) == [0, 0, 1, 0.5]


def test_the_test_is_not_blind_at_a_half():
    found = row({"p": [0.5] * 40, "outcome": [1] * 40})
    assert (found["p_value"], found["finding"]) == (approx(stats.chi2.sf(40, 1)), "too low")
    assert (found["slope"], found["auc"]) == (None, None)


def test_the_worked_two_part_test():
    found = row({"p": [0.7, 0.4, 0.6, 0.3], "outcome": [1, 0, 1, 0]})
    assert stats.chi2.isf(found["p_value"], 2) == approx(1.8519, abs=1e-4)


def test_one_upset_is_no_more_significant_than_it_is_unlikely():
    assert row({"p": [0.2], "outcome": [1]})["p_value"] == approx(0.2)
    long_shots = {"p": [0.005] * 30, "outcome": [1] + [0] * 29}
    assert row(long_shots)["p_value"] == approx(stats.binom.sf(0, 30, 0.005))


@pytest.mark.parametrize("size", [10, 20, 30, 50])
def test_forecasts_of_two_and_ninety_eight_percent_keep_the_tests_level(size):
    """Every likely number of upsets on each side, with its exact chance."""
    low, high, place = np.indices((6, 6, 2 * size)).reshape(3, -1)
    upset = np.where(place < size, place < low, place - size < high)
    data = {"case": 6 * low + high, "p": np.where(place < size, 0.02, 0.98)}
    rows = bk.calibration(data | {"outcome": upset != (place >= size)}, by="case").rows
    chance = stats.binom.pmf(np.arange(6), size, 0.02)
    assert np.outer(chance, chance).ravel() @ (rows["p_value"] < 0.05).to_numpy() < 0.07
    assert rows["p_value"][-1] < 0.05


def test_a_miss_at_certainty_refutes_calibration():
    data = {"p": [1, 0.5, 0.5], "outcome": [0, 1, 0]}
    assert figures(data, ("p_value", "finding")) == [0, "certain and wrong"]
    assert row(data | {"weight": [0, 1, 1]})["p_value"] == 1
    result = bk.calibration(data, rule="log")
    assert result.to_dict()["rows"][0]["miscalibration"] == "inf"
    assert "infinite_score" in codes(result)


@pytest.mark.parametrize("p", [[20, math.nan, 0.4, 95], [0.2, 70, 0.4, 0.9]])
def test_a_probability_out_of_range_is_an_error(p):
    with pytest.raises(bk.InputError):
        bk.calibration({"p": p, "outcome": [0, 1, 0, 1]})


def test_round_numbers_fall_in_the_bucket_that_they_open():
    for bins in (10, np.linspace(0, 1, 11).tolist()):
        lows = buckets([1 - 0.9, 0.3, 0.6, 0.7], [0, 0, 1, 1], "low", bins=bins)
        assert np.ravel(lows) == approx([0.1, 0.3, 0.6, 0.7])


def test_certainty_falls_in_the_top_bucket():
    ((n, said, seen),) = buckets([0.92, 0.96, 1, 1], [1, 1, 1, 0], "n", "mean_p", "observed")
    assert (n, said - seen) == (4, approx(0.22))


def test_no_forecast_falls_between_buckets():
    nearest_tenth = [n / 100 for n in range(5, 100, 10)]
    found = buckets([0.15, 0.35, 0.45], [0, 1, 1], "low", "high", "n", bins=nearest_tenth)
    assert found == [(0.15, 0.25, 1), (0.35, 0.45, 1), (0.45, 0.55, 1)]


def test_edges_can_separate_the_extremes():
    assert buckets([0.001, 0.04], [0, 0], "high", bins="0,1%,5%,1") == [(0.01,), (0.05,)]


def test_the_curve_is_not_folded_at_a_half():
    found = buckets([0.1] * 10 + [0.9] * 10, [1] * 3 + [0] * 7 + [1] * 9 + [0], "observed")
    assert np.ravel(found) == approx([0.3, 0.9])


def test_weights_reach_the_buckets_and_the_curve():
    result = bk.calibration({"p": [0.7] * 3, "outcome": [1, 0, 0], "weight": [6, 1, 1]})
    assert result.rows["score"][0] == approx(0.19)
    assert result.rows["buckets"][0][0]["observed"] == approx(0.75)
    assert result.details["curve"]["observed"].to_list() == approx([0.75])


@pytest.mark.parametrize("bins", ["0", "many", "0.5,0.2", "0,10,20", "1e9", "nan", "-1", ""])
def test_bad_bins_are_refused(bins):
    with pytest.raises(bk.UsageError, match="--bins"):
        bk.calibration(X, bins=bins)


RULES = [
    {},
    {"scale": "0-2"},
    {"scale": "confido", "multi": "split"},
    {"scale": "0-1", "multi": "split"},
    {"multi": "winner"},
    {"rule": "log"},
    {"rule": "log", "floor": 0.1},
    {"rule": "rps"},
    {"rule": "rps-normalized"},
]
TIMINGS = [
    {"every": "continuous"},
    {"every": "1d", "after_close": "stop", "pooled": True},
    {"at": "5d", "by": "topic", "bins": "distinct"},
    {"every": "continuous", "before_first": "uniform", "max_age": "2d"},
    {"at": "last", "before_first": "crowd", "forecaster": "model-1"},
    {"every": "continuous", "before_first": "crowd"},
    {"at": "first", "before_first": "reference"},
]


@pytest.mark.parametrize("widths", [(1,), (3,), (1, 2, 4)])
def test_the_parts_add_up_to_the_headline_score(widths):
    data = tournament(widths)
    for options in [rule | TIMINGS[0] for rule in RULES] + TIMINGS[1:]:
        result = bk.calibration(data, **options)
        card = bk.score(data, **{name: v for name, v in options.items() if name != "bins"})
        rows, headline = result.rows, approx(card.rows["score"].to_list(), abs=1e-12)
        corp = rows["miscalibration"] - rows["discrimination"] + rows["uncertainty"]
        binned = rows["reliability"] - rows["resolution"] + rows["uncertainty"]
        binned += rows["within_bin_variance"] - rows["within_bin_covariance"]
        assert [x.to_list() for x in (rows["score"], corp, binned)] == [headline] * 3, options
        assert (rows["n"].to_list(), result.counts) == (card.rows["n"].to_list(), card.counts)
        if len(widths) == 1:
            reference = card.rows["reference_score"].to_list()
            assert "before_first" in options or rows["uncertainty"].to_list() == approx(reference)
        if "bins" in options:
            assert rows["within_bin_covariance"].abs().max() < 1e-9


@pytest.mark.parametrize("options", [*RULES, TIMINGS[3]])
def test_options_that_differ_are_weighted_as_in_the_score(options):
    """With a bucket to each value, nothing is left within them unless a weight is wrong."""
    rows = bk.calibration(tournament((1, 2, 4)), bins="distinct", **options).rows
    assert rows["within_bin_covariance"].abs().max() < 1e-9


def test_shared_options_are_decomposed_one_by_one():
    rng = np.random.default_rng(2)
    p, outcome = rng.dirichlet([2, 1, 1], 60), rng.integers(3, size=60)
    each = [row({"p": p[:, k], "outcome": outcome == k}) for k in range(3)]
    whole = row({"probabilities": p.tolist(), "outcome": outcome})
    for name in (*CORP, *BINNED):
        assert whole[name] == approx(sum(part[name] for part in each))
    chance = sum(part["chance_miscalibration"] for part in each)
    assert whole["chance_miscalibration"] == approx(chance, rel=0.05)


@pytest.mark.parametrize("weighted", [False, True])
def test_many_classes_are_fitted_in_blocks_and_ranked_together(weighted, monkeypatch):
    monkeypatch.setattr("brierkit.runtime.BLOCK", 100)
    monkeypatch.setattr("brierkit.arrays.BLOCK", 100)
    rng = np.random.default_rng(3)
    p, outcome = rng.multinomial(20, np.ones(12) / 12, 60) / 20, rng.integers(12, size=60)
    weight = rng.uniform(0.5, 2, 60) if weighted else np.ones(60)
    (whole,) = bk.calibration(outcome, p, weights=weight).rows.to_dicts()
    won, weights = outcome[:, None] == np.arange(12), np.broadcast_to(weight[:, None], p.shape)
    pairs = np.outer(weights[won], weights[~won])
    ahead = (np.sign(p[won][:, None] - p[~won]) + 1) / 2
    assert whole["auc"] == approx(np.average(ahead, weights=pairs))
    each = [isotonic.decompose(won[:, k], p[:, k], weight) for k in range(12)]
    assert whole["discrimination"] == approx(sum(part.discrimination for part in each))


def test_two_options_are_tested_like_yes_and_no():
    data = sample(200, slope=0.5)
    sides = {
        "probabilities": np.c_[1 - data["p"], data["p"]].tolist(),
        "outcome": 1 * data["outcome"],
    }
    x = 1 - 2 * data["p"]
    z = (x * (data["outcome"] - data["p"])).sum() / np.sqrt(
        (x**2 * data["p"] * (1 - data["p"])).sum()
    )
    # The curve and the options have a fifth of the level each.
    assert row(sides)["p_value"] == approx(2 * stats.norm.sf(abs(z)) / 0.6)


def test_the_spherical_score_splits_only_for_yes_and_no():
    assert row(X, rule="spherical")["uncertainty"] == approx(1 - 0.5**0.5)
    with pytest.raises(bk.UsageError, match="spherical"):
        bk.calibration(tournament((3,)), rule="spherical")


@pytest.mark.parametrize(
    ("slope", "shift", "finding"),
    [
        (0.5, 0, "overconfident"),
        (2, 0, "underconfident"),
        (1, -0.6, "too high"),
        (1, 0.6, "too low"),
    ],
)
def test_the_verdict_names_the_fault(slope, shift, finding):
    assert finding in bk.calibration(sample(1_000, slope, shift)).verdict


def test_prices_are_worded_as_favourite_longshot_bias():
    data = sample(1_000, slope=2)
    odds = {"p": 1 / data["p"], "outcome": data["outcome"]}
    assert row(odds, unit="decimal-odds")["finding"] == "favourite-longshot bias"
    assert "favourite-longshot slope" in " ".join(
        repr(bk.calibration(odds, unit="decimal-odds")).split()
    )


@given(st.lists(st.tuples(st.integers(0, 10), st.booleans(), st.integers(1, 3)), min_size=2))
def test_the_roc_area_counts_pairs(cases):
    p, y, w = np.array(cases, float).T
    pairs = np.outer(w * y, w * (1 - y))
    wins = (pairs * (np.sign(p[:, None] - p) + 1) / 2).sum()
    result = bk.calibration({"p": p / 10, "outcome": y, "weight": w})
    roc = result.details["roc"]
    if pairs.any():
        drawn = np.trapezoid(roc["true_positive"], roc["false_positive"])
        assert result.rows["auc"][0] == approx(wins / pairs.sum()) == approx(drawn, abs=0.01)
    else:
        assert result.rows["auc"][0] is None and roc.is_empty()


@pytest.mark.parametrize("size", [100, 3_000])
def test_the_chance_level_is_what_a_calibrated_forecaster_averages(size):
    rng, data = np.random.default_rng(5), sample(size)
    p = np.sort(data["p"])
    gains = [
        np.mean((p - y) ** 2 - (optimize.isotonic_regression(y).x - y) ** 2)
        for y in 1.0 * (rng.random((1_000, size)) < p)
    ]
    assert row(data)["chance_miscalibration"] == approx(np.mean(gains), rel=0.05)


@pytest.mark.parametrize("size", [50, 20_000])
def test_the_band_of_one_value_is_binomial(size):
    curve = bk.calibration({"p": [0.3] * size, "outcome": [1] + [0] * (size - 1)}).details["curve"]
    band = stats.binom.ppf([0.05, 0.95], size, 0.3) / size
    assert curve.select("band_low", "band_high").row(0) == approx(band, abs=0.2 / size**0.5)


def test_the_chance_level_with_ties_and_weights_matches_every_possible_outcome():
    p, w = np.array([0.2, 0.2, 0.2, 0.5, 0.7, 0.7]), np.array([1.0, 2, 5, 1, 3, 1])
    expected = sum(
        np.abs(1 - y - p).prod() * isotonic.decompose(y, p, w).miscalibration
        for y in map(np.array, itertools.product([0.0, 1.0], repeat=6))
    )
    found = row({"p": p, "outcome": [0, 1] * 3, "weight": w})["chance_miscalibration"]
    assert found == approx(expected, rel=0.06)


def test_row_order_changes_nothing():
    table = pl.DataFrame(sample(60)).with_columns(pl.col("p").round(1), weight=np.arange(60) % 7)
    names = (*CORP, "chance_miscalibration", "p_value", "slope")
    assert figures(table, names) == approx(figures(table.reverse(), names), abs=1e-12)


def test_copies_of_a_forecast_are_not_evidence():
    once = pl.DataFrame(sample(19, slope=0.5)).with_row_index("question")
    once = once.with_columns(opens=day(0), closes=day(5), time=day(0))
    copies = [
        (pl.concat(once.with_columns(time=day(n)) for n in range(4)), {"every": "continuous"}),
        (pl.concat(once.with_columns(forecaster=n) for n in range(4)), {"pooled": True}),
        (pl.concat([once] * 4).rename({"question": "cluster"}), {}),
    ]
    names = ("score", "miscalibration", "p_value", "slope_low")
    for table, options in copies:
        result = bk.calibration(table, **options)
        assert result.rows.select(names).row(0) == approx(figures(once, names))
        limits = [
            [b["observed_low"] for b in r["buckets"]] for r in (row(table, **options), row(once))
        ]
        assert limits[0] == approx(limits[1])
        assert result.rows["chance_miscalibration"][0] is None
        assert result.details["curve"]["band_low"].is_null().all()


def test_updates_covary_by_the_later_forecast():
    p, w = np.array([[0.5, 0.8, 0.9], [0.4, 0.3, 0.6]]), np.array([0.2, 0.5, 0.3])
    rows = [
        {"question": q, "p": p[q, t], "time": day(start), "closes": day(10), "outcome": 1 - q}
        for q in (0, 1)
        for t, start in enumerate((0, 2, 7))
    ]
    u, v, later = np.zeros(2), np.zeros((2, 2)), np.maximum.outer(range(3), range(3))
    for said, y in zip(p, (1, 0), strict=True):
        x = np.stack([w, w * (1 - 2 * said)])
        u, v = u + x @ (y - said), v + x @ (said * (1 - said))[later] @ x.T
    assert row(rows, every="continuous")["p_value"] == approx(
        stats.chi2.sf(u @ np.linalg.solve(v, u), 2)
    )


def test_honest_forecasts_of_deadlines_are_not_blamed_for_early_endings():
    rng, hazard = np.random.default_rng(0), math.log(2) / 100
    rows = [
        {"question": q, "time": day(t), "p": 1 - math.exp(-hazard * (100 - t))}
        | {"outcome": end < 100, "resolves": day(min(end, 100))}
        for q, end in enumerate(rng.exponential(1 / hazard, 600))
        for t in range(0, 100, 5)
        if t < end
    ]
    unscheduled = bk.calibration(rows)
    assert unscheduled.rows["score"][0] == approx(bk.score(rows).rows["score"][0])
    scheduled = bk.calibration([r | {"closes": day(100)} for r in rows])
    assert "first_forecasts" in codes(scheduled) - codes(unscheduled)
    assert "weights_follow_durations" in codes(bk.calibration(rows, every="continuous"))
    for found in (result.rows.row(0, named=True) for result in (unscheduled, scheduled)):
        assert found["p_value"] > 0.05
        assert found["buckets"][-1]["observed"] == approx(0.5, abs=0.05)


def test_a_large_field_gives_each_forecaster_their_own_figures():
    table = pl.DataFrame(sample(70_000)).with_columns(forecaster=np.arange(70_000) % 2_500)
    result = bk.calibration(table)
    names = (*CORP, *BINNED, "p_value", "slope", "auc")
    for at in (0, 1_234, 2_499):
        found = result.rows.row(at, named=True)
        alone = row(table.filter(forecaster=int(found["forecaster"])))
        assert [found[name] for name in names] == approx([alone[name] for name in names])
        assert found["buckets"] == [approx(bucket) for bucket in alone["buckets"]]
    for lines in result.details.values():
        assert lines["row"].is_sorted() and lines["row"].n_unique() == 2_500
    assert "few_redraws" in codes(result)


def test_a_long_record_is_drawn_with_few_points_and_summed_on_a_grid_when_huge(monkeypatch):
    data = bk.read(sample(30_000))
    exact = bk.calibration(data)
    assert max(table.height for table in exact.details.values()) < 210
    monkeypatch.setattr(statistics, "EXACT_UP_TO", 0)
    merged = bk.calibration(data)
    names = (*CORP, "chance_miscalibration", "p_value", "auc")
    assert merged.rows.select(names).row(0) == approx(exact.rows.select(names).row(0), abs=5e-5)
    assert "parts_on_grid" in codes(merged)


def test_the_grid_counts_options_and_coarsens_in_a_huge_field(monkeypatch):
    rng, number = np.random.default_rng(0), np.arange(400)
    chances = dict(zip("abc", rng.dirichlet([1, 1, 1], 400).T, strict=True))
    table = {"question": number // 2, "forecaster": number % 2, "outcome": number // 2 % 3}
    data = bk.read(pl.DataFrame(table | chances), columns={"p": "a,b,c"})
    exact = bk.calibration(data).rows
    monkeypatch.setattr(statistics, "EXACT_UP_TO", 1_000)
    monkeypatch.setattr(statistics, "GRID_LIMIT", 100)
    merged = bk.calibration(data)
    assert any("into 50 steps" in note.message for note in merged.notes)
    for name in ("uncertainty", "reliability", "resolution"):
        assert merged.rows[name].to_list() == approx(exact[name].to_list())


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("clustered", [False, True])
def test_merging_a_large_input_keeps_the_buckets_and_the_test(
    pooled, clustered, monkeypatch, tmp_path
):
    rng, question = np.random.default_rng(0), np.arange(1200) // 3
    table = pl.DataFrame(
        {"question": question, "forecaster": np.arange(1200) % 3, "p": rng.random(1200)}
        | {"outcome": question % 2, "weight": 1 + question % 7, "part": question % 3 > 0}
        | ({"cluster": question % 50} if clustered else {})
    )
    table.write_parquet(path := tmp_path / "many.parquet")
    monkeypatch.setattr(significance, "CURVE_FEWEST_UNITS", math.inf)  # those use the merged values
    exact = bk.calibration(table, pooled=pooled, by="part").rows
    monkeypatch.setattr(statistics, "EXACT_UP_TO", 0)
    monkeypatch.setattr(statistics, "GRID_TARGET", 0)
    monkeypatch.setattr(statistics, "BUCKETS_PER_PASS", 400)
    merged = bk.calibration(path, pooled=pooled, by="part", rows_in_memory=200).rows
    for figures in (
        pl.col("buckets").explode().struct.unnest(),
        pl.col("score", "p_value", "reliability", "resolution"),
    ):
        assert merged.select(figures).to_numpy() == approx(exact.select(figures).to_numpy())
    # Merged clusters are taken to move as one, which gives Firth's penalty more of a say.
    slack = 0.02 if clustered else 2e-3
    assert merged["slope"].to_list() == approx(exact["slope"].to_list(), abs=slack)


@pytest.mark.parametrize(
    "facts", [{"outcome": [None, None]}, {"outcome": [1, 0], "weight": [0, 0]}]
)
def test_nothing_to_check(facts):
    result = bk.calibration({"p": [0.2, 0.7]} | facts)
    assert repr(result).startswith("Nothing to check")
    assert json.dumps(result.to_dict(), allow_nan=False)


def test_the_scorecard_shows_the_same_buckets():
    path = EXAMPLES / "market.csv"
    assert [approx(b) for b in bk.score(path).details["buckets"].to_dicts()] == row(path)["buckets"]


def test_the_pooled_slope_ignores_groups():
    data = tournament((1,))
    expected = figures(data, ("slope", "slope_low", "slope_high"), at="5d", pooled=True)
    assert pooled_slope(prepare(data, bk.Protocol(at="5d", by=("topic",)))) == approx(expected)


def test_the_terminal_view_fits_and_explains():
    card = repr(bk.calibration(EXAMPLES / "predictions.csv"))
    table = repr(bk.calibration(EXAMPLES / "forecasts.csv", questions=EXAMPLES / "questions.csv"))
    assert "luck alone gives" in card and "Happened" in card and "entrant-01" in table
    assert max(map(len, f"{card}\n{table}".splitlines())) <= 80


def test_niamey(shared):
    published = {
        "ENS": (0.266168, 0.066072, 0.044115, 0.244211),
        "EPC": (0.234282, 0.022350, 0.032279, 0.244211),
        "EMOS": (0.232025, 0.018283, 0.030469, 0.244211),
        "Logistic": (0.205746, 0.017076, 0.055541, 0.244211),
    }
    columns = {"p": list(published), "outcome": "obs"}
    path = shared / "niamey/precip_niamey_2016.csv"
    rows = bk.calibration(path, columns=columns, wide="forecasters").rows
    found = {name: parts for name, *parts in rows.select("forecaster", *CORP).rows()}
    assert found == {name: approx(parts, abs=1e-6) for name, parts in published.items()}


@pytest.mark.parametrize(
    ("classes", "over", "published"),
    [
        (["p24_cat1", "p24_cat2"], 0.2, (0.144480, 0.025355, 0.060175, 0.179299)),
        (["p24_cat2"], 4.4, (0.037457, 0.003398, 0.020404, 0.054462)),
        (["p48_cat1", "p48_cat2"], 0.2, (0.177977, 0.026935, 0.035733, 0.186775)),
        (["p48_cat2"], 4.4, (0.044306, 0.003101, 0.010692, 0.051898)),
    ],
)
def test_tampere(shared, classes, over, published):
    days = pl.read_csv(shared / "tampere/pop.csv").drop_nulls([*classes, "obs"])
    events = days.select(p=pl.sum_horizontal(classes), outcome=pl.col("obs") > over)
    names = ("score", "reliability", "resolution", "uncertainty")
    assert figures(events, names, bins="distinct") == approx(published, abs=1e-6)


def test_murphys_parts_do_not_jump_when_one_more_row_splits_the_buckets():
    p = np.resize([0.01, 0.03, 0.08], 200)
    y = np.arange(200) % 12 == 2
    before, after = (bk.calibration(y[:n], p[:n]).rows.row(0, named=True) for n in (199, 200))
    assert [len(row["buckets"]) for row in (before, after)] == [1, 2]
    assert before["resolution"] == after["resolution"] == pytest.approx(0, abs=1e-12)
    assert after["reliability"] == pytest.approx((p.mean() - y.mean()) ** 2)
