"""Odds and quotes. Shin's first row is the example in the README of github.com/mberk/shin."""

import pytest
from readers.support import load, text

from brierkit.errors import InputError, UsageError


def market(*odds, **options):
    return load([{"probabilities": list(odds), "outcome": 0}], **options)


@pytest.mark.parametrize(
    ("odds", "unit", "margin", "expected"),
    [
        ((2.6, 2.4, 4.3), "decimal", "multiplicative", [0.372026, 0.403028, 0.224946]),
        ((2.6, 2.4, 4.3), "decimal", "power", [0.372984, 0.405107, 0.221908]),
        ((2.6, 2.4, 4.3), "decimal", "shin", [0.372994, 0.404779, 0.222227]),
        (("7/1", "9/2", "33/100"), "fractional", "shin", [0.108799, 0.164568, 0.726633]),
        (("-150", "+130"), "american", "power", [0.583983, 0.416017]),
        (("evens", "1-1"), "fractional", "shin", [0.5, 0.5]),
        ((2.2, 2.2), "decimal", "shin", [0.5, 0.5]),
    ],
)
def test_the_margin_is_removed_and_noted(odds, unit, margin, expected):
    data = market(*odds, unit=f"{unit}-odds", margin=margin)
    assert data.forecasts["values"][0].to_list() == pytest.approx(expected, abs=1e-6)
    assert margin in data.notes[0].message


@pytest.mark.parametrize(
    ("odds", "unit"),
    [
        ((1, 3), "decimal"),
        ((50, -150), "american"),
        (("0/1", "2/1"), "fractional"),
        ((2, None, 3), "decimal"),
    ],
)
def test_impossible_odds(odds, unit):
    with pytest.raises(InputError, match="row 1"):
        market(*odds, unit=f"{unit}-odds")


def test_odds_on_one_side_keep_their_margin_and_say_so():
    data = text("odds,outcome\n2.5,1", unit="decimal-odds")
    assert data.forecasts["p"][0] == 0.4
    assert [note.code for note in data.notes] == ["margin_kept"]


QUOTES = """question,time,bid,ask,liquidity,outcome
q,2025-01-03,.2,.8,900,1
q,2025-01-01,.4,.5,900,1
q,2025-01-04,.6,.7,10,1
q,2025-01-05,0,1,900,1
"""


@pytest.mark.parametrize(
    ("options", "standing"),
    [
        ({}, [(0.5, 5), (0.45, 5), (0.65, 5)]),
        ({"max_spread": 0.1}, [(0.45, 3), (0.65, 5)]),
        ({"min_liquidity": 100}, [(0.5, 4), (0.45, 4)]),
    ],
)
def test_a_thin_quote_is_counted_and_ends_the_one_before(options, standing):
    data = text(QUOTES, **options)
    found = [(round(p, 9), until.day) for p, until in data.forecasts.select("p", "until").rows()]
    assert found == standing
    assert data.counts.excluded == {"thin": 4 - len(standing)}


def test_crossed_quotes_and_absent_columns():
    with pytest.raises(InputError, match="above the ask"):
        text("bid,ask,outcome\n.6,.4,1")
    with pytest.raises(UsageError, match="needs a bid column"):
        text("p,outcome\n.6,1", max_spread=0.1)


def test_odds_and_quotes_are_known_for_prices():
    assert market(2, 2, unit="decimal-odds").priced
    assert text(QUOTES).priced
    assert not market(0.5, 0.5).priced
    assert market(60, 40, unit="cents").priced
    assert text("p,outcome\n70¢,1\n").priced
    assert not text("p,outcome\n70%,1\n").priced


def test_a_quote_of_nothing_is_thin():
    assert text("bid,ask,outcome\n0,0,1\n.4,.5,1").counts.excluded == {"thin": 1}


def test_odds_that_leave_out_an_option_are_refused():
    with pytest.raises(InputError, match="lacks odds"):
        text("question,option,odds,outcome\nq,H,8,H\nq,A,1.33,H", unit="decimal-odds")
