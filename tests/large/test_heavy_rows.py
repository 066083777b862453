"""Rows of long text or many classes count for what they weigh, and are never all held at once."""

import json

import numpy as np
import polars as pl
import pytest

import brierkit as bk
from brierkit.large import chunks, columnar
from brierkit.readers.files import sources

ROWS, CLASSES = 150, 110
ROOM = {"rows_in_memory": 10_000}  # far more than the rows, but less than they weigh


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def classes():
    """Probabilities, outcomes, and their Brier score by its definition."""
    random = np.random.default_rng(0)
    p, outcome = random.dirichlet(np.ones(CLASSES), ROWS), random.integers(CLASSES, size=ROWS)
    return p, outcome, ((p - np.eye(CLASSES)[outcome]) ** 2).sum(axis=1).mean()


def scored_in_parts(source, **options):
    result = bk.score(source, **ROOM, **options)
    assert len(result.source.part_sizes) > 1
    return result


def write_lines(path, rows, **fields):
    """Each forecast is 0.8 on something that happened, so it scores 0.04."""
    with open(path, "w") as file:  # noqa: PTH123
        for number in range(rows):
            print(json.dumps({"id": number, "p": 0.8, "outcome": 1, **fields}), file=file)
    return path


@pytest.mark.parametrize(
    ("rows", "fields"),
    [
        (ROWS, {"reasoning": "why " * 500}),
        (ROWS, {"messages": [{"role": "user", "content": "why " * 500}]}),
        (20, {"messages": [{"role": "user", "content": "x" * chunks.PEEK}]}),
    ],
)
def test_long_lines_are_parsed_a_few_at_a_time_and_unused_text_is_dropped(
    monkeypatch, rows, fields
):
    monkeypatch.setattr("brierkit.large.sampling.SAMPLE_ROWS", 200)
    parse, sizes = sources.parse_json, []

    def watched(name, content):
        sizes.append(content.count(b'"outcome"'))
        return parse(name, content)

    monkeypatch.setattr(sources, "parse_json", watched)
    result = scored_in_parts(write_lines("a.jsonl", rows, **fields))
    assert result.rows.select("n", "score").row(0) == pytest.approx((rows, 0.04))
    assert max(sizes) < rows
    assert result.source.in_memory().forecast_columns.estimated_size() < 100 * rows


def test_long_text_that_an_option_names_is_kept():
    result = scored_in_parts(write_lines("a.jsonl", ROWS, prompt="why " * 500), by="prompt")
    assert result.rows.select("prompt", "n").rows() == [("why " * 500, ROWS)]


def test_long_titles_are_cut_short():
    result = scored_in_parts(write_lines("a.jsonl", ROWS, text="x" * 2000), columns="title=text")
    assert set(result.source.questions["title"]) == {"x" * 1000}


def test_long_text_weighs_in_parquet_too():
    rows = pl.DataFrame({"id": range(ROWS)}).with_columns(p=0.8, outcome=1, note=pl.lit("x" * 8000))
    rows.write_parquet("a.parquet")
    assert scored_in_parts("a.parquet").rows["score"].item() == pytest.approx(0.04)


@pytest.mark.parametrize("form", ["parquet", "ipc", "ndjson"])
def test_a_list_counts_as_its_items(classes, form):
    p, outcome, expected = classes
    table = pl.DataFrame({"probabilities": p.tolist(), "outcome": outcome})
    getattr(table, f"write_{form}")(f"a.{form}")
    result = scored_in_parts(f"a.{form}")
    assert result.rows["score"].item() == pytest.approx(expected)
    assert result.source.questions["options"].to_list() == [list(map(str, range(CLASSES)))] * ROWS


@pytest.mark.parametrize("as_list", [True, False])
def test_a_heavy_row_group_is_decoded_once(classes, monkeypatch, as_list):
    p, outcome, expected = classes
    names = ["p"] if as_list else [f"c{number}" for number in range(CLASSES)]
    table = pl.DataFrame({"p": p.tolist()}) if as_list else pl.DataFrame(p, schema=names)
    table.with_columns(outcome=outcome).write_parquet("a.parquet")
    monkeypatch.setattr(columnar, "HEAVY_ROW_GROUP", 10_000)
    monkeypatch.setattr(columnar, "COPY_WEIGHT", 7_000)
    monkeypatch.setattr(pl.LazyFrame, "slice", None)  # which would decode it for every piece
    result = scored_in_parts("a.parquet", columns=f"p={','.join(names)}")
    assert result.rows.select("n", "score").row(0) == pytest.approx((ROWS, expected))


def test_questions_keep_their_own_options():
    lengths = [CLASSES] * (ROWS - 1) + [CLASSES // 2]
    vectors = [[1 / length] * length for length in lengths]
    pl.DataFrame({"p": vectors, "outcome": 0}).write_parquet("a.parquet")
    result = scored_in_parts("a.parquet")
    assert sorted(result.source.questions["options"].list.len()) == sorted(lengths)
    assert result.rows["score"].item() == pytest.approx(np.mean([1 - 1 / n for n in lengths]))


def test_a_damaged_list_column_is_named(classes, tmp_path):
    pl.DataFrame({"p": classes[0].tolist(), "outcome": 0}).write_parquet("a.parquet")
    content = (tmp_path / "a.parquet").read_bytes()
    (tmp_path / "a.parquet").write_bytes(content[:4] + bytes(1000) + content[1004:])
    with pytest.raises(bk.InputError, match=r"a\.parquet is a damaged"):
        bk.score("a.parquet")
