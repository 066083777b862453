"""Each analysis of a CSV file through the command and the page, against the library's own call."""

import json
from functools import partial

from harness import FOLDER, Race, command
from speed_page import score, serving
from tournaments import saved

import brierkit as bk

ANALYSES = ("score", "calibration", "leaderboard", "compare", "horizons", "report")
SIZES = {"100 rows": (100, 20), "500,000 rows": (500_000, 2_000)}


def called(name, path):
    result = getattr(bk, name)(path)
    if name != "report":
        json.dumps(result.to_dict())


def races():
    with serving() as client:
        for size, (rows, questions) in SIZES.items():
            for name in ANALYSES:
                path = saved(rows, questions, 2 if name == "compare" else 10, "csv")
                library = {"our library": partial(called, name, path)}
                output = ("-o", FOLDER / "report.html") if name == "report" else ()
                yield Race(f"command: {name}, {size}", command(name, path, *output), library)
                yield Race(
                    f"page: {name}, {size}",
                    partial(score, client, path.read_bytes(), name),
                    library,
                )
