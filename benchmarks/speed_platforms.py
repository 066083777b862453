"""Each platform's scores, against the query that computes plain time-weighted scores alone."""

from functools import partial

from harness import Race
from tournaments import duckdb_scores, saved

import brierkit as bk
from brierkit.platforms import NAMES

# Metaculus's own peer scoring on one question, as stated and not run here.
METACULUS_SECONDS = {1_000: 1.8, 3_000: 15.0}


def on(platform, source):
    bk.score(source, platform=platform)


def races():
    for rows, seconds in METACULUS_SECONDS.items():
        data = bk.read(saved(rows, questions=1, forecasters=rows // 3))
        yield Race(
            f"metaculus: all five scores, {rows:,} forecasts on one question",
            partial(on, "metaculus", data),
            {"its own peer score": seconds},
            500 if rows == 3_000 else None,
        )
    path = saved()
    for name in NAMES:
        plain = {"DuckDB": partial(duckdb_scores, path)}
        yield Race(f"{name}: 1M rows", partial(on, name, path), plain, 0.25)
    path = saved(questions=1, forecasters=1_000)
    yield Race(
        "metaculus: 1M rows on one question",
        partial(on, "metaculus", path),
        {"DuckDB": partial(duckdb_scores, path)},
    )
