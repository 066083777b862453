from datetime import datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from literal import Literal, tables, tournament
from pytest import approx

import brierkit as bk

CLOSE = datetime(2025, 3, 1)


def market(*questions):
    rows = [
        {
            "question": name,
            "time": CLOSE - timedelta(days=days),
            "p": p,
            "outcome": 1,
            "closes": CLOSE,
        }
        for name, history in questions
        for days, p in history
    ]
    return pl.DataFrame(rows)


def test_short_questions_cannot_hide_the_gain():
    data = market(("long", [(40, 0.6), (10, 0.7), (2, 0.8)]), ("short", [(3, 0.4)]))
    result = bk.horizons(data)
    assert result.rows.select("at", "score", "n").rows() == [
        ("30d", approx(0.16), 1),
        ("7d", approx(0.09), 1),
        ("24h", approx(0.04), 1),
    ]
    assert result.counts.excluded == {"missing_a_horizon": 1}
    assert "leaves out 1 of 2 questions" in result.notes[0].message
    assert "0.1600 at 30d to 0.0400 at 24h" in result.verdict


def test_no_question_with_every_horizon():
    result = bk.horizons(market(("short", [(3, 0.4)])), at="7d,24h")
    assert result.rows.is_empty()
    assert "--at" in result.verdict


def test_a_grid_is_no_horizon():
    with pytest.raises(bk.UsageError, match="--at"):
        bk.horizons(market(("short", [(3, 0.4)])), every="1d")


@given(
    st.integers(0, 10**6), st.sampled_from([(0,), (0, 3)]), st.sampled_from(["base-rate", "crowd"])
)
def test_each_horizon_is_the_literal_score_on_the_common_questions(seed, shape, reference):
    questions, forecasts = tournament(seed, shape, questions=9)
    made, asked = tables(questions, forecasts)
    at = ["6h", "50%", "last"]
    result = bk.horizons(made, questions=asked, at=at, reference=reference)
    literal = {name: Literal(questions, forecasts, at=name) for name in at}
    expected = []
    for who in literal["last"].names:
        common = [
            q for q in questions if all(each.moments(q, who, None) for each in literal.values())
        ]
        for name, each in literal.items():
            score, n = each.mean(
                who, [(q, [m[:2] for m in each.moments(q, who, None)]) for q in common]
            )
            expected += [(who, name, approx(score), n)] * bool(n)
    assert result.rows.select("forecaster", "at", "score", "n").rows() == expected


def test_sure_prices_at_the_last_horizon_and_short_questions_add_no_warnings():
    long = [(f"long {i}", [(40, 0.6), (2, 0.99)]) for i in range(30)]
    short = [(f"short {i}", [(3, 0.4)]) for i in range(40)]
    result = bk.horizons(market(*long, *short), reference="uniform")
    assert [note.code for note in result.notes] == ["horizons_matched"]
