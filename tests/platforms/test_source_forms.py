"""Forms that Metaculus's code and Cultivate's documents allow. Figures are worked by hand."""

import json
import math
import re

import pytest
from pytest import approx

import brierkit as bk


def metaculus_scores(folder):
    rows = bk.score(folder, platform="metaculus", per_question=True).rows
    return {(row["question"], row["forecaster"]): row for row in rows.to_dicts()}


def test_nan_in_a_geometric_mean_is_an_option_that_was_added_later(exports):
    path = exports / "metaculus/forecast_data.csv"
    own = [line for line in path.read_text().splitlines() if not re.search("user-[bc]", line)]
    means = [
        '2,,geometric_mean,,2025-01-01,2025-01-06,2,,"[0.3, 0.3, nan, 0.25]",,0.25',
        '2,,geometric_mean,,2025-01-06,,2,,"[0.2, 0.2, 0.4, 0.1]",,0.4',
    ]
    means = [re.sub(r"(\d{4}-\d\d-\d\d)", r"\1 00:00:00+00:00", line) for line in means]
    path.write_text("\n".join([*own, *means, ""]))
    # Of two forecasters, one's peer score is twice the log of their chance over the mean's.
    expected = 100 * (math.log(0.5 / 0.25) + math.log(0.5 / 0.4))
    assert metaculus_scores(path.parent)["2", "user-a"]["peer"] == approx(expected)


def test_lists_as_numpy_2_prints_them(exports):
    def as_numpy(found):
        return re.sub(r"\d+\.\d+", r"np.float64(\g<0>)", found[0])

    expected = metaculus_scores(exports / "metaculus")
    for name in ("question_data.csv", "forecast_data.csv"):
        path = exports / "metaculus" / name
        text = re.sub(r"\[\d[^]]*\]", as_numpy, path.read_text("utf-8"))
        assert "np.float64(" in text
        path.write_text(text, "utf-8")
    assert metaculus_scores(exports / "metaculus") == expected


def cultivate(folder, kind, finals, chances):
    """One question with an answer for each final value, and one forecast of the first answers."""
    resolved = {"resolved_at": "2025-04-20T00:00:00Z"}
    answers = [
        {"id": n, "name": f"Answer {n}", "probability": final} | resolved
        for n, final in enumerate(finals)
    ]
    question = {"id": 5, "name": "Which?", "type": kind, "answers": answers, "starts_at": None}
    question |= {"published_at": "2025-04-01T00:00:00Z"} | resolved
    made = {"question_id": 5, "membership_id": 1, "created_at": "2025-04-02T00:00:00Z"}
    made["predictions"] = [
        {"answer_id": n, "forecasted_probability": p} for n, p in enumerate(chances)
    ]
    (folder / "questions.json").write_text(json.dumps({"questions": [question]}))
    (folder / "sets.json").write_text(json.dumps({"prediction_sets": [made]}))
    return bk.read(folder)


@pytest.mark.parametrize(
    ("kind", "finals", "chances", "expected"),
    [
        ("Forecast::RollingQuestion", [1, 1, 0], [0.9, 0.8, 0.5], 0.1),
        ("Forecast::PM::LMSR::NonExclusiveMarket", [1, 0, 1], [0.9], 0.01),
        ("Forecast::PM::LMSR::ExclusiveMarket", [0, 1, 0], [0.3], 0.09),
    ],
)
def test_answers_that_are_forecast_separately_are_one_cluster(
    tmp_path, kind, finals, chances, expected
):
    data = cultivate(tmp_path, kind, finals, chances)
    assert data.questions["cluster"].to_list() == ["5"] * 3
    assert bk.score(data).rows["score"][0] == approx(expected)


def test_a_question_with_no_start_opens_when_it_is_published(tmp_path):
    data = cultivate(tmp_path, "Forecast::Question", [1, 0, 0], [0.5, 0.25, 0.25])
    assert f"{data.questions['opens'][0]:%F}" == "2025-04-01"


def test_answers_with_no_final_value_are_unresolved_and_not_annulled(tmp_path):
    data = cultivate(tmp_path, "Forecast::Question", [None] * 3, [0.5, 0.25, 0.25])
    assert data.questions["status"].to_list() == ["unresolved"]


def test_the_advice_asks_for_closed_questions_too(exports):
    with pytest.raises(bk.InputError, match=r"questions\?status=all"):
        bk.read(exports / "cultivate/prediction_sets.json")
