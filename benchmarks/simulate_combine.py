"""The figures in docs/combine.md: `simulate_combine.py [FOLDER OF THE ACX CONTEST]`.

Each trial is one `--by` group of a single call.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import expit, ndtr, softmax

import brierkit as bk

SIZES = (30, 100, 1000)
TRIALS = 250
CROWDS = 300


def signal(rng, shape):
    return rng.normal(0, 1.2, shape)


def yes_no(rng, a, b, truth, **options):
    """Log-odds shaped (trials, questions) as the arguments of a call."""
    y = rng.random(truth.shape) < expit(truth)
    return y.ravel(), {"A": expit(a).ravel(), "B": expit(b).ravel()}, options


def noise(rng, shape):
    b = signal(rng, shape)
    return yes_no(rng, signal(rng, shape), b, b)


def noisy_copy(rng, shape):
    b = signal(rng, shape)
    return yes_no(rng, b + rng.normal(0, 0.5, shape), b, b)


def overconfident_b(rng, shape):
    """A is better calibrated than B, but knows nothing more."""
    b = signal(rng, shape)
    return yes_no(rng, b + rng.normal(0, 0.3, shape), 2.5 * b + 0.5, b)


def rare_events(rng, shape):
    b = signal(rng, shape) - 3.5
    return yes_no(rng, b + rng.normal(0, 0.5, shape), b, b)


def clusters_of_five(rng, shape):
    y, models, _ = noise(rng, (shape[0], shape[1] // 5))
    repeated = {name: np.repeat(p, 5) for name, p in models.items()}
    return np.repeat(y, 5), repeated, {"clusters": np.arange(5 * len(y)) // 5}


def three_options(rng, shape):
    b = signal(rng, (np.prod(shape), 3))
    y = (b + rng.gumbel(size=b.shape)).argmax(axis=1)
    a = b + rng.normal(0, 0.5, b.shape)
    return y, {"A": softmax(a, axis=1), "B": softmax(b, axis=1)}, {}


def daily_series(rng, shape):
    """Both forecasts, and the luck in the outcomes, persist from day to day."""
    a, b, luck = lfilter([np.sqrt(1 - 0.7**2)], [1, -0.7], rng.normal(size=(3, *shape)))
    step = np.indices(shape)[1].ravel()
    table = {
        "question": np.arange(a.size),
        "closes": np.datetime64("2020-01-01") + step,
        "outcome": (ndtr(luck) < expit(b)).ravel(),
        "trial": np.arange(a.size) // shape[1],
    }
    sides = [
        pl.DataFrame(table).with_columns(forecaster=pl.lit(name), p=expit(x).ravel())
        for name, x in (("A", a), ("B", b))
    ]
    return pl.concat(sides), None, {"by": "trial"}


def a_adds(rng, shape):
    a, b = signal(rng, shape), signal(rng, shape)
    return yes_no(rng, a, b, 0.5 * a + b)


def pairs():
    nothing = (noise, noisy_copy, overconfident_b, rare_events, clusters_of_five, three_options)
    print("| Case | " + " | ".join(f"{size:,}" for size in SIZES) + " |")
    for case in (*nothing, daily_series, a_adds):
        cells = []
        for size in SIZES:
            source, p, options = case(np.random.default_rng(size), (TRIALS, size))
            options.setdefault("by", np.arange(TRIALS * size) // size)
            rows = bk.combine(source, p, pair=["A", "B"], **options).rows
            weight = 0.5 if case is a_adds else 0
            missed = (rows["weight_a_low"] > weight) | (rows["weight_a_high"] < weight)
            claimed = (rows["gain_low"] > 0).sum() / TRIALS
            either = ((rows["gain_low"] > 0) | (rows["weight_a_low"] > 0)).sum() / TRIALS
            cells.append(f"{claimed:.1%}, {either:.1%}, {1 - missed.mean():.0%}")
        print(f"| {case.__name__} | {' | '.join(cells)} |", flush=True)


def acx_crowds(folder):
    """Score random crowds of those who answered every question."""
    wide = pl.read_csv(folder / "blind_mode_wide.csv", infer_schema=False)
    questions = pl.read_csv(folder / "questions.csv")
    p = wide.select(pl.col(questions["question"]).cast(pl.Float64)).drop_nulls().to_numpy() / 100
    y = (questions["resolution"] == "YES").to_numpy()
    rng = np.random.default_rng(0)
    for size in (3, 10, 100):
        chosen = np.array([rng.choice(len(p), size, replace=False) for _ in range(CROWDS)])
        crowd, member, question = np.indices((CROWDS, size, len(y))).reshape(3, -1)
        table = pl.DataFrame(
            {
                "question": question,
                "forecaster": crowd * size + member,
                "trial": crowd,
                "p": p[chosen].ravel(),
                "outcome": y[question],
            }
        )
        rows = bk.combine(table, by="trial").rows
        means = rows.group_by("method", maintain_order=True).agg(pl.mean("score")).rows()
        print(size, *(f"{method} {score:.4f}" for method, score in means), sep=" | ", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        acx_crowds(Path(sys.argv[1]))
    else:
        pairs()
