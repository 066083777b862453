"""Refusals and unparsed answers. Expected scores are worked out by hand."""

import polars as pl
import pytest
from pytest import approx
from samples import EXAMPLES

import brierkit as bk
from brierkit.errors import InputError

BINARY = """question,model,p,outcome
a,one,0.9,1
b,one,0.2,0
c,one,0.7,1
a,two,,1
b,two,I cannot say,0
c,two,0.6,1
"""
COLUMNS = """question,model,p_red,p_green,p_blue,outcome
a,one,0.8,0.1,0.1,red
b,one,0.5,0.5,,green
a,two,,,,red
b,two,refused,0.2,0.3,green
"""
ROWS = """question,model,option,p,outcome
a,one,red,0.8,red
a,one,green,0.1,red
a,one,blue,0.1,red
b,one,red,0.5,green
b,one,green,0.5,green
b,one,blue,,green
a,two,,,red
b,two,red,refused,green
b,two,green,0.2,green
b,two,blue,0.3,green
"""


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "run.csv").write_text(text)
        return tmp_path / "run.csv"

    return save


def scores(result):
    return dict(result.rows.select("forecaster", "score").iter_rows())


def test_an_unreadable_answer_stops_the_run_and_names_the_option(saved):
    with pytest.raises(InputError, match="unanswered"):
        bk.score(saved(BINARY))


@pytest.mark.parametrize("options", [{"unanswered": "skip"}, {"skip_invalid": True}])
def test_skipped_answers_are_counted_for_each_model(saved, options):
    result = bk.score(saved(BINARY), **options)
    assert result.unanswered == {"two": 2}
    assert scores(result) == approx({"one": 0.14 / 3, "two": 0.16})
    assert result.counts.rows_used == 4


def test_equal_chances_on_yes_or_no(saved):
    result = bk.score(saved(BINARY + "d,two,,0\n,,,\n"), unanswered="uniform")
    assert result.unanswered == {"two": 3}
    assert scores(result) == approx({"one": 0.14 / 3, "two": (0.75 + 0.16) / 4})


@pytest.mark.parametrize(("text", "p"), [(COLUMNS, "p_red,p_green,p_blue"), (ROWS, "p")])
def test_equal_chances_on_options(saved, text, p):
    result = bk.score(saved(text), unanswered="uniform", scale="0-2", columns={"p": p})
    assert result.unanswered == {"two": 2}
    assert scores(result) == approx({"one": (0.06 + 0.5) / 2, "two": 2 / 3})
    skipped = bk.score(saved(text), unanswered="skip", scale="0-2", columns={"p": p})
    assert skipped.unanswered == {"two": 2}
    assert scores(skipped) == approx({"one": 0.28})


def test_a_blank_pick_beside_a_known_truth_is_unanswered_and_not_open():
    truth = [*"ABCD"] * 5
    picks = pl.DataFrame(
        {
            "question": [f"q{n}" for n in range(20)] * 2,
            "model": ["one"] * 20 + ["two"] * 20,
            "answer": [*truth[:-1], "A", *truth[:17], None, None, None],
            "correct_answer": [*truth[:-1], None] * 2,
            "confidence": [0.9, 0.8] * 19 + [None, 0.8],
        }
    )
    skipped = bk.score(picks)
    assert skipped.unanswered == {"two": 2}
    assert skipped.counts.excluded == {"blank": 2, "unresolved": 2}
    filled = bk.score(picks, unanswered="uniform")
    assert scores(filled)["two"] == approx((9 * 0.01 + 8 * 0.04 + 2 * 0.25) / 19)
    assert bk.compare(picks, unanswered="uniform").rows["n"].to_list() == [19]


@pytest.mark.parametrize("blank", [None, "N/A", "0"])
def test_a_refusal_that_was_never_marked_is_wrong(blank):
    log = {
        "question": [*"abcd"] * 2,
        "model": ["one"] * 4 + ["two"] * 4,
        "correct": ["1", "0", blank, blank, "0", "1", "1", "0"],
        "confidence": ["0.9", "0.6", None, "I refuse"] + ["0.7"] * 4,
    }
    result = bk.score(log, unanswered="uniform")
    assert scores(result) == approx({"one": (0.01 + 0.36 + 0.5) / 4, "two": 0.29})
    assert result.rows["yes_share"].to_list() == [0.25, 0.5]


def test_an_unmarked_answer_and_a_refusal_on_an_open_question_stay_unresolved():
    log = {"correct": ["1", "0", None, "pending"], "confidence": [0.9, 0.6, 0.7, None]}
    assert bk.score(log, unanswered="uniform").counts.excluded == {"unresolved": 2}
    log = {"outcome": [1, 0, None], "p": [0.9, 0.6, None]}
    assert bk.score(log, unanswered="uniform").counts.excluded == {"unresolved": 1}


def test_a_refusal_takes_the_outcome_that_other_models_share():
    log = {"question": [*"aabb"], "model": ["one", "two"] * 2, "correct": [1, None, 0, 0]}
    result = bk.score(log | {"confidence": [0.9, None, 0.6, 0.7]}, unanswered="uniform")
    assert scores(result) == approx({"one": (0.01 + 0.36) / 2, "two": (0.25 + 0.49) / 2})


def test_a_blank_on_a_second_submission_keeps_the_first_answer():
    form = {"name": ["Ann", "Ann", "Bob"], "q1": [0.9, None, None], "q2": [0.3, 0.1, 0.2]}
    key = {"question": ["q1", "q2"], "outcome": [1, 0]}
    result = bk.score(form, questions=key, wide="questions", unanswered="uniform", at="last")
    assert scores(result) == approx({"Ann": 0.01, "Bob": (0.25 + 0.04) / 2})


def test_the_parts_of_a_large_input_add_up_their_counts():
    source = EXAMPLES / "llm.csv"
    missing = pl.read_csv(source, infer_schema=False).filter(
        pl.col("p").cast(pl.Float64, strict=False).is_null()
    )
    whole = bk.score(source, unanswered="uniform")
    parts = bk.score(source, unanswered="uniform", rows_in_memory=300)
    assert whole.unanswered == parts.unanswered == dict(missing["model"].value_counts().rows())
    assert scores(parts) == approx(scores(whole))


@pytest.mark.parametrize("header", ["probability", "llm_prob", "forecast", "gpt"])
def test_a_column_that_is_mostly_refusals_is_still_the_forecasts(header):
    log = {header: ["I cannot say"] * 12 + ["0.8", "0.3", "0.6"], "outcome": [1, 0] * 7 + [1]}
    with pytest.raises(bk.InputError, match="If it is a refusal"):
        bk.score(log)
    score = bk.score(log, unanswered="uniform").rows["score"][0]
    assert score == approx((12 * 0.25 + 0.04 + 0.09 + 0.16) / 15)


@pytest.mark.parametrize(
    ("suffix", "given"), [("_prob", "0.8"), ("_prob", "80"), ("", "0.8"), ("", "80%")]
)
def test_a_model_that_mostly_refuses_does_not_vanish_from_a_wide_table(suffix, given):
    said = {"a": [0.7, 0.3] * 6, "b": [0.6, 0.4] * 6, "c": ["No idea"] * 10 + [given] * 2}
    log = {name + suffix: cells for name, cells in said.items()} | {"outcome": [1, 0] * 6}
    result = bk.score(log, unanswered="uniform")
    assert result.unanswered == {f"c{suffix}": 10}
    assert scores(result)[f"c{suffix}"] == approx((10 * 0.25 + 0.04 + 0.64) / 12)


def test_remarks_with_a_stray_number_are_no_forecaster():
    log = {"a": [0.7, 0.3] * 6, "b": [0.6, 0.4] * 6, "remark": ["close"] * 11 + ["0.3"]}
    assert scores(bk.score(log | {"outcome": [1, 0] * 6})) == approx({"a": 0.09, "b": 0.16})


def test_a_refusal_is_scored_under_a_verdict_and_under_an_expression():
    log = {"p": [0.9, 0.2, None, None], "correct": ["right", "right", "wrong", None]}
    result = bk.score(log, unanswered="uniform", verdict="correct")
    assert result.rows["score"][0] == approx((0.01 + 0.04 + 0.5) / 4)
    log = {"confidence": [0.9, 0.6, None], "pred": ["a", "b", None], "truth": [*"aab"]}
    result = bk.score(log, unanswered="uniform", columns={"outcome": "pred = truth"})
    assert result.rows["score"][0] == approx((0.01 + 0.36 + 0.25) / 3)


@pytest.mark.parametrize("cell", [None, "No idea"])
def test_a_model_that_never_answered_is_named(cell):
    log = {"a_prob": [0.9, 0.6], "b_prob": [0.8, 0.3], "c_prob": [cell] * 2, "outcome": [1, 0]}
    notes = {note.code: note.message for note in bk.score(log).notes}
    assert "'c_prob'" in notes["no_chances"]
