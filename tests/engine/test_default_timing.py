"""The default timing, by answer: worked cases, and the properties that it promises."""

import random
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from literal import Forecast, Literal, loss, tables, tournament
from polars.testing import assert_frame_equal
from pytest import approx

import brierkit as bk

START = datetime(2025, 1, 1)
seeds = st.integers(0, 10**6)
few = settings(max_examples=10, deadline=None, derandomize=True)


def day(number):
    return START + timedelta(days=float(number))


def read(questions, forecasts):
    made, asked = tables(questions, forecasts)
    return bk.read(made, questions=asked)


def scores(result):
    return dict(result.rows.select("forecaster", "score").drop_nulls().iter_rows())


def cells(data, column):
    rows = bk.score(data, per_question=True).rows
    return {
        (question, who): x for question, who, x in rows["question", "forecaster", column].rows()
    }


def notes(result):
    return {note.code: note.message for note in result.notes}


def answers(*rows, **shared):
    """One question that resolves yes, from rows of forecaster, day and chance."""
    dates = {name: day(number) for name, number in shared.items()}
    return [
        {"question": "q", "forecaster": who, "time": day(t), "p": p, "outcome": 1} | dates
        for who, t, p in rows
    ]


@few
@given(seeds)
def test_one_more_forecast_changes_no_other_answer(seed):
    questions, forecasts = tournament(seed)
    q = random.Random(seed).choice(questions)
    extra = Forecast(q.name, "f0", q.opens + 1, None, [0.4, 0.6], None)
    before, after = read(questions, forecasts), read(questions, [*forecasts, extra])
    for column in ("score", "weight"):
        one, other = cells(before, column), cells(after, column)
        one.pop((q.name, "f0"), None)
        other.pop((q.name, "f0"), None)
        assert other == approx(one)


@pytest.mark.parametrize("seed", range(3))
def test_every_analysis_gives_the_same_score(seed):
    data = read(*tournament(seed, questions=10))
    expected = approx(scores(bk.score(data)))
    report = bk.report(data).results
    assert scores(bk.calibration(data)) == expected
    assert scores(bk.leaderboard(data)) == expected
    assert scores(report["score"]) == expected
    assert scores(report["leaderboard"]) == expected


@few
@given(seeds)
def test_compare_gives_the_scores_of_two_who_enter_and_update_together(seed):
    questions, forecasts = tournament(seed, forecasters=1)
    twins = [replace(f, forecaster="f1", chances=f.chances[::-1]) for f in forecasts]
    # An answer with no close is scored on its first forecast, which must have stood.
    opens = {q.name: q.opens for q in questions}
    data = read(questions, [f for f in forecasts + twins if f.time >= opens[f.question]])
    row = bk.compare(data, "f0", "f1").rows.row(0, named=True)
    assert {"f0": row["score_a"], "f1": row["score_b"]} == approx(scores(bk.score(data)))


@few
@given(seeds)
def test_compare_is_by_time_only_where_someone_updated_towards_a_close(seed):
    questions, forecasts = tournament(seed, forecasters=3, questions=12)
    literal, total, weights = Literal(questions, forecasts), np.zeros(2), 0.0
    for q in questions:
        hours = range(q.opens, q.end)
        pairs = {h: [literal.standing(q, who, h) for who in ("f0", "f1")] for h in hours}
        shared, weight = [h for h in hours if all(pairs[h])], q.weight
        if not shared:
            continue
        if literal.by_time(q, "f0") or literal.by_time(q, "f1"):
            weight *= len(shared) / (q.closes - shared[0])
        else:
            shared = shared[:1]
        losses = [[loss(f.chances, q.outcome, "brier", True) for f in pairs[h]] for h in shared]
        total, weights = total + weight * np.mean(losses, axis=0), weights + weight
    row = bk.compare(read(questions, forecasts), "f0", "f1").rows.row(0, named=True)
    assert [row["score_a"], row["score_b"]] == approx(total / weights)


@few
@given(seeds)
def test_with_no_updates_the_score_is_the_plain_mean(seed):
    questions, forecasts = tournament(seed, forecasters=1, questions=12)
    asked = {q.name: replace(q, weight=1) for q in questions}
    once = {f.question: replace(f, until=None) for f in forecasts if f.time < asked[f.question].end}
    plain = [(f.chances[1] - asked[name].outcome) ** 2 for name, f in once.items()]
    card = bk.score(read(asked.values(), once.values()))
    assert card.rows["score"][0] == approx(np.mean(plain))


@few
@given(seeds, st.sampled_from(["answers", "prices", "form", "samples"]))
def test_permuting_outcomes_changes_no_weight(seed, record):
    questions, forecasts = tournament(seed, questions=12)
    outcomes = random.Random(seed).sample([q.outcome for q in questions], len(questions))
    shuffled = [replace(q, outcome=y) for q, y in zip(questions, outcomes, strict=True)]
    one, other = (
        bk.score(read(asked, forecasts), per_question=True, timing=record).rows["weight"]
        for asked in (questions, shuffled)
    )
    assert one.equals(other)


@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize("timing", [None, "prices", "form", "samples"])
def test_a_tidy_folder_scores_as_its_input_did(tmp_path, timing, format):
    made, asked = tables(*tournament(f"{timing}{format}", (0, 3), questions=10))
    asked = asked.with_columns(cluster=pl.int_range(pl.len()) // 2)
    bk.tidy(made, tmp_path / "tidy", format, questions=asked, timing=timing)
    original = bk.score(made, questions=asked, timing=timing, reference="crowd")
    assert_frame_equal(bk.score(tmp_path / "tidy", reference="crowd").rows, original.rows)


@few
@given(seeds)
def test_prices_are_weighted_by_time_and_by_how_long_they_ran(seed):
    data = read(*tournament(seed))
    spelled_out = bk.score(data, every="continuous", after_close="longest", reference="crowd")
    assert_frame_equal(bk.score(data, timing="prices", reference="crowd").rows, spelled_out.rows)


def test_a_rivals_small_update_does_not_move_a_score():
    rows = []
    for number in range(40):
        y = number % 2
        facts = {"question": number, "outcome": y, "opens": day(0), "closes": day(100)}
        rows += [facts | {"forecaster": who, "time": day(0), "p": 0.5} for who in ("Ann", "Bob")]
        if number:
            rows.append(facts | {"forecaster": "Ann", "time": day(5), "p": 0.1 + 0.8 * y})
    nudge = rows[1] | {"time": day(1), "p": 0.51}
    expected = approx((0.25 + 39 * (0.05 * 0.25 + 0.95 * 0.01)) / 40)
    for data in (bk.read(rows), bk.read([*rows, nudge])):
        for analysis in (bk.score, bk.calibration, bk.leaderboard):
            assert scores(analysis(data))["Ann"] == expected


def test_a_growing_log_with_no_closes_never_switches_its_timing():
    rng, rows, firsts = np.random.default_rng(0), [], []
    for number in range(52):
        length, end = (10, 30, 365)[number % 3], rng.exponential(1 / np.log(2))
        facts = {"question": number, "outcome": end < 1, "resolves": day(length * min(end, 1))}
        for share in (0, 0.1, 0.5):
            rows.append(facts | {"time": day(length * share), "p": 1 - 0.45 ** (1 - share)})
        firsts.append((0.55 - (end < 1)) ** 2)
        if number >= 28 and number % 3 == 0:
            assert bk.score(rows).rows["score"][0] == approx(np.mean(firsts))


def test_the_verdict_says_when_first_forecasts_leave_most_rows_unused():
    rows = answers(("a", 0, 0.5), ("a", 2, 0.9), ("a", 4, 0.8), resolves=10)
    card = bk.score(rows)
    assert card.rows["score"][0] == 0.25
    assert "2 of 3 forecasts unused" in card.verdict
    assert f"{0.2 * 0.25 + 0.2 * 0.01 + 0.6 * 0.04:.4f}" in card.verdict
    assert "closes" in card.verdict
    assert "unused" not in bk.score(rows[:2]).verdict


def test_a_single_forecast_meets_prices_at_the_moment_it_was_made():
    market = answers(("market", 0, 0.5), ("market", 4, 0.6), ("market", 6, 0.99), closes=10)
    mine = answers(("me", 5, 0.7), closes=10)
    rows = [row | {"record": "prices"} for row in market] + [mine[0] | {"record": "answers"}]
    row = bk.compare(rows, "me", "market").rows.row(0, named=True)
    assert (row["score_a"], row["score_b"]) == approx((0.09, 0.16))
    card = bk.score(rows, reference="market", forecaster="me")
    assert card.rows["reference_score"][0] == approx(0.16)


@pytest.mark.parametrize("end", ["closes", "resolves"])
def test_a_late_entrant_is_rated_against_what_the_others_then_said(end):
    rows = answers(("early", 0, 0.5), ("early", 80, 0.9), ("late", 90, 0.8), **{end: 100})
    board = bk.leaderboard(rows, method="peer").rows
    assert board["forecaster"].to_list() == ["early", "late"]


FORM = """Timestamp,Name,Rain?,Snow?
2025-01-13 10:00,Ann,10%,90%
2025-01-13 10:05,Ann,90%,10%
2025-01-14 10:00,Bob,70%,40%
2025-01-15 10:00,Cy,80%,20%
2025-01-15 11:00,Bob,,30%
"""
ON_THE_FORM = {"Ann": 0.01, "Cy": 0.04, "Bob": 0.09}


@pytest.fixture
def form(tmp_path):
    (tmp_path / "form.csv").write_text(FORM)
    (tmp_path / "key.csv").write_text("question,outcome\nRain?,yes\nSnow?,no\n")
    (tmp_path / "blank.csv").write_text("question,outcome\nRain?,\nSnow?,\n")
    return {"source": tmp_path / "form.csv", "questions": tmp_path / "key.csv"}


def test_a_form_counts_the_last_entry_and_a_blank_keeps_the_earlier_answer(form):
    card = bk.score(**form, reference="crowd")
    assert scores(card) == approx(ON_THE_FORM)
    assert card.rows["reference_score"].to_list() == approx([0.04] * 3)
    assert "2025-01-13 10:00 to 2025-01-15 11:00" in notes(card)["form_span"]
    assert "Ann changed 'Rain?' from 10% to 90%" in notes(card)["resubmitted"]
    assert bk.compare(**form, pair=["Ann", "Bob"]).rows["difference"][0] == approx(-0.08)


def test_a_deadline_closes_a_form(form):
    card = bk.score(**form, deadline="2025-01-14")
    assert scores(card) == approx({"Ann": 0.01, "Bob": 0.125})
    assert card.counts.excluded["late"] == 3
    assert "form_span" not in notes(card)
    filled = bk.score(**form, deadline="2025-01-14", before_first="uniform")
    assert scores(filled) == approx({"Ann": 0.01, "Bob": 0.125, "Cy": 0.25})


def test_a_plan_for_a_form_ranks_everyone_on_their_last_entry(form, tmp_path):
    bk.freeze(**form | {"questions": tmp_path / "blank.csv"}, output=tmp_path / "plan.toml")
    board = bk.leaderboard(**form, plan=tmp_path / "plan.toml")
    assert board.protocol.timing == "form"
    assert board.rows["forecaster"].to_list() == list(ON_THE_FORM)
    assert scores(board) == approx(ON_THE_FORM)


def test_with_no_times_a_forms_repeats_are_asked_about(form):
    untimed = form | {"source": pl.read_csv(form["source"]).drop("Timestamp")}
    with pytest.raises(bk.InputError, match="no time column"):
        bk.score(**untimed)
    assert scores(bk.score(**untimed, timing="form")) == approx(ON_THE_FORM)


@pytest.mark.parametrize("seconds", [(0, 1, 2), (0, 0, 0), None])
def test_repeated_samples_are_one_answer(seconds):
    rows = answers(*(("m", 0, p) for p in (0.1, 0.1, 0.9)), ("other", 0, 0.5), closes=30)
    table = pl.DataFrame(rows).drop("time")
    if seconds:
        table = table.with_columns(time=pl.Series([day(s / 86_400) for s in (*seconds, 0)]))
    mean = (0.81 + 0.81 + 0.01) / 3
    for analysis in (bk.score, bk.calibration, bk.leaderboard):
        result = analysis(table, timing="samples")
        assert scores(result) == approx({"m": mean, "other": 0.25})
        assert (result.rows["n"].to_list(), result.counts.rows_used) == ([1, 1], 4)
    compared = bk.compare(table, timing="samples")
    assert (compared.rows["score_a"][0], compared.counts.rows_used) == (approx(mean), 4)
    against = bk.score(table, timing="samples", reference="m", forecaster="other")
    assert against.rows["reference_score"][0] == approx(mean)


@pytest.mark.parametrize("timed", [True, False])
def test_a_sample_column_is_enough_under_a_plan_and_in_a_tidy_folder(tmp_path, timed):
    rows = answers(*(("m", s / 86_400, p) for s, p in enumerate((0.1, 0.1, 0.9))), closes=30)
    table = pl.DataFrame(rows).with_row_index("sample")
    table = table if timed else table.drop("time")
    bk.tidy(table, tmp_path / "tidy")
    for card in (
        bk.score(table),
        bk.score(table, plan=bk.freeze(table)),
        bk.score(tmp_path / "tidy"),
    ):
        assert card.rows["score", "n"].row(0) == approx((1.63 / 3, 1))


def test_a_late_sample_stays_late():
    rows = answers(("m", 0, 0.1), ("m", 0.1, 0.3), ("m", 0.6, 0.9), closes=0.5)
    card = bk.score(rows, timing="samples")
    assert (card.rows["score"][0], card.counts.excluded) == (approx(0.65), {"late": 1})


def test_a_backtest_is_told_how_to_ignore_its_times():
    rows = answers(("m", 20, 0.7), closes=10)
    assert "--col time=" in bk.score(rows).verdict
    assert bk.score(rows, columns={"time": ""}).rows["score"][0] == approx(0.09)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"timing": "form", "at": "last"}, "two ways"),
        ({"timing": "answers", "max_age": "3d"}, "two ways"),
        ({"deadline": "soon"}, "Give a date"),
        ({"deadline": "2025-01-05", "columns": {"time": ""}}, "when each forecast was made"),
    ],
)
def test_timing_options_that_cannot_hold_are_refused(options, words):
    with pytest.raises(bk.UsageError, match=words):
        bk.score(answers(("m", 0, 0.7)), **options)


def test_samples_with_no_rival_beside_them_are_all_counted_as_not_shared():
    rows = answers(("m", 0, 0.1), ("m", 0, 0.3), ("other", 0, 0.5))
    rows += [row | {"question": "alone"} for row in rows[:2]]
    assert bk.compare(rows, timing="samples").counts.excluded == {"not_shared": 2}


def test_entrants_who_each_answered_once_rank_in_the_order_of_their_scores():
    rng = np.random.default_rng(0)
    rows = [
        {"question": q, "forecaster": who, "time": day(rng.uniform(0, 9)), "p": rng.random()}
        | {"outcome": q % 2, "resolves": day(10 + 50 * q)}
        for q in range(7)
        for who in "abcdefgh"
    ]
    assert bk.leaderboard(rows).rows["score"].is_sorted()
