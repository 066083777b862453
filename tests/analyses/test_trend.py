"""The trend in the score and in overconfidence."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit

import brierkit as bk


def log(size=400, spread=(1.5, 1.5), noise=(0.5, 0.5), boldness=(1, 1), trials=1):
    """Two years of forecasts beside the true chance. Each pair is a value at the start and end."""
    rng = np.random.default_rng(0)
    when = rng.random(size * trials)
    spread, noise, boldness = (a + (b - a) * when for a, b in (spread, noise, boldness))
    truth = spread * rng.normal(size=len(when))
    columns = {
        "trial": np.arange(len(when)) % trials,
        "question": np.arange(len(when)),
        "time": (when * 2 * 365.25 * 86_400).round(),
        "p": expit(boldness * (truth + noise * rng.normal(size=len(when)))),
        "market": expit(truth),
        "outcome": rng.random(len(when)) < expit(truth),
    }
    return pl.DataFrame(columns).with_columns(
        time=datetime(2023, 1, 1) + pl.duration(seconds="time")
    )


def trend(table, **options):
    result = bk.score(table, trend=True, **options)
    return result.rows.row(0, named=True), result.verdict


def years(table):
    return table["time"].dt.epoch("s").to_numpy() / (365.25 * 86_400)


def test_the_plain_trend_is_least_squares():
    table = log()
    line = stats.linregress(years(table), (table["p"] - table["outcome"].cast(pl.Int8)) ** 2)
    row, _ = trend(table)
    assert row["change_per_year"] == pytest.approx(line.slope)
    # Each of the two intervals leaves out 2.5%.
    assert row["high"] - line.slope == pytest.approx(2.24 * line.stderr, rel=0.15)


def test_the_adjusted_trend_is_least_squares_with_difficulty():
    table = log(spread=(3, 1))
    p, market, y = (table[name].cast(pl.Float64).to_numpy() for name in ("p", "market", "outcome"))
    rank = stats.rankdata(market * (1 - market)) / len(y)
    design = np.column_stack([years(table) - 54, np.vander(rank, 4)])
    slope = np.linalg.lstsq(design, (p - y) ** 2 - (market - y) ** 2)[0][0]
    assert trend(table, reference="market")[0]["change_per_year"] == pytest.approx(slope)


def test_harder_questions_are_no_decline_against_a_reference():
    table = log(300, spread=(3, 0.7), noise=(0.8, 0.8), trials=400)
    rows = bk.score(table, trend=True, by="trial", reference="market").rows
    assert ((rows["p_value"] < 0.05) | (rows["calibration_p_value"] < 0.05)).mean() <= 0.06
    row, verdict = trend(table.head(2000))
    assert (row["finding"], row["adjusted"]) == ("worse", False)
    assert "no telling whether skill changed" in verdict


def test_improvement_shows_through_harder_questions():
    table = log(1500, spread=(3, 0.7), noise=(3, 0.2))
    row, verdict = trend(table, reference="market")
    assert row["high"] < 0
    assert "got better against" in verdict
    assert trend(table, reference="market", scale="confido")[0]["low"] == pytest.approx(
        -4 * row["high"]
    )


def test_the_crowd_is_the_reference_for_those_who_have_company():
    mine = log(1500, noise=(3, 0.2)).with_columns(forecaster=pl.lit("me"))
    others = [mine.with_columns(p="market", forecaster=pl.lit(name)) for name in "ab"]
    alone = mine.with_columns(pl.col("question") + 5000, forecaster=pl.lit("alone"))
    result = bk.score(pl.concat([mine, *others, alone]), trend=True)
    rows = result.rows.rows_by_key("forecaster", named=True, unique=True)
    assert rows["me"]["change_per_year"] == pytest.approx(
        trend(mine, reference="market")[0]["change_per_year"]
    )
    assert rows["alone"]["change_per_year"] == pytest.approx(trend(mine)[0]["change_per_year"])
    assert rows["a"]["finding"] == "no clear change"
    assert "plain score" in str(result)


def test_calibration_that_improves():
    row, verdict = trend(log(2000, boldness=(4, 1)))
    assert row["calibration_finding"] == "less overconfident"
    assert "fell by" in verdict
    assert "lately, where 0 is calibrated" in verdict


def test_a_short_record_is_not_stretched_to_a_year():
    table = log(100).with_columns(time=pl.datetime(2024, 1, 1 + pl.col("question") % 20))
    result = bk.score(table, trend=True)
    line = stats.linregress(years(table), (table["p"] - table["outcome"].cast(pl.Int8)) ** 2)
    assert f"{line.slope * 19 / 365.25:+.3f} over that time" in str(result)
    assert "seldom show" in result.verdict


def test_clusters_of_unrelated_questions_cost_little():
    table = log(300).sort("time").with_columns(question=pl.int_range(300))
    alone, clustered = (
        trend(table)[0],
        trend(table.with_columns(cluster=pl.col("question") // 10))[0],
    )
    assert clustered["high"] - clustered["low"] < 1.7 * (alone["high"] - alone["low"])


def test_charts_can_be_drawn_on_axes():
    figure = pytest.importorskip("matplotlib.figure")
    for by in (None, "trial"):
        result = bk.score(log(trials=2), trend=True, by=by)
        assert result.charts[:2] == ["trend", "overconfidence"]
        for name in result.charts[:2]:
            assert result.plot(name, ax=figure.Figure().subplots()).has_data()


def test_a_run_of_sure_hits_is_no_trend():
    table = log(60).sort("time").with_columns(p=np.linspace(0.95, 0.99, 60), outcome=True)
    assert trend(table)[0]["finding"] == "no clear change"


def test_intervals_have_a_trend_in_calibration_alone():
    table, rng = log(), np.random.default_rng(1)
    unit, half = 10 ** rng.uniform(0, 9, 400), 0.3 + 0.7 * (years(table) - 53)
    table = table.select("time", low=-unit * half, high=unit * half, confidence=0.9)
    result = bk.score(table.with_columns(actual=unit * rng.normal(size=400)), trend=True)
    assert result.rows["calibration_finding"][0] == "less overconfident"
    assert result.rows["change_per_year"][0] is None
    assert result.charts[0] == "overconfidence"


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (log(20), "too few questions"),
        (log().with_columns(time=datetime(2024, 5, 1)), "within a day"),
        (
            log().with_columns(time=pl.date(2024 + (pl.col("question") < 2).cast(pl.Int32), 5, 1)),
            "different dates",
        ),
    ],
)
def test_it_says_when_it_cannot_tell(table, words):
    row, verdict = trend(table)
    assert (row["finding"], row["p_value"]) == ("cannot tell", None)
    assert words in verdict


def test_an_infinite_score_asks_for_a_floor():
    table = log().with_columns(p=pl.when(pl.col("question") < 20).then(0.0).otherwise("p"))
    assert "floor" in trend(table, rule="log")[1]
    assert trend(table, rule="log", floor=0.01)[0]["p_value"] is not None


def test_undated_answers_are_left_out():
    table = log()
    some = table.with_columns(time=pl.when(pl.col("question") >= 10).then("time"))
    assert trend(some)[0]["change_per_year"] == pytest.approx(
        trend(table[10:])[0]["change_per_year"]
    )
    with pytest.raises(bk.UsageError, match="when each forecast was made"):
        trend(table.drop("time"))


def test_copies_in_a_cluster_add_no_evidence():
    table = log().with_columns(cluster="question")
    copies = pl.concat([table.with_columns(pl.col("question") + 1000 * n) for n in range(3)])
    assert trend(copies)[0]["high"] == pytest.approx(trend(table)[0]["high"], rel=0.01)


def test_nothing_resolved():
    result = bk.score(log(5).with_columns(outcome=pl.lit(None, pl.String)), trend=True)
    assert "no trend to find" in str(result)
