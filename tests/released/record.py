"""Write `stored/` and `figures.json` with the brierkit that is imported.

To record a release, check it out in FOLDER and run:

    PYTHONPATH=FOLDER/src:FOLDER/tests python tests/released/record.py FOLDER
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

from manual import all_figures
from venues import Venues, stocked

import brierkit as bk

HERE = Path(__file__).resolve().parent
DIGITS = 8


def store():
    """Write what a user keeps between runs: plans, a folder of markets and tidy tables."""
    contest = bk.read("examples/forecasts.csv", questions="examples/questions.csv")
    bk.freeze(contest, "stored/plan.toml")
    bk.freeze(contest, "stored/daily-plan.toml", every="1d")
    bk.freeze(contest, "stored/log-plan.toml", rule="log", floor=0.01)
    with contextlib.closing(stocked(Venues())) as server:
        for venue in ("polymarket", "kalshi", "manifold"):
            bk.fetch(venue, output="stored/markets", rate=5000, base_url=server.url)
    bk.freeze("stored/markets", "stored/markets-plan.toml")
    bk.tidy("examples/predictions.csv", "stored/tidy-log")
    bk.tidy("stored/markets", "stored/tidy-markets", format="parquet")


def line(name, figures):
    rounded = json.loads(json.dumps(figures), parse_float=lambda x: float(f"{float(x):.{DIGITS}g}"))
    return f"{json.dumps(name)}:{json.dumps(rounded, separators=(',', ':'))}"


def record(release):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(release / "examples", "examples")
        store()
        lines = [line(name, figures) for name, figures in all_figures().items()]
        shutil.rmtree(HERE / "stored", ignore_errors=True)
        shutil.copytree("stored", HERE / "stored")
    (HERE / "figures.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
