"""A long JSON Lines file gives the table, or the error, that Python's own parser leads to."""

import json

import pytest
from polars.testing import assert_frame_equal

from brierkit.errors import InputError
from brierkit.readers.files import json_lines
from brierkit.readers.files.sources import File

FIRST = [
    "1",
    "0.5",
    '"2025-01-31"',
    "true",
    "null",
    "[0.25, 0.75]",
    '["a"]',
    '{"p": 0.5, "why": "é"}',
    '{"x": 0.5, "y": 1}',
    '[{"p": 0.5}]',
    '[{"role": "user", "content": "é\\n", "refusal": null}]',
    '{"x": 3, "y": 1}',
    "[]",
]
LATER = [
    *FIRST,
    *("2.0", "1e400", "NaN", "Inf", "01", "9007199254740993", "18446744073709551615"),
    *('"\\ud800"', '"\\udc00"', '"\\u0000"', '"a\tb"', "[]", "[0.5, null]", "[1, 0]", "{}"),
    *('{"x": 2}', '[{"role": "user"}]', '["a", null]', "[null]", "[[1]]", "[true]"),
    *('{"why": "no"}', '{"p": "high"}', '1, "a": 2', '1, "b": 2', '1}{"a": 2', "1} x", "1,"),
]


@pytest.fixture(autouse=True)
def short_sample(monkeypatch):
    monkeypatch.setattr(json_lines, "SAMPLE_BYTES", 100)
    monkeypatch.setattr(json_lines, "BLOCK_BYTES", 30)
    monkeypatch.setattr(json_lines, "LEAST_BYTES", 0)


def loaded(content):
    try:
        return File("log.jsonl", lambda: content).sheet
    except InputError as error:
        return str(error)


def check_same(content, monkeypatch):
    found = loaded(content)
    with monkeypatch.context() as patch:
        patch.setattr(json_lines, "LEAST_BYTES", 2**40)
        expected = loaded(content)
    if isinstance(expected, str):
        assert found == expected
    else:
        assert_frame_equal(found.frame, expected.frame, check_exact=True)
        assert_frame_equal(found.places, expected.places)


def lines(values):
    return "".join(f'{{"id": {row}, "a": {value}}}\n' for row, value in enumerate(values))


@pytest.mark.parametrize("first", FIRST)
def test_a_late_record_of_another_type(first, monkeypatch):
    for later in LATER:
        check_same(lines([first] * 12 + [later] + [first] * 3).encode(), monkeypatch)


@pytest.mark.parametrize("ending", ["", "\n", "{}", "null\n", "[1]\n", "7", '{"id": 1,', "\0"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n\n", "\r\n\r\n", "\n \n", "\n" * 70])
def test_line_ends_and_last_lines(ending, newline, monkeypatch):
    check_same((lines(["0.5"] * 12) + ending).replace("\n", newline).encode(), monkeypatch)


def test_options_keep_each_record_s_order(monkeypatch):
    records = [{"p": {"a": 0.25, "b": 0.75}}] * 12 + [{"p": {"b": 0.25, "a": 0.75}}]
    check_same("\n".join(map(json.dumps, records)).encode(), monkeypatch)


def test_a_model_s_log_is_read_by_arrow():
    record = {"usage": {"tokens": 7}, "tags": ["é"], "messages": [{"role": "user"}], "p": [1, 0]}
    sheet = json_lines.read_regular_lines("log", f"{json.dumps(record)}\n\n".encode() * 20)
    cells = ('{"tokens": 7}', 7, '["\\u00e9"]', '[{"role": "user"}]', [1.0, 0.0])
    assert sheet.frame.rows() == [cells] * 20


def test_regular_records_become_no_python_objects():
    records = [
        {"day": "2025-01-31", "reply": {"p": row / 20, "why": "é"}, "note": None, "outcome": 1}
        for row in range(20)
    ]
    records[15] |= {"outcome": 0.5, "error": "late"}
    sheet = json_lines.read_regular_lines("log", "\n".join(map(json.dumps, records)).encode())
    assert sheet.frame.columns == ["day", "reply.p", "reply.why", "note", "outcome", "error"]
    assert sheet.frame.row(19) == ("2025-01-31", 0.95, "é", None, 1, None)
