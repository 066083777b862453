"""Any clean table, respelled in any supported way, scores the same."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from readers.support import workbook

import brierkit as bk
from brierkit.readers import Upload

START = datetime(2025, 1, 1, tzinfo=UTC)
CLOSE = START + timedelta(days=50, hours=6)  # the 20th settles the order of day and month
IDS = ["007", "7", "NA", "Will it rain, or snow?", 'the "big" one; maybe', "Café\nopens"]
HEADERS = [
    ["question", "Question ID", "Prediction"],
    ["forecaster", "USER", " Model "],
    ["time", "Timestamp", "Date made"],
    ["p", "Credence", "Your probability"],
    ["outcome", "Resolution", "Did it happen?"],
    ["closes", "Resolve by", "closeTime"],
]
CHANCES = [
    lambda n: n / 1000,
    lambda n: f"{n / 10}%",
    lambda n: f"{n / 10} %".replace(".", ","),
    lambda n: f"{n / 1000:.3f}".replace(".", ","),
    lambda n: f"{n / 1000:.2E}",
    lambda n: f"{n / 10}¢",
]
OUTCOMES = [(0, 1), (False, True), ("No", " YES"), ("lose", "win"), ("✗", "✓")]
TIMES = [
    datetime.isoformat,
    lambda time: time.astimezone(timezone(timedelta(hours=-5))).isoformat(" "),
    lambda time: int(time.timestamp() * 1000),
    *(
        lambda time, form=form: time.strftime(form)
        for form in ["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%b %d, %Y %H:%M"]
    ),
]


@st.composite
def saved(draw, rows):
    def pick(choices):
        return draw(st.sampled_from(choices))

    chance, words, spell = pick(CHANCES), pick(OUTCOMES), pick(TIMES)
    table = [[pick(names) for names in HEADERS]]
    table += [[q, f, spell(t), chance(n), words[y], spell(CLOSE)] for q, f, t, n, y in rows]
    order = draw(st.permutations(range(len(HEADERS))))
    table = [[row[n] for n in order] for row in table]
    kind = pick(["text", "text", "json", "workbook"])
    if kind == "json":
        return json.dumps([dict(zip(table[0], row, strict=True)) for row in table[1:]]).encode()
    table = pick([[], [["Our forecasts, so far"], []]]) + table + pick([[], [[], [""] * 6]])
    if kind == "workbook":
        return workbook({"Sheet1": table})
    text = io.StringIO()
    quoting = pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=pick(",;\t|"), quoting=quoting).writerows(table)
    encodings = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
    return text.getvalue().encode(pick(encodings[:3] if "✓" in words else encodings))


ROW = st.tuples(
    st.sampled_from(IDS), st.sampled_from("ab"), st.integers(0, 999), st.integers(0, 1000)
)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(ROW, min_size=1, max_size=8), st.data())
def test_a_respelled_table_scores_the_same(drawn, data):
    drawn = [(IDS[3], "a", 0, 500), *drawn]
    rows = [(q, f, START + timedelta(hours=h), n, len(q) % 2) for q, f, h, n in drawn]
    clean = [
        {"question": q, "forecaster": f, "time": t, "p": n / 1000, "outcome": y, "closes": CLOSE}
        for q, f, t, n, y in rows
    ]
    expected, found = (
        bk.score(source, every="continuous", per_question=True)
        for source in (clean, Upload("log", data.draw(saved(rows))))
    )
    assert found.counts == expected.counts
    assert found.rows["question"].to_list() == expected.rows["question"].to_list()
    assert found.rows["score"].to_list() == pytest.approx(expected.rows["score"].to_list())
