from pathlib import Path

import polars as pl
import pytest
from pytest import approx

import brierkit as bk
from brierkit.analyses.scorecard import Scorecard
from brierkit.analyses.timelines import history, running_score
from brierkit.engine import Protocol, prepare

EXAMPLES = Path(__file__).parents[2] / "examples"


def study_of(source, **options):
    return prepare(
        source if isinstance(source, bk.Forecasts) else bk.read(pl.DataFrame(source)),
        Protocol(**options),
    )


def running(source, **options):
    prepared = study_of(source, **options)
    return running_score(Scorecard.of(prepared, prepared.cells())).rows


def test_the_running_score_follows_resolution_dates_and_weights():
    rows = running(
        {
            "p": [0.4, 0.9, 0.8],
            "outcome": [1, 1, 0],
            "weight": [2, 1, 1],
            "resolves": ["2025-03-20", "2025-01-20", "2025-02-20"],
        },
        reference="0.5",
    )
    assert rows["time"].dt.month().to_list() == rows["n"].to_list() == [1, 2, 3]
    assert rows["score"].to_list() == approx([0.01, 0.65 / 2, (0.65 + 0.72) / 4])
    assert rows["reference_score"].to_list() == approx([0.25] * 3)


@pytest.mark.parametrize("dates", [{}, {"resolves": ["02/01/2025", "01/02/2025"]}])
def test_without_sure_dates_questions_come_in_the_order_of_the_input(dates):
    rows = running({"p": [0.4, 0.9], "outcome": [1, 1]} | dates)
    assert rows.select("time", "score").rows() == [(None, approx(0.36)), (None, approx(0.185))]


@pytest.mark.parametrize(
    "options", [{}, {"reference": "crowd", "at": "7d"}, {"scale": "confido", "by": "category"}]
)
def test_the_running_score_ends_at_the_scorecard(options):
    data = bk.read(EXAMPLES / "forecasts.csv", questions=EXAMPLES / "questions.csv")
    card, rows = bk.score(data, **options).rows, running(data, **options)
    last = rows.unique(rows.columns[:-5], keep="last", maintain_order=True)
    for name in ("n", "score", "matched_score", "reference_score"):
        assert last[name].to_list() == approx(card[name].to_list())


QUESTION = {"question": "q", "outcome": 1, "closes": "2025-01-20 00:00"}


def test_history_has_what_stood_and_leaves_out_late_forecasts():
    days = [f"2025-01-{day} 00:00" for day in (13, 15, 17, 25)]
    rows = QUESTION | {"forecaster": [*"abaa"], "time": days, "p": [0.2, 0.6, 0.4, 0.99]}
    found = history(study_of(rows), "q").rows
    assert found["time"].dt.day().to_list() == [13, 15, 17, 19] * 2
    assert found["forecaster"].to_list() == [*"aaaabbbb"]
    assert found["said"].to_list() == [0.2, 0.2, 0.4, 0.4, None, 0.6, 0.6, 0.6]


def test_a_crowd_is_its_median_and_quartiles():
    chances = [n / 10 for n in range(1, 10)]
    rows = QUESTION | {"forecaster": range(9), "time": "2025-01-13", "p": chances}
    found = history(study_of(rows), "q").rows
    assert found.select("said", "low", "high").row(-1) == approx((0.5, 0.3, 0.7))


def test_history_names_the_questions_it_can_draw():
    with pytest.raises(bk.UsageError, match=r"'r' is not a resolved question.*Choose from 'q'"):
        history(study_of(QUESTION | {"time": ["2025-01-13"], "p": 0.5}), "r")
