"""What creeps into a table that is kept by hand."""

import pytest
from readers.support import load, text, upload

import brierkit as bk


@pytest.mark.parametrize(
    "row", ["Total,,110,", "Average,,55,0.5", "Brier score:,x,,0.125", "Mean,x,55,1"]
)
def test_a_row_of_totals_is_counted_as_blank(row):
    data = text(f"question,topic,p,outcome\na,x,70,1\nb,x,40,0\n{row}\n")
    assert data.forecasts["p"].to_list() == [0.7, 0.4]
    assert data.counts.excluded == {"blank": 1}


LOG = """question;date;p;outcome
It rains on Saturday;2025-01-01;0,7;yes
The home side wins again;2025-01-02;0,4;no
I finish the long book;2025-01-03;0,6;yes
"""


@pytest.mark.parametrize(
    "rows",
    [
        "Summe;;1,7;2",
        "Gesamt;;1,7;",
        "Moyenne;;0,57;0,67",
        "Promedio;;57%;67%",
        "Итого;3;1,7;3",
        "合計;;1,7;2\n平均;;0,566666667;0,666666667",
        ";;1,7;",
    ],
)
def test_a_row_of_totals_is_known_by_its_arithmetic(rows):
    data = text(LOG + rows)
    assert data.forecasts["p"].to_list() == [0.7, 0.4, 0.6]
    assert data.counts.excluded == {"blank": len(rows.splitlines())}


@pytest.mark.parametrize(
    "table",
    [
        "a,70,1\nb,40,0\nSumme,110,1",
        "a,.7,1\nb,.4,0\nMedia,.55,.5",
    ],
)
def test_a_row_of_totals_in_a_log_without_dates(table):
    assert text(f"question,p,outcome\n{table}").counts.excluded == {"blank": 1}


@pytest.mark.parametrize(
    "table",
    [
        "It rains on Saturday,.7,1\nThe home side wins,.3,0\nSnow,.5,1",
        "It rains on Saturday,.7,1\nThe home side wins,.3,0\nSnow,.6,",
        "It rains on Saturday,.7,1\nThe home side wins,.3,0\nI finish the book,.5,",
        "It rains on Saturday,.7,1\nThe home side wins,.3,0\nBTC up,.5,",
        "a,.1,1\nb,.2,0\nc,.3,1",
        "a,10,1\nb,20,0\nc,30,",
        "q1,.7,1\nq2,.3,0\nq3,.5,",
    ],
)
def test_a_forecast_may_equal_the_mean_or_the_sum_of_the_others(table):
    assert text(f"question,p,outcome\n{table}").forecasts.height == 3


def test_a_total_of_the_users_own_outcome_words():
    table = "question,p,outcome\na,.7,Igen\nb,.4,Nem\nc,.6,Igen\nÖsszeg,1.7,2"
    assert text(table, yes="Igen", no="Nem").counts.excluded == {"blank": 1}


def test_a_forecaster_may_be_called_mean():
    data = text("model,question,p,outcome\nfirst,q,.7,1\nmean,q,.6,\n")
    assert data.forecasters.to_list() == ["first", "mean"]


@pytest.mark.parametrize("other", ["CAFÉ OPENS", "Cafe\u0301 opens.", "Café\u00a0 opens"])
def test_a_name_spelled_two_ways_is_one(other):
    data = text(f"question,user,p,outcome\nCafé opens,Host,.7,1\n{other},host,.2,\n")
    assert data.forecasts.select("question", "forecaster").rows() == [(0, 0), (0, 0)]
    assert {note.code for note in data.notes} == {"respelled_question", "respelled_forecaster"}


def test_names_are_merged_in_a_table_of_any_size():
    table = {"user": ["Host", "host"] * 15_000, "p": [0.5] * 30_000, "outcome": [1] * 30_000}
    assert load(table).forecasters.to_list() == ["Host"]


def test_a_questions_table_has_the_last_word_on_spellings():
    questions = upload("question,outcome\nrain now,1\nRain now,0\nSnow now,1")
    data = text(
        "question,p\nRain now,.1\nrain now,.2\nsnow now.,.3\nSnow now,.4", questions=questions
    )
    asked = data.questions[data.forecasts["question"]]
    assert asked["outcome"].to_list() == [0, 1, 1, 1]


@pytest.mark.parametrize("ids", [["aB3", "Ab3"], ["a", "A"], ["abc", "ABC", "aBc"], ["007", "7"]])
def test_codes_stay_apart(ids):
    table = {"question": ids, "p": [0.5] * len(ids), "outcome": [1] * len(ids)}
    assert load(table).questions["question"].to_list() == ids


def test_files_that_forecast_the_same_question_are_different_forecasters():
    def names(*questions):
        logs = [
            upload(f"question,p,outcome\n{q},.5,1", f"{n}.csv") for n, q in enumerate(questions)
        ]
        return load(logs).forecasters.to_list()

    assert names("q", "q") == ["0", "1"]
    assert names("q", "r") == [None]


@pytest.mark.parametrize(
    ("row", "reason"),
    [("Total,0.55,", "unresolved"), ("Total,0.533,", "blank"), ("Average,0.55,", "blank")],
)
def test_an_open_bet_on_a_total_is_kept_unless_it_sums_up(row, reason):
    log = f"question,p,outcome\nWin,0.7,1\nSpread,0.2,0\nProp,0.7,1\n{row}\n"
    assert bk.score(upload(log)).counts.excluded == {reason: 1}
