"""Options, numbers and wide tables, in each of their shapes."""

import pytest
from readers.support import brier, load, text, upload

from brierkit.errors import InputError

VECTOR = [0.6, 0.1, 0.3]


@pytest.mark.parametrize(
    ("log", "options"),
    [
        ('probabilities,outcome\n"[0.6, 0.1, 0.3]",0', {}),
        ("p,outcome\n[60% 10% 30%],A", {"options": "a,b,c"}),
        ("probabilities;options;outcome\n0,6|0,1|0,3;a|b|c;a", {}),
        ('p,outcome\n"{""c"": 0.3, ""a"": 0.6, ""b"": 0.1}",a', {}),
        ("question,option,p,outcome\nq,c,.3,\nq,A,.6,a\nq,b,.1,", {}),
        ("question,option,p,won\nq,a,60,1\nq,b,10,0\nq,c,30,0", {}),
        ("p_a,p_b,p_c,outcome\n.6,.1,.3,a", {"columns": "p=p_*"}),
        ("H,D,A,outcome\n.6,.1,.3,0", {"columns": "p=H,D,A"}),
        ("H,D,A,outcome\n.6,.1,.3,home", {"columns": "p=H,D,A", "options": "home,draw,away"}),
        ("H,D,A,x,y,z\n.6,.1,.3,1,0,0", {"columns": ["p=H,D,A", "outcome=x,y,z"]}),
        ("H,D,A,outcome\n6,1,3,H", {"columns": "p=H,D,A", "unit": "percent", "normalize": True}),
    ],
)
def test_options_in_every_shape(log, options):
    data = text(log, **options)
    assert data.forecasts["values"][0].to_list() == pytest.approx(VECTOR)
    assert brier(data) == pytest.approx(0.26)
    assert data.counts.rows_used == data.counts.rows_read == log.count("\n")


def test_row_order_is_no_order_of_options():
    log = "question,option,p,outcome\nq,low,.3,low\nq,high,.7,low"
    assert not text(log).questions["ordered"][0]
    ordered = text(log, options="low,mid,high")
    assert ordered.questions["ordered"][0]
    assert ordered.forecasts["values"].to_list() == [[0.3, 0, 0.7]]


@pytest.mark.parametrize(
    "source",
    [
        [{"p": 0.7, "outcome": 1}, {"p": VECTOR, "outcome": 0}],
        [{"p": 0.7, "outcome": "yes"}, {"probabilities": VECTOR, "outcome": 0}],
        upload("question,option,p,outcome\nb,,.7,yes\nq,a,.6,a\nq,b,.1,a\nq,c,.3,a"),
    ],
)
def test_kinds_mix_in_one_table(source):
    data = load(source)
    assert data.questions["kind"].to_list() == ["binary", "options"]
    assert data.forecasts["p"].to_list() == [0.7, None]
    assert brier(data) == pytest.approx((0.09 + 0.26) / 2)


@pytest.mark.parametrize(
    ("vector", "fine"),
    [([0.33] * 3, True), ([0.5, 0.49], True), ([0.5, 0.48], False), ([0.096] * 10, False)],
)
def test_a_sum_may_be_off_by_rounding_only(vector, fine):
    data = load([{"probabilities": vector, "outcome": 0}], skip_invalid=True)
    assert data.forecasts.height == fine


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        ("a,b,outcome\n.7,.3,1", {"columns": "p=a,b"}, "--options 1,0"),
        ("probabilities,outcome\n.7|.3,2", {}, "not one of '0', '1'"),
        ("probabilities,outcome\n.7||.3,0", {}, "has a gap"),
        ("question,probabilities,outcome\nq,.7|.3,0\nq,.5|.2|.3,0", {}, "3 probabilities for 2"),
        ("question,option,p,outcome\nq,a,.7,c\nq,b,.3,c", {}, "not one of 'a', 'b'"),
        ("question,option,p,outcome\nq,a,.7,1\nq,b,.3,1", {}, "contradicts"),
        ("question,option,p,outcome\nq,a,.7,a\nq,b,.3,a\nq,a,.7,a", {"normalize": True}, "again"),
        ("question,option,p,outcome\nq,a,.7,a\nq,b,.3,a\nq,,.7,a", {}, "one form throughout"),
        ("option,p,outcome\na,.7,a\nb,.3,a", {}, "--col question"),
        ("question,quantile,value,outcome\nq,.5,3,many", {}, "not clearly a number"),
    ],
)
def test_a_malformed_forecast(log, options, message):
    with pytest.raises(InputError, match=message):
        text(log, **options)


def test_a_bad_row_takes_its_whole_forecast_with_it():
    log = "question,user,option,p,outcome\nq,x,a,.5,a\nq,x,b,oops,a\nq,y,a,.4,a\nq,y,b,.4,a"
    data = text(log, skip_invalid=True, normalize=True)
    assert data.counts.excluded == {"invalid": 2}
    assert data.forecasts.select("values", "rows").rows() == [([0.5, 0.5], 2)]
    assert data.forecasters.to_list() == ["y"]


def test_a_column_that_differs_by_option_is_listed_in_their_order():
    data = text("question,option,p,market,topic,outcome\nq,b,.3,.4,t,a\nq,a,.7,.6,t,a")
    assert data.forecast_columns.select("market", "topic").rows() == [([".6", ".4"], "t")]


def test_quantiles_and_samples():
    log = "question,quantile,sample,value,outcome\nq,.75,,2,3\nq,.25,,4,3\ns,,1,5,0.5\ns,,2,1,0.5"
    data = text(log)
    assert data.questions.select("kind", "outcome").rows() == [("quantile", 3), ("sample", 0.5)]
    assert data.forecasts.select("values", "levels").rows() == [
        ([4, 2], [0.25, 0.75]),
        ([5, 1], None),
    ]
    assert [note.code for note in data.notes] == ["crossing_quantiles"]


def test_a_column_for_each_forecaster():
    data = text("question,a,b,outcome\nq,.7,,1\nr,40%,.2,0", columns="p=a,b", wide="forecasters")
    assert data.forecasts.select("question", "forecaster", "p").rows() == [
        (0, 0, 0.7),
        (1, 0, 0.4),
        (1, 1, 0.2),
    ]
    assert (data.counts.rows_read, data.counts.excluded) == (4, {"blank": 1})
    with pytest.raises(InputError, match="row 2, column 'b': 'x'"):
        text("question,a,b,outcome\nq,.7,x,1", columns="p=a,b", wide="forecasters")


def test_a_column_for_each_question_is_found_from_the_outcomes():
    questions = upload("question,outcome\nq1,yes\nq2,no\n", "key.csv")
    data = text("Name,Age,Q1,Q2,Q3\nx,30,70,40,50\n", questions=questions)
    assert brier(data) == pytest.approx(0.125)
    assert data.counts.excluded == {"no_question": 1}
    assert data.forecasters.to_list() == ["x"]


def test_a_column_for_each_date():
    data = text("question,2025-01-02,2025-01-01,outcome\nq,.9,.5,1\n")
    assert [(time.day, p) for time, p in data.forecasts.select("time", "p").rows()] == [
        (2, 0.9),
        (1, 0.5),
    ]
