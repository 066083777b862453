import re
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brierkit.web.calculator import MOST_ROWS, calculate
from brierkit.web.pasting import pasted


def grid(*pairs):
    return calculate({"rows": [["", p, outcome] for p, outcome in pairs]})


def words(html):
    return " ".join(re.sub("<[^>]+>", "", html).split())


def test_the_working_of_the_textbook_example():
    answer = grid((".7", "yes"), ("40%", "no"), ("0.6", "1"), ("0,3", "No"), ("", ""))
    assert answer["score"] == "0.125"
    assert [row.get("score") for row in answer["rows"]] == ["0.09", "0.16", "0.16", "0.09", None]
    assert answer["rows"][1]["sum"] == "(0.4 − 0)² ="
    for step in (
        "0.09 + 0.16 + 0.16 + 0.09 = 0.5",
        "0.5 ÷ 4 = 0.125",
        "2 × 0.125 = 0.25",
        "1 − 4 × 0.125 = 0.5",
        "1 − 0.125 ÷ 0.25 = 0.5",
    ):
        assert step in words(answer["steps"])
    scales = re.findall(r'data-scale="(.*?)">(.*?)<', answer["result"])
    assert scales == [("0-1", "0.125"), ("0-2", "0.25"), ("confido", "0.5")]


ROW = st.tuples(st.none() | st.integers(0, 100), st.sampled_from(["yes", "no", "", "void"]))


@given(st.lists(ROW, min_size=1, max_size=15))
def test_each_row_gets_its_own_squared_error(typed):
    answer = grid(*(("" if p is None else f"{p}%", outcome) for p, outcome in typed))
    errors = [
        (Fraction(p, 100) - (o == "yes")) ** 2 if p is not None and o in ("yes", "no") else None
        for p, o in typed
    ]
    assert [row.get("score") and Fraction(row["score"]) for row in answer["rows"]] == errors
    if scored := [error for error in errors if error is not None]:
        assert float(answer["score"]) == pytest.approx(sum(scored) / len(scored), abs=5.1e-5)


def test_rows_that_are_not_scored_say_why():
    answer = grid((".9", "yes"), (".2", ""), ("", "no"), (".5", "void"), ("", ""))
    notes = [row.get("note") for row in answer["rows"]]
    assert notes == [None, "not resolved yet", "needs a chance", "annulled", None]
    assert "1 forecast scored; 3 left out" in words(answer["result"])


def test_a_mistake_marks_its_cell_and_gives_no_score():
    answer = grid(("", ""), (".7", "maybe"), (".2", "no"), ("150%", "yes"))
    assert [row.get("column") for row in answer["rows"]] == [None, 2, None, 1]
    assert answer["error"] == "Correct rows 2, 4 to see the score."
    assert "score" not in answer
    assert "--" not in str(answer["rows"])


def test_a_bare_one_among_percentages_is_marked_in_its_cell():
    answer = grid(("80%", "yes"), ("1", "yes"))
    assert [row.get("column") for row in answer["rows"]] == [None, 1]
    assert answer["error"] == "Correct row 2 to see the score."


def test_bare_percentages_are_announced():
    answer = grid(("70", "yes"), ("40", "no"))
    assert answer["score"] == "0.125"
    assert "read as percentages" in answer["result"]


def test_options_are_not_put_on_the_yes_no_scales():
    assert "yes/no" in grid(("[0.2, 0.3, 0.5]", "1"))["error"]


@pytest.mark.parametrize(
    "rows", [None, "text", [["a"]], [["", 0.7, "yes"]], [["", ".7", "yes"]] * (MOST_ROWS + 2)]
)
def test_a_malformed_or_long_grid_is_refused(client, rows):
    assert client.post("/page/calculate", json={"rows": rows}).status_code == 400


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (".7 yes\r\n.4  no\r\n", [["", ".7", "yes"], ["", ".4", "no"]]),
        ("0.7,1\n\n0.4,0", [["", "0.7", "1"], ["", "0.4", "0"]]),
        ("0,7;ja\n0,4;nein", [["", "0,7", "ja"], ["", "0,4", "nein"]]),
        ('"Rain, 2 mm",70%,yes\nSun, 0.2,', [["Rain, 2 mm", "70%", "yes"], ["Sun", "0.2", ""]]),
        ("Rain\t0.7\tTRUE\nSun\t0.2\t", [["Rain", "0.7", "TRUE"], ["Sun", "0.2", ""]]),
        ("Result,Claim,Credence\nyes,Rain,0.7", [["Rain", "0.7", "yes"]]),
        ("p\toutcome\n0.7\t1", [["", "0.7", "1"]]),
        ("odd,words\n.7,1\n.2,0", [["", ".7", "1"], ["", ".2", "0"]]),
        ("0,7\n\n0,4", [["0,7"], [""], ["0,4"]]),
        ("Peace by 2030\nRain", [["Peace by 2030"], ["Rain"]]),
    ],
)
def test_pasted_text_becomes_cells(text, rows):
    assert list(map(list, pasted(text.encode())["rows"])) == rows


def test_two_pasted_columns_start_where_they_belong():
    assert pasted(b".7\tyes\n.2\tno")["first"] == 1
    assert pasted(b"Rain\t.7\nSun\t.2")["first"] == 0


@pytest.mark.parametrize(
    "text",
    [
        "question,p,outcome,weight\na,.7,1,3\nb,.2,0,1",
        "question,time,p,outcome\na,2025-01-01,.7,1\na,2025-01-02,.9,1",
        "question,forecaster,p,outcome\na,x,.7,1\nb,y,.9,1",
        "p,outcome\n" + ".7,1\n" * (MOST_ROWS + 1),
        "a\tb\tc\td\n1\t2\t3\t4",
        "home,away,prob,winner\nElm,Oak,0.7,Elm\nAsh,Elm,0.4,Elm\nOak,Ash,0.55,Ash",
    ],
    ids=["weights", "updates", "forecasters", "long", "wide", "several readings"],
)
def test_a_paste_that_a_plain_mean_would_misscore_becomes_a_file(text):
    assert pasted(text.encode()) == {"file": True}
