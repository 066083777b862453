"""Questions that follow each other in time."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import signal, special, stats

import brierkit as bk

START = np.datetime64("2020-01-01")


def weather(days, repeats=1, seed=0):
    """Calibrated daily forecasts, whose luck has a latent autocorrelation of 0.7."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(2, repeats, days + 30))
    known, luck = signal.lfilter([0.51**0.5], [1, -0.7], noise)[..., 30:]
    p = special.ndtr(0.8 * known).ravel()
    station, day = np.indices((repeats, days)).reshape(2, -1)
    columns = {"question": np.arange(p.size), "station": station, "resolves": START + day}
    return pl.DataFrame(columns | {"p": p, "outcome": special.ndtr(luck).ravel() < p})


def evidence(source, **options):
    return bk.score(source, **options).protocol.words.get("evidence", "")


def cosine_interval(values):
    size = len(values)
    waves, t = int(0.4 * size ** (2 / 3)), np.arange(size) + 0.5
    loads = [(2 / size) ** 0.5 * values @ np.cos(np.pi * j * t / size) for j in range(1, waves + 1)]
    return stats.t.interval(0.95, waves, values.mean(), (np.mean(np.square(loads)) / size) ** 0.5)


def test_a_daily_series_gets_the_cosine_interval_with_no_flag():
    p = 0.4 + 0.2 * np.sin(np.arange(200) / 15)
    table = pl.DataFrame({"date": START + np.arange(200), "p": p, "outcome": 0})
    card = bk.score(table.sample(fraction=1, shuffle=True, seed=0), reference=0.5).rows
    score, (low, high) = np.mean(p**2), cosine_interval(p**2)
    assert card.select("low", "high").row(0) == approx((low, score * np.exp(high / score - 1)))
    assert card.select("skill_low", "skill_high").row(0) == approx(cosine_interval(1 - 4 * p**2))
    declared = bk.score(table.drop("date"), series=True, reference=0.5).rows
    assert declared["low"][0] == approx(card["low"][0])
    assert bk.score(table.drop("date")).rows["low"][0] > card["low"][0]


@pytest.mark.parametrize(
    ("dates", "regular"),
    [
        (START + np.arange(60), True),
        (START + 7 * np.arange(60), True),
        (np.busday_offset(START, np.arange(60)), True),
        ((START.astype("M8[M]") + np.arange(60)).astype("M8[D]"), True),
        (START + np.r_[np.arange(60), 59], True),
        (START + np.arange(60) // 2, False),
        (START + np.random.default_rng(0).integers(1, 9, 60).cumsum(), False),
        (START.astype("M8[ms]") + 1_000 * np.arange(60), False),
        (START + np.arange(29), False),
    ],
)
def test_only_one_question_a_date_at_regular_steps_is_a_series(dates, regular):
    table = pl.DataFrame({"date": dates, "p": 0.6, "outcome": np.arange(len(dates)) % 2})
    assert ("a series" in evidence(table)) == regular
    assert ("Each row is taken as a separate question" in evidence(table)) != regular


def test_the_evidence_names_clusters_and_is_silent_on_plain_questions():
    table = weather(5, 8).drop("resolves")
    assert evidence(table) == ""
    assert "40 questions form 8 clusters (station)" in evidence(
        table, columns={"cluster": "station"}
    )


def test_autocorrelated_errors_raise_few_false_alarms_of_miscalibration():
    table = weather(130, 400)
    rows = bk.calibration(table, by="station").rows
    assert (rows["p_value"] < 0.05).mean() <= 0.07
    assert ((rows["slope_low"] < 1) & (rows["slope_high"] > 1)).mean() >= 0.93
    undated = bk.calibration(table.drop("resolves"), by="station").rows
    assert (undated["p_value"] < 0.05).mean() > 0.2


def test_a_short_series_is_said_to_make_the_test_weak():
    notes = [{note.code for note in bk.calibration(weather(days)).notes} for days in (40, 365)]
    assert notes == [{"short_series"}, set()]


def test_a_series_that_is_far_off_is_still_flagged():
    result = bk.calibration(weather(365).with_columns(pl.col("p") / 3))
    assert result.rows["finding"][0] == "too low"
    assert "a series" in result.protocol.words["evidence"]


def test_autocorrelated_errors_keep_the_scores_coverage():
    table = weather(150, 1_000)
    truth = table.select((pl.col("p") * (1 - pl.col("p"))).mean()).item()
    rows = bk.score(table, by="station").rows
    assert ((rows["low"] <= truth) & (truth <= rows["high"])).mean() >= 0.93


@pytest.mark.parametrize("in_passes", [False, True])
def test_a_buckets_interval_allows_for_the_series(in_passes, monkeypatch):
    if in_passes:
        monkeypatch.setattr("brierkit.analyses.calibration.statistics.CELL_BUCKETS_UP_TO", 0)
        monkeypatch.setattr("brierkit.analyses.calibration.statistics.BUCKETS_PER_PASS", 100)
    day = np.arange(240)
    p, wet = np.where(day % 2, 0.45, 0.55), day // 20 % 2  # in spells of twenty days
    table = pl.DataFrame({"question": day, "date": START + day, "p": p, "outcome": wet})
    table = table.sample(fraction=1, shuffle=True, seed=0)
    twins = pl.concat([table.with_columns(model=pl.lit(name)) for name in "ab"])
    for buckets in (
        bk.calibration(table).rows["buckets"][0].struct.unnest(),
        bk.calibration(twins, pooled=True).rows["buckets"][0].struct.unnest(),
        bk.score(table).details["buckets"],
    ):
        found = buckets.select("observed_low", "observed_high").row(0)
        assert found == approx(cosine_interval(wet[1::2]))


def test_the_buckets_of_a_series_hold_their_chances():
    rows = bk.calibration(weather(730, repeats=60), by="station").rows
    buckets = rows["buckets"].explode().struct.unnest()
    held = buckets.select(pl.col("mean_p").is_between("observed_low", "observed_high"))
    assert held.to_series().mean() > 0.935
