"""A log's intervals: the hit rate, the misses, the widening, and comparisons free of units."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import brierkit as bk


def log(size=200, width=1.0, shift=0.0, seed=0, name=None):
    """Normal errors in units from 1 to a billion. A `width` of 1 is calibrated."""
    rng = np.random.default_rng(seed)
    unit, level = 10 ** rng.uniform(0, 9, size), rng.choice([0.5, 0.8, 0.9], size)
    half = width * stats.norm.ppf((1 + level) / 2)
    table = pl.DataFrame(
        {
            "question": np.arange(size),
            "low": unit * (9 - half),
            "high": unit * (9 + half),
            "confidence": level,
            "actual": unit * (9 + rng.normal(shift, 1, size)),
        }
    )
    return table.with_columns(forecaster=pl.lit(name)) if name else table


def row_of(result):
    return result.rows.row(0, named=True)


def test_figures_counted_by_hand():
    actual = [0, 11, 12, 13, 15, 17, 20, 24, 30, 45]
    table = {"low": [10] * 10, "high": [20] * 10, "confidence": [0.8] * 10, "actual": actual}
    for result in (bk.score(table), bk.calibration(table)):
        row = row_of(result)
        assert [row[name] for name in ("stated", "hit_rate", "below", "above")] == pytest.approx(
            [0.8, 0.6, 0.1, 0.3]
        )
        assert row["widen_by"] == pytest.approx(3)  # 0 to 30 holds all but the last
        assert row["score"] == pytest.approx(10 + 10 * (10 + 4 + 10 + 25) / 10)
        assert "too few" in result.verdict


def test_widening_by_the_factor_gives_the_stated_rate():
    table = log(width=0.5)
    row = row_of(bk.score(table))
    assert row["widen_by_low"] < 2 < row["widen_by_high"]
    off = (
        (2 * table["actual"] - table["low"] - table["high"]) / (table["high"] - table["low"])
    ).abs()
    assert (
        (off < row["widen_by"] - 1e-9).mean()
        < row["stated"]
        <= (off <= row["widen_by"] + 1e-9).mean()
    )


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "no clear sign"),
        ({"width": 0.5}, "too narrow"),
        ({"width": 2}, "too wide"),
        ({"shift": 1}, "aim higher"),
        ({"shift": -1}, "aim lower"),
    ],
)
def test_verdicts(changes, words):
    assert words in bk.score(log(**changes)).verdict


def test_calibrated_logs_are_seldom_faulted():
    table = log(size=40_000).with_columns(trial=pl.col("question") % 500)
    rows = bk.score(table, by="trial").rows
    assert rows["finding"].str.starts_with("too").mean() < 0.06
    assert ((rows["widen_by_low"] > 1) | (rows["widen_by_high"] < 1)).mean() < 0.07


def test_no_verdict_depends_on_the_units():
    table = pl.concat([log(width=0.4, name="sure"), log(name="fair"), log(width=3, name="vague")])
    unit = 1e3 ** (pl.col("question") % 4)
    other_units = table.with_columns(pl.col("low", "high", "actual") * unit)
    for analysis in (bk.score, bk.calibration):
        assert analysis(table).verdict == analysis(other_units).verdict
    board, other = (bk.leaderboard(each, transform="symlog").rows for each in (table, other_units))
    assert board["forecaster"].to_list() == other["forecaster"].to_list()
    assert board["forecaster"][0] == "fair"
    assert board["score"].to_list() == pytest.approx(other["score"].to_list(), rel=0.02)


def test_symlog_scores_ratios_in_every_command():
    mine = pl.DataFrame(
        {"question": ["a", "b"], "low": [9, -99], "high": [99, 9], "actual": [999, 0]}
    ).with_columns(confidence=0.8, forecaster=pl.lit("me"))
    # In powers of ten: a width of 1 and a miss of 1, then a width of 3.
    expected = np.log(10) * ((1 + 10 * 1) + 3) / 2
    assert row_of(bk.score(mine, transform="symlog"))["score"] == pytest.approx(expected)
    rival = mine.with_columns(pl.col("high") * 10**6, forecaster=pl.lit("rival"))
    table = pl.concat([mine, rival]).with_columns(time=pl.date(2025, 1, 1))
    results = [
        bk.score(table, transform="symlog"),
        bk.score(table, reference="rival", transform="symlog"),
        bk.leaderboard(table, transform="symlog"),
        bk.horizons(table, at="first", transform="symlog"),
    ]
    for result in results:
        assert result.rows.filter(forecaster="me")["score"].item() == pytest.approx(expected)
    assert row_of(bk.compare(table, transform="symlog"))["score_a"] == pytest.approx(expected)
    assert "unlike_units" in [note.code for note in bk.leaderboard(table).notes]
    assert "unlike_units" not in [note.code for note in results[2].notes]


def test_honest_intervals_score_best():
    table = pl.concat([log(4000, width=width, name=str(width)) for width in (0.7, 1, 1.4, 1000)])
    assert bk.leaderboard(table, transform="symlog").rows["forecaster"][0] == "1"


def test_repeated_samples_are_each_widened():
    # Each question's runs lie 1 and 5 half widths off, so a factor of their mean holds only half.
    rows = [
        {"question": question, "run": run, "low": low, "high": low + 2, "actual": 10}
        for question in "abcd"
        for run, low in enumerate([8, 4])
    ]
    row = row_of(bk.score(rows, columns="level=0.9"))
    assert (row["n"], row["hit_rate"], row["widen_by"]) == (4, 0.5, 5)


def test_rounding_error_is_no_distance():
    table = {"low": [0.1, 0.1], "high": [0.2, 0.7], "confidence": [0.9] * 2, "actual": [0.15, 0.4]}
    assert "e-" not in str(bk.score(table))
    assert "misses" not in bk.report(table | {"actual": [0.1, 0.7]}).results


def test_a_mixed_log_gets_both_verdicts():
    chances = pl.DataFrame({"question": [900, 901], "p": [0.8, 0.3], "outcome": ["yes", "no"]})
    table = pl.concat([log(width=0.5), chances], how="diagonal")
    for result in (bk.score(table), bk.calibration(table)):
        assert row_of(result)["score"] == pytest.approx((0.04 + 0.09) / 2)
        assert "On 200 intervals" in result.verdict
        assert "Below" in str(result)


def test_intervals_of_no_width():
    table = {"low": [1] * 9, "high": [1] * 9, "confidence": [0.9] * 9, "actual": [1, *range(2, 10)]}
    result = bk.score(table)
    assert row_of(result)["widen_by"] == np.inf
    assert "no width" in str(result)


def test_a_log_with_nothing_resolved():
    table = {"low": [1, 5], "high": [3, 9], "confidence": [0.9, 0.9], "actual": [None, None]}
    assert bk.score(table).verdict.startswith("Nothing to score")
    assert bk.calibration(table).verdict.startswith("Nothing to check")


def test_large_input_gives_the_same_figures(tmp_path):
    log(3000, width=0.7).write_csv(path := tmp_path / "log.csv")
    in_memory, on_disk = row_of(bk.score(path)), row_of(bk.score(path, rows_in_memory=500))
    for name in ("score", "hit_rate", "widen_by"):
        assert on_disk[name] == pytest.approx(in_memory[name])
