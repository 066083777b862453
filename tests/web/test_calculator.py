import csv
import io
import json
import re
import shlex
from fractions import Fraction

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import brierkit as bk
from brierkit.cli import main
from brierkit.readers import Upload
from brierkit.web.calculator import calculate
from brierkit.web.grid import BASIC_COLUMNS, MOST_ROWS, OPTIONAL_COLUMNS
from brierkit.web.pasting import pasted

COLUMNS = [*BASIC_COLUMNS, *OPTIONAL_COLUMNS]


def grid(*pairs):
    return calculate({"rows": [{"p": p, "outcome": outcome} for p, outcome in pairs]})


def typed(*lines, **choices):
    """Score lines of question|chance|outcome|category|benchmark|made|closes."""
    rows = [dict(zip(COLUMNS, line.split("|"), strict=False)) for line in lines]
    return calculate({"rows": rows, "columns": [*OPTIONAL_COLUMNS], **choices})


def words(html):
    return " ".join(re.sub("<[^>]+>", " ", html).split())


def shown(answer, name):
    return words(re.search(rf'<(\w+) id="{name}">(.*?)</\1>', answer["result"], re.S)[2])


def told(answer, key):
    return {number: row[key] for number, row in answer["rows"].items() if key in row}


def downloaded(answer):
    return Upload("forecasts.csv", answer["file"]["text"].encode())


def test_the_working_of_the_textbook_example():
    answer = grid((".7", "yes"), ("40%", "no"), ("0.6", "1"), ("0,3", "No"), ("", ""))
    assert answer["score"] == "0.125"
    assert told(answer, "score") == {1: "0.09", 2: "0.16", 3: "0.16", 4: "0.09"}
    assert answer["rows"][2]["sum"] == "(0.4 − 0)² ="
    for step in (
        "0.09 + 0.16 + 0.16 + 0.09 = 0.5",
        "0.5 ÷ 4 = 0.125",
        "2 × 0.125 = 0.25",
        "1 − 4 × 0.125 = 0.5",
        "1 − 0.125 ÷ 0.25 = 0.5",
    ):
        assert step in words(answer["steps"])
    scales = re.findall(r'data-scale="(.*?)">(.*?)<', answer["result"])
    assert scales == [("0-1", "0.125"), ("0-2", "0.25"), ("confido", "0.5")]


ROW = st.tuples(st.none() | st.integers(0, 100), st.sampled_from(["yes", "no", "", "void"]))


@given(st.lists(ROW, min_size=1, max_size=15))
@settings(max_examples=25)
def test_each_row_gets_its_own_squared_error(rows):
    answer = grid(*(("" if p is None else f"{p}%", outcome) for p, outcome in rows))
    errors = {
        number: (Fraction(p, 100) - (outcome == "yes")) ** 2
        for number, (p, outcome) in enumerate(rows, 1)
        if p is not None and outcome in ("yes", "no")
    }
    assert {n: Fraction(score) for n, score in told(answer, "score").items()} == errors
    if errors:
        mean = sum(errors.values()) / len(errors)
        assert float(answer["score"]) == pytest.approx(mean, abs=5.1e-5)


def test_rows_that_are_not_scored_say_why():
    answer = typed(
        "a|.9|yes", "b|.2", "c||no", "", "d|.5|void", "e|.5|no|||2025-03-01|2025-02-01", "Mean|.6"
    )
    assert told(answer, "note") == {
        2: "not resolved yet",
        3: "needs a chance",
        5: "annulled",
        6: "made too late",
        7: "read as a total",
    }
    assert "1 question scored; rows left out:" in words(answer["result"])


@pytest.mark.parametrize(
    ("chances", "score"),
    [("70 40", "0.225"), ("10 5 0", "0.9042"), ("70 40% 0", "0.4833"), ("1 .5 1/2", "0.1667")],
)
def test_a_bare_number_over_one_is_a_percentage(chances, score):
    assert grid(*((p, "yes") for p in chances.split()))["score"] == score


@pytest.mark.parametrize(
    ("lines", "marked"),
    [
        (["", "|.7|maybe", "|.2|no", "|150%|yes"], {2: "outcome", 4: "p"}),
        (["|70|yes", "|40|no", "|600|yes", "|30|no"], {3: "p"}),
        (["|70|yes", "|.4|no", "|60|yes"], {2: "p"}),
        (["|.7|yes", "|4|no", "|.6|yes"], {2: "p"}),
        (["|80%|yes", "|1|yes"], {2: "p"}),
        (["|50/50|yes", "|30/70|no", "|3/4|no"], {1: "p", 2: "p"}),
        (["|[0.2, 0.3, 0.5]|1"], {1: "p"}),
        (["|x|yes"] * 12, dict.fromkeys(range(1, 13), "p")),
        (["", "|70%|right", "|20%|wrong"], {3: "outcome"}),
        (["|.7|yes||high", "|.7|yes||50/50"], {1: "benchmark", 2: "benchmark"}),
        (["|.7|yes||60%", "|.7|yes||1"], {2: "benchmark"}),
        (
            ["|.7|yes|||soon", "|.7|yes|||14:00", "|.7|no||||2025-1"],
            {1: "time", 2: "time", 3: "closes"},
        ),
        (["", "|.7|yes|||01/02/2025|02/01/2025"], {2: "time"}),
        (
            [
                "a|.5|yes|||2024-01-01|2024-01-11",
                "a|.9||||2024-01-09",
                "b|.2|no|||01/02/2024|2024-03-11",
            ],
            {3: "time"},
        ),
        (["Rain tomorrow|.7|yes", "rain tomorrow|.7|no"], {2: "outcome"}),
        (["a|.7|yes", "a|.7|no"], {2: "outcome"}),
        (["a|.7|yes|x||2025-01-01", "a|.8||y||2025-01-02"], {2: "category"}),
        (["a|.7|yes||||2025-02-01", "a|.8|||||2025-03-01"], {2: "closes"}),
        (["a|.7|yes|||2025-01-01", "a|.8"], {2: "time"}),
        (["Rain tomorrow|.7|yes", "rain tomorrow|.9|yes"], {2: "question"}),
    ],
)
def test_a_mistake_marks_its_cell_and_gives_no_score(lines, marked):
    answer = typed(*lines)
    assert told(answer, "column") == marked
    assert "score" not in answer
    assert str(min(marked)) in answer["error"]
    assert not re.search(r"--|\.csv", str([answer["error"], answer["rows"]]))


UPDATED = (
    "Rain|20%|yes|weather|50%|2025-01-01 00:00|2025-01-05 00:00",
    "Rain|80%|||50%|2025-01-03 12:00",
    "Goal|30%|no|sport|10%|2025-01-04 12:00|2025-01-05 00:00",
)


@pytest.mark.parametrize(
    ("at", "score", "rows", "coverage"),
    [
        ("", "0.2525", {2: "0.415", 3: "0.09"}, "100%"),  # (0.64 × 2.5 + 0.04 × 1.5) ÷ 4 days
        ("first", "0.365", {1: "0.64", 3: "0.09"}, "100%"),
        ("last", "0.065", {2: "0.04", 3: "0.09"}, "100%"),
        ("24h", "0.04", {2: "0.04"}, "50%"),
    ],
)
def test_rows_with_the_same_question_are_updates(at, score, rows, coverage):
    answer = typed(*UPDATED, at=at)
    assert (answer["score"], told(answer, "score")) == (score, rows)
    assert told(answer, "note").keys() == {1, 2, 3} - rows.keys()
    assert (shown(answer, "n"), shown(answer, "coverage")) == (str(len(rows)), coverage)


@pytest.mark.parametrize(
    ("reference", "skill"),
    [("", "+0.74"), ("uniform", "+0.74"), ("benchmark", "+0.50")],  # 1 − 0.065 ÷ 0.25, or ÷ 0.13
)
def test_skill_categories_and_buckets(reference, skill):
    answer = typed(*UPDATED, at="last", reference=reference)
    assert shown(answer, "skill") == skill
    assert re.search("sport 1 0.090 .* weather 1 0.040", shown(answer, "by-category"))
    assert shown(answer, "buckets").endswith("30–40% 1 30% 0% 80–90% 1 80% 100%")


def test_skill_is_on_the_questions_that_have_a_benchmark():
    answer = typed("a|.7|yes||.4", "b|.9|no", reference="benchmark")
    assert "1 − 0.09 ÷ 0.36 = 0.75" in words(answer["steps"])


def test_no_other_column_is_taken_for_outcomes_that_are_still_unknown():
    answer = typed("a|.7||yes|1", "b|.2||no|0")
    assert told(answer, "note") == {1: "not resolved yet", 2: "not resolved yet"}


def test_a_column_that_is_not_shown_plays_no_part():
    answer = calculate({"rows": [{"p": ".7", "outcome": "yes", "time": "soon"}]})
    assert answer["score"] == "0.09"


@pytest.mark.parametrize(
    ("lines", "at"),
    [
        (["a|.7|yes"], "24h"),
        (["a|.7|yes|||2025-03-01|2025-02-01"], ""),
        ([f"a|.{day}|yes|||2025-01-0{day}" for day in range(1, 6)], ""),
    ],
)
def test_no_message_names_a_flag(lines, at):
    said = words(typed(*lines, at=at)["result"])
    assert re.search("“Made on”|“Closes”", said)
    assert "--" not in said


QUESTIONS = ["", "Rain tomorrow", "rain tomorrow.", "Total", "Row 2", "=1+1", "'a", "-3", "NA"]
QUESTIONS += ['a, "b"; c', "p;outcome;time", "é 雨", "@x", "007", "7", "yes", "0.5", "2025-01-01"]


@st.composite
def states(draw):
    rows = []
    for question in draw(st.lists(st.sampled_from(QUESTIONS), min_size=1, max_size=6, unique=True)):
        facts = {
            "outcome": draw(st.sampled_from(["yes", "no", "1", "0", "", "void"])),
            "category": draw(st.sampled_from(["", "home", "Home", "+work", "yes", "0.5"])),
            "closes": draw(st.sampled_from(["", "2025-01-10", "2025-02-01 12:00"])),
        }
        for _ in range(draw(st.integers(1, 2))):
            chance = st.sampled_from(["70%", "25", "0", "100", "12,5%", ""])
            day = draw(st.integers(1, 12))
            own = {"p": draw(chance), "benchmark": draw(chance), "time": f"2025-01-{day:02}"}
            rows.append({"question": question, **facts, **own})
    hidden = draw(st.sets(st.sampled_from([*OPTIONAL_COLUMNS]), max_size=2))
    return {
        "rows": rows,
        "columns": [name for name in OPTIONAL_COLUMNS if name not in hidden],
        "reference": draw(st.sampled_from(["", "uniform", "benchmark"])),
        "at": draw(st.sampled_from(["", "", "first", "last", "24h"])),
    }


def figures(result):
    return result.rows.select("score", "low", "high", "n", "coverage", "skill").rows()


@given(states())
@settings(max_examples=30)
def test_the_grid_the_command_and_a_paste_agree_on_the_download(tmp_path_factory, state):
    answer = calculate(state)
    if "score" not in answer:
        assert "--" not in str(answer["rows"] if "rows" in answer else answer["error"])
        return
    path = tmp_path_factory.mktemp("download") / "forecasts.csv"
    path.write_text(answer["file"]["text"], "utf-8")
    _, analysis, _, *flags = shlex.split(re.search('id="command">(.*?)<', answer["steps"])[1])
    printed = CliRunner().invoke(main, [analysis, str(path), *flags, "--format", "json"]).stdout
    (row,) = json.loads(printed)["rows"]
    assert float(answer["score"]) == pytest.approx(row["score"], abs=5.1e-5)
    assert shown(answer, "n") == str(row["n"])
    if row["skill"] is not None:
        skill = float(shown(answer, "skill").replace("−", "-"))
        assert skill == pytest.approx(row["skill"], abs=5.1e-3)
    working = [Fraction(score) for score in told(answer, "score").values()]
    assert sum(working) / len(working) == pytest.approx(row["score"], abs=1e-6)
    again = pasted(path.read_bytes())
    assert calculate({**state, **again})["score"] == answer["score"]


@given(states().filter(lambda state: "score" in calculate(state)))
@settings(max_examples=4)
def test_the_report_agrees_with_the_grid(state):
    answer = calculate(state)
    reported = bk.report(downloaded(answer), **answer["options"]).results["score"]
    assert figures(reported) == figures(bk.score(downloaded(answer), **answer["options"]))
    assert float(answer["score"]) == pytest.approx(reported.rows["score"].item(), abs=5.1e-5)


def test_the_download_keeps_text_as_text():
    texts = ["=1+1", " @SUM(A1)", "+1", "-1", "'quoted", 'a, "b"', "é 雨"]
    answer = typed(*(f"{text}|70%|yes|{text}" for text in texts))
    _, *rows = csv.reader(io.StringIO(answer["file"]["text"]))
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]
    data = bk.read(downloaded(answer))
    assert data.questions["question"].to_list() == [text.strip() for text in texts]


def test_rows_with_mistakes_are_downloaded_too():
    assert typed("a|likely|maybe")["file"]["text"] == "\ufeffquestion,p,outcome\na,likely,maybe\n"


@pytest.mark.parametrize(
    "state",
    [
        {},
        {"rows": [["a"]]},
        {"rows": [{"p": 0.7}]},
        {"rows": [{"p": ".7"}] * (MOST_ROWS + 1)},
        {"rows": [], "reference": []},
        {"rows": [], "at": "noon"},
        {"rows": [], "columns": 1},
    ],
)
def test_a_malformed_or_long_grid_is_refused(client, state):
    assert client.post("/page/calculate", json=state).status_code == 400


@pytest.mark.parametrize(("at", "row"), [("first", 3), ("last", 1), ("24h", 2), ("7d", 3)])
def test_of_updates_that_repeat_a_chance_the_working_is_beside_the_one_that_counts(at, row):
    made = ["2025-01-09 18:00", "2025-01-05 00:00", "2025-01-01 00:00"]
    answer = typed(*(f"a|70%|yes|||{time}|2025-01-10 00:00" for time in made), at=at)
    assert told(answer, "score") == {row: "0.09"}
