"""Logs of intervals, as people type them."""

import numpy as np
import pytest
from readers.support import load, text, upload, workbook

import brierkit as bk
from brierkit.errors import BrierkitError

ROWS = [("Pages read", 10, 20, 25), ("Rent", 900, 1500, 1000), ("Frost", -5, 3, -6)]
# Width + 2/α × the miss, at 90%: 10 + 20 × 5, 600, and 8 + 20 × 1.
MEAN_AT_90 = (110 + 600 + 28) / 3
MIXED = """Prediction,Confidence,Low,High,Actual
It rains,70%,,,yes
Pages read,80%,10,20,25
I run,40%,,,no
Rent,90%,900,1500,1000
Steps,90%,1,2,
"""


def sheet(header, line):
    return "\n".join([header, *(line.format(*row) for row in ROWS)]) + "\n"


def score(content, **options):
    return bk.score(upload(content), **options).rows["score"][0]


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("Question,Low,High,Confidence,Actual", "{},{},{},90%,{}"),
        ("Question,Lower bound,Upper bound,Level,Outcome", "{},{},{},0.9,{}"),
        ("What,Min,Max,How sure?,Answer", "{},{},{},90,{}"),
        ("Question,Low,High,Probability,Result", "{},{},{},0.9,{}"),
        ("Question,Low (90%),High (90%),Actual", "{},{},{},{}"),
        ("Question,90% CI low,90% CI high,True value", "{},{},{},{}"),
        ("Question,Low (5%),High (95%),Actual", "{},{},{},{}"),
        ("question,lower_90,upper_90,actual", "{},{},{},{}"),
        ("Question,5%,95%,Actual", "{},{},{},{}"),
        ("Question,5th percentile,95th percentile,Actual", "{},{},{},{}"),
        ("question,p5,p50,p95,actual", "{},{},7,{},{}"),
        ("question,q0.05,q0.25,q0.75,q0.95,actual", "{},{},1,2,{},{}"),
        ("Question,90% interval,Actual", "{},{} to {},{}"),
        ("Question,Range,Confidence,Actual", "{},{}-{},90%,{}"),
        ("Question,Low,Estimate,High,Confidence,Actual", "{},{},15,{},90%,{}"),
        ("Question,Low,High,Confidence,Actual,Correct?", "{},{},{},90%,{},no"),
        ("Question;Low;High;Confidence;Actual", "{};{},0;{},0;0,9;{},0"),
    ],
)
def test_spellings_give_one_score(header, line):
    assert score(sheet(header, line)) == pytest.approx(MEAN_AT_90)


def test_columns_and_one_confidence_can_be_named():
    content = sheet("Question,a,b,c", "{},{},{},{}")
    columns = ["low=a", "high=b", "outcome=c", "level=90%"]
    assert score(content, columns=columns) == pytest.approx(MEAN_AT_90)


def test_actual_values_of_0_and_1_are_no_yes_and_no():
    content = "Question,Low,High,Confidence,Actual\nGoals,0,3,90%,1\nCards,1,2,90%,0\n"
    assert score(content) == pytest.approx((3 + 1 + 20) / 2)


@pytest.mark.parametrize("header", ["Answer", "Correct answer", "True value", "Actual"])
def test_a_quiz_with_a_key(header):
    quiz = upload("Name,Question,Low,High,Confidence\nx,A,1,5,90%\nx,B,3,8,90%\n")
    key = upload(f"Question,{header}\nA,7\nB,4\n", "key.csv")
    for data in (bk.read(quiz, questions=key), bk.read([quiz, key])):
        assert bk.score(data).rows["score"][0] == pytest.approx((44 + 5) / 2)


def test_the_ends_of_another_interval_are_no_confidence():
    header = "question,ci_50_low,ci_50_high,ci_90_low,ci_90_high,actual"
    assert score(sheet(header, "{},41.5,62.5,{},{},{}")) == pytest.approx(MEAN_AT_90)


@pytest.mark.parametrize(
    "rows",
    [
        'Low,High,Actual\n"1,200","3,000","4,187"\n500,2000000,1100000\n',
        "Low,High,Actual\n1.2k,3K,4187\n500,2M,1.1 million\n",
        "Low;High;Actual\n1,2k;3k;4187\n0,5k;2M;1,1M\n",
        "Range,Actual\n1.2k-3k,4187\n500 to 2 million,1.1M\n",
    ],
)
def test_large_numbers_as_people_write_them(rows):
    expected = (1800 + 20 * 1187 + 1_999_500) / 2
    assert score(rows, columns="level=0.9") == pytest.approx(expected)


def test_a_missing_confidence_is_asked_for():
    content = sheet("Question,Low,High,Actual", "{},{},{},{}")
    with pytest.raises(bk.AmbiguousInputError, match="how sure"):
        score(content)
    assert score(content, columns="level=0.9") == pytest.approx(MEAN_AT_90)


@pytest.mark.parametrize(
    "content",
    [
        MIXED,
        "Prediction,Probability,Low,High,Confidence,Happened,Actual\nIt rains,0.7,,,,yes,\n"
        "Pages read,,10,20,80,,25\nI run,0.4,,,,no,\nRent,,900,1500,90,,1000\nSteps,,1,2,90,,\n",
    ],
)
def test_intervals_beside_yes_no_rows(content, tmp_path):
    bk.tidy(upload(content), tmp_path)
    for source in (upload(content), tmp_path):
        assert bk.score(source).rows["score"][0] == pytest.approx((0.09 + 0.16) / 2)
        intervals = bk.score(source, rule="interval")
        assert intervals.rows["score"][0] == pytest.approx((10 + 10 * 5 + 600) / 2)
        assert dict(intervals.counts.excluded) == {"unresolved": 1, "other_kind": 2}


def test_tidy_keeps_the_rule(tmp_path):
    bk.tidy(upload(sheet("Question,5%,95%,Actual", "{},{},{},{}")), tmp_path)
    assert bk.score(tmp_path).rows["score"][0] == pytest.approx(MEAN_AT_90)


def test_a_workbook_with_notes_beside_the_log():
    rows = [["Question", "Low", "High", "Actual", "Confidence"], *([*row, 0.9] for row in ROWS)]
    book = workbook({"Notes": [["Book", "Author"], ["Emma", "Austen"]], "Log": rows})
    assert load(bk.readers.Upload("log.xlsx", book)).has_intervals


def test_open_and_unfilled_rows_are_counted():
    content = sheet("Question,Low,High,Confidence,Actual", "{},{},{},90%,{}")
    result = bk.score(upload(content + "Soon,1,2,90%,\nLater,,,90%,\n"))
    assert dict(result.counts.excluded) == {"blank": 1, "unresolved": 1}
    assert text("Question,Low,High,Confidence,Actual\nSoon,1,2,90%,\n").has_intervals


def test_a_question_that_recurs_on_other_dates():
    content = "Date,Question,Low,High,Confidence,Actual\n" + "".join(
        f"2025-01-{day},Steps,10,20,90%,{day}\n" for day in range(13, 19)
    )
    assert bk.score(upload(content)).rows["n"][0] == 6


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x,9,2,90%,3", "above the high end"),
        ("x,1,,90%,3", "one end open"),
        ("x,1,2m,90%,3", "not clearly a number"),
        ('x,1,"2,125",90%,3', "no comma"),
        ("x,1,2M,90%,1500000", "may or may not share"),
        ("x,1M,2M,90%,1.5", "may or may not share"),
        ("x,1,2,100%,3", "not a confidence"),
        ("x,1,2,,3", "not a confidence"),
        ("x,1%,2%,90%,3", "percent sign"),
    ],
)
def test_a_faulty_row_is_named(row, message):
    with pytest.raises(BrierkitError, match=f"row 5.*{message}"):
        score(sheet("Question,Low,High,Confidence,Actual", "{},{},{},90%,{}") + row + "\n")


@pytest.mark.parametrize(
    "content",
    [
        "question,p,lower,upper,outcome\na,0.7,0.6,0.8,1\nb,0.4,0.2,0.5,0\n",
        "question,confidence,lower,upper,outcome\na,0.7,0.6,0.8,1\nb,0.4,0.2,0.5,0\n",
        "question,low,high,probability,actual,outcome\na,70,72,0.7,71,yes\nb,60,62,0.4,65,no\n",
        "Open,High,Low,Actual,Probability\n5,9,4,1,0.7\n6,8,3,0,0.4\n",
    ],
)
def test_other_lows_and_highs_are_no_intervals(content):
    assert score(content) == pytest.approx((0.09 + 0.16) / 2)


def test_a_hundred_numbered_classes_are_no_percentiles():
    p, y = np.random.default_rng(0).dirichlet(np.ones(100), 200), np.arange(200) % 100
    table = {f"p_{number}": p[:, number] for number in range(100)} | {"outcome": y}
    expected = ((p - np.eye(100)[y]) ** 2).sum(axis=1).mean()
    assert bk.score(table).rows["score"].item() == pytest.approx(expected)
