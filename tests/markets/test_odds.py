"""Odds and quotes, in football-data.co.uk's files and in any table."""

from datetime import UTC, datetime

import pytest

import brierkit as bk
from brierkit.readers.files.sources import Upload

SEASON = """Div,Date,Time,HomeTeam,AwayTeam,FTR,HTR,VCH,VCD,VCA,VCCH,VCCD,VCCA,B365AHH,B365AHA
X1,01/08/23,20:00,Town,City,A,H,8,5.5,1.33,2.6,2.4,4.3,1.9,1.9
X1,02/08/23,,Rovers,United,H,H,2,n/a,,2,4,4,1.9,1.9
X1,03/08/23,15:00,City,Rovers,,,2,4,4,2,4,4,1.9,1.9
,,,,,,,,,,,,,,
"""


def table(text):
    return Upload("table.csv", text.encode())


def test_each_prefix_is_a_forecaster_on_an_ordered_question():
    data = bk.read(table(SEASON))
    assert (data.layout, data.forecasters.to_list()) == ("football", ["VC", "VCC"])
    assert data.questions.select("question", "closes").row(0) == (
        "X1 2023-08-01 Town v City",
        datetime(2023, 8, 1, 19, tzinfo=UTC),
    )
    for rule, expected in (("brier", 0.127422), ("rps-normalized", 0.048964)):
        card = bk.score(data, rule=rule, forecaster="VC")
        assert card.rows["score"][0] == pytest.approx(expected, abs=5e-7)
    assert (card.counts.excluded["blank"], card.counts.excluded["unresolved"]) == (1, 2)


def test_the_files_of_other_leagues():
    text = "Country,League,Date,Home,Away,Res,PSCH,PSCD,PSCA\nX,Top,01/08/2023,Town,City,H,2,4,4"
    assert bk.score(table(text)).rows.select("forecaster", "score").row(0) == ("PSC", 0.375)


def test_impossible_odds_name_their_row():
    with pytest.raises(bk.InputError, match=r"row 2, column 'VCH\+VCD\+VCA'"):
        bk.read(table(SEASON.replace("1.33", "0.5")))


def test_odds_of_zero_are_none():
    data = bk.read(table(SEASON.replace("2,n/a,,", "0,0,0,")))
    assert data.counts.excluded == {"blank": 1}


def test_a_model_against_a_bookmaker():
    mine = Upload("model.csv", b"question,option,p\n" + b"".join(
        b"X1 2023-08-02 Rovers v United,%s\n" % cells for cells in (b"H,1", b"D,0", b"A,0")
    ))  # fmt: skip
    rows = bk.score([mine, table(SEASON)], reference="VCC").rows.filter(forecaster="model")
    assert rows.select("score", "reference_score").row(0) == (0, 0.375)


@pytest.mark.parametrize(
    ("unit", "odds", "margin", "expected"),
    [
        ("decimal", "2.6,2.4,4.3", "multiplicative", [0.372026, 0.403028, 0.224946]),
        ("decimal", "2.6,2.4,4.3", "power", [0.372984, 0.405107, 0.221908]),
        ("decimal", "2.6,2.4,4.3", "shin", [0.372994, 0.404779, 0.222227]),
        ("fractional", "7/1,9/2,33/100", "shin", [0.108799, 0.164568, 0.726633]),
        ("fractional", "evens,6/4,9/1", "power", [0.5, 0.4, 0.1]),
        ("american", "-150,+130", "multiplicative", [0.579832, 0.420168]),
        ("american", "-150,+130", "power", [0.583983, 0.416017]),
        ("american", "-150,+130", "shin", [0.582609, 0.417391]),
    ],
)
def test_margins(unit, odds, margin, expected):
    sides = ",".join("abc"[: len(expected)])
    source = table(f"{sides},outcome\n{odds},a")
    data = bk.read(source, columns={"p": sides}, unit=f"{unit}-odds", margin=margin)
    assert data.forecasts["values"][0].to_list() == pytest.approx(expected, abs=5e-7)
    assert margin in next(note.message for note in data.notes if note.code == "margin")


@pytest.mark.parametrize(
    ("unit", "odds"), [("decimal", "1"), ("american", "99"), ("fractional", "0/3")]
)
def test_odds_that_cannot_be_are_refused(unit, odds):
    with pytest.raises(bk.InputError, match="row 2"):
        bk.read(table(f"p,outcome\n{odds},no"), unit=f"{unit}-odds")


def test_one_to_twenty():
    card = bk.score(table("p,outcome\n1:20,no"))
    assert card.rows["score"][0] == pytest.approx(0.0022676, abs=5e-8)


def test_quotes_in_any_table():
    quotes = table("bid,ask,liquidity,outcome\n0.6,0.62,500,1\n0.2,0.8,500,1\n0.3,0.3,5,0\n0,1,0,0")
    assert bk.read(quotes).forecasts["p"].to_list() == pytest.approx([0.61, 0.5, 0.3])
    data = bk.read(quotes, max_spread=0.1, min_liquidity=100)
    assert (data.forecasts.height, data.counts.excluded) == (1, {"thin": 3})
