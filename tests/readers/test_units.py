"""What only a whole table can tell: the unit of each column and entrant, and the decimal mark."""

import io
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from readers.support import brier, load, text, upload, zipped

import brierkit as bk
from brierkit.errors import InputError
from brierkit.large.steps import dialect_evidence
from brierkit.readers import ReadOptions, Upload, parse_probabilities
from brierkit.readers.options import AmbiguityError
from brierkit.readers.parse.cleanup import oldest_first
from brierkit.readers.parse.dialect import infer_dialect
from brierkit.readers.tables import Sheet, Table, stack


def table(**columns):
    sheet = Sheet.of("log.csv", pl.DataFrame(columns, strict=False))
    roles = {
        "p" if name not in ("forecaster", "time", "header") else name: name for name in columns
    }
    return Table.of(sheet, **roles)


def chances(found, **options):
    return infer_dialect(found, ReadOptions(**options)).probabilities(found, "p").values.tolist()


def alternatives(found, **options):
    with pytest.raises(AmbiguityError) as error:
        infer_dialect(found, ReadOptions(**options))
    assert pickle.loads(pickle.dumps(error.value)).alternatives == error.value.alternatives
    return list(error.value.alternatives)


def note(data, code):
    return next(found.message for found in data.notes if found.code == code)


@pytest.mark.parametrize(
    ("header", "cells", "units"),
    [
        ("p", [1, 5, 10], ["percent"]),
        ("p", [1.5, 2.5], ["decimal-odds", "percent"]),
        ("p", [5, 10], ["percent", "decimal-odds"]),
        ("p", [-150, 120], ["american-odds"]),
        ("p", [60, 70, 80, 90, 0.9], ["percent"]),
        ("odds", ["1/4", "5/2"], ["fractional-odds", "fraction"]),
        ("p", ["70%", "1"], ["percent", "fraction"]),
        ("p", ["0.7", "50/50"], ["fraction"]),
        ("p", ["30/70", "0.2"], ["fraction"]),
        ("probability (%)", [0.1, 0.5, 0.2, 1, 0.8], ["fraction", "percent"]),
        ("Chance, 0-100%", [0.1, 0.5], ["fraction", "percent"]),
    ],
)
def test_a_doubtful_unit_comes_with_the_alternatives(header, cells, units):
    assert alternatives(table(**{header: cells})) == [{"unit": unit} for unit in units]


def test_fifty_of_fifty_is_a_count_among_other_counts():
    assert chances(table(p=["50/50", "10/50"])) == [1, 0.2]


def test_under_one_answers_a_header_that_says_percent():
    assert chances(table(**{"Chance (%)": [0.1, 0.5]}), under_one="fraction") == [0.1, 0.5]


def test_a_percent_sign_in_a_threshold_is_no_unit():
    assert chances(table(**{"P(over 3%)": [0.1, 0.5]})) == [0.1, 0.5]


def test_a_small_number_among_percentages_is_named():
    data = text("id,prob,outcome\na,20.5,0\nb,0.5,0\nc,85,1\nd,60.5,1\ne,40,1\n")
    assert brier(data) == pytest.approx((0.205**2 + 0.005**2 + 0.15**2 + 0.395**2 + 0.36) / 5)
    assert "row 3, column 'prob': '0.5' is under 1, and is read as 0.5%" in note(data, "odd_cell")


def test_a_file_of_fractions_is_not_the_small_numbers_of_another():
    rows = "".join(f"{p}.5,1\n" for p in range(50, 60))
    data = load([upload("p,outcome\n" + rows, "a.csv"), upload("p,outcome\n0.2,0\n", "b.csv")])
    assert data.forecasts["p"][-1] == 0.2


ENTRANTS = table(
    forecaster=["Ann", "Ann", "Bob", "bob ", "Cy", "Cy"], p=["90", "10", ".9", ".1", "90%", "10%"]
)


@pytest.mark.parametrize("unit", [None, "percent"])
def test_an_entrant_who_stays_under_one_is_asked_about(unit):
    found = replace(
        ENTRANTS, cells=ENTRANTS.cells.with_columns(pl.col("forecaster").str.to_titlecase())
    )
    assert alternatives(found, unit=unit) == [{"under_one": "fraction"}, {"under_one": "percent"}]
    assert chances(found, unit=unit, under_one="fraction") == [0.9, 0.1] * 3
    assert chances(found, unit=unit, under_one="percent")[2:4] == pytest.approx([0.009, 0.001])


def test_an_entrant_is_known_in_any_spelling():
    assert chances(ENTRANTS, under_one="fraction") == [0.9, 0.1] * 3


def test_one_small_answer_or_small_answers_from_all_are_percent_as_given():
    names = ["Ann", "Ann", "Bob", "Bob"]
    assert chances(table(forecaster=names, p=[90, 10, 0.5, None]), unit="percent")[2] == 0.005
    assert chances(table(forecaster=names, p=[0.5] * 4), unit="percent") == [0.005] * 4


def side_by_side(**columns):
    names = [name for row in zip(*columns.values(), strict=True) for name in columns]
    cells = [cell for row in zip(*columns.values(), strict=True) for cell in row]
    return table(forecaster=names, header=names, p=cells)


def test_each_column_of_forecasts_has_its_own_unit():
    found = side_by_side(a=[0.9, 0.1], b=[80.0, 20.0], c=[5.0, 1.0])
    assert chances(found) == [0.9, 0.8, 0.05, 0.1, 0.2, 0.01]
    assert alternatives(found, unit="percent")[0] == {"under_one": "fraction"}
    assert chances(found, unit="fraction")[0] == 0.9


def test_a_column_of_odds_beside_one_of_probabilities():
    found = side_by_side(model=[0.9, 0.1], book=[1.25, 4.0])
    first = alternatives(found)[0]
    assert first == {"unit": "decimal-odds", "under_one": "fraction"}
    assert chances(found, **first) == [0.9, 0.8, 0.1, 0.25]


@pytest.mark.parametrize(
    ("header", "cells"),
    [("odds", [1.25, 25]), ("Decimal odds", ["1,25", "25"]), ("line", [-400, 2400])],
)
def test_a_reference_column_of_odds(header, cells):
    data = bk.read({"p": [0.9, 0.1], "outcome": [1, 0]})
    column = pl.Series(header, cells, strict=False)
    assert parse_probabilities(column, data).to_list() == pytest.approx([0.8, 0.04])


def test_a_reference_that_may_be_odds_or_percent_is_asked_about():
    column, log = pl.Series("book", [1.25, 2.5, 25]), {"p": [0.9], "outcome": [1]}
    with pytest.raises(AmbiguityError, match="--reference-unit decimal-odds or percent"):
        parse_probabilities(column, bk.read(log))
    data = bk.read(log, reference_unit="decimal-odds")
    assert parse_probabilities(column, data).to_list() == pytest.approx([0.8, 0.4, 0.04])


def test_a_reference_with_every_options_odds_loses_its_margin():
    odds = pl.Series("odds", [[1.25, 2.5], None])
    found = parse_probabilities(odds, bk.read({"p": [0.9], "outcome": [1]})).to_list()
    assert found == [pytest.approx([2 / 3, 1 / 3]), None]


def percent_book(number_format, header="p", last=70):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet, shown = book.add_worksheet(), book.add_format({"num_format": number_format})
        sheet.write_row("B1", ["outcome", header])
        sheet.write_column("B2", [1, 1, 1])
        sheet.write_column("C2", [0.07, 0.125], shown)
        sheet.write("C4", last)
    return Upload("a.xlsx", buffer.getvalue())


@pytest.mark.parametrize("unit", [None, "percent"])
@pytest.mark.parametrize("number_format", ["0%", "0.0%"])
def test_a_cell_formatted_as_percent_is_never_rescaled(number_format, unit):
    data = load(percent_book(number_format), unit=unit)
    assert data.forecasts["p"].to_list() == [0.07, 0.125, 0.7]
    assert "row 4, column 'p': '70' has no percent sign" in note(data, "odd_cell")


def test_formats_answer_a_header_that_says_percent():
    assert load(percent_book("0%", "Chance (%)", None)).forecasts["p"].to_list() == [0.07, 0.125]
    quoted = load(percent_book('0.0"%"'), unit="percent")
    assert quoted.forecasts["p"].to_list() == pytest.approx([0.0007, 0.00125, 0.7])


def test_percentages_and_errors_in_an_open_document():
    def book(cell):
        word = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        rows = [word.format("outcome") + word.format("p"), word.format("yes") + cell]
        body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        members = {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f'<table:table table:name="Log">{body}</table:table>',
        }
        return Upload("a.ods", zipped(members))

    cell = "<table:table-cell office:value-type={}><text:p>{}</text:p></table:table-cell>"
    percent = book(cell.format('"percentage" office:value="0.07"', "7%"))
    assert load(percent, unit="percent").forecasts["p"].to_list() == [0.07]
    error = '"string" office:string-value="" calcext:value-type="error"'
    with pytest.raises(InputError, match="#REF!"):
        load(book(cell.format(error, "#REF!")))


def test_a_dot_beside_decimal_commas_marks_thousands():
    rows = "q;0,1;700;{0}\nq;0,5;800;{0}\nq;0,9;950;{0}\n"
    for typed, meant in (("1.100", 1100), ("1.15", 1.15)):
        data = text("question;quantile;value;outcome\n" + rows.format(typed))
        assert data.questions["outcome"].to_list() == [meant]


@pytest.mark.parametrize("row", ["Total,0.9,0", "Total,0.5,no", "Average,0.5,0"])
def test_a_forecast_called_total_sums_nothing(row):
    data = text(f"question,p,outcome\nMoneyline,0.9,1\nSpread,0.1,0\n{row}\n")
    assert (data.counts.rows_used, data.counts.excluded) == (3, {})


def verdict(found, options):
    try:
        return infer_dialect(found, ReadOptions(**options))
    except InputError as error:
        return str(error), getattr(error, "alternatives", None)


ROW = st.tuples(
    st.sampled_from(["Ann", "Bob", "Cy"]),
    st.sampled_from(["0", "1", ".2", ".5", ".9", "5", "20.5", "60", "70", "80", "9%", "1/4", "x"]),
    st.sampled_from(["01/02/2025", "13/02/2025", "02/13/2025", "1.2.25", "2025-01-02", None]),
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(ROW, min_size=2, max_size=25), st.sampled_from([{}, {"unit": "percent"}]))
def test_chunks_are_settled_as_the_whole_is(rows, options):
    names, cells, dates = map(list, zip(*rows, strict=True))
    whole = table(forecaster=names, p=cells, time=pl.Series(dates, dtype=pl.String))
    chunks = [
        dialect_evidence(whole.take(part), ()) for part in np.array_split(np.arange(len(rows)), 2)
    ]
    merged = replace(whole, cells=stack([c.cells for c in chunks]), own=pl.DataFrame())
    assert verdict(merged, options) == verdict(whole, options)


def test_chunks_of_many_values_choose_the_same_few():
    whole = table(p=np.random.default_rng(1).uniform(0, 100, 20_000))
    chunks = [dialect_evidence(whole.take(part), ()) for part in np.split(np.arange(20_000), 4)]
    merged = replace(whole, cells=stack([c.cells for c in chunks]), own=pl.DataFrame())
    assert len(merged) < 2_100
    assert verdict(merged, {}) == verdict(whole, {})
    assert verdict(whole, {}).unit == "percent"


@pytest.mark.parametrize("close", ["9999-12-31", "9999-12-31 23:00"])
def test_the_last_date_stays_within_the_calendar_in_any_zone(close):
    data = text(f"p,outcome,closes\n0.7,1,{close}\n", timezone="America/New_York")
    assert data.questions["closes"][0].isoformat() == "9999-12-31T23:59:59.999999+00:00"


@pytest.mark.parametrize(
    ("rows", "standing"),
    [
        ("b,03,0.5 a,02,0.9 a,02,0.2 c,01,0.5", 0.9),
        ("c,01,0.5 a,02,0.9 a,02,0.2 b,03,0.5", 0.2),
        ("a,02,0.9 a,02,0.2 a,01,0.4 b,03,0.5 b,01,0.5", 0.9),  # newest first in each question
        ("b,05,0.5 b,06,0.5 a,01,0.4 a,02,0.9 a,02,0.2", 0.2),
        ("a,02,0.9 a,02,0.2", 0.2),
    ],
)
def test_the_newer_of_two_forecasts_on_one_date_comes_last(rows, standing):
    lines = [row.replace(",", ",2025-01-", 1) + f",1,{row[-3:]}" for row in rows.split()]
    data = text("question,time,p,outcome,copy\n" + "\n".join(lines), keep_row_order=True)
    for found in (oldest_first(data), oldest_first(oldest_first(data))):
        tied = found.forecasts.filter(pl.col("time").dt.day() == 2)
        assert tied["p"][-1] == standing
        assert found.forecast_columns["copy"].cast(float).equals(found.forecasts["p"])
