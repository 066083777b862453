"""Every pair of several forecasters, and a column as one side."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import EXAMPLES
from scipy.special import expit, logit

import brierkit as bk
from brierkit.errors import UsageError


def models(noises, n=300):
    rng = np.random.default_rng(3)
    chance = rng.uniform(0.05, 0.95, n)
    shared = {
        "question": np.arange(n),
        "topic": np.where(np.arange(n) % 2, "odd", "even"),
        "market": chance,
        "outcome": (rng.random(n) < chance).astype(int),
    }
    frames = [
        pl.DataFrame(shared | {"model": name, "p": expit(logit(chance) + rng.normal(0, noise, n))})
        for name, noise in noises.items()
    ]
    return pl.concat(frames)


THREE = models({"good": 0.2, "fair": 1.5, "poor": 6})


@pytest.mark.parametrize("sequential", [False, True])
def test_each_pair_is_the_single_comparison_with_a_bonferroni_correction(sequential):
    data = bk.read(THREE.slice(20))
    result = bk.compare(data, sequential=sequential)
    assert result.rows.select("a", "b").rows() == [
        ("good", "fair"),
        ("good", "poor"),
        ("fair", "poor"),
    ]
    for row in result.rows.to_dicts():
        alone = bk.compare(data, row["a"], row["b"], sequential=sequential).rows.row(0, named=True)
        for name in ("n", "difference", "only_a", "only_b"):
            assert row[name] == approx(alone[name])
        assert row["raw_p_value"] == approx(alone["p_value"])
        assert row["p_value"] == approx(min(3 * alone["p_value"], 1))
        assert row["low"] < alone["low"] and row["high"] > alone["high"]
        assert (row["p_value"] < 0.05) == (row["verdict"] != "undecided")
    assert result.counts.rows_used == 880


def test_the_verdict_names_whoever_beats_all_the_others():
    assert bk.compare(THREE).verdict.startswith("good is better than each of the others")
    assert bk.compare(models(dict.fromkeys("abc", 0.5))).verdict.startswith("No clear difference")


def test_groups_stay_together():
    rows = bk.compare(THREE, by="topic").rows
    assert rows["topic"].to_list() == ["even"] * 3 + ["odd"] * 3


def test_a_gate_needs_a_pair():
    with pytest.raises(UsageError, match="baseline"):
        bk.compare(THREE, fail_if_worse_by="2%")


def test_either_side_may_be_a_column():
    some = THREE.slice(20)
    own = some.filter(model="good")
    expected = ((own["p"] - own["outcome"]) ** 2 - (own["market"] - own["outcome"]) ** 2).mean()
    first = bk.compare(some, "good", "market")
    assert first.rows.select("difference", "n", "only_b").row(0) == approx((expected, 280, 20))
    assert first.counts.rows_used == 280
    assert bk.compare(some, "market", "good").rows["difference"][0] == approx(-expected)
    every = bk.compare(some, forecaster=["good", "poor", "market"]).rows
    assert every.filter(a="good", b="market")["difference"][0] == approx(expected)
    assert bk.compare(some, "good", "market", fail_if_worse_by="50%").failed  # by its skips


@pytest.mark.parametrize("gaps", [False, True])
def test_a_price_through_time_counts_while_it_stood(gaps):
    log = pl.read_csv(EXAMPLES / "market.csv")
    if gaps:
        log = log.with_columns(pl.when(pl.int_range(pl.len()) % 6 != 2).then("market"))
    ends = pl.col("time").shift(-1).over("question").fill_null(pl.col("closes"))
    days = (ends.str.to_datetime() - pl.col("time").str.to_datetime()).dt.total_days()
    stood = log.with_columns(days=days, yes=pl.col("outcome") == "yes").drop_nulls("market")
    errors = (pl.col("p", "market") - pl.col("yes")) ** 2
    expected = stood.select((errors * pl.col("days")).sum() / pl.sum("days"))
    found = bk.compare(log, "p", "market", every="continuous").rows.select("score_a", "score_b")
    assert found.row(0) == approx(expected.row(0))
    by_default = bk.compare(log, "p", "market").rows.select("score_a", "score_b")
    scored = bk.score(log, reference="market").rows.select("matched_score", "reference_score")
    assert by_default.row(0) == approx(scored.row(0))


def test_a_column_of_lists_beside_options():
    rows = {
        "question": ["a", "b"],
        "probabilities": [[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]],
        "book": [[1.0, 0.0, 0.0], [0.0, 0.5, 0.5]],
        "outcome": [0, 2],
    }
    result = bk.compare(rows, "probabilities", "book", scale="0-2")
    assert result.rows.select("score_a", "score_b").row(0) == approx((0.22, 0.25))


def test_only_the_inputs_own_columns_are_offered():
    wide = {"p_old": [0.2, 0.7, 0.6], "p_new": [0.1, 0.8, 0.5], "outcome": [0, 1, 1]}
    with pytest.raises(UsageError, match=r"'p_new'\.$"):
        bk.compare(wide, "p_old", "p_newer")


def test_a_name_that_is_neither_lists_both_kinds():
    with pytest.raises(UsageError, match=r"'good'.*'market'"):
        bk.compare(THREE, "good", "markt")
