"""`report` as a whole command, against its limits: 5 MB always, and ten seconds for the contest."""

from pathlib import Path

from harness import FOLDER, Race, command
from tournaments import saved

ROOT = Path(__file__).resolve().parents[1]
ACX = ROOT.parent / "shared" / "data" / "acx2023"
ACX_OPTIONS = ("--col", "p=q*", "--col", "forecaster=entrant", "--wide", "questions")
LIMIT = {"the limit": 10.0}
MOST_BYTES = 5e6


def race(name, *arguments, limit=None):
    page = FOLDER / "report.html"
    build = command("report", *arguments, "-o", page)
    build()
    size = page.stat().st_size
    verdict = " MISSED" * (size >= MOST_BYTES)
    return Race(f"report: {name} ({size / 1e6:.2f} MB{verdict})", build, limit or {}, 1)


def races():
    yield race("a personal log", ROOT / "examples" / "predictions.csv")
    if ACX.is_dir():
        answers, questions = ACX / "blind_mode_wide.csv", ACX / "questions.csv"
        yield race("the ACX contest", answers, "--questions", questions, *ACX_OPTIONS, limit=LIMIT)
    yield race("1M rows", saved())
    yield race("1M rows, 100,000 forecasters", saved(forecasters=100_000))
    yield race("1M questions, one forecaster", saved(questions=1_000_000, forecasters=1))
