"""The report on one person's log."""

import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import brierkit as bk
from brierkit.views.charts.chart import Chart


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    """Drawing is slow, so each chart's specification is built and no more."""
    monkeypatch.setattr(Chart, "svg", lambda chart, *_, **__: str(len(chart.spec())))


def chances(size=600, excess=0.0, said=(0.6, 0.7, 0.9, 0.95, 0.99)):
    rng = np.random.default_rng(0)
    p = rng.choice(said, size)
    columns = {
        "Date": [
            date(2020, 1, 1) + timedelta(int(day)) for day in np.sort(rng.integers(0, 900, size))
        ],
        "Prediction": [f"Claim {number}" for number in range(size)],
        "Confidence": p,
        "Actual": np.where(rng.random(size) < p - excess, "yes", "no"),
    }
    return pl.DataFrame(columns)


def intervals(size=100, width=0.8):
    rng = np.random.default_rng(1)
    unit = 10 ** rng.uniform(0, 6, size)
    return chances(size).with_columns(
        Prediction=pl.format("Number {}", pl.int_range(size)),
        Confidence=0.9,
        Low=-width * unit,
        High=width * unit,
        Actual=pl.Series(unit * rng.normal(size=size)).cast(pl.String),
    )


def advice(report):
    found = re.search(r'<div class="advice".*?</div>\s*<h1', report.html, re.S)
    return found and found[0]


def section_ids(report):
    return re.findall(r'<section id="(\w+)"', report.html)


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (chances(), "Nothing needs changing"),
        (chances(60), "only a large lean"),
        (chances(12), "too early"),
        (chances(3).with_columns(Actual=pl.lit("")), "too early"),
        (intervals(), "times as wide"),
        (intervals(width=1.645), "Nothing needs changing"),
        (intervals(8, width=1.645), "too early"),
    ],
)
def test_it_opens_with_advice(log, words):
    assert words in advice(bk.report(log))


def test_a_slope_that_leaves_out_one_is_no_all_clear():
    counts = {0.1: (8, 0), 0.25: (9, 3), 0.3: (11, 7), 0.6: (13, 9), 0.75: (16, 9)}
    counts |= {0.8: (11, 7), 0.9: (7, 5), 0.95: (9, 9)}
    rows = [(p, int(n < hits)) for p, (size, hits) in counts.items() for n in range(size)]
    log = pl.DataFrame(rows, ["p", "outcome"], orient="row")
    row = bk.calibration(log).rows.row(0, named=True)
    assert row["slope_high"] < 1
    assert row["p_value"] > 0.05
    assert "seem too bold" in advice(bk.report(log))


def test_the_advice_is_that_of_recalibrate():
    log = chances(excess=0.25)
    verdict = bk.recalibrate(log).verdict
    assert verdict.startswith("When you feel")
    assert verdict in advice(bk.report(log))


def test_a_mixed_log_has_both_kinds_and_a_trend():
    report = bk.report(pl.concat([chances(200), intervals()], how="diagonal"))
    assert "Chances: Nothing" in advice(report)
    assert "Intervals: Make" in advice(report)
    assert {"scorecard", "calibration", "intervals", "trend"} <= set(section_ids(report))


def test_a_report_on_intervals_shows_nothing_that_goes_by_units():
    log = intervals()
    report = bk.report(log)
    assert section_ids(report) == ["intervals", "trend", "protocol"]
    furthest = log.sort(pl.col("Actual").cast(pl.Float64).abs() / pl.col("High"))["Prediction"][-1]
    assert report.results["misses"].rows["title"][0] == furthest


@pytest.mark.parametrize("people", [2, 3])
def test_several_people_get_hit_rates_and_no_advice(people):
    logs = [intervals(40, 1 + n).with_columns(Name=pl.lit(f"n{n}")) for n in range(people)]
    report = bk.report(pl.concat(logs))
    assert advice(report) is None
    assert "intervals" in section_ids(report)


def test_near_certainties_stay_apart():
    log = chances(said=(0.01, 0.05, 0.1, 0.9, 0.95, 0.99))
    for result in (bk.report(log).results["calibration"], bk.calibration(log)):
        said = [bucket["mean_p"] for bucket in result.rows["buckets"][0]]
        assert said == pytest.approx([0.01, 0.05, 0.1, 0.9, 0.95, 0.99])
    asked = bk.report(chances(), bins="10").results["calibration"]
    assert len(asked.rows["buckets"][0]) == 3


def test_a_short_log_has_no_decimals_in_its_buckets():
    lines = [line for line in str(bk.calibration(chances(60))).splitlines() if "% to " in line]
    assert any("95-99%" in line for line in lines)
    assert not any(re.search(r"\.\d+%", line) for line in lines)


def test_a_due_date_still_to_come_is_no_ending():
    log = chances(40).with_columns(Due=pl.col("Date") + timedelta(30))
    assert "that ended from" in bk.report(log).html
    log[0, "Due"] = date(2999, 1, 1)
    assert "that ended from" not in bk.report(log).html


def test_open_and_overdue_predictions():
    log = pl.DataFrame(
        [
            ("me", "Done", "2020-01-01", 0.7, "2020-02-01", "yes"),
            ("me", "Far off", "2020-01-01", 0.2, "2999-01-01", None),
            ("me", "Late <b>", "2020-01-05", 0.85, "2020-03-01", None),
            ("me", "Late <b>", "2020-01-02", 0.6, "2020-03-01", None),
            ("me", "No date", "2020-01-03", 0.5, None, None),
            ("other", "Theirs", "2020-01-03", 0.5, "2020-03-01", None),
        ],
        ["name", "question", "date", "p", "due", "outcome"],
        orient="row",
    )
    report = bk.report(log, forecaster="me")
    assert report.results["open"].rows.select("title", "p", "overdue").rows() == [
        ("Late <b>", 0.85, True),
        ("Far off", 0.2, False),
        ("No date", 0.5, False),
    ]
    assert "1 was overdue" in report.html
    assert "Late &lt;b&gt;" in report.html
    assert "Theirs" not in report.html
