"""What a plan stores, and that plans of format 1 keep their figures.

The plans in `format_1/`, and the figures here, came from the release that wrote that format.
"""

import tomllib
from pathlib import Path

import polars as pl
import pytest
from pytest import approx

import brierkit as bk

FOLDER = Path(__file__).parent / "format_1"
UPDATES = pl.read_csv(FOLDER / "updates.csv")
QUESTIONS = pl.read_csv(FOLDER / "questions.csv")
OPEN_ENDED = pl.read_csv(FOLDER / "open-ended.csv")
TOURNAMENT = [0.052252419281909476, 0.13650705753501566]


@pytest.mark.parametrize(
    ("plan", "rows", "questions", "scores"),
    [
        ("tournament", 7, QUESTIONS, TOURNAMENT),
        ("one-forecaster", 7, QUESTIONS, [0.0825]),
        ("before-any-forecast", 7, OPEN_ENDED, [0.09666666666666668, 0.325]),
        ("before-any-forecast", 6, OPEN_ENDED, [0.0512619808306787, 0.14337704918029548]),
    ],
)
def test_format_1_keeps_its_scores(plan, rows, questions, scores):
    card = bk.score(UPDATES.head(rows), questions=questions, plan=FOLDER / f"{plan}.toml")
    assert card.rows["score"].to_list() == approx(scores)


def test_format_1_compares_by_time_where_it_left_the_timing_open():
    result = bk.compare(UPDATES, questions=OPEN_ENDED, plan=FOLDER / "before-any-forecast.toml")
    assert result.rows["score_a", "score_b"].row(0) == approx((0.0499836066, 0.1433770492))


def test_format_1_keeps_its_units_of_evidence():
    card = bk.score(FOLDER / "races.csv", plan=FOLDER / "races.toml")
    assert card.rows["score", "effective_n"].row(0) == approx((0.16333333333333333, 6))


def test_format_1_uses_its_own_closes_and_clusters_where_they_are_now_read_differently():
    reread = QUESTIONS.drop("closes", "cluster", "weight")
    card = bk.score(UPDATES, questions=reread, plan=FOLDER / "tournament.toml")
    assert card.rows["score"].to_list() == approx(TOURNAMENT)
    assert card.rows["effective_n"].to_list() == approx([1.6737116485468773, 1.5811542253227528])
    assert "closes_kept_from_plan" in {note.code for note in card.notes}
    newly_read = OPEN_ENDED.with_columns(closes=pl.lit("2025-01-06"))
    card = bk.score(UPDATES.head(6), questions=newly_read, plan=FOLDER / "before-any-forecast.toml")
    assert card.rows["score"][0] == approx(0.0512619808306787)


@pytest.mark.parametrize(
    "edit", [{"closes": pl.lit("2025-06-01")}, {"weight": 3}, {"cluster": pl.lit("one")}]
)
def test_format_1_is_still_broken_by_an_edit(edit):
    with pytest.raises(bk.BrokenPlanError, match=f"{next(iter(edit))} changed"):
        bk.score(UPDATES, questions=QUESTIONS.with_columns(**edit), plan=FOLDER / "tournament.toml")


@pytest.mark.parametrize(
    ("options", "stored"),
    [
        ({}, {"every": "continuous", "after_close": "prorate"}),
        ({"where": "forecaster=a"}, {"timing": "answers"}),
        ({"timing": "answers"}, {"timing": "answers"}),
        ({"timing": "form", "deadline": "2025-01-10"}, {"timing": "form"}),
        ({"timing": "samples", "series": True}, {"timing": "samples"}),
    ],
)
def test_a_new_plan_stores_its_timing_and_units_of_evidence(tmp_path, options, stored):
    path = tmp_path / "plan.toml"
    bk.freeze(UPDATES, path, questions=QUESTIONS.with_columns(outcome=None), **options)
    plan = tomllib.loads(path.read_text())
    names = {"timing", "every", "at", "after_close"} & plan["protocol"].keys()
    assert {name: plan["protocol"][name] for name in names} == stored
    assert [question["cluster"] for question in plan["question"]] == ["wet", "wet", "dry"]
    unplanned = bk.score(UPDATES, questions=QUESTIONS, **options | stored)
    assert bk.score(UPDATES, questions=QUESTIONS, plan=path).rows.equals(unplanned.rows)


def test_a_new_plan_is_broken_by_a_cluster_column_that_it_did_not_have():
    plan = bk.freeze(UPDATES, questions=QUESTIONS.drop("cluster"))
    with pytest.raises(bk.BrokenPlanError, match="cluster changed"):
        bk.score(UPDATES, questions=QUESTIONS, plan=plan)


@pytest.mark.parametrize("dated", [{}, {"time": "2025-01-01"}])
def test_an_expression_used_as_the_reference_is_sealed(dated):
    rows = [{"question": q, "p": 0.7, "dry": 0.4, "outcome": 1} | dated for q in "ab"]
    plan = bk.freeze(rows, reference="1 - dry")
    assert bk.score(rows, plan=plan).rows["reference_score"][0] == approx(0.16)
    with pytest.raises(bk.BrokenPlanError, match="edited"):
        bk.score([rows[0] | {"dry": 0.9}, rows[1]], plan=plan)


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
@pytest.mark.parametrize("never", ["9999-12-31", "9999-12-31T23:59:59Z"])
def test_a_placeholder_close_can_be_frozen_and_reported_in_any_zone(tmp_path, zone, never):
    rows = [
        {"question": q, "time": "2025-01-01", "p": 0.7, "closes": never, "outcome": y}
        for q, y in (("a", 1), ("b", 0))
    ]
    bk.freeze(rows, tmp_path / "plan.toml", timezone=zone)
    report = bk.report(rows, plan=tmp_path / "plan.toml")
    assert report.results["score"].rows["score"][0] == approx(0.29)
    assert "0.290" in report.html


def test_inferred_clusters_are_stored_by_a_new_plan_and_by_tidy(tmp_path):
    races = pl.read_csv(FOLDER / "races.csv")
    bk.tidy(races, tmp_path / "tidy")
    early = bk.freeze(races.with_columns(outcome=pl.lit(None, pl.Int64)))
    cards = [bk.score(races), bk.score(tmp_path / "tidy")]
    cards += [bk.score(races, plan=plan) for plan in (bk.freeze(races), early)]
    assert [card.rows["effective_n"][0] for card in cards] == approx([3] * 4)


READINGS = FOLDER / "readings"


# Today's reader takes each of these files otherwise.
@pytest.mark.parametrize(
    ("file", "scores"),
    [
        ("form-of-addresses.csv", {"A1@example.org": 0.205, "a1@example.org": 0.025}),
        ("form-of-namesakes.csv", {"Bob": 0.05, "Sam": 0.145}),
        ("form-with-no-names.csv", {None: 0.115}),
        ("intervals.csv", {None: 0.325}),
        ("labels.csv", {None: 0.88}),
        ("markup.md", {None: 0.065}),
        ("numbered.csv", {None: 0.88}),
        ("total.csv", {None: 0.425}),
        ("weights.csv", {None: 0.085}),
    ],
)
def test_format_1_keeps_its_reading(file, scores):
    key = READINGS / "key.csv" if file.startswith("form") else None
    card = bk.score(READINGS / file, questions=key, plan=(READINGS / file).with_suffix(".toml"))
    assert dict(card.rows["forecaster", "score"].rows()) == approx(scores)


def test_format_1_says_that_it_needs_the_files_if_they_were_read_without_it():
    with pytest.raises(bk.BrokenPlanError, match="Give the files themselves"):
        bk.score(bk.read(READINGS / "markup.md"), plan=READINGS / "markup.toml")


def test_format_1_makes_no_private_page_for_two_people_of_one_name(tmp_path):
    form = READINGS / "form-of-namesakes.csv"
    report = bk.report(form, questions=READINGS / "key.csv", plan=form.with_suffix(".toml"))
    with pytest.raises(bk.UsageError, match="'Sam' may be several people"):
        report.save_each(tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_tidy_table_keeps_its_names_and_the_order_of_its_rows():
    card = bk.score(READINGS / "tidy", at="first")
    expected = {"A1@example.org": 0.49, "a1@example.org": 0.16}
    assert dict(card.rows["forecaster", "score"].rows()) == approx(expected)
