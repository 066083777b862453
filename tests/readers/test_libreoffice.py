"""Workbooks that LibreOffice has calculated and saved. Without `soffice` these tests skip."""

import shutil
import subprocess
from datetime import UTC, datetime
from xml.sax.saxutils import escape, quoteattr

import pytest
from readers.support import brier, load

from brierkit.errors import InputError

KINDS = ("xlsx", "ods", "xls")
HEADER = ["question", "probability", "outcome"]
# A cell is text, a number or a formula, or a pair of one of those and its style.
SHEETS = {
    "formulas": [
        HEADER,
        ["Rain", "=7/10", ("=1=1", "boolean")],
        ["Snow", "=1-[.B2]+0.1", ("=1>2", "boolean")],
        ["Hail", "=1/3", "=IF([.B4]<1;1;0)"],
    ],
    "percent": [
        HEADER,
        ["Rain", (0.7, "percent"), "yes"],
        ["Snow", ("=1-0.6", "percent"), "no"],
        ["Hail", (0.005, "percent"), "no"],
        ["Fog", (1, "percent"), "yes"],
        ["Sun", 60, "yes"],
    ],
    # The table starts at B3, under a title.
    "errors": [
        [None, "My predictions"],
        [],
        [None, *HEADER],
        [None, "Rain", (0.7, "percent"), "yes"],
        [None, "Snow", ("=1/0", "percent"), "no"],
        [None, "Hail", 0.4, "no"],
        [None, "Fog", 0.9, '="a"+1'],
        [None, "Sun", 0.6, "yes"],
        [None, "Wind", 0.3, "no"],
        [None, "Ice", "=SQRT(-1)", "no"],
    ],
    "lookup": [
        HEADER,
        ["Rain", "=VLOOKUP([.A2];[$percent.A2:.C6];2;0)", "yes"],
        ["Frogs", 0.9, "=VLOOKUP([.A3];[$percent.A2:.C6];3;0)"],
    ],
    "dates": [
        [*HEADER, "forecast time"],
        ["Rain", 0.7, "yes", ("=DATE(2025;2;1)+TIME(18;30;0)", "date")],
        ["Snow", 0.4, "no", ("=[.D2]+1", "date")],
    ],
}
WORDS = {
    "log": [
        HEADER,
        ["Hail", 0.6, '=IF([.B2]<1;"yes";"no")'],
        ['="Rain "&2025', 0.7, "no"],
        ["Fog", 0.5, '=IF(1=2;"yes";"")'],
    ]
}
NAMESPACES = {
    "office": "office:1.0",
    "style": "style:1.0",
    "number": "datastyle:1.0",
    "table": "table:1.0",
    "text": "text:1.0",
    "of": "of:1.2",
}
FORMATS = {
    "percent": '<number:percentage-style style:name="percent-format">'
    '<number:number number:decimal-places="0" number:min-integer-digits="1"/>'
    "<number:text>%</number:text></number:percentage-style>",
    "boolean": '<number:boolean-style style:name="boolean-format">'
    "<number:boolean/></number:boolean-style>",
    "date": '<number:date-style style:name="date-format"><number:day/>'
    "<number:text>/</number:text><number:month/></number:date-style>",
}


def cell_xml(cell):
    value, style = cell if isinstance(cell, tuple) else (cell, "Default")
    start = f'<table:table-cell table:style-name="{style}"'
    if value is None:
        return f"{start}/>"
    if not isinstance(value, str):
        return f'{start} office:value-type="float" office:value="{value}"/>'
    if value.startswith("="):  # with no result, so that LibreOffice has to work it out
        return f"{start} table:formula={quoteattr('of:' + value)}/>"
    return f"{start}><text:p>{escape(value)}</text:p></table:table-cell>"


def flat_document(sheets):
    names = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}"'
        for prefix, name in NAMESPACES.items()
    )
    styles = "".join(
        f'{xml}<style:style style:name="{name}" style:family="table-cell" '
        f'style:data-style-name="{name}-format"/>'
        for name, xml in FORMATS.items()
    )
    tables = ""
    for title, rows in sheets.items():
        cells = ("".join(map(cell_xml, row or [None])) for row in rows)
        body = "".join(f"<table:table-row>{row}</table:table-row>" for row in cells)
        tables += f'<table:table table:name="{title}">{body}</table:table>'
    return (
        f'<?xml version="1.0" encoding="UTF-8"?><office:document {names} office:version="1.2" '
        'office:mimetype="application/vnd.oasis.opendocument.spreadsheet">'
        f"<office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
        "</office:document>"
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice was not found: put soffice on PATH")
    folder = tmp_path_factory.mktemp("libreoffice")
    (folder / "book.fods").write_text(flat_document(SHEETS), "utf-8")
    (folder / "words.fods").write_text(flat_document(WORDS), "utf-8")
    return folder


@pytest.fixture(scope="module", params=KINDS)
def book(request, folder):
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", request.param]
    command += ["book.fods", "words.fods"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=300)
    return folder / f"book.{request.param}"


def test_a_formula_is_read_as_its_result(book):
    data = load(book, sheet="formulas")
    assert data.questions["outcome"].to_list() == [1, 0, 1]
    assert data.forecasts["p"].to_list() == pytest.approx([0.7, 0.4, 1 / 3], abs=1e-14)


def test_a_formula_that_gives_text_is_read_or_else_refused(book):
    words = book.with_stem("words")
    if book.suffix == ".xls":  # in which LibreOffice stores 0 for the text
        with pytest.raises(InputError, match=r"words\.xls \(log\), cell C2: .* as \.xlsx"):
            load(words)
    else:
        questions = load(words).questions.select("question", "outcome")
        assert questions.rows() == [("Hail", 1), ("Rain 2025", 0), ("Fog", None)]


@pytest.mark.parametrize("options", [{}, {"unit": "percent"}])
def test_a_percent_cell_keeps_its_unit_beside_a_bare_number(book, options):
    data = load(book, sheet="percent", **options)
    assert data.forecasts["p"].to_list() == pytest.approx([0.7, 0.4, 0.005, 1, 0.6])


def test_an_error_cell_is_named_and_never_taken_for_a_blank(book):
    with pytest.raises(InputError) as error:
        load(book, sheet="errors")
    places = [(problem.row, problem.column) for problem in error.value.problems]
    assert places == [(5, "probability"), (7, "outcome"), (10, "probability")]
    assert error.value.problems[0].value == "#DIV/0!"
    data = load(book, sheet="errors", skip_invalid=True)
    assert (brier(data), data.counts.excluded["invalid"]) == (pytest.approx(0.125), 3)


def test_a_lookup_that_finds_nothing_leaves_its_question_open(book):
    assert load(book, sheet="lookup").questions["outcome"].to_list() == [1, None]


def test_a_date_keeps_what_its_format_hides(book):
    times = load(book, sheet="dates").forecasts["time"].to_list()
    assert times == [datetime(2025, 2, day, 18, 30, tzinfo=UTC) for day in (1, 2)]
