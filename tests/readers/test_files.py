"""Formats, and files as they are really saved."""

import gzip
import io
import json
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from readers.support import brier, load, text, upload, workbook, zipped

from brierkit.errors import InputError
from brierkit.readers import Purpose, ReadOptions, Upload, read
from brierkit.readers.files.delimited import in_utf8

TABLE = pl.DataFrame(
    {
        "question": ["007", "7", "NA", "Café, or thé?"],
        "p": [0.7, 0.4, 0.6, 0.3],
        "outcome": [1, 0, 1, 0],
    }
)
CSV = TABLE.write_csv()
ROWS = [TABLE.columns, *TABLE.rows()]


def written(method):
    buffer = io.BytesIO()
    getattr(TABLE, method)(buffer)
    return buffer.getvalue()


def open_document(rows):
    def cell(value):
        kind = 'string"' if isinstance(value, str) else f'float" office:value="{value}"'
        return f'<table:table-cell office:value-type="{kind}><text:p>{value}</text:p></table:table-cell>'  # noqa: E501

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f'<table:table table:name="Log">{body}</table:table>',
        }
    )


FILES = {
    "a.csv.gz": gzip.compress(CSV.encode(), mtime=0),
    "a.tsv": TABLE.write_csv(separator="\t").encode(),
    "bom.csv": CSV.encode("utf-8-sig"),
    "windows.csv": CSV.replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": CSV.replace("\n", "\r").encode(),
    "unicode.txt": TABLE.write_csv(separator="\t").encode("utf-16"),
    "german.csv": TABLE.write_csv(separator=";", decimal_comma=True).encode(),
    "hinted.csv": ("sep=;\n" + TABLE.write_csv(separator=";")).encode(),
    "titled.csv": ("My log, 2025\n\nSaved:,today\n" + CSV + "\n,,\n").encode(),
    "margins.csv": "".join(f",{line},\n" for line in CSV.splitlines()).encode(),
    "spaced.csv": CSV.replace("question,p,outcome", " QUESTION , P,Outcome ").encode(),
    "a.json": TABLE.write_json().encode(),
    "a.jsonl": TABLE.write_ndjson().encode(),
    "wrapped.json": json.dumps({"count": 4, "data": TABLE.to_dicts()}).encode("utf-16"),
    "nested.json": json.dumps(
        [{"question": q, "outcome": o, "forecasts": [{"p": p}]} for q, p, o in TABLE.rows()]
    ).encode(),
    "pasted.txt": f"```csv\n{CSV}```\n".encode(),
    "columns.json": TABLE.to_pandas().to_json().encode(),
    "split.json": TABLE.to_pandas().to_json(orient="split").encode(),
    "a.parquet": written("write_parquet"),
    "a.arrow": written("write_ipc"),
    "stream": written("write_ipc_stream"),
    "a.md": (
        "# Log\n\nSo far:\n\n| question | **p** | outcome |\n|---|:-:|--:|\n"
        + "".join(f"| {q} | {p} | {o} |\n" for q, p, o in TABLE.rows())
    ).encode(),
    "a.xlsx": workbook({"Notes": [["About this"]], "Log": [[], ["My log"], [], *ROWS]}),
    "a.ods": open_document(ROWS),
    "a.zip": zipped({"in/a.csv": CSV, "in/README.md": "Hello", "__MACOSX/._a.csv": "\0"}),
}


def check(data):
    assert data.questions["question"].to_list() == TABLE["question"].to_list()
    assert brier(data) == pytest.approx(0.125)
    assert (data.counts.rows_read, data.counts.excluded) == (4, {})


@pytest.mark.parametrize("name", FILES)
def test_a_file_on_disk_or_uploaded(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name])
    check(load(tmp_path / name))
    check(load(Upload(name, FILES[name])))


@pytest.mark.parametrize(
    "source",
    [
        TABLE,
        TABLE.lazy(),
        TABLE.cast({"question": pl.Categorical, "outcome": pl.Boolean}),
        TABLE.to_pandas().set_index("question"),
        TABLE.to_pandas().astype(object),
        TABLE.to_arrow(),
        io.StringIO(CSV),
        TABLE.to_dicts(),
        {name: np.array(values) for name, values in TABLE.to_dict(as_series=False).items()},
        [TABLE.head(2), TABLE.tail(2).select("outcome", "p", "question").to_dicts()],
    ],
)
def test_an_object(source):
    check(load(source))


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CSV.encode())))
    check(load("-"))


def test_missing_values_of_pandas_are_blank():
    frame = pd.DataFrame({"p": [0.5, np.nan, "70%"], "outcome": pd.array([1, 1, None], "Int64")})
    data = load(frame)
    assert data.counts.excluded == {"blank": 1}
    assert data.questions["status"].to_list() == ["resolved", "unresolved"]


def test_a_folder_with_a_table_of_questions(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(TABLE.drop("outcome").write_csv(), "utf-8")
    TABLE.rename({"p": "market_prob"}).write_csv(tmp_path / "key.csv")
    data = read(tmp_path, ReadOptions(), Purpose(name_by_file=True))
    assert data.forecasters.to_list() == ["a", "b"]
    assert data.question_columns["market_prob"].len() == 4
    assert brier(data) == pytest.approx(0.125)


def test_a_workbook_keeps_digits_dates_and_row_numbers():
    rows = [["Log"], [], ["p", "outcome", "closes"], [1 / 3, True, date(2025, 3, 1)], ["70%", "no"]]
    data = load(Upload("a.xlsx", workbook({"Log": rows})))
    assert data.forecasts.select("row", "p").rows() == [(4, pytest.approx(1 / 3)), (5, 0.7)]
    assert data.questions["closes"][0].hour == 23
    assert load(Upload("a.xlsx", workbook({"Log": rows[:4]}))).forecasts["p"][0] == 1 / 3


def test_sheets():
    book = Upload("a.xlsx", workbook({"2024": ROWS[:2], "2025": ROWS}))
    check(load(book, sheet="2025"))
    with pytest.raises(InputError, match=r"'2024', '2025'.*--sheet"):
        load(book)
    sheets = {"Answers": [row[::2] for row in ROWS], "Mine": [row[:2] for row in ROWS]}
    check(load(Upload("a.xlsx", workbook(sheets))))
    check(load(Upload("a.xlsx", workbook(sheets)), sheet="mine"))


@pytest.mark.parametrize("padding", [0, 30_000])
def test_small_and_large_files_are_read_alike(padding):
    filler = "".join(f"filler {n},0.5,\n" for n in range(padding))
    head = "A title\nquestion,p,outcome\n"
    body = '"two\nlines",0.1,1\n\nshort,0.2\n5" of rain,0.3,1\n6" of snow,0.4,0\n\'=1+1,0.6,0\n'
    data = text(head + body + filler)
    assert data.questions["question"][:5].to_list() == [
        *("two\nlines", "short", '5" of rain', '6" of snow', "=1+1")
    ]
    assert data.forecasts["row"][:5].to_list() == [3, 5, 6, 7, 8]
    assert data.counts.rows_read == 5 + padding
    with pytest.raises(InputError, match=f"row {padding + 3}: '7' lies past the last column"):
        text("question,outcome,p\nfirst,1,1\n" + filler.replace("0.5,", ",0.5") + "q,yes,0,7\n")
    with pytest.raises(InputError, match="quotation mark"):
        text(head + filler + '"never closed,0.5,1\nq,0.2,1\n')


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"p,outcome\n", "no forecasts"),
        ("a.txt", b"1. Rain tomorrow: 70%\n2. Snow: 10%\n", "prose"),
        ("a.json", b'[{"p": 0.5},\n{"p": }]', "line 2"),
        ("a.json", b"[1, 2]", "list of records"),
        ("a.parquet", FILES["a.parquet"][:-20], "damaged"),
        ("a.xlsx", FILES["a.xlsx"][:-200], "damaged"),
        ("a.xls", b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
        ("a.csv.gz", FILES["a.csv.gz"][:-9], "damaged"),
        ("a.png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text"),
        ("a.zip", zipped({"a.png": "x"}), "holds no CSV"),
    ],
)
def test_an_unreadable_file_is_named(name, content, message):
    with pytest.raises(InputError, match=message) as error:
        load(Upload(name, content))
    assert name in str(error.value)


def test_a_path_that_is_missing_or_given_twice(tmp_path):
    with pytest.raises(InputError, match="no file"):
        load(tmp_path / "absent.csv")
    TABLE.write_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match="twice"):
        load([tmp_path, tmp_path / "a.csv"])


def test_errors_name_the_file_among_many():
    with pytest.raises(InputError, match=r"b\.csv, row 2, column 'Prob': 'x'"):
        load([upload(CSV, "a.csv"), upload("Outcome,Prob,question\n1,x,k\n0,.1,l\n", "b.csv")])


WORDING = {
    "cp1252": [
        "España gana",
        *["Il pleuvra à Besançon, épisode 1"] * 80,
        "Zoë",
        "Over 70¢",
        "Regnet es in München?",
        "It’s “fine”",
    ],
    "cp932": ["明日は雨が降る"],
    "cp949": ["내일 비가 올까"],
    "gb18030": ["明天会下雨吗"],
    **{name: ["Zoë", "Ещё 雨"] for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le")},
    "utf-16-be": ["Plain", "Zoë"],
}


@pytest.mark.parametrize("encoding", WORDING)
def test_each_encoding_gives_the_same_text(encoding):
    content = "question,p,outcome\r\n" + "".join(f"{w},0.7,1\r\n" for w in WORDING[encoding])
    assert in_utf8("a.csv", content.encode(encoding)) == content.encode()


def test_an_accent_after_megabytes_of_plain_text_is_utf8():
    content = json.dumps([{"p": 0.5}] * 500_000 + ["Zoë"], ensure_ascii=False).encode()
    assert in_utf8("a.json", content) == content


def test_a_markdown_table_inside_a_cell_is_only_text():
    assert text('p,outcome,notes\n.7,1,"a | b\n--|--\n1 | 2"\n').forecasts["p"].to_list() == [0.7]
