"""By default a terminal shows a short result, which hides nothing that bears on the conclusion."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

import brierkit as bk
from brierkit.analyses.caveats import Caveat
from brierkit.cli import main
from brierkit.data import Note
from brierkit.views.brief import ROUTINE_NOTES
from brierkit.views.formats import formatted

ROOT = Path(__file__).parents[2]
LOG = str(ROOT / "examples" / "predictions.csv")


def one_line(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def card():
    return bk.score(LOG)


@pytest.fixture(scope="module")
def board():
    rows = [
        {"forecaster": f"f{who:02}", "question": f"q{q}", "p": 0.99 - who / 100, "outcome": 1}
        for who in range(70)
        for q in range(3)
    ]
    return bk.leaderboard(rows)


def test_the_convention_the_reading_and_the_rows_left_out_are_shown(card):
    text = one_line(repr(card))
    assert card.verdict in text
    assert "Brier score on the 0-1 scale; lower is better." in text
    assert "Reference: the base rate (hindsight)." in text
    assert card.protocol.example in text
    assert "1 annulled, 3 unresolved; 76 of 80 rows used." in text
    assert text.endswith(".to_text(full=True) shows the whole protocol and every note.")


def test_the_whole_protocol_is_one_option_away(card):
    brief, full = (
        CliRunner().invoke(main, ["score", LOG, *more]).stdout for more in ([], ["--full"])
    )
    assert "--full shows" in brief and "p=p, outcome=outcome" not in brief
    assert full.strip() == card.to_text(full=True)
    for sentence in [*card.protocol.words.values(), "p=p, outcome=outcome"]:
        assert sentence in one_line(full)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"at": "first"}, "first forecast"),
        ({"max_age": "3d"}, "lapses after 3d"),
        ({"rule": "log", "floor": 0.01}, "raised to at least 0.01"),
        ({"before_first": "uniform"}, "uniform forecast stands in"),
    ],
)
def test_what_the_user_chose_is_shown(options, said):
    examples = ROOT / "examples"
    result = bk.score(examples / "forecasts.csv", questions=examples / "questions.csv", **options)
    assert said in one_line(repr(result))


def test_only_a_note_known_to_be_routine_is_left_out(card):
    notes = [Note("assumed_zone", "Times are UTC."), Note("a_new_code", "Mind this.")]
    protocol = card.protocol.with_words({"timing": "Its own timing.", "fees": "A new topic."})
    result = replace(card, notes=notes, protocol=protocol)
    brief = one_line(formatted(result, "table", height=5))
    assert "Times are UTC." not in brief
    assert all(said in brief for said in ("Mind this.", "Its own timing.", "A new topic."))
    for text in (result.to_text(full=True), formatted(result, "markdown"), result._repr_html_()):
        assert "Times are UTC." in text


def test_no_check_is_routine():
    documented = re.findall(r"^\| `(\w+)`", (ROOT / "docs" / "checks.md").read_text("utf-8"), re.M)
    checks = {*documented, *(caveat.code for caveat in Caveat.__subclasses__())}
    assert len(checks) > 15 and not checks & ROUTINE_NOTES


def test_a_long_table_says_how_many_rows_it_leaves_out(board):
    brief = formatted(board, "table")
    assert "f11" in brief and "f12" not in brief and "... and 58 more." in brief
    assert "f69" in formatted(board, "table", full=True)


def test_a_short_screen_keeps_the_verdict_in_view(card, board):
    calibration = bk.calibration({"p": [0.05 + n / 10 for n in range(10)] * 4, "y": [0, 1] * 20})
    for result in (card, board, calibration):
        text = formatted(result, "table", height=23)
        assert len(text.splitlines()) <= 23 < len(formatted(result, "table").splitlines())
        assert one_line(text).startswith(result.verdict)
    assert "--full shows more figures" in formatted(card, "table", height=23)
    assert "Happened" in formatted(card, "table", height=40)


@pytest.mark.parametrize("key", ["key-june.csv", "key.csv"])
def test_a_contest_fits_a_short_screen_and_counts_the_entries_left_out(key):
    examples = ROOT / "examples"
    board = bk.leaderboard(
        examples / "entries.csv", questions=examples / key, contest=True, deadline="2025-01-31"
    )
    short = formatted(board, "table", height=23)
    assert len(short.splitlines()) <= 23
    assert "Entries not counted: 1 late, 1 replaced." in short
    assert re.search(r"entrant-03\S+ +2025-01-08 18:23 +replaced", board.to_text(full=True))
