"""`report` as a whole command, against its limits of size and, for the contest, of time."""

from pathlib import Path

import numpy as np
import polars as pl
from harness import FOLDER, Race, command
from tournaments import saved

ROOT = Path(__file__).resolve().parents[1]
ACX = ROOT.parent / "shared" / "data" / "acx2023"
ACX_OPTIONS = ("--col", "p=q*", "--col", "forecaster=entrant", "--wide", "questions")
LIMIT = {"the limit": 10.0}
MOST_BYTES = 5e6
PAGE = FOLDER / "report.html"


def race(name, *arguments, limit=None, most=MOST_BYTES):
    build = command("report", *arguments, "-o", PAGE)
    build()
    size = PAGE.stat().st_size
    verdict = " MISSED" * (size > most)
    return Race(f"report: {name} ({size / 1e6:.2f} MB{verdict})", build, limit or {}, 1)


def pages_race(entrants=1_000, questions=50):
    """Every entrant's page at mid-year may take 30 times as long as one report."""
    rng = np.random.default_rng(0)
    names = [f"q{number}" for number in range(questions)]
    chance = rng.random(questions)
    said = (100 * chance + rng.normal(0, 15, (entrants, questions))).clip(1, 99).astype(int)
    form, key = FOLDER / "form.csv", FOLDER / "key.csv"
    who = pl.Series("name", [f"entrant {number}" for number in range(entrants)])
    pl.DataFrame(said, names).with_columns(who).write_csv(form)
    outcomes = (rng.random(questions) < chance).astype(int).tolist()
    so_far = [outcome if number % 2 else None for number, outcome in enumerate(outcomes)]
    pl.DataFrame({"question": names, "outcome": so_far}).write_csv(key)
    arguments = ("report", form, "--questions", key, "-o", PAGE)
    pages = command(*arguments, "--contest", "--each", FOLDER / "pages")
    peers = {"one report": command(*arguments)}
    return Race(f"report: {entrants:,} entrants' own pages", pages, peers, 1 / 30)


def races():
    yield pages_race()
    yield race("a personal log", ROOT / "examples" / "predictions.csv")
    most = MOST_BYTES
    if ACX.is_dir():
        answers, questions = ACX / "blind_mode_wide.csv", ACX / "questions.csv"
        yield race("the ACX contest", answers, "--questions", questions, *ACX_OPTIONS, limit=LIMIT)
        most = PAGE.stat().st_size  # a million rows must make no larger a page
    yield race("1M rows", saved(), most=most)
    for count in (3_000, 100_000):
        yield race(f"1M rows, {count:,} forecasters", saved(forecasters=count), most=most)
    yield race("1M questions, one forecaster", saved(questions=1_000_000, forecasters=1), most=most)
