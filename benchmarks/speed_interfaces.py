"""Each analysis of a CSV file through the command and the page, against the library's own call."""

import json
from functools import partial

from harness import FOLDER, Race, command
from speed_page import score, serving
from tournaments import saved

import brierkit as bk

ANALYSES = [
    *((name, {}) for name in ("score", "calibration", "leaderboard", "compare", "horizons")),
    *((name, {}) for name in ("recalibrate", "combine", "value", "report")),
    ("returns", {"reference": "0.5"}),
    ("score", {"trend": True}),
    ("leaderboard", {"contest": True, "at": "last"}),
]
SIZES = {"100 rows": (100, 20), "500,000 rows": (500_000, 2_000)}


def called(name, path, options):
    result = getattr(bk, name)(path, **options)
    if name != "report":
        json.dumps(result.to_dict())


def races():
    with serving() as client:
        for size, (rows, questions) in SIZES.items():
            for name, options in ANALYSES:
                path = saved(rows, questions, 2 if name == "compare" else 10, "csv")
                library = {"our library": partial(called, name, path, options)}
                flags = [f"--{key}={value}".removesuffix("=True") for key, value in options.items()]
                title = f"{' '.join([name, *flags])}, {size}"
                output = ("-o", FOLDER / "report.html") if name == "report" else ()
                yield Race(f"command: {title}", command(name, path, *flags, *output), library)
                yield Race(
                    f"page: {title}",
                    partial(score, client, path.read_bytes(), name, options),
                    library,
                )
