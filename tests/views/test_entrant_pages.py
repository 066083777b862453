"""`report --contest` and `--each`: what a page shows, what it keeps private, and its file."""

import html
import re

import polars as pl
import pytest
from click.testing import CliRunner

import brierkit as bk
from brierkit.cli import main

NAMES = [f"{name}@{name}-mail.example" for name in ("ann", "bob", "cyd", "dee", "eve", "fay")]
# No two answers are alike, and no median is one of them.
SAID = [
    [0.111, 0.213, 0.317],
    [0.423, 0.527, 0.631],
    [0.737, 0.841, 0.943],
    [0.147, 0.251, 0.353],
    [0.457, 0.561, 0.663],
    [0.767, 0.871, 0.973],
]
QUESTIONS = ["Rain?", "Snow?", "Hail?"]


def form(names=NAMES, said=SAID):
    return [
        {"Timestamp": f"2025-01-{day + 1:02} 10:00", "Name": name}
        | dict(zip(QUESTIONS, answers, strict=True))
        for day, (name, answers) in enumerate(zip(names, said, strict=False))
    ]


def pages(folder, entries, outcomes=("yes", "no", None), contest=True, **options):
    key = {"question": QUESTIONS, "outcome": list(outcomes)}
    paths = bk.report(entries, questions=key, contest=contest, **options).save_each(folder)
    return {name: path.read_text("utf-8") for name, path in paths.items()}


def words(page):
    body = page[page.index("<main>") : page.index("</main>")]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def test_a_page_has_the_place_and_each_question_by_hand(tmp_path):
    text = words(pages(tmp_path, form(), ["yes", "no", "yes"])[NAMES[0]])
    # Ann said 11.1% where the median was 44%: 0.889² = 0.7903, against 0.56² = 0.3136.
    assert "Rain? 11.1% 44% yes 0.7903 +0.4767" in text
    assert f"{(0.889**2 + 0.213**2 + 0.683**2) / 3:.4f}" in text
    assert "You are in place 6 of 6." in text


@pytest.mark.parametrize("contest", [True, False])
def test_no_page_holds_another_entrants_name_address_or_answers(tmp_path, contest):
    resent = form(NAMES[1:2], [[0.019, 0.029, 0.039]])[0] | {"Timestamp": "2024-12-01 10:00"}
    found = pages(tmp_path, [resent, *form()], contest=contest)
    assert sorted(found) == NAMES
    for name, page in found.items():
        assert "-mail.example" not in page
        for other, answers in zip(NAMES, SAID, strict=True):
            shown = [f"{100 * p:.1f}%" in page for p in answers]
            assert shown == [other == name] * 3
            assert (f"{other[:3]}@" in page) == (other == name)
        assert ("2024-12-01" in page) == (contest and name == NAMES[1])


@pytest.mark.parametrize("size", [2, 3, 4])
def test_a_page_in_a_tiny_contest_does_not_depend_on_the_others_answers(tmp_path, size):
    # Everyone keeps their place, and whether they can win.
    nudged = [SAID[0], *([p + 0.02 for p in answers] for answers in SAID[1:])]
    before, after = (
        pages(tmp_path, form(NAMES[:size], said), ["no", "no", None])[NAMES[0]]
        for said in (SAID, nudged)
    )
    assert before == after
    assert "fewer than 5 answered" in before


def test_a_question_that_few_answered_shows_no_crowd(tmp_path):
    said = [*SAID[:2], *([rain, snow, None] for rain, snow, _ in SAID[2:])]
    text = words(pages(tmp_path, form(said=said))[NAMES[0]])
    assert "Rain? 11.1% 44%" in text
    assert "Hail? 31.7% - open" in text
    assert "Chance of winning" not in text


def test_a_page_says_what_is_still_open(tmp_path):
    text = words(pages(tmp_path, form(), ["no", "no", None])[NAMES[0]])
    # Ann leads, and loses only if it hails. The median chance of that is 64.7%.
    assert "You are in place 1 of 6. You can still win." in text
    assert "Chance of winning 35% if the crowd is right" in text
    assert "Hail? no 100%" in text


def test_a_page_has_what_is_needed_to_check_it(tmp_path):
    said = [[0.3, 0.1, 0.2], *([rain, 0.5, 0.5] for rain in (0.2, 0.4, 0.45, 0.6, 0.7))]
    again = {"Timestamp": "2025-01-20 10:00", "Name": NAMES[0], "Snow?": 0.9}
    text = words(pages(tmp_path, [*form(said=said), again], ["no", "no", "void"])[NAMES[0]])
    assert "Rain? 30% 42.5% no 0.0900 -0.0906" in text  # 0.3² - 0.425²
    assert "your earlier answer still counts" in text
    assert "counted for nobody: 'Hail?'" in text


def test_a_late_entrant_is_told_so_and_is_not_scored(tmp_path):
    text = words(pages(tmp_path, form(), deadline="2025-01-05")[NAMES[5]])
    assert "no answer of yours came in time" in text
    assert "2025-01-06 10:00 late 3" in text
    assert "0.2500" not in text


def test_the_report_opens_with_the_standings_and_agrees_with_them():
    key = {"question": QUESTIONS, "outcome": ["yes", "no", None]}
    said = [[0.9, None, 0.5], *SAID[1:]]
    report = bk.report(form(said=said), questions=key, contest=True, deadline="2025-01-05")
    assert report.verdict.startswith("ann@ann-mail.example leads among 5 entrants")
    board = report.results["leaderboard"].rows.drop_nulls("rank").sort("forecaster")
    assert report.results["score"].rows["score"].to_list() == pytest.approx(board["score"])
    assert re.findall('<section id="(.*?)"', report.html)[0] == "leaderboard"
    assert "Entries not counted" in report.html
    assert "-mail.example" not in report.html


def test_file_names_are_safe_and_distinct_whatever_the_names(tmp_path):
    names = ["Zoë", "Zoe", "Zoe!", "../../up", "C:\\x", "CON", "index", "李", "王", "x" * 300]
    names += ["x" * 301, "=1+1", "'quoted", "<script>a</script>", "a@one.example", "A@two.example"]
    folder = tmp_path / "pages"
    found = pages(folder, form(names, SAID * 3))
    index = pl.read_csv(folder / "index.csv")
    assert len(found) == len({file.lower() for file in index["file"]}) == len(names)
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9-]{17,56}\.html", file) for file in index["file"])
    assert {path.name for path in tmp_path.rglob("*")} == {*index["file"], "index.csv", "pages"}
    assert "Zoë" in (folder / index.filter(forecaster="Zoë")["file"][0]).read_text("utf-8")
    assert "'=1+1" in index["forecaster"]
    assert "<script>a" not in found["<script>a</script>"]
    assert pages(folder, form(names, SAID * 3)) == found  # its own files may be replaced


def test_the_index_tells_namesakes_apart_by_address(tmp_path):
    entries = [row | {"Name": "Sam", "Email": row["Name"]} for row in form(NAMES[:2])]
    pages(tmp_path, entries)
    found = pages(tmp_path, entries)
    index = tmp_path / "index.csv"
    for (_, address, file), answers in zip(pl.read_csv(index).rows(), SAID, strict=False):
        assert address == NAMES[SAID.index(answers)]
        assert f"{100 * answers[0]:.1f}%" in (tmp_path / file).read_text("utf-8")
    assert len(found) == 2
    assert not any("-mail.example" in page for page in found.values())

    index.write_bytes(index.read_bytes().replace(b"bob@", b"robert@"))
    with pytest.raises(bk.UsageError, match="left as it is"):
        pages(tmp_path, entries)


@pytest.mark.parametrize(("name", "address"), [("Ann", ""), ("Ann.", NAMES[0])])
def test_entering_under_anothers_name_does_not_fetch_their_answers(tmp_path, name, address):
    ann, *others = [row | {"Name": row["Name"][:3].title(), "Email": row["Name"]} for row in form()]
    spy = {"Timestamp": "2025-01-20 10:00", "Name": name, "Email": "spy@example.com", "Rain?": 0.5}
    pages(tmp_path, [ann | {"Email": address}, *others, spy])
    (file,) = pl.read_csv(tmp_path / "index.csv").filter(email=spy["Email"])["file"]
    assert "Snow? skipped" in words((tmp_path / file).read_text("utf-8"))


@pytest.mark.parametrize("file", ["index.csv", "fay-*.html"])
def test_nothing_of_the_users_is_overwritten(tmp_path, file):
    pages(tmp_path, form())
    (path,) = tmp_path.glob(file)
    path.write_bytes(path.read_bytes() + b"sent on Monday," * 20)
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    with pytest.raises(bk.UsageError, match="left as it is"):
        pages(tmp_path, form(), ["yes", "no", "no"])
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before


def test_the_command_writes_one_entrants_page_with_their_place_among_all(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    key = {"Name": "Answer key", "Rain?": "yes", "Snow?": "no", "Hail?": "yes"}
    pl.concat([pl.DataFrame(form()).cast(pl.String), pl.DataFrame(key)], how="diagonal").write_csv(
        "form.csv"
    )
    arguments = ["report", "form.csv", "--contest", "--forecaster", NAMES[0], "--each"]
    assert "is a file" in CliRunner().invoke(main, [*arguments, "form.csv"]).output
    assert "Wrote 1 private page" in CliRunner().invoke(main, [*arguments, "out"]).output
    (page,) = tmp_path.glob("out/*.html")
    assert "place 6 of 6" in page.read_text("utf-8")


def long_table(*people):
    """One answer for each (name, address, surname), each to a question of its own."""
    return [
        {"Name": name, "Email": address, "Surname": surname, "question": f"q{number}"}
        | {"p": SAID[number][0], "outcome": 1}
        for number, (name, address, surname) in enumerate([*people, ("Bob", NAMES[1], "Ray")])
    ]


@pytest.mark.parametrize(
    ("other", "options"),
    [
        (("Sam", None, "Lee"), {}),
        (("Sam", NAMES[2], "Lee"), {"columns": "forecaster=Name"}),
    ],
)
def test_no_page_is_written_for_a_name_that_may_be_two_people(tmp_path, other, options):
    report = bk.report(long_table(("Sam", NAMES[0], "Lee"), other), **options)
    with pytest.raises(bk.UsageError, match="'Sam' may be several people"):
        report.save_each(tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_surname_tells_people_apart_only_where_no_address_does(tmp_path):
    same = long_table(("Sam", NAMES[0], "Lee"), ("Sam", NAMES[0], "Lea"))
    assert sorted(bk.report(same).save_each(tmp_path)) == ["Bob", "Sam"]
    two = long_table(("Sam", "anonymous", "Lee"), ("Sam", "anonymous", "Fox"))
    with pytest.raises(bk.UsageError, match="differ in 'Surname'"):
        bk.report(two).save_each(tmp_path)


def test_a_blank_address_joins_neither_of_two_namesakes(tmp_path):
    rows = long_table(*[("Sam", address, "Lee") for address in (NAMES[0], NAMES[2], None)])
    paths = bk.report(rows).save_each(tmp_path)
    for name, answers in zip(["Sam", "Sam (2)", "Sam (3)", "Bob"], SAID, strict=False):
        page = paths[name].read_text("utf-8")
        assert [said for said in SAID if f"{100 * said[0]:.1f}%" in page] == [answers]


def test_no_page_is_written_for_entries_that_share_a_placeholder_address(tmp_path):
    entries = form([*NAMES[:4], "anonymous", "anonymous"])
    entries = [{"Email": row.pop("Name")} | row for row in entries]
    with pytest.raises(bk.UsageError, match="'anonymous' is no address"):
        pages(tmp_path, entries)
