"""A new rule needs one record in the registry, and nothing else in the source tests its name."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import brierkit
from brierkit.rules.registry import RULES

SOURCE = Path(brierkit.__file__).parent

# A new process, so that the records are in place before anything reads the registry, as they
# would be if they were written in it.
WITH_NEW_RULES = """
import json, sys
import numpy as np
from brierkit.rules import probability
from brierkit.rules.registry import PROBABILITY_KINDS, RULES, Rule

def cubic(p, settings):
    p = probability.as_options(p)
    return 1 - 3 * p**2 + 2 * (p**3).sum(axis=0)

def median_error(y, values, levels, settings):
    return np.abs(np.nanmedian(values, axis=1) - y)

RULES["cubic"] = Rule(
    name="cubic", title="Cubic score", explanation="The power score of degree three.",
    kinds=PROBABILITY_KINDS, loss=cubic, bound=lambda options, settings: 3.0,
)
RULES["median"] = Rule(
    name="median", title="Error of the median", explanation="How far off the median was.",
    kinds=("sample", "quantile"), loss=median_error,
)

import brierkit as bk

rule, path = sys.argv[1:]
print(json.dumps({
    "score": bk.score(path, rule=rule).rows.to_dicts(),
    "compare": bk.compare(path, "ann", "bob", rule=rule).rows.to_dicts(),
    "leaderboard": bk.leaderboard(path, rule=rule).rows.to_dicts(),
    "calibration": str(bk.calibration(path, rule=rule)),
    "report": bk.report(path, rule=rule).html,
}))
"""
NOISE = {"ann": 0.1, "bob": 1.0, "cy": 3.0}
QUESTIONS = 80


def probability_forecasts(rng):
    """Return a table, and each forecaster's mean cubic score."""
    signal = rng.normal(0, 2, QUESTIONS)
    y = rng.random(QUESTIONS) < 1 / (1 + np.exp(-signal))
    tables, means = [], {}
    for name, noise in NOISE.items():
        p = 1 / (1 + np.exp(-rng.normal(signal, noise)))
        means[name] = np.mean(1 - 3 * np.where(y, p, 1 - p) ** 2 + 2 * (p**3 + (1 - p) ** 3))
        columns = {"question": range(QUESTIONS), "forecaster": name, "p": p, "outcome": y}
        tables.append(pl.DataFrame(columns))
    return pl.concat(tables), means


def quantile_forecasts(rng):
    """Return a table, and the mean absolute error of each forecaster's medians."""
    y = rng.normal(50, 5, QUESTIONS)
    tables, means = [], {}
    for name, noise in NOISE.items():
        median = rng.normal(y, noise)
        means[name] = np.abs(median - y).mean()
        for level, offset in ((0.1, -2), (0.5, 0), (0.9, 3)):
            columns = {"question": range(QUESTIONS), "forecaster": name, "outcome": y}
            tables.append(pl.DataFrame(columns | {"quantile": level, "value": median + offset}))
    return pl.concat(tables), means


@pytest.mark.parametrize(
    ("rule", "title", "forecasts"),
    [
        ("cubic", "Cubic score", probability_forecasts),
        ("median", "Error of the median", quantile_forecasts),
    ],
)
def test_one_record_is_enough_to_score_compare_rank_and_report(rule, title, forecasts, tmp_path):
    table, means = forecasts(np.random.default_rng(0))
    table.write_csv(path := tmp_path / "forecasts.csv")
    command = [sys.executable, "-c", WITH_NEW_RULES, rule, str(path)]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    found = json.loads(run.stdout)

    assert {row["forecaster"]: row["score"] for row in found["score"]} == approx(means)
    assert found["compare"][0]["difference"] == approx(means["ann"] - means["bob"])
    assert [row["forecaster"] for row in found["leaderboard"]] == sorted(means, key=means.get)
    assert title in found["calibration"]
    assert title in found["report"]


def branches_on_a_name(path):
    """Yield the lines that compare something called `rule` with the name of one."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        is_prefix_test = isinstance(node, ast.Call) and ".startswith(" in ast.unparse(node)
        if isinstance(node, ast.Compare) or is_prefix_test:
            parts = list(ast.walk(node))
            names = {getattr(part, "id", None) or getattr(part, "attr", None) for part in parts}
            texts = {part.value for part in parts if isinstance(part, ast.Constant)}
            if "rule" in names and texts & RULES.keys():
                yield f"{path.relative_to(SOURCE)}:{node.lineno}"


def test_nothing_branches_on_a_rules_name():
    # A platform has its own list of rules, with its own signs and grades.
    paths = [path for path in SOURCE.rglob("*.py") if "platforms" not in path.parent.parts[-2:]]
    assert [line for path in paths for line in branches_on_a_name(path)] == []
