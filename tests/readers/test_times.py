"""Dates and times as people type them."""

from datetime import UTC, date, datetime, timedelta

import pytest
from readers.support import load, text

import brierkit as bk
from brierkit.errors import InputError, UsageError
from brierkit.readers import parse_moment

NOON = datetime(2025, 3, 14, 12, tzinfo=UTC)
MIDNIGHT = datetime(2025, 3, 14, tzinfo=UTC)


def dated(*cells, role="time", **options):
    return load({"p": [0.5] * len(cells), "outcome": [1] * len(cells), role: cells}, **options)


SPELLINGS = {
    NOON: [
        *("2025-03-14T12:00:00Z", "2025-03-14 12:00", "2025-03-14T12:00:00.000"),
        *("2025-03-14 14:00:00+02:00", "2025-03-14 07:00:00 -0500", "2025-03-14 12:00:0"),
        *("3/14/2025 12:00:00 PM", "14/03/25 12:00", "14.03.2025, 12:00", "2025/03/14 12:00"),
        *("2025/03/14 2:00:00 PM GMT+2", "March 14, 2025 at 8:00 am EDT", "14 Mar 2025 12:00 UTC"),
        *("Fri, 14 Mar 2025 12:00:00 +0000", "Fri Mar 14 2025 13:00:00 GMT+0100 (Central Time)"),
        *(1741953600, 1741953600000, "1741953600", 45730.5, "45730,5", NOON),
        NOON.replace(tzinfo=None),
    ],
    MIDNIGHT: [
        *("2025-03-14", " 2025-3-14 ", "3/14/25", "14.3.2025", "14-Mar-25", "Mar142025"),
        *("March 14th, 2025", "Friday, 14 March 2025", 45730, 20250314, date(2025, 3, 14)),
    ],
}


@pytest.mark.parametrize(
    ("cell", "expected"), [(cell, time) for time, cells in SPELLINGS.items() for cell in cells]
)
def test_a_time(cell, expected):
    data = dated(cell)
    assert data.forecasts["time"][0] == expected
    assert data.bare_dates == (expected == MIDNIGHT)


def test_spellings_mix_in_one_column():
    cells = [cell for cell in SPELLINGS[NOON] if not str(cell).startswith("3/")]
    assert set(dated(*cells).forecasts["time"]) == {NOON}


@pytest.mark.parametrize(
    "cell",
    [
        "March 2025",
        "March 14",
        "2025",
        "12:00",
        "2025-02-30",
        "2025-14-03",
        "soon",
        "7",
        "3 May 2025 10:00 XYZ",
    ],
)
def test_a_partial_or_impossible_date_is_refused(cell):
    with pytest.raises(InputError, match="row 2, column 'time'"):
        dated("2025-01-01", cell)


def test_a_bare_date_closes_at_the_end_of_its_local_day():
    closes = dated("2025-03-09", "2025-03-09 00:00", role="closes", timezone="america/new_york")
    assert closes.questions["closes"].to_list() == [
        datetime(2025, 3, 10, 3, 59, 59, 999999, UTC),  # summer time began that day
        datetime(2025, 3, 9, 5, tzinfo=UTC),
    ]


def test_a_zone_applies_only_to_times_without_one():
    data = dated("2025-03-14 13:00", "2025-03-14T12:00Z", 1741953600, timezone="Europe/Paris")
    assert set(data.forecasts["time"]) == {NOON}
    with pytest.raises(UsageError, match="--timezone"):
        dated(NOON, timezone="Mars")


def test_one_date_settles_the_order_for_the_table():
    data = text("p,outcome,time,closes\n.5,1,01/02/2025,13/02/2025\n")
    assert data.forecasts["time"][0].month == 2
    assert not data.notes


def test_both_orders_in_one_table_are_refused():
    with pytest.raises(InputError, match="both orders"):
        dated("13/02/2025", "02/13/2025")
    with pytest.raises(InputError, match="row 1"):
        dated("13/02/2025", month_first=True)


def test_an_unsettled_order_is_refused_only_where_it_matters():
    assert [note.code for note in dated("01/02/2025").notes] == ["date_order"]
    updates = "question,p,outcome,time\nq,.5,1,01/02/2025\nq,.9,1,02/01/2025\n"
    late_one_way = "p,outcome,time,closes\n.5,1,01/02/2025,02/01/2025\n"
    for log in (updates, late_one_way):
        with pytest.raises(InputError, match="--day-first or --month-first"):
            text(log)
        assert text(log, day_first=True).forecasts["time"][0].month == 2


def test_dates_half_rewritten_by_a_spreadsheet_are_refused():
    with pytest.raises(InputError, match="damaged by a spreadsheet"):
        dated("2009/1/24", "12/31/24", "2001/2/25")
    assert dated("2024-09-01", "12/31/24").forecasts.height == 2


def test_a_date_and_a_clock_in_two_columns():
    assert text("Date,Time,p,outcome\n14/03/2025,12:00,.5,1\n").forecasts["time"][0] == NOON


def test_a_blank_time_is_allowed_only_alone():
    log = "question,time,p,outcome\na,2025-01-01,.5,1\n{},,.6,1\n"
    assert text(log.format("b")).forecasts["time"].null_count() == 1
    with pytest.raises(InputError, match="row 3, column 'time'"):
        text(log.format("a"))


def test_a_moment():
    assert parse_moment("2025-03-14T12:00Z", "Asia/Tokyo") == NOON
    assert parse_moment("2025-03-14", "UTC") == datetime(2025, 3, 14, 23, 59, 59, 999999, UTC)
    assert not any(parse_moment(other, "UTC") for other in ["24h", "50%", "01/02/2025", "45730"])


DAYS = [date(2024, 11, 20) + timedelta(days) for days in range(420)]
SHAPES = {
    "a daily series": (DAYS[:60], {}),
    "updates": (DAYS[5::-1], {"question": [*"aabbcc"]}),
    "models matched by the day": (DAYS * 2, {"model": ["one"] * 420 + ["two"] * 420}),
}


@pytest.mark.parametrize("month", ["%m", "%b"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_year_a_month_and_a_day_are_read_as_one_date(shape, month):
    days, others = SHAPES[shape]
    rows = range(len(days))
    log = others | {"p": [(row * 7 % 9 + 1) / 10 for row in rows]}
    log["outcome"] = [int(row // 2 % 7 in (0, 3)) for row in rows]
    parts = {"Year": "%Y", "Month": month, "Day": "%-d"}
    apart = {name: [day.strftime(part) for day in days] for name, part in parts.items()}
    one, three = bk.score(log | {"date": days}), bk.score(log | apart)
    assert three.protocol.columns["time"] == "Year+Month+Day"
    assert three.rows.equals(one.rows)


def test_a_year_a_month_and_a_day_that_make_no_date_are_left_alone():
    log = {"year": [2024, 2024], "month": [1, 2], "day": ["Mon", "Tue"]}
    assert "time" not in load(log | {"p": [0.7, 0.2], "outcome": [1, 0]}).roles
