"""`--per-question` and `--explain` say what was asked, what was said and what happened."""

import polars as pl
import pytest
from pytest import approx

import brierkit as bk

IDS = ["q9", "q10", "q2", "q1"]  # in no order that a sort would give
KEY = {
    "question": IDS,
    "title": ["Rain?", "Snow?", "Hail?", "Fog?"],
    "outcome": ["yes", "no", "no", "yes"],
}
SAID = {"ann": [0.7, 0.125, 0.9, 0.6], "bo": [0.5, 0.4, 0.1, 0.99]}
ENTRIES = [
    {"forecaster": name, "question": question, "p": p}
    for name, chances in SAID.items()
    for question, p in zip(IDS, chances, strict=True)
]


@pytest.mark.parametrize(
    ("analysis", "options"),
    [
        (bk.score, {"per_question": True, "forecaster": "ann"}),
        (bk.leaderboard, {"explain": "ann"}),
        (bk.leaderboard, {"explain": "ann", "method": "score"}),
    ],
)
def test_each_row_can_be_checked_by_hand(analysis, options):
    result = analysis(ENTRIES, questions=KEY, **options)
    assert result.rows.select(*KEY).to_dict(as_series=False) == KEY
    assert result.rows["p"].to_list() == approx(SAID["ann"])
    assert result.rows["score"].to_list() == approx([0.3**2, 0.125**2, 0.9**2, 0.4**2])
    assert "Snow? 12.5% no" in " ".join(repr(result).split())


@pytest.mark.parametrize("options", [{}, {"rows_in_memory": 40}], ids=["in memory", "on disk"])
def test_the_order_is_the_keys_or_else_the_forecasts(tmp_path, options):
    ids = [f"q{number * 37 % 100}" for number in range(100)]
    key = pl.DataFrame({"question": ids, "outcome": [0, 1] * 50})
    key.write_csv(tmp_path / "key.csv")
    key.reverse().with_columns(p=0.3).write_csv(tmp_path / "alone.csv")
    key.reverse().select("question", p=0.3).write_csv(tmp_path / "made.csv")

    def order(name, **more):
        data = bk.read(tmp_path / name, **more, **options)
        assert (data.stored is not None) == bool(options)
        return bk.score(data, per_question=True).rows["question"].to_list()

    assert order("made.csv", questions=tmp_path / "key.csv") == ids
    assert order("alone.csv") == ids[::-1]


def test_an_explanation_names_the_greatest_gain_and_loss():
    verdict = bk.leaderboard(ENTRIES, questions=KEY, explain="ann", method="peer").verdict
    assert verdict.endswith("Gained most on 'Rain?'. Lost most on 'Hail?'.")


def test_a_platforms_rows_have_the_wording_and_the_order():
    rows = bk.score(ENTRIES, questions=KEY, platform="confido", per_question=True).rows
    assert rows.filter(forecaster="bo").select(*KEY).to_dict(as_series=False) == KEY


def test_updates_are_averaged_over_their_time():
    updates = {"question": ["q", "q"], "time": ["2025-01-01", "2025-01-04"], "p": [0.2, 0.8]}
    key = {"question": ["q"], "closes": ["2025-01-05 00:00"], "outcome": [1]}
    row = bk.score(updates, questions=key, per_question=True).rows.row(0, named=True)
    assert (row["p"], row["score"], row["title"]) == (approx(0.35), approx(0.49), "q")


def test_repeated_samples_are_averaged():
    samples = {"question": [*"aabb"], "sample": [1, 2, 1, 2], "p": [0.2, 0.6, 0.9, 0.7]}
    data = bk.read(samples | {"outcome": [0, 0, 1, 1]})
    assert bk.score(data, per_question=True).rows["p"].to_list() == approx([0.4, 0.8])
    calls = bk.report(data).results["calls"].rows.sort("question")
    assert calls["said"].to_list() == approx([0.4, 0.8])


def test_nothing_was_said_where_an_answer_was_filled_in():
    rows = bk.score(ENTRIES[:-1], questions=KEY, before_first="uniform", per_question=True).rows
    assert rows.select("question", "forecaster", "p", "score").row(-1) == ("q1", "bo", None, 0.25)


def test_options_and_numbers():
    match = {"question": ["m"] * 3, "option": ["home", "draw", "away"], "p": [0.5, 0.3, 0.2]}
    rows = bk.score(match | {"outcome": ["draw"] * 3}, per_question=True).rows
    assert rows.select("p", "outcome").row(0) == (approx(0.3), "draw")
    amount = {"question": ["n"] * 3, "quantile": [0.1, 0.5, 0.9], "value": [2, 5, 9]}
    rows = bk.score(amount | {"outcome": [7.5] * 3}, per_question=True).rows
    assert rows.select("p", "outcome").row(0) == (5, "7.5")


def test_a_group_may_share_a_name_with_a_new_column():
    rows = bk.score(ENTRIES, questions=KEY, by="outcome", per_question=True).rows
    assert rows.columns[0] == "by_outcome" and rows["outcome"].dtype == pl.String
