"""Bands, expressions and merged spellings in --by, in memory and in parts alike."""

import csv
import unicodedata

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import brierkit as bk
from brierkit.engine.variables import Bands, value_counts

CITIES = ["City", "CITY", "City ", "City.", "Genève", unicodedata.normalize("NFD", "Genève")]
# Two forecasters on 24 questions. Volume and city describe a question; effort varies within one.
ROWS = [
    {
        "question": f"q{n}",
        "forecaster": name,
        "p": (7 * n + 3 * who) % 10 / 10,
        "outcome": int(n % 3 == 0),
        "volume": 500 * n,
        "city": CITIES[(n + who) % 4] if n < 16 else CITIES[4 + n % 2],
        "effort": n + 24 * who,
        "team": ["Red", "RED"][n % 3 == 0] if who else "Blue",
        "dry": n / 40,
    }
    for n in range(24)
    for who, name in enumerate(["ann", "bo"])
]


@pytest.fixture(scope="module", params=["in memory", "in parts"])
def data(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("groups") / "log.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ROWS[0])
        writer.writeheader()
        writer.writerows(ROWS)
    read = bk.read(path, rows_in_memory=12 if request.param == "in parts" else None)
    assert (read.stored is not None) == (request.param == "in parts")
    return read


def literal_scores(label):
    losses = {}
    for row in ROWS:
        key = (label(row), row["forecaster"])
        losses.setdefault(key, []).append((row["p"] - row["outcome"]) ** 2)
    return {key: pytest.approx(sum(some) / len(some)) for key, some in losses.items()}


def band(value, edges, labels):
    return labels[sum(value >= edge for edge in edges)]


THIRDS = ["under 4,000", "4,000 to 8,000", "8,000 or more"]
GIVEN = ["under 1,000", "1,000 to 10,000", "10,000 or more"]
EFFORT = ["under 16", "16 to 32", "32 or more"]


@pytest.mark.parametrize(
    ("by", "label"),
    [
        ("volume:3", lambda row: band(row["volume"], [4000, 8000], THIRDS)),
        ("volume:1000,10000", lambda row: band(row["volume"], [1000, 10000], GIVEN)),
        ("volume / 1000:2.5", lambda row: "under 2.5" if row["volume"] < 2500 else "2.5 or more"),
        ("effort:3", lambda row: band(row["effort"], [16, 32], EFFORT)),
        ("volume > 3000", lambda row: row["volume"] > 3000),
        ("effort in (1, 2, 30)", lambda row: row["effort"] in (1, 2, 30)),
        ("city", lambda row: "City" if row["volume"] < 8000 else "Genève"),
        ("team", lambda row: "Blue" if row["forecaster"] == "ann" else "Red"),
    ],
)
def test_each_group_scores_its_own_rows(data, by, label):
    rows = bk.score(data, by=by).rows
    scores = {(row[by], row["forecaster"]): row["score"] for row in rows.to_dicts()}
    assert scores == literal_scores(label)


def test_bands_are_in_rising_order_and_can_precede_another_column(data):
    result = bk.score(data, by="volume:1000,10000,city", pooled=True)
    assert result.protocol.by == ("volume:1000,10000", "city")
    assert result.rows["volume:1000,10000"].unique(maintain_order=True).to_list() == GIVEN


def test_spellings_within_a_question_still_describe_the_question(data):
    result = bk.compare(data, by="city")
    assert result.rows.select("city", "n").rows() == [("City", 16), ("Genève", 8)]
    assert "respelled_label" in [note.code for note in result.notes]


@pytest.mark.parametrize(
    ("reference", "chance"),
    [("1 - dry", lambda row: 1 - row["dry"]), ("effort / 50", lambda row: row["effort"] / 50)],
)
def test_a_reference_may_be_an_expression(data, reference, chance):
    own = [row for row in ROWS if row["forecaster"] == "bo"]
    expected = sum((chance(row) - row["outcome"]) ** 2 for row in own) / len(own)
    rows = bk.score(data, reference=reference, forecaster="bo").rows
    assert rows["reference_score"].to_list() == [pytest.approx(expected)]


@pytest.mark.parametrize(
    ("by", "words"),
    [
        ("volume:1000", "'volume:1000.0'"),
        ("volume:5,1", "rising order"),
        ("city:3", "does not hold numbers"),
        ("size:3", "'size' is not a column"),
        ("volume > size", "no column 'size'"),
    ],
)
def test_a_mistake_is_named(data, by, words):
    with pytest.raises(bk.UsageError, match=words):
        bk.score(data, by=by)


def test_equal_counts_are_of_resolved_questions_and_blanks_stand_apart():
    table = {
        "p": [0.5] * 9,
        "outcome": [1, 0, 1, 0, 1, None, None, None, None],
        "volume": [1, 2, 3, 4, None, 50, 60, 70, 80],
    }
    rows = bk.score(table, by="volume:2").rows
    assert rows.select("volume:2", "n").rows() == [("under 3", 2), ("3 or more", 2), (None, 1)]


@given(st.lists(st.integers(0, 30), min_size=1, max_size=60), st.integers(2, 8))
def test_no_band_is_empty_and_distinct_values_are_shared_equally(values, count):
    series = pl.Series(values)
    bands = Bands.of_equal_count(value_counts(series), count)
    sizes = bands.label(series).value_counts()["count"]
    assert min(2, len(set(values))) <= len(sizes) == len(bands.labels) <= count
    distinct = series.unique()
    sizes = Bands.of_equal_count(value_counts(distinct), count).label(distinct).value_counts()
    assert sizes["count"].max() - sizes["count"].min() <= 1
