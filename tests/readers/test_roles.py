"""Which column plays which role, how two tables join, and --where."""

import pytest
from readers.support import load, text, upload

from brierkit.errors import InputError, UsageError
from brierkit.readers import Purpose, ReadOptions, read


@pytest.mark.parametrize(
    ("log", "roles"),
    [
        (
            "Prediction,Credence,Did it happen?,Resolve by\nRain,70%,y,2025-01-31",
            {
                "question": "Prediction",
                "p": "Credence",
                "outcome": "Did it happen?",
                "closes": "Resolve by",
            },
        ),
        (
            "Event,Prediction,Result,user,timestamp\nRain,0.7,win,a,2025-01-31",
            {
                "question": "Event",
                "p": "Prediction",
                "outcome": "Result",
                "forecaster": "user",
                "time": "timestamp",
            },
        ),
        (
            "question_id,question,Probability (%),market_prob,Resolved,Resolution\n1,Rain,70,.5,2025-01-31,no",  # noqa: E501
            {
                "question": "question_id",
                "title": "question",
                "p": "Probability (%)",
                "resolves": "Resolved",
                "outcome": "Resolution",
            },
        ),
        (
            "Name,myProb,Resolved,Confidence\nRain,.7,yes,high",
            {"question": "Name", "p": "myProb", "outcome": "Resolved"},
        ),
        ("y_true,y_prob,p_value\n1,.7,.01", {"p": "y_prob", "outcome": "y_true"}),
    ],
)
def test_headers_as_typed(log, roles):
    assert text(log).roles == roles


@pytest.mark.parametrize("header", ["Probability,Credence", "p,p"])
def test_two_plausible_columns_are_listed(header):
    first = header.split(",")[0]
    with pytest.raises(InputError, match=f"could be p: .*'{first}'"):
        text(f"{header},outcome\n.7,.9,1")
    assert text(f"{header},outcome\n.7,.9,1", columns={"p": first}).forecasts["p"][0] == 0.7


def test_a_named_column_wins_and_a_role_can_be_left_unused():
    data = text("p,mine,outcome,closes\n.1,.7,1,soon", columns=["p= MINE", "closes="])
    assert data.forecasts["p"][0] == 0.7
    assert data.forecast_columns.columns == ["p", "mine", "outcome", "closes"]


def test_unknown_columns_and_roles():
    with pytest.raises(UsageError, match=r"no column 'prb'.*'prob'"):
        text("prob,outcome\n.7,1", columns={"p": "prb"})
    with pytest.raises(UsageError, match="ROLE=COLUMN"):
        text("prob,outcome\n.7,1", columns="chance=prob")
    with pytest.raises(InputError, match="--col p=COLUMN"):
        text("Frage,Tipp,outcome\nRegen,wohl,yes")
    with pytest.raises(InputError, match="--col outcome=COLUMN"):
        text("question,p,Ende\nRegen,70%,bald")


def test_repeated_wording_with_no_times_is_two_questions():
    data = text("Prediction,p,outcome\nRain,.7,1\nRain,.2,0")
    assert data.questions["title"].to_list() == ["Rain", "Rain"]


def test_a_questions_facts_may_be_on_any_row_but_must_agree():
    log = "question,user,p,outcome,weight\nq,a,.7,,2\nq,b,,YES,\n q ,c,.2,{},2.0"
    assert text(log.format("1")).questions.select("outcome", "weight").rows() == [(1, 2)]
    with pytest.raises(
        InputError, match=r"row 4, column 'outcome': 'no' contradicts log.csv, row 3"
    ):
        text(log.format("no"))
    skipped = text(log.format("no"), skip_invalid=True)
    assert skipped.counts.excluded == {"blank": 1, "invalid": 2}


def test_ten_problems_are_shown_of_all():
    with pytest.raises(InputError, match="12 rows cannot be read") as error:
        text("p,outcome,weight\n" + "x,1,1\n.5,1,-1\n" * 6)
    assert [problem.row for problem in error.value.problems] == list(range(2, 12))


FORECASTS = "question_id,user,p\n1,a,.7\n2,a,.2\n3,a,.5\n1,NULL,.5\n"
QUESTIONS = [
    {"id": 1.0, "question": "Rain", "outcome": True, "topic": "weather"},
    {"id": 2.0, "question": "Goal", "outcome": False, "topic": "sport"},
    {"id": 4.0, "question": "Snow", "outcome": "garbled", "topic": "weather"},
]


def test_a_second_table_joins_and_the_counts_add_up():
    data = text(FORECASTS, questions=QUESTIONS, skip_invalid=True, where="topic != Sport")
    assert data.counts.excluded == {"filtered": 1, "invalid": 1, "no_question": 1}
    assert data.counts.rows_used == data.forecasts.height == 1
    assert data.questions.select("title", "status").rows() == [
        ("Rain", "resolved"),
        ("Snow", "unresolved"),
    ]
    assert any("'3'" in note.message for note in data.notes if note.code == "no_question")


def test_tables_join_on_the_columns_that_they_share():
    questions = upload("year,state,result\n2020,AZ,1\n2024,AZ,0\n", "q.csv")
    data = text("State,Year,p\nAZ,2024,.4\nAZ,2020,.6\n", questions=questions)
    assert data.questions.select("question", "outcome").rows() == [
        ("AZ | 2024", 0),
        ("AZ | 2020", 1),
    ]


def test_tables_with_no_question_in_common_are_refused():
    with pytest.raises(InputError, match="--col question"):
        text("question,p\na,.5\n", questions=upload("question,outcome\nb,1\n"))


def test_where():
    log = "p,outcome,year\n.1,1,2023\n.2,1,2024\n.3,1,2025\n"
    assert text(log, where=["year=2023", "Year=2025"]).forecasts["p"].to_list() == [0.1, 0.3]
    with pytest.raises(UsageError, match="never '2020'"):
        text(log, where="year=2020")
    with pytest.raises(UsageError, match="no column 'yr'"):
        text(log, where="yr=2023")


def test_an_unfinished_input_may_be_questions_alone():
    data = read(upload("question,weight\na,2\nb,\n"), ReadOptions(), Purpose(unfinished=True))
    assert data.questions["weight"].to_list() == [2, 1]
    assert data.forecasts.is_empty()
    assert (
        read(upload("question,p\na,.2\n"), ReadOptions(), Purpose(unfinished=True)).forecasts.height
        == 1
    )


def test_rows_without_ids_in_two_files_are_different_questions():
    data = load([upload("p,outcome\n.7,1\n", name) for name in ("a.csv", "b.csv")])
    assert data.questions["question"].to_list() == ["a.csv:2", "b.csv:2"]


@pytest.mark.parametrize("columns", ["Status\n.7,0,open\n.2,0,done", "Resolved\n.7,0,no\n.2,0,yes"])
def test_a_placeholder_beside_an_open_question_is_no_outcome(columns):
    assert text("p,outcome," + columns).questions["outcome"].to_list() == [None, 0]


def test_a_resolved_column_that_repeats_the_outcome_is_no_status():
    assert text("p,outcome,Resolved\n.7,1,yes\n.2,0,no").questions["outcome"].to_list() == [1, 0]


def test_hard_labels_give_way_to_probabilities():
    assert text("y_true,y_pred,y_prob\n1,1,.7\n0,0,.1").forecasts["p"].to_list() == [0.7, 0.1]


def test_dates_that_cannot_be_used_are_noted():
    [note] = text("p,outcome,Resolve by,Weight (kg)\n.7,1,next spring,80").notes
    assert "'Resolve by' goes unused" in note.message


MODELS = [
    upload("id,year,prob,label\n1,2024,.9,1\n2,2024,.2,0", "a.csv"),
    upload("id,state,xgb,y\n1,OH,.7,1\n2,OH,.4,0", "b.csv"),
]


def test_a_list_may_name_each_files_own_column():
    data = load(MODELS, columns=("p=prob,xgb", "outcome=label,y", "question=id"))
    assert sorted(data.forecasts["p"]) == [0.2, 0.4, 0.7, 0.9]
    assert data.forecasters.to_list() == ["a", "b"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [("p=prob,xbg", "no column 'xbg'"), ("question=year+state", "from different tables")],
)
def test_a_list_that_no_file_can_fill_is_refused(columns, message):
    with pytest.raises(UsageError, match=message):
        load(MODELS, columns=(columns,))


def test_a_listed_probability_is_not_looked_for_among_the_questions():
    key = upload("question,market,outcome\na,.5,1", "key.csv")
    with pytest.raises(UsageError, match="no column 'market'"):
        text("question,model\na,.7", questions=key, columns=("p=model,market",))
