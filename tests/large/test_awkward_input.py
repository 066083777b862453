"""What only the whole of an input shows is seen though it is read in parts."""

import gzip
import json

import polars as pl
import pytest

import brierkit as bk
from brierkit.large import chunks, sampling

ROWS = 3000
NUMBER = pl.col("question")
# Each forecast is 0.8 on something that happened, so it scores 0.04.
PLAIN = pl.DataFrame({"question": range(ROWS)}).with_columns(p=0.8, outcome=1)


@pytest.fixture(autouse=True)
def small_scale(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(chunks, "PEEK", 2**10)
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 200)


@pytest.fixture
def write(tmp_path):
    def write(name, lines):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return name

    return write


def read(source, **options):
    data = bk.read(source, rows_in_memory=1000, **options)
    assert len(data.part_sizes) > 1
    return data


def assert_all_scored(data, questions=ROWS):
    assert bk.score(data).rows.select("n", "score").row(0) == pytest.approx((questions, 0.04))


@pytest.mark.parametrize("usual", ["x", '"two\nlines, ""quoted"""'])
def test_a_stray_quotation_mark_opens_no_cell(write, usual):
    notes = ['a 5" disk' if n % 700 == 5 else usual for n in range(ROWS)]
    assert_all_scored(read(write("a.csv", ["note,p,outcome", *(f"{n},0.8,1" for n in notes)])))


def test_a_broken_line_has_its_number_in_the_file(write):
    lines = [json.dumps(row) for row in PLAIN.to_dicts()]
    lines[2899] = "{oops"
    with pytest.raises(bk.InputError, match="line 2900,"):
        read(write("a.jsonl", lines))


def test_one_file_may_be_in_percent():
    PLAIN.write_csv("a.csv")
    PLAIN.with_columns(NUMBER + ROWS, p=80).write_csv("b.csv")
    assert_all_scored(read(["a.csv", "b.csv"], skip_invalid=True), 2 * ROWS)
    assert_all_scored(read(["a.csv", "b.csv"], where="p=80"))


def test_slips_among_many_fractions_are_invalid_rows():
    p = (NUMBER + 1) / (ROWS + 1) + (NUMBER % 5 < 2)
    PLAIN.with_columns(p=p).write_parquet("a.parquet")
    assert read("a.parquet", skip_invalid=True).counts.excluded == {"invalid": 1200}


def test_ids_that_were_saved_as_decimals_find_their_questions():
    PLAIN.drop("outcome").write_csv("a.csv")
    PLAIN.select(NUMBER.cast(float), "outcome").write_csv("q.csv")
    assert_all_scored(read("a.csv", questions="q.csv"))


def test_a_questions_table_in_another_order_and_under_another_header():
    PLAIN.select("p", qid=pl.format("k{}", NUMBER)).write_csv("a.csv")
    PLAIN.reverse().select("outcome", slug=pl.format("k{}", NUMBER)).write_csv("q.csv")
    assert_all_scored(read("a.csv", questions="q.csv"))


def test_keys_that_only_some_records_have(write):
    rows = PLAIN.with_columns(weight=pl.when(NUMBER == 2990).then(2)).to_dicts()
    for row in rows[:1500]:
        row["outcome"] = None
    lines = [json.dumps({k: v for k, v in row.items() if v is not None}) for row in rows]
    data = read(write("a.jsonl", lines))
    assert data.questions["weight"].sum() == ROWS + 1
    assert_all_scored(data, 1500)


def test_late_rows_show_that_a_column_is_no_side():
    p = pl.when(NUMBER > 2500).then(0.2).otherwise(0.8)
    PLAIN.with_columns(prediction=pl.lit("no"), p=p).write_csv("a.csv")
    assert "side" not in read("a.csv").roles


def test_files_on_the_same_questions_are_forecasters_in_any_order(tmp_path):
    for folder, rows in (("a", PLAIN), ("b", PLAIN.reverse())):
        (tmp_path / folder).mkdir()
        rows.write_parquet(f"{folder}/x.parquet")
    assert read(["a/x.parquet", "b/x.parquet"]).forecasters.to_list() == ["a/x", "b/x"]


def test_totals_and_other_spellings_are_mended(write):
    rows = [f"Will {n % 1500} fall,{'Model A' if n < 1500 else 'b'},0.8,1" for n in range(ROWS)]
    rows[1499], rows[2998] = rows[1499].replace("Model A", "model a"), "will 1498 fall.,b,0.8,1"
    data = read(write("a.csv", ["question,forecaster,p,outcome", *rows, "Total,,0.8,"]))
    assert data.counts.excluded == {"blank": 1}
    assert (data.questions.height, data.forecasters.to_list()) == (1500, ["Model A", "b"])
    assert [n.code for n in data.notes] == ["summary", "respelled_forecaster", "respelled_question"]


def test_an_encoding_is_told_from_the_whole_file(tmp_path):
    names = ["modèle" if n < 1000 else "Zoë" if n % 999 == 1 else "b" for n in range(ROWS)]
    text = PLAIN.with_columns(forecaster=pl.Series(names)).write_csv()
    (tmp_path / "a.csv").write_bytes(text.encode("cp1252"))
    assert set(read("a.csv").forecasters) == set(bk.read("a.csv").forecasters)


def test_a_stated_encoding_applies_to_every_piece(tmp_path):
    text = PLAIN.with_columns(forecaster=pl.lit("Зоя")).write_csv()
    (tmp_path / "a.csv").write_bytes(text.encode("koi8-r"))
    assert read("a.csv", encoding="koi8-r").forecasters.to_list() == ["Зоя"]


def test_a_table_with_no_header_loses_no_row(write):
    path, columns = write("a.csv", ["0.7,1", *["0,1"] * ROWS]), ["p=column 1", "outcome=column 2"]
    data = bk.read(path, columns=columns, rows_in_memory=1000)
    assert (data.counts.rows_read, data.counts.rows_used) == (ROWS + 1, ROWS + 1)


@pytest.mark.parametrize("rows_in_memory", [1000, 10**6])
def test_a_single_class_0_shows_that_classes_count_from_0(rows_in_memory):
    outcome = pl.when(NUMBER == 2777).then(0).otherwise(1)
    PLAIN.with_columns(p=pl.lit([0.0, 1.0, 0.0]), outcome=outcome).write_parquet("a.parquet")
    result = bk.score("a.parquet", rows_in_memory=rows_in_memory)
    assert result.rows["score"].item() == pytest.approx(2 / ROWS)


def test_content_decides_the_format(tmp_path, write):
    PLAIN.write_ipc_stream("stream.arrow")
    PLAIN.write_csv("text.parquet")
    PLAIN.write_parquet("a.parquet")
    (tmp_path / "a.parquet.gz").write_bytes(gzip.compress((tmp_path / "a.parquet").read_bytes()))
    write("document.txt", [json.dumps(PLAIN.to_dicts(), indent=1)])
    write("nested.jsonl", [json.dumps({"outcome": 1, "forecasts": [{"p": 0.8}]})] * ROWS)
    for name in ("stream.arrow", "text.parquet", "a.parquet.gz", "document.txt", "nested.jsonl"):
        assert_all_scored(bk.read(name, rows_in_memory=1000))
