"""A contest's standings against arithmetic by hand, and its outlook against trying every ending."""

import itertools
import math
from fractions import Fraction
from statistics import median

import numpy as np
import polars as pl
import pytest

import brierkit as bk
from brierkit.stats import winning

FORM = """\
Timestamp,Name,Rain?,Snow?,Hail?
2025-01-01 10:00,Ann,10%,90%,50%
2025-01-01 10:05,Ann,90%,10%,
2025-01-02 09:00,Bob,80%,,70%
2025-01-03 09:00,Cy,90%,10%,20%
2025-02-01 09:00,Cy,100%,0%,100%
2025-02-02 09:00,Di,100%,0%,100%
"""


@pytest.fixture
def form(tmp_path):
    (tmp_path / "form.csv").write_text(FORM)
    return tmp_path / "form.csv"


def key(*outcomes):
    return {"question": ["Rain?", "Snow?", "Hail?"], "outcome": list(outcomes)}


def standings(form, outcomes, **options):
    options = {"deadline": "2025-01-31"} | options
    return bk.leaderboard(form, questions=key(*outcomes), contest=True, **options)


def test_the_last_entry_in_time_counts_and_a_skip_is_equal_chances(form):
    board = standings(form, ["yes", "no", "yes"])
    assert board.rows.select("rank", "forecaster", "n", "answered").rows() == [
        (1, "Ann", 3, 3),
        (2, "Bob", 3, 2),
        (3, "Cy", 3, 3),
        (None, "Di", 3, 0),
    ]
    by_hand = [(0.01 + 0.01 + 0.25) / 3, (0.04 + 0.25 + 0.09) / 3, (0.01 + 0.01 + 0.64) / 3, None]
    assert board.rows["score"].to_list() == pytest.approx(by_hand)
    assert board.verdict.startswith("Ann wins among 3 entrants, with a score of 0.0900")
    assert "can_win" not in board.rows
    assert repr(board).count("Luck") == 1
    assert board.plot().rows["name"].to_list() == ["1. Ann", "2. Bob", "3. Cy"]


@pytest.mark.parametrize("columns", [["No.", "Question"], ["Question"], ["Question number"]])
def test_a_key_frozen_alone_holds_for_a_form_with_numbered_headers(form, columns):
    form.write_text(FORM.replace("Rain?,Snow?,Hail?", "1. Rain?,2. Snow?,3. Hail?"))
    wording = ["Rain?", "Snow?", "Hail?"]
    asked = pl.DataFrame({"No.": [1, 2, 3], "Question number": [1, 2, 3], "Question": wording})
    asked = asked.select(columns)
    plan = bk.freeze(asked.with_columns(Outcome=None), contest=True, deadline="2025-01-31")
    answered = asked.with_columns(Outcome=pl.Series(["yes", "no", "yes"]))
    board = bk.leaderboard(form, questions=answered, plan=plan)
    assert board.verdict.startswith("Ann wins among 3 entrants, with a score of 0.0900")
    with pytest.raises(bk.BrokenPlanError, match="broken on 1 question"):
        bk.leaderboard(form, questions=answered.head(2), plan=plan)


def test_the_wording_decides_where_the_key_is_numbered_differently(form):
    form.write_text(FORM.replace("Rain?,Snow?,Hail?", "1. Rain?,2. Snow?,3. Hail?"))
    asked = {"No.": [1, 2, 3], "Question": ["Snow?", "Rain?", "Hail?"], "Outcome": [0, 1, 1]}
    board = bk.leaderboard(form, questions=asked, contest=True, deadline="2025-01-31")
    assert board.verdict.startswith("Ann wins among 3 entrants, with a score of 0.0900")


def test_a_row_added_without_a_time_counts(form):
    form.write_text(FORM + ",Ed,100%,0%,100%\n")
    assert standings(form, ["yes", "no", "yes"]).verdict.startswith("Ed wins")


def test_late_and_replaced_entries_are_listed(form):
    board = standings(form, ["yes", None, None])
    listed = {
        row["forecaster"]: [(each["reason"], each["row"], each["answers"]) for each in entries]
        for row in board.to_dict()["rows"]
        if (entries := row["uncounted"])
    }
    assert listed == {"Ann": [("replaced", 2, 2)], "Cy": [("late", 6, 3)], "Di": [("late", 7, 3)]}
    assert "2025-02-02 09:00  late" in repr(board)


def test_ties_share_a_place(form):
    board = standings(form, ["yes", "no", "annulled"])
    assert board.rows["rank"].to_list() == [1, 1, 3, None]
    assert board.verdict.startswith("Ann and Cy share first place")


def test_the_outlook_by_hand(form):
    # The median on hail is 50%. Ann wins if it hails, and Cy if it does not.
    rows = standings(form, ["yes", "no", None]).rows
    assert rows.select("forecaster", "can_win", "chance_to_win").rows()[:3] == [
        ("Ann", True, 0.5),
        ("Cy", True, 0.5),
        ("Bob", False, 0.0),
    ]
    assert rows["key_questions"].to_list()[1] == [
        {"question": "Hail?", "title": None, "outcome": "no", "chance_if": 1.0}
    ]


def test_before_any_outcome_everyone_is_level(form):
    board = standings(form, [None] * 3)
    assert board.rows["rank"].to_list() == [1, 1, 1, None]
    assert board.rows["chance_to_win"].sum() == pytest.approx(1)
    assert board.charts == ["chances"]
    assert board.plot().rows["points"].sum() == pytest.approx(100)


def test_min_coverage_and_forecaster_leave_the_figures_alone(form):
    outcomes = ["yes", "no", "yes"]
    rows = standings(form, outcomes, min_coverage=0.9).rows
    assert dict(rows.select("forecaster", "rank").rows()) == {
        "Ann": 1,
        "Cy": 2,
        "Bob": None,
        "Di": None,
    }
    assert standings(form, outcomes, forecaster="cy").rows["rank"].to_list() == [3]


def test_the_crowd_has_a_score_and_takes_nobodys_place(form):
    board = standings(form, ["yes", "no", "yes"], forecaster=["crowd", "Cy"])
    assert board.rows.select("rank", "forecaster").rows() == [(3, "Cy"), (None, "crowd")]
    assert board.rows["score"][1] == pytest.approx((0.01 + 0.01 + 0.25) / 3)
    assert board.verdict.startswith("Ann wins among 3 entrants")


def test_explain_lists_the_answers_in_order(form):
    rows = standings(form, ["yes", "no", None], explain="Bob").rows
    assert rows.select("question", "p", "crowd_p", "outcome").rows() == [
        ("Rain?", 0.8, 0.9, "yes"),
        ("Snow?", None, 0.1, "no"),
        ("Hail?", 0.7, 0.5, None),
    ]
    assert rows["score"].to_list() == pytest.approx([0.04, 0.25, None])


UPDATES = {
    "question": ["a", "a", "a"],
    "forecaster": ["Ann", "Ann", "Bob"],
    "time": ["2025-01-01", "2025-01-20", "2025-01-02"],
    "closes": ["2025-02-01"] * 3,
    "p": [0.2, 0.9, 0.6],
    "outcome": [1, 1, 1],
}


@pytest.mark.parametrize(
    ("timing", "score", "reason"),
    [
        ({"deadline": "2025-01-10"}, 0.64, "late"),
        ({"at": "2025-01-10"}, 0.64, "late"),
        ({"deadline": "2025-01-25"}, 0.01, "replaced"),
        ({"at": "last"}, 0.01, "replaced"),
    ],
)
def test_timed_updates_need_a_moment(timing, score, reason):
    with pytest.raises(bk.UsageError, match="deadline"):
        bk.leaderboard(UPDATES, contest=True)
    row = bk.leaderboard(UPDATES, contest=True, **timing).rows.filter(forecaster="Ann")
    assert row["score"][0] == pytest.approx(score)
    assert row["uncounted"][0][0]["reason"] == reason


@pytest.mark.parametrize(
    "clash", [{"every": "1d"}, {"method": "peer"}, {"stability": True}, {"before_first": "crowd"}]
)
def test_other_rules_are_refused(form, clash):
    with pytest.raises(bk.UsageError, match=next(iter(clash)).replace("_", "-")):
        standings(form, ["yes", "no", "no"], **clash)


def test_an_infinite_score_that_may_yet_come_needs_a_floor(form):
    options = {"rule": "log", "deadline": None}
    with pytest.raises(bk.UsageError, match="floor"):
        standings(form, ["yes", "no", None], **options)
    assert standings(form, ["yes", "no", None], floor=0.01, **options).rows["rank"][0] == 1


def random_contest(seed):
    """Make coarse forecasts, so that ties are common, on weighted questions of 2 or 3 options."""
    random = np.random.default_rng(seed)
    questions, said = {}, {}
    for q in range(7):
        width = int(random.integers(2, 4))
        outcome = int(random.integers(width)) if q < seed % 4 else None
        questions[f"q{q}"] = width, outcome, int(random.integers(1, 3))
        for who in range(6):
            if who == q % 6 or random.random() < 0.8:
                quarters = random.multinomial(4, np.ones(width) / width)
                said[f"q{q}", f"e{who}"] = [Fraction(int(n), 4) for n in quarters]
    return questions, said


def every_ending(questions, said):
    """Find who can win and with what chance, in exact fractions."""
    names = sorted({who for _, who in said})
    branches = []
    for q, (width, outcome, weight) in questions.items():
        given = [said[q, who] for who in names if (q, who) in said]
        crowd = [median(p[o] for p in given) for o in range(width)]
        crowd = [c / sum(crowd) if sum(crowd) else Fraction(1, width) for c in crowd]
        forecasts = [said.get((q, who), [Fraction(1, width)] * width) for who in names]
        branches.append(
            [
                (
                    crowd[o] if outcome is None else 1,
                    [weight * sum((x - (i == o)) ** 2 for i, x in enumerate(p)) for p in forecasts],
                )
                for o in (range(width) if outcome is None else [outcome])
            ]
        )
    chances = {}
    for ending in itertools.product(*branches):
        totals = [sum(each) for each in zip(*(losses for _, losses in ending), strict=True)]
        winners = [who for who, total in zip(names, totals, strict=True) if total == min(totals)]
        for who in winners:
            chances[who] = chances.get(who, 0) + math.prod(c for c, _ in ending) / len(winners)
    return chances


def as_table(questions, said):
    return [
        {
            "question": q,
            "forecaster": who,
            "option": "ABC"[option],
            "p": float(p),
            "outcome": None if questions[q][1] is None else "ABC"[questions[q][1]],
            "weight": questions[q][2],
        }
        for (q, who), vector in said.items()
        for option, p in enumerate(vector)
    ]


@pytest.mark.parametrize("seed", range(8))
def test_the_outlook_agrees_with_trying_every_ending(seed):
    questions, said = random_contest(seed)
    expected = every_ending(questions, said)
    rows = bk.leaderboard(as_table(questions, said), contest=True).rows
    assert set(rows.filter("can_win")["forecaster"]) == set(expected)
    by_hand = [float(expected.get(who, 0)) for who in rows["forecaster"]]
    assert rows["chance_to_win"].to_list() == pytest.approx(by_hand)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("rivals", [3, 100])
def test_bounds_never_rule_out_a_winner_or_promise_a_loser(seed, rivals, monkeypatch):
    random = np.random.default_rng(seed)
    p = random.integers(0, 6, (7, 30)) / 5
    so_far = random.integers(0, 50, 30) / 25
    totals = np.array(
        [so_far + ((p.T - y) ** 2).sum(axis=1) for y in itertools.product([0, 1], repeat=7)]
    ).round(9)
    truly = (totals == totals.min(axis=1, keepdims=True)).any(axis=0)
    losses = np.stack([p**2, (1 - p) ** 2], axis=1).reshape(14, 30)
    monkeypatch.setattr(winning, "MOST_RIVALS", rivals)
    monkeypatch.setattr(winning, "MOST_ROUNDS", 20)
    race = winning.Race(so_far, losses, np.full(7, 2), np.full(14, 0.5))
    can_win, proven = winning.search_bounds(race)
    assert (proven <= truly).all()
    assert (truly <= can_win).all()
    assert rivals == 3 or not can_win.all()


def test_a_simulation_is_close_and_a_bound_is_called_one(monkeypatch):
    questions, said = random_contest(3)
    expected = every_ending(questions, said)
    monkeypatch.setattr(winning, "MOST_SCENARIOS", 1)
    monkeypatch.setattr(winning, "MOST_ROUNDS", 0)
    board = bk.leaderboard(as_table(questions, said), contest=True)
    by_hand = [float(expected.get(who, 0)) for who in board.rows["forecaster"]]
    assert board.rows["chance_to_win"].to_list() == pytest.approx(by_hand, abs=0.012)
    assert "at most 6 can still win" in board.verdict
    assert "is a bound" in board.protocol.words["outlook"]


def test_groups_and_input_on_disk_give_the_same_figures(tmp_path):
    table = pl.DataFrame(as_table(*random_contest(3)), infer_schema_length=None)
    table = table.with_columns(half=pl.col("question").is_in(["q0", "q1", "q5", "q6"]))
    table.write_csv(tmp_path / "all.csv")
    grouped = bk.leaderboard(tmp_path / "all.csv", contest=True, by="half", rows_in_memory=20).rows
    alone = bk.leaderboard(table.filter("half"), contest=True).rows
    part = grouped.filter(pl.col("half").cast(pl.String) == "true")
    assert part["forecaster"].to_list() == alone["forecaster"].to_list()
    for column in ("score", "chance_to_win"):
        assert part[column].to_list() == pytest.approx(alone[column].to_list())


def test_a_plan_keeps_the_contest(form, tmp_path):
    plan, final = tmp_path / "plan.toml", key("yes", "no", "yes")
    bk.freeze(form, plan, questions=key(None, None, None), contest=True, deadline="2025-01-31")
    planned = bk.leaderboard(form, questions=final, plan=plan)
    assert planned.rows.equals(standings(form, final["outcome"]).rows)
    scores = bk.score(form, questions=final, plan=plan, forecaster="Bob").rows
    assert scores["score"][0] == pytest.approx((0.04 + 0.25 + 0.09) / 3)


def test_a_plan_without_a_contest_does_not_become_one(form):
    plan = bk.freeze(form, questions=key(None, None, None))
    with pytest.raises(bk.UsageError, match="The plan fixes the ranking"):
        bk.leaderboard(form, questions=key("yes", "no", "no"), plan=plan, contest=True)


def test_a_plan_for_forecasts_that_may_be_updated_needs_a_moment():
    so_far = {name: values[1:] for name, values in UPDATES.items()}
    with pytest.raises(bk.UsageError, match="deadline"):
        bk.freeze(so_far, contest=True)


def test_the_2023_astral_codex_ten_contest(shared):
    folder = shared / "acx2023"
    rows = bk.leaderboard(
        folder / "blind_mode_wide.csv", questions=folder / "questions.csv", contest=True
    ).rows
    expected = pl.read_csv(folder / "expected_by_entrant.csv")
    both = rows.join(expected, left_on="forecaster", right_on="entrant")
    answered = both["n_answered"]
    by_hand = (both["brier_answered"] * answered + 0.25 * (50 - answered)) / 50
    assert both.height == 3292
    assert both["score"].to_numpy() == pytest.approx(by_hand.to_numpy(), abs=1e-6)
