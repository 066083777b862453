"""Probabilities and outcomes as people type them."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from readers.support import load, text, upload

from brierkit.errors import InputError
from brierkit.readers import parse_probabilities


def chances(*cells, header="p", **options):
    return load({header: list(cells), "outcome": ["yes"] * len(cells)}, **options)


def codes(data):
    return [note.code for note in data.notes]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *((cell, 0.7) for cell in ["0.7", ".7", "0,7", " 70 % ", "70¢", "$0.70", "7e-1", "~70%"]),
        ("0.50%", 0.005),
        ("12,5 %", 0.125),
        ("0,125", 0.125),
        ("6.00E-05", 0.00006),
        ("1:20", 1 / 21),
        ("1 in 4", 0.25),
        ("1/4", 0.25),
        ("1%", 0.01),
    ],
)
def test_a_probability(cell, expected):
    assert chances(cell, "0.2").forecasts["p"].to_list() == pytest.approx([expected, 0.2])


@pytest.mark.parametrize(
    "cell", ["likely", "-0.1", "1.0000001", "101%", "inf", "60-70%", "5/2", "0.5.1", True, "7 0%"]
)
def test_what_is_no_probability_is_named(cell):
    with pytest.raises(InputError) as error:
        chances(0.1, 0.2, cell, 0.3)
    [problem] = error.value.problems
    assert (problem.row, problem.column, problem.value) == (3, "p", str(cell))


def test_a_bound_is_read_and_noted():
    data = chances(">99%", "<1%", "50%")
    assert data.forecasts["p"].to_list() == [0.99, 0.01, 0.5]
    assert codes(data) == ["bounds"]


def test_bare_percentages_are_noted():
    data = chances(1, 0, 70, ">99")
    assert data.forecasts["p"].to_list() == [0.01, 0, 0.7, 0.99]
    assert "percent" in codes(data)


def test_a_header_can_say_percent():
    assert chances(5, 10, header="Chance (%)").forecasts["p"].to_list() == [0.05, 0.1]


@pytest.mark.parametrize("cells", [(1, 5, 10), (0.5, 70), (0, 1, 50, 101), (1.5, 2.5)])
def test_an_unclear_unit_is_never_skipped_past(cells):
    with pytest.raises(InputError, match="--unit"):
        chances(*cells, skip_invalid=True)


def test_a_unit_spares_cells_that_carry_their_own():
    assert chances("0.5", "70%", unit="percent").forecasts["p"].to_list() == [0.005, 0.7]


def test_files_in_different_units_are_each_read_in_their_own():
    files = [upload("p,outcome\n1,1\n70,0\n", "a.csv"), upload("p,outcome\n1,1\n.2,0\n", "b.csv")]
    assert load(files).forecasts["p"].to_list() == [0.01, 0.7, 1, 0.2]


def test_single_precision_means_what_was_typed():
    frame = pl.DataFrame({"p": pl.Series([0.7], dtype=pl.Float32), "outcome": [True]})
    assert load(frame).forecasts["p"][0] == 0.7


def test_blanks_are_counted():
    data = chances("0.2", "", None, "N/A", float("nan"))
    assert (data.counts.rows_read, data.counts.excluded) == (5, {"blank": 4})


@pytest.mark.parametrize(
    ("words", "outcome", "status"),
    [
        (["Yes", " TRUE ", "y", "1", "1.0", "1,00", "Win", "✓", "✔️", "100%"], 1, "resolved"),
        (["no", "False", "N", "0", "lose", "Loss", "✗", "❌"], 0, "resolved"),
        (["", "pending", "N/A", "TBD", "?"], None, "unresolved"),
        (["void", "Ambiguous", "0.5", "cancelled"], None, "annulled"),
    ],
)
def test_outcome_words(words, outcome, status):
    questions = load({"p": [0.6] * len(words), "outcome": words}).questions
    assert set(questions.select("outcome", "status").rows()) == {(outcome, status)}


@pytest.mark.parametrize("word", ["missed", "2", "-1", "0.7", "x"])
def test_other_outcomes_are_never_guessed(word):
    with pytest.raises(InputError, match="--yes, --no or --annulled"):
        load({"p": [0.6, 0.2], "outcome": ["1", word]})
    assert load({"p": [0.6], "outcome": [word]}, no=word).questions["outcome"][0] == 0


@pytest.mark.parametrize("log", ["p,outcome\n.8,right\n{},wrong\n", "p,Correct?\n.8,y\n{},n\n"])
def test_right_and_wrong_need_a_verdict_only_under_a_half(log):
    def outcomes(p, **options):
        return text(log.format(p), **options).questions["outcome"].to_list()

    assert outcomes(0.6) == [1, 0]
    assert outcomes(0.1, verdict="happened") == [1, 0]
    assert outcomes(0.1, verdict="correct") == [1, 1]
    with pytest.raises(InputError, match="--verdict"):
        outcomes(0.1)


def test_confidence_is_in_the_side_picked():
    log = "Question,Prediction,Confidence,{}\na,No,80%,{}\nb,Yes,60%,{}\n"
    happened = text(log.format("Outcome", "No", "No"))
    judged = text(log.format("Correct?", "Yes", "No"), verdict="correct")
    for data in (happened, judged):
        assert data.forecasts["p"].to_list() == pytest.approx([0.2, 0.6])
        assert data.questions["outcome"].to_list() == [0, 0]


def test_a_comma_in_a_number_goes_by_the_other_numbers():
    def weights(*cells):
        table = {"p": [0.5] * len(cells), "outcome": [1] * len(cells), "weight": cells}
        return load(table).questions["weight"].to_list()

    assert weights("1,234", "0,5") == [1.234, 0.5]
    assert weights("1,234", "0.5") == [1234, 0.5]
    assert weights("1.234,5", "2.000") == [1234.5, 2000]
    with pytest.raises(InputError, match="not clearly a number"):
        weights("1,234", "2")


def test_a_reference_column():
    data = chances(0.5)
    assert parse_probabilities(pl.Series(["70%", "", "0,2"]), data).to_list() == [0.7, None, 0.2]
    assert parse_probabilities(pl.Series([1, 70]), data).to_list() == [0.01, 0.7]
    lists = parse_probabilities(pl.Series(["[0.2, 0.8]", None]), data)
    assert lists.to_list() == [[0.2, 0.8], None]
    with pytest.raises(InputError, match="row 9, column 'market': 'high'"):
        parse_probabilities(pl.Series("market", ["0.1", "high"]), data, pl.Series([8, 9]))
    with pytest.raises(InputError, match="'high' is not a probability, on '1'"):
        parse_probabilities(pl.Series("market", ["high"]), data)


CELL = st.text("0123456789.,%¢-+:/eE<>[]{} TZ\0é٣", max_size=12) | st.text(max_size=6)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.lists(st.tuples(CELL, CELL, CELL), min_size=1, max_size=4))
def test_any_cells_are_counted_and_spoil_no_valid_row(rows):
    valid = [("0.25", "yes", "2025-03-01"), ("0.75", "no", "2025-03-02")]
    roles = ["p", "outcome", "time"]
    records = [dict(zip(roles, row, strict=True)) for row in valid + rows]
    named = tuple(f"{role}={role}" for role in roles)
    data = load(records, columns=named, unit="fraction", day_first=True, skip_invalid=True)
    assert data.counts.rows_read == len(records)
    assert data.counts.rows_used == data.forecasts.height
    assert {0.25, 0.75} <= set(data.forecasts["p"])
