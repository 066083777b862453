"""From bytes and objects to sheets, before any column has a role."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from readers.support import brier, load, text, upload, workbook, zipped

from brierkit.errors import InputError, UsageError
from brierkit.readers import ReadOptions, Upload
from brierkit.readers.files.sources import expand


def opened(source, **options):
    (file,) = expand(source, "the data", ReadOptions(**options))
    assert file.sheets
    return file


def columns(source, **options):
    (sheet,) = opened(source, **options).sheets
    return sheet.frame.to_dict(as_series=False)


def codes(source):
    return [note.code for note in opened(source).notes]


NESTED = [
    {"id": "a", "said": {"p": 0.7, "why": {"text": "x"}}, "result": {"correct": True}},
    {"id": "b", "said": {"p": 0.4, "why": None}, "result": None},
]


@pytest.mark.parametrize(
    "source",
    [
        NESTED,
        pl.DataFrame(NESTED),
        pl.DataFrame(NESTED).to_arrow(),
        pd.DataFrame(NESTED),
        upload("\n".join(map(json.dumps, NESTED)), "a.jsonl"),
        {"model": "m", "results": NESTED, "summary": {"n": 2}},
        {"meta": {"model": "m"}, "data": {"run": {"predictions": NESTED}}},
        {"results": NESTED, "summary": {"bins": [{"confidence": 0.5}]}},
        {"meta": {"n": 2}, "results": {r["id"]: r for r in NESTED}},
    ],
)
def test_objects_become_dotted_columns(source):
    assert columns(source) == {
        "id": ["a", "b"],
        "said.p": [0.7, 0.4],
        "said.why.text": ["x", None],
        "result.correct": [True, None],
    }


def test_a_value_beside_objects_is_kept():
    found = columns([{"result": {"correct": True}}, {"result": "pending"}])
    assert found == {"result": [None, "pending"], "result.correct": [True, None]}


@pytest.mark.parametrize("key", ["probabilities", "forecast", "shares"])
def test_an_object_of_options_stays_one_column(key):
    records = [
        {"question": "x", key: {"a": 0.6, "b": 0.4}, "outcome": "a"},
        {"question": "y", key: {"c": 0.5, "d": 0.3, "e": 0.2}, "outcome": "e"},
    ]
    named = {"columns": ("probabilities=shares",)} if key == "shares" else {}
    for source in (records, pl.DataFrame(records)):
        assert brier(load(source, **named)) == pytest.approx((0.32 + 0.98) / 2)


def test_an_object_that_names_its_probability_is_not_options():
    assert "forecast.probability" in columns([{"forecast": {"probability": 0.7, "label": 1}}])


def test_columns_beside_facts_and_runs_that_hold_records():
    expected = {"y_true": [1, 0], "y_prob": [0.7, 0.4]}
    assert columns({"model": "m", **expected}) == expected
    assert columns({"meta": {"n": 2}, "results": expected}) == expected
    runs = [{"model": m, "results": [{"id": "a", "p": 0.7, "outcome": 1}]} for m in "xy"]
    assert load(runs).forecasters.to_list() == ["x", "y"]


def test_a_table_in_a_summary_is_named():
    file = opened({"results": NESTED, "summary": {"bins": [{"confidence": 0.5}]}})
    assert "'summary.bins' went unread" in file.notes[0].message


@pytest.mark.parametrize(
    "content",
    [
        "- {question: 007, p: 1:4, outcome: no}\n- {question: 7, p: 70%, outcome: yes}\n",
        "title: Mine\n---\nquestion: 007\np: .2\noutcome: false\n---\n"
        "question: 7\np: 0.7\noutcome: true\n---\n",
        "usual: &usual {p: 0.2}\nforecasts:\n- {<<: *usual, question: 007, outcome: 0}\n"
        "- {<<: *usual, question: 7, p: 0.7, outcome: 1}\n",
    ],
)
def test_yaml(content):
    data = text(content, "log.yaml")
    assert data.questions["question"].drop_nulls().to_list() == ["007", "7"]
    assert brier(data) == pytest.approx(0.065)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: [1\nb: 2\n", "line 2: this is not valid YAML"),
        ("- !!python/name:os.getcwd x", "not valid YAML"),
        ("- {p: !!int x}", "not valid YAML"),
        ("&a [*a]", "levels of nesting"),
        ("[" * 100, "levels of nesting"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "aliases",
        ),
    ],
)
def test_yaml_that_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        text(content, "log.yml")


def test_yaml_beside_other_data_is_named_and_unread():
    archive = Upload("a.zip", zipped({"a.csv": "p,outcome\n.7,1\n", "config.yml": "seed: 1"}))
    assert "config.yml" in opened(archive).notes[0].message


@pytest.mark.parametrize(
    "content",
    ["Rain,0.7,1\nSnow,0.2,0\n", "0.7,1\n0.2,0\n", "Rain,70,yes\nSnow,20,no\n", "1 .7\n0 .2\n",
     "Rain;70%;true\nSnow;20%;false\n", "Rain,0.7\nSnow,0.2,0\n",
     "2025-01-01,1,1\n2025-01-02,.2,0\n"],
)  # fmt: skip
def test_a_table_with_no_header_keeps_every_row(content):
    file = opened(upload(content))
    assert file.sheet.frame.columns[:2] == ["column 1", "column 2"]
    assert file.sheet.places["row"].to_list() == [1, 2]
    assert [note.code for note in file.notes] == ["no_header"]


def test_a_slip_below_makes_no_header_of_the_first_row():
    file = opened(upload("70,yes\n40,no\n600,yes\n"))
    assert file.sheet.frame["column 1"].to_list() == ["70", "40", "600"]


@pytest.mark.parametrize(
    "content",
    [
        "Spieler,1,2,3\nAnn,0.7,0.2,1\nBob,0.5,0.1,0\n",
        "Spieler,10,12,15\nAnn,70,20,40\nBob,50,10,30\n",
        "station,0.1,0.5,0.9\nx,700,800,950\ny,7,8,9\n",
        "city,0.1,0.5,0.9\nx,17,18,21\ny,7,8,9\n",
        "state,2016,2020\nAK,0.2,0.3\nAL,0.1,0.2\n",
        "0,1\n0.3,0.7\n0.4,0.6\n",
        "state,538,won\nAK,0.2,0\nAL,0.1,1\n",
    ],
)
def test_numbers_may_be_headers(content):
    assert list(columns(upload(content))) == content.split()[0].split(",")


@pytest.mark.parametrize(
    "content",
    ["A,result\nAK,0.2,0\nCA,0.9,1\n", '"p" "outcome"\n"AK" 0.2 0\n"CA" 0.9 1\n',
     "Elm\tOak\nAK\t0.2\t0\nCA\t0.9\t1\n"],
)  # fmt: skip
def test_row_names_as_r_writes_them(content):
    found = columns(upload(content))
    assert list(found.values()) == [["AK", "CA"], ["0.2", "0.9"], ["0", "1"]]
    assert next(iter(found)) == "row name"


@pytest.mark.parametrize("rows", ["a,0,7,1\nb,0,25,0\n", "a,0.7,1,easy\nb,0.2,0,hard\n"])
def test_a_cell_too_many_is_not_always_a_row_name(rows):
    with pytest.raises(InputError, match="past the last column"):
        text("question,p,outcome\n" + rows)


@pytest.mark.parametrize(
    "header", ["# units: C, at noon\n  p   outcome\n", "# Mine\n# p outcome\n"]
)
def test_columns_separated_by_spaces(header):
    data = text(header + "0.7  1\n# a gap\n 0.2 0\n", "log.txt")
    assert data.forecasts.select("row", "p").rows() == [(3, 0.7), (5, 0.2)]


def test_a_missing_cell_among_spaces_is_named():
    with pytest.raises(InputError, match="row 52: it has 2 of 3 cells"):
        text("id p outcome\n" + "a 0.5 1\n" * 50 + "b 1\nc 0.5 0\n", "log.txt")


def test_decorated_markdown_cells():
    data = text(
        "| Claim | **Chance** | Outcome |\n|---|---|---|\n"
        "| No, it *stays* dry | [80%](https://example.org/a_(1)) | **Yes.** A week early |\n"
        "| b | <b>60%</b>[^1] | **No** (a cold month) |\n"
        "| c | `30%` | No, by a mile |\n"
        "| d | __70%__ | ✅ at last |\n",
        "log.md",
    )
    assert data.questions["question"][0] == "No, it stays dry"
    assert brier(data) == pytest.approx(0.145)
    with pytest.raises(InputError, match="No idea"):
        text("| p | outcome |\n|-|-|\n| .5 | yes |\n| .5 | No idea |\n", "log.md")


@pytest.mark.parametrize(
    "item",
    [
        "- Prices rise 5%: 80% ✅",
        "1. Prices rise 5% (80%) - yes, easily",
        "* **Prices rise 5%** — 0.8 — **True**",
        "- 80%: Prices rise 5% ✅",
        "- [80%] Prices rise 5%: yes",
        "- ✅ Prices rise 5%: 80%",
        "- Prices rise 5%: 80%\n  - **Yes.** In the end: 7%",
        "- Prices rise\n  5%: 80% (yes)",
    ],
)
def test_a_markdown_list(item):
    data = text(f"# Mine\n\n{item}\n\nAnd:\n\n- Snow: 30% ❌\n- Hail: 10%\n- Buy milk\n", "log.md")
    assert data.questions["question"][0] == "Prices rise 5%"
    assert brier(data) == pytest.approx(0.065)
    assert (data.counts.rows_read, data.counts.excluded) == (4, {"blank": 1})


def test_a_list_item_with_no_clear_chance_is_named():
    with pytest.raises(InputError, match="row 2, column 'p': 'Prices rise 5% ✅'"):
        text("- Rain: 80% ✅\n- Prices rise 5% ✅\n", "log.txt")


def test_a_reply_to_a_forecast_under_half_is_asked_about():
    content = "1. Rain: 80%\n   - Yup.\n2. Snow: 10%\n   - Yup.\n"
    with pytest.raises(InputError, match="--verdict"):
        text(content, "log.md")
    assert brier(text(content, "log.md", verdict="correct")) == pytest.approx(0.025)


@pytest.mark.parametrize(
    "table",
    [
        "| Question | Tea chance | Tea outcome | Iced rum chance | Iced rum outcome |\n"
        "|-|-|-|-|-|\n| Sleep | 80% | yes | 60% | no |\n| Mood | 30% | no | | |\n",
        "| claim | p | outcome | claim | p | outcome |\n"
        "|-|-|-|-|-|-|\n| a | 80% | yes | b | 60% | no |\n| c | 30% | no | | | |\n",
        "| p | outcome | p | outcome |\n|-|-|-|-|\n| 80% | yes | 60% | no |\n| 30% | no | | |\n",
    ],
)
def test_groups_side_by_side_are_stacked(table):
    data = text(table, "log.md")
    assert data.questions.height == 3
    assert brier(data) == pytest.approx(0.49 / 3)


def test_forecasters_side_by_side_are_not_stacked():
    table = "| Ann p | Ann outcome | Bob p | Bob outcome |\n|-|-|-|-|\n| .8 | yes | .6 | yes |\n"
    assert len(columns(upload(table, "log.md"))) == 4


def test_tables_with_the_same_headers_are_one():
    head = "| question | p | outcome |\n|---|---|---|\n"
    content = (
        f"{head}| a | .8 | yes |\n\n# More\n\n{head}| b | .4 | no |\n\n| x | y |\n|-|-|\n|u|v|\n"
    )
    file = opened(upload(content, "log.md"))
    assert [sheet.name for sheet in file.sheets] == ["log.md (tables 1, 2)", "log.md (table 3)"]
    assert file.sheet.places["row"].to_list() == [3, 9]
    assert len(opened(upload(content, "log.md"), sheet="table 2").sheets) == 3


@pytest.mark.parametrize(("encoding", "name"), [("cp1250", "Łukasz Dvořák"), ("cp1251", "Пётр")])
def test_an_encoding_is_given_or_the_guess_is_noted(encoding, name):
    source = upload(f"name,p,outcome\n{name},0.7,1\n", encoding=encoding)
    assert columns(source, encoding=encoding)["name"] == [name]
    assert codes(source) == ["encoding"]
    with pytest.raises(InputError, match="not utf-8 text"):
        columns(source, encoding="utf-8")


@pytest.mark.parametrize("name", ["klingon", "hex", "a\0"])
def test_an_unknown_encoding(name):
    with pytest.raises(UsageError, match="--encoding"):
        ReadOptions(encoding=name)


@pytest.mark.parametrize("rows", [40, 30_000])
@pytest.mark.parametrize("last", [7, 31])
def test_lone_quotation_marks_that_swallow_rows(rows, last):
    notes = {6: '"', last: '"'}
    lines = [f"q{n},0.5,1,{notes.get(n, 'fine')}\n" for n in range(2, rows)]
    with pytest.raises(InputError, match="row 6: a quotation mark"):
        text("question,p,outcome,notes\n" + "".join(lines))


def test_a_note_of_several_lines_is_not_swallowed_rows():
    content = 'question,p,outcome,notes\na,0.5,1,"Well,\nred, green, blue, or 3\nor not"\nb,.5,0,\n'
    assert text(content).counts.rows_read == 2


@pytest.mark.parametrize("rows", [2, 30_000])
def test_a_file_cut_in_its_last_row(rows):
    content = "question,outcome,p,notes\n" + "".join(f"q{n},1,0.5,x\n" for n in range(rows))
    places = opened(upload(content + "c,1,0.")).sheet.places
    assert places.drop_nulls("cut").select("row", "cut").rows() == [(rows + 2, "c,1,0.")]
    assert "cut" not in opened(upload(content + "c,1,0.5\n")).sheet.places


def test_a_last_row_with_no_outcome_yet_is_only_noted():
    assert codes(upload("question,p,outcome\na,0.7,1\nb,0.4")) == ["last_row"]


def book(fill):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as file:
        sheet = file.add_worksheet("Log")
        sheet.write_row("B2", ["question", "name", "p", "outcome"])
        sheet.write_row("B3", ["a", "Ann", 0.7, 1])
        fill(file, sheet)
    return Upload("a.xlsx", buffer.getvalue())


@pytest.mark.parametrize("cell", ["D4", "E4"])
@pytest.mark.parametrize(
    ("stored", "shown"),
    [("#DIV/0!", "#DIV/0!"), ("#REF!", "#REF!"), (0, "never calculated"), ("", "never calculated")],
)
def test_errors_and_uncalculated_formulas_are_invalid(cell, stored, shown):
    def fill(_, sheet):
        sheet.write_row("B4", ["b", "Ann", 0.2, 0])
        sheet.write_formula(cell, "=D3/2", None, stored)

    with pytest.raises(InputError, match=f"row 4.*{shown}"):
        load(book(fill))


def test_calculated_formulas_keep_their_results():
    def fill(_, sheet):
        sheet.write_row("B4", ["b", "Ann"])
        sheet.write_formula("D4", "=1/10", None, 0.1)
        sheet.write_formula("E4", "=1-E3", None, 0)

    assert brier(load(book(fill))) == pytest.approx(0.05)


def test_merged_cells_fill_the_rows_that_they_span():
    def fill(_, sheet):
        sheet.merge_range("B1:E1", "Our bets")
        sheet.merge_range("B4:B5", "b")
        sheet.merge_range("E4:E5", 0)
        sheet.write_row("C4", ["Ann", 0.1])
        sheet.write_row("C5", ["Bob", 0.2])

    found = columns(book(fill))
    assert (found["question"], found["outcome"]) == (["a", "b", "b"], [1, 0, 0])


def test_a_chart_sheet_is_passed_over_in_silence(capfd):
    def fill(file, _):
        chart = file.add_chart({"type": "bar"})
        chart.add_series({"values": "=Log!$D$3:$D$3"})
        file.add_chartsheet().set_chart(chart)

    assert columns(book(fill))["p"] == [0.7]
    assert capfd.readouterr().err == ""


def test_a_stray_cell_far_below_is_refused_before_the_grid_is_laid_out():
    with zipfile.ZipFile(io.BytesIO(workbook({"Log": [["p", "outcome"], [0.5, 1]]}))) as file:
        parts = {name: file.read(name) for name in file.namelist()}
    cell = b'<row r="1048576"><c r="AO1048576"><v>1</v></c></row></sheetData>'
    content = zipped({name: part.replace(b"</sheetData>", cell) for name, part in parts.items()})
    with pytest.raises(InputError, match="stray cells"):
        load(Upload("a.xlsx", content))


def test_pandas_intervals_and_periods_are_labels():
    sizes, days = pd.Series([1, 3, None]), pd.to_datetime(["2025-01-05", "2025-02-05", None])
    frame = pd.DataFrame(
        {"cut": pd.cut(sizes, [0, 2, 4]), "qcut": pd.qcut(sizes, 2), "month": days.to_period("M")}
    )
    found = columns(frame.assign(kind=frame["month"].astype("category")))
    assert found["cut"] == ["(0, 2]", "(2, 4]", None]
    assert found["qcut"][1] == "(2.0, 3.0]"
    assert found["month"] == found["kind"] == ["2025-01", "2025-02", None]


def test_a_numpy_record_array():
    fields = [("question", "S4"), ("p", "f8"), ("outcome", "?")]
    rows = np.array([(b"a", 0.7, True), (b"b", 0.4, False)], dtype=fields)
    for source in (rows, rows.view(np.recarray)):
        assert load(source).questions["question"].to_list() == ["a", "b"]
        assert brier(load(source)) == pytest.approx(0.125)
