import hashlib
import tomllib

import pytest
from click.testing import CliRunner

import brierkit as bk
from brierkit.cli import main

FORECASTS = """question,forecaster,time,p
rain,a,2025-01-01 09:00,0.6
rain,b,2025-01-02 09:00,0.3
wind,a,2025-01-03 09:00,0.2
"""
QUESTIONS = """question,weight,opens,closes,outcome
rain,1,2025-01-01 00:00,2025-02-01 00:00,
wind,2,2025-01-01 00:00,2025-03-01 00:00,
snow,1,2025-01-01 00:00,2025-04-01 00:00,
"""
RESOLVED = QUESTIONS.replace(",\n", ",yes\n")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, *options, forecasts=FORECASTS, questions=RESOLVED):
        (tmp_path / "f.csv").write_text(forecasts)
        (tmp_path / "q.csv").write_text(questions)
        arguments = [command, "f.csv", "--questions", "q.csv", *options]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    assert run("freeze", "--rule", "log", "-o", "plan.toml", questions=QUESTIONS).exit_code == 0
    return run


def planned(run, **files):
    result = run("score", "--plan", "plan.toml", **files)
    assert result.exit_code == 0, result.output
    return bk.score("f.csv", questions="q.csv", plan="plan.toml")


def test_the_file_is_readable_and_its_digest_is_as_documented(run, tmp_path):
    plan = tomllib.loads((tmp_path / "plan.toml").read_text())
    assert (plan["format"], plan["protocol"]["rule"], plan["protocol"]["every"]) == (
        2,
        "log",
        "continuous",
    )
    wind = next(question for question in plan["question"] if question["id"] == "wind")
    assert wind["digest"] == hashlib.sha256(b"a|1735894800000000||0||0.2").hexdigest()[:24]


def test_outcomes_and_later_forecasts_may_arrive_in_any_order(run):
    header, *rows = (
        FORECASTS + "rain,a,2025-01-20 09:00,0.9\nsnow,c,2025-01-05 09:00,0.5\n"
    ).splitlines()
    result = planned(run, forecasts="\n".join([header, *reversed(rows)]))
    assert result.rows.equals(
        bk.score("f.csv", questions="q.csv", rule="log", every="continuous").rows
    )
    assert result.counts.rows_used == 5


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"forecasts": FORECASTS.replace("0.3", "0.8")}, "'rain': a forecast was edited"),
        ({"forecasts": FORECASTS.replace("01-02 09", "01-01 09")}, "'rain': a forecast was edited"),
        (
            {"forecasts": FORECASTS + "wind,b,2025-01-02 09:00,0.9\n"},
            "'wind': a forecast was back-dated",
        ),
        (
            {"forecasts": FORECASTS + "snow,b,2025-01-02 09:00,0.9\n"},
            "'snow': a forecast was back-dated",
        ),
        (
            {"forecasts": FORECASTS.replace("rain,b,2025-01-02 09:00,0.3\n", "")},
            "'rain': a forecast was removed",
        ),
        ({"questions": RESOLVED.replace("wind,2", "wind,1")}, "'wind': weight changed"),
        ({"questions": RESOLVED.replace("02-01", "02-09")}, "'rain': closes changed"),
        ({"questions": RESOLVED.replace("wind", "gale")}, "'wind' was dropped"),
        ({"questions": RESOLVED.replace("snow", "hail")}, "'snow' was dropped"),
    ],
)
def test_moved_goalposts_exit_1(run, files, words):
    result = run("score", "--plan", "plan.toml", **files)
    assert (result.exit_code, result.stdout) == (1, "")
    assert words in result.stderr


def test_annulments_are_listed_and_additions_left_out(run):
    result = planned(
        run,
        forecasts=FORECASTS + "hail,a,2025-01-09 09:00,1\n",
        questions=RESOLVED.replace("03-01 00:00,yes", "03-01 00:00,void") + "hail,1,,,yes\n",
    )
    assert result.counts.excluded == {"annulled": 1, "not_in_plan": 1}
    notes = {note.code: note.message for note in result.notes}
    assert "'wind'" in notes["annulled_since_freeze"]
    assert "'hail'" in notes["added_since_freeze"]


def test_options_cannot_override_the_plan(run):
    assert run("score", "--plan", "plan.toml", "--rule", "log", "--by", "weight").exit_code == 0
    assert run("horizons", "--plan", "plan.toml", "--at", "7d,1d").exit_code == 0
    refused = run("score", "--plan", "plan.toml", "--rule", "brier")
    assert (refused.exit_code, "--rule" in refused.stderr) == (2, True)


@pytest.mark.parametrize("text", ["", "format = 99", "format = 1\n[protocol]\nrule = 'x'", "[["])
def test_a_damaged_plan_is_refused(run, tmp_path, text):
    (tmp_path / "plan.toml").write_text(text)
    result = run("score", "--plan", "plan.toml")
    assert (result.exit_code, "plan.toml" in result.stderr) == (2, True)


def test_freezing_never_overwrites_the_input(run, tmp_path):
    assert run("freeze", "-o", "f.csv").exit_code == 2
    assert (tmp_path / "f.csv").read_text() == FORECASTS


def test_options_may_come_in_another_order_and_no_outcomes_are_needed():
    rows = [{"question": "q", "option": o, "p": p} for o, p in [("x", 0.1), ("y", 0.2), ("z", 0.7)]]
    plan = bk.freeze(rows)
    resolved = [row | {"outcome": "z"} for row in reversed(rows)]
    assert bk.score(resolved, plan=plan).rows["score"][0] == pytest.approx(0.14)
    resolved[1]["p"], resolved[2]["p"] = 0.1, 0.2
    with pytest.raises(bk.BrokenPlanError, match="edited"):
        bk.score(resolved, plan=plan)


def test_questions_alone_can_be_frozen_before_anyone_forecasts(run, tmp_path):
    (tmp_path / "plan.toml").unlink()
    assert CliRunner().invoke(main, ["freeze", "q.csv", "-o", "plan.toml"]).exit_code == 0
    result = planned(run)
    assert (result.protocol.every, result.counts.rows_used) == ("continuous", 3)


def test_a_reference_column_and_the_order_of_options_are_sealed():
    rows = [{"question": "q", "p": 0.7, "market": 0.6, "outcome": 1}]
    plan = bk.freeze(rows, reference="market")
    assert bk.score(rows, plan=plan).rows["reference_score"][0] == pytest.approx(0.16)
    with pytest.raises(bk.BrokenPlanError, match="edited"):
        bk.score([rows[0] | {"market": 0.1}], plan=plan)
    rows = [{"question": "q", "lo": 0.2, "mid": 0.3, "hi": 0.5, "outcome": "hi"}]
    plan = bk.freeze(bk.read(rows, columns={"p": "lo,mid,hi"}), rule="rps")
    assert bk.score(rows, plan=plan).rows["score"][0] == pytest.approx(0.29)
    with pytest.raises(bk.BrokenPlanError, match="options changed"):
        bk.score(bk.read(rows, columns={"p": "mid,lo,hi"}), plan=plan)


def test_ways_around_a_sealed_forecast_are_shown_or_refused(run):
    early = RESOLVED.replace("outcome", "outcome,resolves").replace(
        "02-01 00:00,yes", "02-01 00:00,yes,2025-01-01"
    )
    assert "made late since the freeze (1): 'rain'" in str(planned(run, questions=early).notes)
    assert "Still unresolved (3)" in planned(run, questions=QUESTIONS).notes[-1].message
    assert run("score", "--plan", "plan.toml", "--where", "p!=0.9").exit_code == 2


def test_a_plan_that_could_never_be_used_is_refused(run):
    assert (
        CliRunner().invoke(main, ["freeze", "q.csv", "-o", "x.toml", "--floor", "0.1"]).exit_code
        == 2
    )


def test_the_file_does_not_depend_on_the_order_of_rows(run, tmp_path):
    def backwards(table):
        header, *rows = table.splitlines()
        return "\n".join([header, *reversed(rows)])

    files = {"forecasts": backwards(FORECASTS), "questions": backwards(QUESTIONS)}
    run("freeze", "--rule", "log", "-o", "again.toml", **files)
    assert (tmp_path / "again.toml").read_bytes() == (tmp_path / "plan.toml").read_bytes()


def test_freeze_and_every_result_give_the_files_checksum(run, tmp_path):
    (tmp_path / "plan.toml").unlink()
    said = run("freeze", "-o", "plan.toml", questions=QUESTIONS).stdout
    checksum = hashlib.sha256((tmp_path / "plan.toml").read_bytes()).hexdigest()
    assert checksum in said
    assert "forecaster=forecaster" in said
    assert checksum[:16] in run("leaderboard", "--plan", "plan.toml").stdout


def test_freeze_says_when_it_comes_too_late(run):
    assert "Already resolved: 3." in run("freeze", "-o", "late.toml").stdout


@pytest.mark.parametrize("command", ["leaderboard", "report"])
@pytest.mark.parametrize("change", [("--method", "peer"), ("--min-coverage", "0.9")])
def test_the_ranking_cannot_be_chosen_after_the_outcomes(run, command, change):
    result = run(command, "--plan", "plan.toml", *change)
    assert result.exit_code == 2
    assert f"The plan fixes the ranking. Drop {change[0]}" in result.stderr


def test_the_planned_ranking_is_used_and_may_be_repeated(run, tmp_path):
    (tmp_path / "plan.toml").unlink()
    ranking = {"method": "peer", "min_coverage": 0.9}
    run(
        "freeze",
        "-o",
        "plan.toml",
        "--method",
        "peer",
        "--min-coverage",
        "0.9",
        questions=QUESTIONS,
    )
    assert run("leaderboard", "--plan", "plan.toml", "--min-coverage", ".90").exit_code == 0
    data = bk.read("f.csv", questions="q.csv")
    expected = bk.leaderboard(data, every="continuous", **ranking).rows
    assert not expected.equals(bk.leaderboard(data).rows)
    assert bk.leaderboard(data, plan="plan.toml").rows.equals(expected)
    assert bk.report(data, plan="plan.toml").results["leaderboard"].rows.equals(expected)


def test_the_default_method_is_settled_and_may_be_repeated(run, tmp_path):
    assert tomllib.loads((tmp_path / "plan.toml").read_text())["ranking"]["method"] == "adjusted"
    assert run("leaderboard", "--plan", "plan.toml", "--method", "adjusted").exit_code == 0


def test_a_reference_cell_spoilt_since_the_freeze_is_named_by_its_row():
    rows = [
        {"question": "q", "time": f"2025-01-0{day}", "p": 0.5, "market": "0.6", "outcome": 1}
        for day in (1, 2, 3)
    ]
    plan = bk.freeze(rows, reference="market")
    rows[2]["market"] = "shut"
    with pytest.raises(bk.InputError, match=r"row 3.*shut"):
        bk.score(rows, plan=plan)


@pytest.mark.parametrize("analysis", [bk.score, bk.leaderboard])
def test_a_plan_holds_whether_or_not_a_lone_forecaster_is_named_by_file(tmp_path, analysis):
    (path := tmp_path / "mine.csv").write_text("question,p,outcome\na,0.7,1\nb,0.4,0\n")
    assert analysis(path, plan=bk.freeze(path)).rows["score"][0] == pytest.approx(0.125)


def test_a_plan_on_open_ended_questions_counts_their_days_alike(run, tmp_path):
    undated = "question,outcome\nrain,\nwind,\n"
    assert run("freeze", "-o", "open.toml", questions=undated).exit_code == 0
    plans = (tomllib.loads((tmp_path / name).read_text()) for name in ("plan.toml", "open.toml"))
    rules = [(plan["protocol"]["every"], plan["protocol"]["after_close"]) for plan in plans]
    assert rules == [("continuous", "prorate"), ("continuous", "longest")]
