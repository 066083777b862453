"""`tidy` writes tables that read back to the same forecasts."""

import csv

import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from readers.support import load, upload

import brierkit as bk
from brierkit.cli import main

LOGS = [
    (
        "Claim;Credence;Result;Date;Topic\n=1+1;70%;yes;13/1/25;@a\n'x;0,2;void;1/2/25;-3\n007;.5;;;+",
        {},
    ),
    ("question,option,p,outcome,price\nq,b,.3,b,.4\nq,a,.7,b,.6\n-r,,.1,no,.2", {}),
    ("H,D,A,outcome,weight\n2.6,2.4,4.3,D,2", {"columns": "p=H,D,A", "unit": "decimal-odds"}),
    ("question,quantile,sample,value,outcome\nq,.25,,-4,-3\nq,.75,,2,-3\ns,,1,5,0.5", {}),
    (
        "question,a,b,outcome,closes\nq,.7,.1,1,2025-01-31",
        {"columns": "p=a,b", "wide": "forecasters"},
    ),
    (
        "question,p,other_prob,outcome,deadline,closes,user,time\nq,.7,.1,1,2020-01-01,x,a,2025-01-01 10:00:00.5",  # noqa: E501
        {"columns": ["closes=", "forecaster="], "timezone": "Asia/Tokyo"},
    ),
    ("prediction,p,outcome\n0,.6,0\n1,.9,1", {"columns": "side="}),
    ("p,outcome,date,closes\n.7,1,2025-02-01,2025-03-01", {"timezone": "Asia/Tokyo"}),
]


@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize(("log", "options"), LOGS)
def test_the_output_reads_back_the_same(log, options, format, tmp_path):
    before = bk.tidy(upload(log), tmp_path, format, **options)
    after = load(tmp_path)
    assert_frame_equal(after.questions, before.questions)
    shared = [name for name in before.forecasts.columns if name not in ("row", "rows")]
    assert_frame_equal(after.forecasts.drop("row"), before.forecasts.select(shared))
    assert after.forecasters.to_list() == before.forecasters.to_list()
    assert (after.bare_dates, after.timezone) == (before.bare_dates, before.timezone)


def test_the_questions_own_columns_do_not_make_them_forecasts(tmp_path):
    questions = upload("question,outcome,probability,confidence\nq,1,.6,.7")
    bk.tidy(upload("question,p\nq,.7"), tmp_path, questions=questions)
    assert load(tmp_path).question_columns["probability"].to_list() == [".6"]


def test_formulas_stay_text(tmp_path):
    bk.tidy(upload(LOGS[0][0] + "\n=skipped;;;;"), tmp_path)
    for path in tmp_path.iterdir():
        rows = csv.reader(path.read_text("utf-8-sig").splitlines())
        assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)
    assert load(tmp_path).forecast_columns["Topic"].to_list() == ["@a", "-3", "+"]


def test_the_command_lists_what_it_left_out(tmp_path):
    (tmp_path / "log.csv").write_text(
        "question,p,outcome\na,.7,1\nb,high,1\nc,,0\nd,.5,eh\ne,1,1\n"
    )
    arguments = [
        tmp_path / "log.csv",
        "-o",
        tmp_path / "out",
        "--skip-invalid",
        "--where",
        "question!=e",
    ]
    result = CliRunner().invoke(main, ["tidy", *map(str, arguments)])
    assert "1 blank, 1 filtered, 2 invalid" in result.output
    excluded = pl.read_csv(tmp_path / "out/excluded.csv").sort("row")
    assert excluded.select("question", "reason", "detail").rows() == [
        ("b", "invalid", "p is not a probability"),
        ("c", "blank", None),
        ("d", "invalid", "outcome is neither yes nor no"),
        ("e", "filtered", None),
    ]


@pytest.mark.parametrize(("given", "why"), [("questions.csv", "exists"), (".", "input folder")])
def test_an_input_is_never_overwritten(given, why, tmp_path):
    (tmp_path / "questions.csv").write_text("p,outcome\n.7,1\n")
    with pytest.raises(bk.UsageError, match=why):
        bk.tidy(tmp_path / given, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["p,outcome\n.7,1\n"]
