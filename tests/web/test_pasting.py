import pytest

from brierkit.web.grid import BASIC_COLUMNS, MOST_ROWS, OPTIONAL_COLUMNS
from brierkit.web.pasting import pasted


def lines(answer):
    """The rows as question|chance|outcome|category|benchmark|made|closes."""
    names = [*BASIC_COLUMNS, *OPTIONAL_COLUMNS]
    return ["|".join(row.get(name, "") for name in names).rstrip("|") for row in answer["rows"]]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (".7 yes\r\n.4  no\r\n", ["|.7|yes", "|.4|no"]),
        ("0.7,1\n\n0.4,0", ["|0.7|1", "|0.4|0"]),
        ("70,1\n40,0", ["|70%|1", "|40%|0"]),
        ("0,7;ja\n0,4;nein", ["|0,7|ja", "|0,4|nein"]),
        ("70,yes\n40,no\n600,yes\n30,no", ["|70|yes", "|40|no", "|600|yes", "|30|no"]),
        ("10\tyes\n5\tno", ["|10|yes", "|5|no"]),
        ('"Rain, 2 mm",70%,yes\nSun, 0.2,', ["Rain, 2 mm|70%|yes", "Sun|0.2"]),
        ("Win game 1,70%,yes\nWin game 2,40%,no", ["Win game 1|70%|yes", "Win game 2|40%|no"]),
        ("It rains, 70%, yes", ["It rains|70%|yes"]),
        ("3 goals\t70%\tyes\n2 cards\t40%\tno", ["3 goals|70%|yes", "2 cards|40%|no"]),
        ("3 goals\t70%\n2 cards\t40%", ["3 goals|70%", "2 cards|40%"]),
        ('"Rain\nlater"\t70%\tyes\nSun\t40%\tno', ["Rain later|70%|yes", "Sun|40%|no"]),
        ("Rain\t70%\tyes\nRain\t40%\tno", ["Rain|70%|yes", "Rain (2)|40%|no"]),
        ("a\t70%\tyes\nb\tlikely\tno\nc\t.2\tno", ["a|70%|yes", "b|likely|no", "c|.2|no"]),
        ("Result,Claim,Credence\nyes,Rain,0.7", ["Rain|0.7|yes"]),
        ("Question, Percent, Yes/No\nRain,70,yes\nSun,40,no", ["Rain|70%|yes", "Sun|40%|no"]),
        ("What I predicted\tChance\tHappened\nRain\t70%\tyes", ["Rain|70%|yes"]),
        ("Question,Chance\nRain,70%\nSun,40%", ["Rain|70%", "Sun|40%"]),
        ("| Claim | p | Result |\n|--|--|--|\n| Rain | .7 | yes |", ["Rain|.7|yes"]),
        (
            "Question,Me,Market,Outcome,Topic\na,.7,.6,yes,x\nb,.4,.3,no,y",
            ["a|.7|yes|x|.6", "b|.4|no|y|.3"],
        ),
        (
            "question,date,p,outcome,deadline\na,2025-01-01,.7,1,2025-02-01\na,2025-01-02,.9,1,",
            ["a|.7|1|||2025-01-01|2025-02-01", "a|.9|1|||2025-01-02"],
        ),
    ],
)
def test_pasted_text_becomes_rows(text, rows):
    assert lines(pasted(text.encode())) == rows


def test_each_column_is_used_or_named():
    answer = pasted(b"Question,Probability,Outcome,Category,Market,Notes\na,.7,yes,x,.6,late\n")
    assert answer["columns"] == ["category", "benchmark"]
    assert answer["remarks"] == ["The grid has no column for 'Notes'."]


def test_a_row_of_totals_is_named():
    answer = pasted(b"question,p,outcome\na,.7,1\nb,.5,0\nAverage,.6,.5")
    assert lines(answer) == ["a|.7|1", "b|.5|0", ""]
    assert "totals" in answer["remarks"][0]


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("0,7\n\n0,4", [["0,7"], [""], ["0,4"]]),
        ("70,5%\n40,5%", [["70,5%"], ["40,5%"]]),
        ("70%\n40%\n", [["70%"], ["40%"]]),
        ("0,1", [["0,1"]]),
        ("yes\nno", [["yes"], ["no"]]),
        ("Peace, by 2030\nRain", [["Peace, by 2030"], ["Rain"]]),
        ('"Rain\nlater"\nSun', [["Rain later"], ["Sun"]]),
        ('"Rain" or not\nSun', [['"Rain" or not'], ["Sun"]]),
        ("2025-01-01\t2025-02-01", [["2025-01-01", "2025-02-01"]]),
    ],
)
def test_other_text_becomes_cells(text, cells):
    assert pasted(text.encode()) == {"cells": cells}


@pytest.mark.parametrize(
    "text",
    [
        "question,p,outcome,weight\na,.7,1,3\nb,.2,0,1",
        "question,forecaster,p,outcome\na,x,.7,1\nb,y,.9,1",
        "p,outcome\n" + ".7,1\n" * (MOST_ROWS + 1),
        "H,D,A,outcome\n.5,.3,.2,H\n.2,.3,.5,D",
        "home,away,prob,winner\nElm,Oak,0.7,Elm\nAsh,Elm,0.4,Elm\nOak,Ash,0.55,Ash",
        "confidence,pred_label,true_label\n.9,cat,cat\n.6,cat,dog\n.7,dog,dog",
        "question,resolution\na,yes\nb,no",
    ],
    ids=["weights", "forecasters", "long", "options", "several readings", "picks", "no chances"],
)
def test_a_table_that_the_grid_would_misscore_becomes_a_file(text):
    assert pasted(text.encode()) == {"file": True}
