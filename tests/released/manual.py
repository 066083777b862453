"""The examples in the released manual, and the figures that each gives.

This module runs on the released code and on today's, so it uses only what the manual documents.
Run the examples in a folder that holds `examples/` and `stored/`.
"""

import json
import shlex
import zlib

import numpy as np
import polars as pl
from click.testing import CliRunner

import brierkit as bk
from brierkit.cli import main

LONGEST_COLUMN = 50  # a longer one is recorded as a summary
STORED_TABLES = ("markets", "tidy-log", "tidy-markets")

LOG = "examples/predictions.csv"
CONTEST = "examples/forecasts.csv --questions examples/questions.csv"
MODELS = "examples/model-a.csv examples/model-b.csv"

# Options that only choose a chart or a format are left out.
COMMANDS = {
    "log/score": f"score {LOG}",
    "log/score-by": f"score {LOG} --by quarter",
    "log/calibration": f"calibration {LOG}",
    "log/calibration-by": f"calibration {LOG} --by quarter --bins 5",
    "contest/score": f"score {CONTEST}",
    "contest/score-daily": f"score {CONTEST} --every 1d --reference crowd",
    "contest/score-checkpoint": f"score {CONTEST} --at 7d --pooled",
    "contest/calibration": f"calibration {CONTEST} --pooled",
    "contest/compare": f"compare {CONTEST} --pair entrant-01 entrant-02",
    "contest/compare-by": f"compare {CONTEST} --pair entrant-01 entrant-02 --by category",
    "contest/leaderboard": f"leaderboard {CONTEST}",
    "contest/leaderboard-in-parts": f"leaderboard {CONTEST} --rows-in-memory 1000",
    "contest/explain": f"leaderboard {CONTEST} --explain entrant-03",
    "contest/stability": f"leaderboard {CONTEST} --stability",
    "platform/metaculus": f"score {CONTEST} --platform metaculus",
    "platform/good-judgment": f"leaderboard {CONTEST} --platform good-judgment",
    "platform/all": f"score {CONTEST} --platform all --forecaster entrant-01",
    "platform/fatebook": f"score {CONTEST} --platform fatebook --per-question",
    "models/compare": f"compare {MODELS}",
    "models/gate": f"compare {MODELS} --fail-if-worse-by 0.005",
    "models/gate-coverage": f"compare {MODELS} --fail-if-worse-by 0.005 --min-coverage 0.95",
    "models/gate-failed": (
        "compare examples/model-b.csv examples/model-a.csv --fail-if-worse-by 0.005"
    ),
    "market/score": "score examples/market.csv",
    "market/score-by": "score examples/market.csv --at 24h --reference market --by category",
    "market/horizons": "horizons examples/market.csv",
    "market/horizons-at": "horizons examples/market.csv --at 30d,7d,24h",
    "market/horizons-by": (
        "horizons examples/market.csv --at 14d,3d,1h --reference market --by category"
    ),
    "markets/horizons": "horizons examples/markets --by category",
    "markets/horizons-at": "horizons examples/markets --at 30d,7d,24h --by category",
    "markets/calibration": "calibration examples/markets --at 7d",
    "markets/score-mine": "score examples/mine.csv examples/markets --reference manifold",
    "markets/compare-mine": "compare examples/mine.csv examples/markets --pair mine manifold",
    "season/leaderboard": "leaderboard examples/season.csv --rule rps-normalized",
    "season/calibration": "calibration examples/season.csv --forecaster B365 --margin shin",
    "season/score": (
        "score examples/season.csv --col p=B365H,B365D,B365A --col outcome=FTR --col question= "
        "--options H,D,A --unit decimal-odds"
    ),
    "convert/grade": "convert 0.12 --from 0-2 --to grade",
    "convert/confido": "convert 0.26 --from 0-2 --to confido",
    "stored-plan/leaderboard": f"leaderboard {CONTEST} --plan stored/plan.toml",
    "stored-plan/score": f"score {CONTEST} --plan stored/plan.toml",
    "stored-plan/score-daily": f"score {CONTEST} --plan stored/daily-plan.toml",
    "stored-plan/score-log": f"score {CONTEST} --plan stored/log-plan.toml",
    "stored-plan/score-markets": "score stored/markets --plan stored/markets-plan.toml",
    "stored-markets/score": "score stored/markets",
    "stored-markets/score-checkpoint": "score stored/markets --at 5d",
    "stored-tidy/score-log": "score stored/tidy-log",
    "stored-tidy/score-markets": "score stored/tidy-markets",
}

QUESTIONS = {"questions": "examples/questions.csv"}
Y, P = [1, 0, 1, 0], [0.9, 0.2, 0.6, 0.3]
CHANCES, LABELS = [[0.6, 0.3, 0.1], [0.2, 0.5, 0.3]], ["win", "draw", "loss"]
LEVELS, VALUES = [0.1, 0.25, 0.5, 0.75, 0.9], [4, 6, 7, 8, 10]
QUANTILES = [
    {"question": "cases", "quantile": level, "value": value, "outcome": 13}
    for level, value in zip(LEVELS, VALUES, strict=True)
]
MATCH = {"home": [2.6], "draw": [2.4], "away": [4.3], "result": ["draw"]}

REPORTS = {
    "log/report": lambda: bk.report(LOG),
    "contest/report": lambda: bk.report("examples/forecasts.csv", **QUESTIONS),
    "markets/report": lambda: bk.report("examples/markets"),
    "markets/report-by": lambda: bk.report("examples/markets", by="category"),
    "stored-plan/report": lambda: bk.report(
        "examples/forecasts.csv", plan="stored/plan.toml", **QUESTIONS
    ),
}
RESULTS = {
    "quantiles/wis": lambda: bk.score(QUANTILES),
    "quantiles/interval": lambda: bk.score(QUANTILES, rule="interval", level=0.8),
    "match/score": lambda: bk.score(
        MATCH, columns={"p": "home,draw,away"}, unit="decimal-odds", margin="shin"
    ),
}
# These write a file, which the command after them reads.
WRITE_THEN_READ = {
    "new-plan/leaderboard": (
        f"freeze {CONTEST} -o plan.toml",
        f"leaderboard {CONTEST} --plan plan.toml",
    ),
    "new-plan/score-daily": (
        f"freeze {CONTEST} --every 1d -o daily.toml",
        f"score {CONTEST} --plan daily.toml",
    ),
    "new-tidy/score": (f"tidy {LOG} -o tidied", "score tidied"),
}
CHARTS = {
    "reliability": lambda: bk.calibration(LOG).plot("reliability"),
    "murphy": lambda: bk.calibration(LOG).plot("murphy"),
    "roc": lambda: bk.calibration(LOG).plot("roc"),
    "running": lambda: bk.score(LOG).plot("running"),
    "question": lambda: bk.score("examples/market.csv").plot("question=q01"),
}
# The examples in docstrings are left out: they state their figures, and run as tests. So do those
# of scikit-learn, xarray and the trade archives, which stand unchanged in today's manual.
ARRAYS = {
    "brier": lambda: bk.brier_score(Y, P),
    "brier-readme": lambda: bk.brier_score(Y, [0.7, 0.4, 0.6, 0.3]),
    "log": lambda: bk.log_score(Y, P, weights=[2, 1, 1, 1]),
    "skill": lambda: bk.brier_skill_score(Y, P, reference=0.5),
    "miscalibration": lambda: bk.decompose(Y, P).miscalibration,
    "labels": lambda: bk.brier_score(["rain", "dry"], [0.8, 0.3], yes="rain"),
    "positions": lambda: bk.brier_score([0, 1], CHANCES),
    "options": lambda: bk.brier_score(["win", "draw"], CHANCES, options=LABELS),
    "frame": lambda: bk.brier_score(["win", "draw"], pl.DataFrame(CHANCES, LABELS, orient="row")),
    "crps": lambda: bk.rules.crps_ensemble([3, 5], [[1, 2, 4, 7], [2, 6, np.nan, 10]]),
    "wis": lambda: bk.rules.wis(13, VALUES, LEVELS, parts=True).score,
}


def all_figures():
    """Each example's figures, by name."""
    found = {name: _command_figures(command) for name, command in COMMANDS.items()}
    for name, (write, read) in WRITE_THEN_READ.items():
        assert CliRunner().invoke(main, shlex.split(write), catch_exceptions=False).exit_code == 0
        found[name] = _command_figures(read)
    for name, draw in CHARTS.items():
        drawn = draw().rows.select(pl.selectors.numeric())
        found[f"chart/{name}"] = drawn.to_dict(as_series=False)
    for name, run in RESULTS.items():
        found[name] = _figures(run().to_dict())
    for name, run in REPORTS.items():
        for section, result in run().results.items():
            found[f"{name}/{section}"] = _figures(result.to_dict())
    for name in STORED_TABLES:
        found[f"stored-contents/{name}"] = _contents(bk.read(f"stored/{name}"))
    found["arrays"] = {name: np.ravel(run()).tolist() for name, run in ARRAYS.items()}
    return {
        example: {name: _summarized(values) for name, values in figures.items()}
        for example, figures in found.items()
    }


def _contents(data):
    """The forecasts and questions that were read."""
    questions = data.questions.select(
        "question", "title", "status", "outcome", "opens", "closes", "resolves", "weight", "cluster"
    )
    forecasts = data.forecasts.select(
        "p",
        "time",
        forecast_on=data.questions["question"].gather(data.forecasts["question"]),
        forecaster=data.forecasters.gather(data.forecasts["forecaster"]),
    )
    figures = {}
    for table in (questions.sort("question"), forecasts.sort("forecast_on", "time", "p")):
        as_text = table.with_columns(pl.selectors.datetime().dt.to_string("%F %T"))
        figures |= as_text.to_dict(as_series=False)
    return figures


def _summarized(values):
    """A long column as its length and a checksum, which for numbers allows for rounding."""
    if len(values) <= LONGEST_COLUMN:
        return values
    numbers = [value for value in values if isinstance(value, float)]
    others = [None if isinstance(value, float) else value for value in values]
    by_position = sum(position * number for position, number in enumerate(numbers, 1))
    checksum = zlib.crc32(json.dumps(others).encode())
    return [len(values), sum(numbers), by_position, f"{checksum:08x}"]


def _command_figures(command):
    arguments = [*shlex.split(command), "--format", "json"]
    run = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert run.exit_code in (0, 1) and not run.stderr, f"{command}\n{run.stderr}"
    printed = json.loads(run.stdout)
    if command.startswith("convert"):
        return {"score": [printed["score"]]}
    return {"status": [run.exit_code], **_figures(printed)}


def _figures(result):
    """A list of values for each count and each column of the rows. Sentences are left out."""
    # Sorted by name, so that a change of rank does not move every column.
    rows = sorted(result["rows"], key=lambda row: row.get("forecaster") or "")
    columns = {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
    figures = {name: values for name, values in columns.items() if not any(map(_is_prose, values))}
    counts = result["counts"]
    figures["rows_read"] = [counts["rows_read"]]
    figures["rows_used"] = [counts["rows_used"]]
    figures["excluded"] = [counts["excluded"]]
    return figures


def _is_prose(value):
    return isinstance(value, str) and " " in value and value.endswith((".", "?"))
