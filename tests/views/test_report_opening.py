"""A report opens with the answer to its reader's question, and shows only what applies."""

import html
import json
import re

import numpy as np
import polars as pl
import pytest
from samples import EXAMPLES, crowd, numbers

import brierkit as bk
from brierkit.views.charts.chart import Chart

MODELS = [EXAMPLES / "model-a.csv", EXAMPLES / "model-b.csv"]


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    monkeypatch.setattr(Chart, "svg", lambda chart, *_, **__: html.escape(json.dumps(chart.spec())))


def scope(page):
    return re.search('class="scope">(.*?)<', page)[1]


def test_two_models_open_with_their_paired_difference():
    a, b = (pl.read_csv(path) for path in MODELS)
    by_hand = ((a["p"] - a["outcome"]) ** 2 - (b["p"] - b["outcome"]) ** 2).mean()
    report = bk.report(MODELS)
    assert report.verdict == bk.compare(MODELS).verdict
    assert "<h1>model-a is better than model-b" in report.html
    top = report.html.partition("<header>")[2].partition("</header>")[0]
    assert f"<dt>Paired difference</dt><dd><b>{by_hand:+.3f}</b>" in top
    assert "overall" not in top and "On average" not in top
    assert "clearly the best" not in report.html


def test_two_of_many_can_be_chosen_and_a_rival_needs_no_second_test():
    assert "model-3" in bk.report(crowd(), forecaster=["model-1", "model-3"]).verdict
    assert "compare" not in bk.report(MODELS, reference="model-b").results


def test_a_clear_lead_with_overlapping_bars_is_explained():
    rng = np.random.default_rng(0)
    outcome = rng.random(200) < 0.5
    truth = rng.uniform(0.1, 0.9, 200)
    toward = np.where(outcome, 0.02, -0.02)
    table = pl.concat(
        pl.DataFrame(
            {"question": range(200), "p": truth + lead * toward, "outcome": outcome}
        ).with_columns(forecaster=pl.lit(name))
        for name, lead in {"a": 1, "b": 0, "c": -1}.items()
    )
    board = bk.leaderboard(table)
    assert "clearly the best" in board.verdict and board.rows["high"][0] > board.rows["low"][1]
    assert "Bars can overlap" in board.plot().caption
    assert "Bars can overlap" not in bk.leaderboard(crowd()).plot().caption


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (crowd(1, 12, 1), "12 resolved questions that ended from 13 Feb 2025 to 24 Feb 2025"),
        (crowd(1, 12, 1).drop("closes"), "12 resolved forecasts, made from 13 Jan 2025 to 24 Jan"),
        (crowd(1, 12, 2).drop("closes"), "their last forecasts made from 18 Jan 2025 to 29 Jan"),
    ],
)
def test_the_period_says_what_its_dates_are(table, words):
    page = bk.report(table).html
    assert words in scope(page)
    assert ("Date that the question ended" in page) == ("ended" in words)


def test_horizons_are_left_out_where_they_change_nothing():
    assert "horizons" not in bk.report(crowd(3, 12, 1)).results
    assert "horizons" in bk.report(crowd(3, 12, 2)).results
    # On one of two questions the update gains just what it loses on the other.
    table = crowd(1, 2, 2).drop("closes").with_columns(p=pl.Series([0.5, 0.75, 0.25, 0.5]))
    assert "horizons" not in bk.report(table).results


def test_cases_and_deaths_each_have_their_own_scale():
    deaths = numbers("quantile").with_columns(target=pl.lit("deaths"))
    cases = deaths.with_columns(
        pl.col("value", "outcome") * 1000, question="c" + pl.col("question"), target=pl.lit("cases")
    )
    table = pl.concat([cases, deaths])
    card = bk.score(table, by="target")
    tops = {panel.title: panel.x["scale"]["domain"][1] for panel in card.plot().panels}
    assert tops["target: cases"] == pytest.approx(1000 * tops["target: deaths"], rel=0.2)
    section = bk.report(table, by="target").html.partition('id="categories"')[2]
    assert re.findall("<h3>(target: .*?)</h3>", section) == list(tops)


def test_technical_charts_are_folded_and_pick_no_threshold():
    page = bk.report(EXAMPLES / "predictions.csv").html
    folded = "".join(re.findall("<details>.*?</details>", page, re.S))
    assert folded.count("<h3>Murphy") == page.count("<h3>Murphy") == 1
    assert "ROC" in folded and "its lowest point is not a threshold to act on" in folded
    assert "Threshold for acting" not in page
