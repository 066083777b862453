from dataclasses import replace

import polars as pl
import pytest
from pytest import approx

import brierkit as bk


def test_confidos_table_of_scores():
    table = {"p": [0.6, 0.7, 0.8, 0.9, 1] * 2, "outcome": [1] * 5 + [0] * 5}
    rows = bk.score(table, platform="confido", per_question=True).rows.sort("score")
    assert rows["score"].to_list() == approx(
        [-3, -2.24, -1.56, -0.96, -0.44, 0.36, 0.64, 0.84, 0.96, 1]
    )


@pytest.mark.parametrize(
    ("at", "total"), [(None, 0), ("2025-05-10", -0.6), ("2025-05-01 12:00", 0.36)]
)
def test_confido_sums_the_forecasts_at_the_score_time(exports, at, total):
    result = bk.leaderboard(exports / "confido.csv", platform="confido", at=at)
    assert result.rows.select("forecaster", "score").row(0) == ("user-a", approx(total))
    assert "4 of the export's 4" in result.notes[0].message


def test_confido_scores_a_question_that_ended_before_the_score_time(question):
    result = bk.score(question(("a", 0, 0.8), resolves=2), platform="confido", at="24h")
    assert result.rows["score"][0] == approx(0.84)


def test_manifold_counts_each_purchase_once():
    names = ["yes", "no", "small"]
    data = bk.read({"question": names, "p": [0.5] * 3, "outcome": [1, 0, 1]})
    trades = [
        ("yes", 0.5, 0.62, 10.0, 15),
        ("yes", 0.62, 0.8, 500.0, 15),
        ("yes", 0.8, 0.7, -5.0, 15),
        ("no", 0.5, 0.3, 1.0, 40),
        ("small", 0.5, 0.9, 1.0, 14),
    ]
    table = pl.DataFrame(trades, ["question", "before", "after", "amount", "bettors"], orient="row")
    data = replace(data, attachments={"manifold trades": table.with_columns(public=True)})
    result = bk.score(data, platform="manifold")
    assert result.rows.select("score", "yes_share", "trades", "n").row(0) == approx(
        (0.1459, 2 / 3, 3, 2)
    )
    assert result.counts.excluded == {"not_a_purchase": 1, "too_few_traders": 1}
    assert dict(result.details["points"].select("point", "yes_share").rows()) == {
        0.4: 0,
        0.6: 1,
        0.7: 1,
    }


def test_manifold_counts_each_forecast_from_elsewhere_once(question):
    table = question(("a", 0, 0.5), ("a", 9, 0.9), ("a", 11, 1.0))
    assert bk.score(table, platform="manifold").rows["score"][0] == approx((0.25 + 0.01) / 2)
