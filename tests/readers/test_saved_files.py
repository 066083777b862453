"""Files as people save them, from their bytes to a score. Each figure is worked out by hand."""

import pytest
from readers.support import brier, load, text, upload

import brierkit as bk
from brierkit.errors import AmbiguousInputError, InputError

ENTRIES = "name,rain,snow\nAnn,90,10\nBob,.9,.1\nCy,90%,10%\n"
KEY = upload("question,outcome\nrain,yes\nsnow,no\n", "key.csv")


@pytest.mark.parametrize("given", [{}, {"unit": "percent"}])
def test_an_entrant_who_wrote_fractions_is_offered_that_reading(given):
    with pytest.raises(AmbiguousInputError, match="Bob") as error:
        text(ENTRIES, questions=KEY, **given)
    offered = error.value.readings[0].options
    assert offered == {"under_one": "fraction"}
    assert brier(text(ENTRIES, questions=KEY, **given, **offered)) == pytest.approx(0.01)


def test_an_entrant_who_wrote_fractions_is_found_in_a_large_file(tmp_path):
    rows = [f"q{n},Ann,80,1" for n in range(3000)] + ["q1,Bob,.8,1"]
    lines = ["question,forecaster,p,outcome", "q0,Bob,.8,1", *rows]
    (path := tmp_path / "log.csv").write_text("\n".join(lines) + "\n")
    with pytest.raises(InputError, match="Bob"):
        bk.read(path, rows_in_memory=1000)
    result = bk.score(path, rows_in_memory=1000, under_one="fraction")
    assert result.rows["score"].to_list() == pytest.approx([0.04, 0.04])


def test_models_side_by_side_in_different_units():
    data = text("id,elm_prob,oak_prob,outcome\na,0.9,90,1\nb,0.1,10,0\nc,0.9,90,1\n")
    assert len(data.forecasters) == 2
    assert brier(data) == pytest.approx(0.01)


def test_probabilities_beside_odds_as_the_reference():
    result = bk.score(upload("p,odds,outcome\n0.9,1.25,1\n0.1,5,0\n"), reference="odds")
    assert result.rows.select("score", "skill").row(0) == pytest.approx((0.01, 1 - 0.01 / 0.04))


def test_a_header_that_says_percent_over_small_numbers():
    log = "probability (%),outcome\n0.1,no\n0.5,no\n0.2,no\n1,no\n0.8,no\n"
    with pytest.raises(AmbiguousInputError) as error:
        text(log)
    assert {"unit": "percent"} in [reading.options for reading in error.value.readings]
    assert brier(text(log, unit="percent")) == pytest.approx(0.0000388)


def test_the_upper_of_two_forecasts_stands_in_a_log_kept_newest_first():
    log = upload(
        "question,date,p,outcome\nb,2025-01-03,0.9,1\na,2025-01-02,0.9,1\na,2025-01-02,0.2,1\n"
    )
    assert bk.score(log, at="last").rows["score"][0] == pytest.approx(0.01)
    assert bk.score(log, at="last", keep_row_order=True).rows["score"][0] == pytest.approx(0.325)


def test_a_cut_last_row_is_invalid():
    log = "question,outcome,p,notes\na,1,0.9,x\nb,0,0.1,y\nc,1,0."
    with pytest.raises(InputError, match=r"row 4: 'c,1,0\.' has too few cells"):
        text(log)
    assert text(log, skip_invalid=True).counts.excluded == {"invalid": 1}


def test_an_encoding_and_the_note_on_a_guess_reach_the_result():
    source = upload("forecaster,p,outcome\nŁukasz,0.7,1\n", encoding="cp1250")
    assert load(source, encoding="cp1250").forecasters.to_list() == ["Łukasz"]
    assert "encoding" in [note.code for note in load(source).notes]


@pytest.mark.parametrize("rows_in_memory", [1000, 1_000_000])
def test_every_row_of_a_table_with_no_header_is_scored(tmp_path, rows_in_memory):
    (path := tmp_path / "log.csv").write_text("0.5,1\n" + "0,1\n" * 40_000)
    columns = {"p": "column 1", "outcome": "column 2"}
    data = bk.read(path, columns=columns, rows_in_memory=rows_in_memory)
    assert (data.counts.rows_used, data.counts.excluded) == (40_001, {})
