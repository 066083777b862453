"""Logs and keys as people keep them: coloured dots, remarks, numbered questions, market tables."""

import polars as pl
import pytest
from pytest import approx

import brierkit as bk

BY_HAND = (0.2**2 + 0.3**2) / 2


@pytest.mark.parametrize("signs", ["🟢🔴🟡", "🟩🟥🟨", "✅❌⏳"])
def test_coloured_signs_are_outcomes(signs):
    log = {"Prediction": ["Rain", "Snow", "Hail"], "Probability": ["80%", "30%", "10%"]}
    result = bk.score({**log, "Result": list(signs)})
    assert result.rows["score"].item() == approx(BY_HAND)
    assert result.counts.excluded == {"unresolved": 1}


def test_a_remark_under_a_judged_item_may_quote_a_percentage(tmp_path):
    path = tmp_path / "review.md"
    path.write_text(
        "- 🟢 The team qualifies: **80%**\n"
        "  - It was close.\n"
        "  - In May they had a 74% chance of it\n"
        "- 🔴 It snows: **30%**\n",
        encoding="utf-8",
    )
    result = bk.score(path)
    assert result.rows["score"].item() == approx(BY_HAND)
    assert result.counts.excluded == {"blank": 2}


def test_a_judged_item_with_an_unclear_chance_is_no_remark(tmp_path):
    path = tmp_path / "review.md"
    path.write_text("- It rains: 80% ✅\n  - and floods 20% ❌\n", encoding="utf-8")
    with pytest.raises(bk.InputError, match="row 2"):
        bk.score(path)


def test_each_unknown_outcome_is_shown_once():
    with pytest.raises(bk.InputError, match="For example") as error:
        bk.score({"p": [0.6] * 31, "outcome": ["A", "B"] * 15 + ["C"]})
    assert [problem.value for problem in error.value.problems] == ["A", "B", "C"]


def test_an_outcome_that_only_names_the_contract_gives_way_to_the_key():
    ids = [f"m{number}" for number in range(12)]
    forecasts = {"question": ids, "outcome": ["Yes"] * 12, "p": [0.2] * 12}
    key = {"question": ids, "winning_outcome": ["Yes", "No", "No"] * 4}
    result = bk.score(forecasts, questions=key)
    assert result.rows["score"].item() == approx((0.8**2 + 2 * 0.2**2) / 3)
    with pytest.raises(bk.InputError, match="contradicts"):
        bk.score({**forecasts, "outcome": ["Yes", "No"] * 6}, questions=key)


WORDING = ["The bridge opens by June", "The team wins the cup", "It snows in May"]


@pytest.mark.parametrize(("header", "titles"), [("short", WORDING), ("Notes", [None] * 3)])
def test_numbered_questions_take_their_wording_from_the_key(header, titles):
    form = pl.DataFrame({"Name": ["Ann", "Bob"], "1": [0.2, 0.3], "2": [0.6, 0.9], "3": [0.1, 0.4]})
    key = {"id": [1, 2, 3], header: WORDING, "outcome": ["no", "yes", "no"]}
    assert bk.read(form, questions=key).questions["title"].to_list() == titles


def test_wording_in_square_brackets_is_no_list_of_chances():
    log = {"Prediction": ["[Work] It ships", "Snow", "Hail"], "Probability": ["80%", "30%", "9%"]}
    with pytest.raises(bk.InputError) as error:
        bk.score({**log, "Result": ["A", "B", "C"]})
    assert {problem.column for problem in error.value.problems} == {"Result"}
