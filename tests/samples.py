"""Inputs of every kind, with the options that make them awkward to show."""

from pathlib import Path

import numpy as np
import polars as pl

EXAMPLES = Path(__file__).parents[1] / "examples"
TOURNAMENT = {"source": EXAMPLES / "forecasts.csv", "questions": EXAMPLES / "questions.csv"}
HOSTILE = [
    "<script>alert(1)</script>",
    "</script><img src=x onerror=alert(2)>",
    "\"double\" and 'single' & <!-- {{ 7*7 }}",
    "__proto__",
]


def crowd(forecasters=4, questions=12, days=3, name="model-{}".format, title="q{}".format):
    """Everyone forecasts every question on each of some days."""
    rng = np.random.default_rng(0)
    who, question, day = np.indices((forecasters, questions, days)).reshape(3, -1)
    start = np.datetime64("2025-01-13") + question + 5 * day
    return pl.DataFrame(
        {
            "question": pl.Series(map(title, range(questions)), dtype=pl.String).gather(question),
            "forecaster": pl.Series(map(name, range(forecasters)), dtype=pl.String).gather(who),
            "time": start,
            "closes": np.datetime64("2025-02-13") + question,
            "p": rng.integers(1, 100, len(who)) / 100,
            "outcome": question % 3 == 0,
        }
    )


def hostile():
    def title(number):
        return f"{HOSTILE[number % 4]} {number}"

    table = crowd(name=HOSTILE.__getitem__, title=title)
    return table.with_columns(category=pl.col("question").str.replace(r" \d+$", ""))


def options():
    sides = pl.DataFrame({"option": ["low", "mid", "high"], "share": [0.5, 0.3, 0.2]})
    share = pl.when(option="low").then("p").otherwise((1 - pl.col("p")) / 2)
    outcome = pl.when("outcome").then(pl.lit("low")).otherwise(pl.lit("high"))
    return crowd(2).join(sides, how="cross").with_columns(p=share, outcome=outcome).drop("share")


def numbers(kind, forecasters=3):
    levels = pl.DataFrame({kind: [0.1, 0.25, 0.5, 0.75, 0.9] if kind == "quantile" else range(5)})
    table = crowd(forecasters).join(levels, how="cross")
    return table.with_columns(
        value=10 * pl.col("p") + 4 * pl.col(kind), outcome=9.5 * pl.col("outcome") + 3
    ).drop("p")


SURE = crowd(3).with_columns(p=pl.col("p").round(0))
CASES = {
    "log": {"source": EXAMPLES / "predictions.csv"},
    "tournament": TOURNAMENT | {"reference": "crowd", "scale": "confido"},
    "hostile": {"source": hostile(), "by": "category", "reference": HOSTILE[1]},
    "one row": {"source": [{"p": 0.7, "outcome": 1}]},
    "options": {"source": options()},
    "quantiles": {"source": numbers("quantile")},
    "samples": {"source": numbers("sample", 1)},
    "infinite": {"source": SURE, "rule": "log", "at": "last"},
    "perfect": {"source": crowd(2, 3, 1).with_columns(p=1.0, outcome=1)},
    "no weight": {"source": crowd(2, 3, 1).with_columns(weight=0)},
    "strangers": {"source": crowd(2, 2, 1).filter(pl.Series([True, False, False, True]))},
    "many": {"source": crowd(60, 4, 1), "before_first": "uniform"},
    "unresolved": {"source": [{"p": 0.7, "outcome": None}]},
}
