"""How often `calibration` calls forecasters miscalibrated, when they are and when they are not.

Each repeat is one group of a single call, so the whole product is tested.
"""

import numpy as np
import polars as pl
from scipy import special
from simulate_intervals import chances

import brierkit as bk

REPEATS = 4_000
MOST_QUESTIONS = 300_000  # in all repeats together
DAY = 86_300_000
STEPS = 10


def frame(p, outcome, **more):
    """Arrays shaped (repeats, questions, forecasts), or able to be, as one table."""
    repeats, size, _ = p.shape
    question = np.arange(repeats * size).reshape(repeats, size, 1)
    columns = {"p": p, "outcome": outcome, "question": question, "repeat": question // size, **more}
    table = pl.DataFrame({name: np.broadcast_to(x, p.shape).ravel() for name, x in columns.items()})
    return table.cast(
        {name: pl.Datetime("ms") for name in ("time", "closes", "resolves") if name in table}
    )


def single(rng, shape, kind="balanced", slope=1, shift=0, sigma=0):
    p = chances(rng, kind, (*shape, 1))
    outcome = rng.random(p.shape) < special.expit(shift + slope * special.logit(p))
    return frame(p, outcome, weight=rng.lognormal(0, sigma, p.shape))


def signals(rng, shape, count):
    """The outcome, and for each of `count` noisy looks at it, the log-odds that it adds."""
    outcome = rng.random((*shape, 1)) < 0.5
    return outcome, 0.8 * rng.normal(0.8 * (outcome - 0.5), 1, (*shape, count))


def updating(rng, shape, boldness=1):
    outcome, evidence = signals(rng, shape, STEPS)
    p = special.expit(boldness * evidence.cumsum(axis=2))
    return frame(p, outcome, time=np.arange(STEPS) * DAY, closes=STEPS * DAY)


def pooled(rng, shape, boldness=1):
    outcome, evidence = signals(rng, shape, STEPS + 2)
    p = special.expit(boldness * (evidence[..., :2].sum(axis=2, keepdims=True) + evidence[..., 2:]))
    return frame(p, outcome, forecaster=np.arange(STEPS))


def deadlines(rng, shape, scheduled=True):
    """Will it happen in time? The honest forecast decays, and a yes ends the question."""
    hazard, step = rng.gamma(2, 0.4, (*shape, 1)) / STEPS, np.arange(STEPS)
    end = np.minimum(rng.exponential(1 / hazard), STEPS)
    times = {"time": step * DAY, "resolves": (end * DAY).astype(np.int64) + 1}
    times |= {"closes": STEPS * DAY} if scheduled else {}
    return frame(-np.expm1(-hazard * (STEPS - step)), end < STEPS, **times)


def clustered(rng, shape):
    p = rng.beta(2, 2, (*shape, 1))
    shared = np.repeat(rng.normal(size=(shape[0], shape[1] // 5, 1)), 5, axis=1)
    luck = special.ndtr(0.7**0.5 * shared + 0.3**0.5 * rng.normal(size=p.shape))
    return frame(p, luck < p).with_columns(cluster=pl.col("question") // 5)


def options(rng, shape):
    p = rng.dirichlet([2, 1, 1], shape)
    outcome = (rng.random((*shape, 1)) > p.cumsum(axis=2)).sum(axis=2, keepdims=True)
    return frame(p, outcome, option=np.arange(3))


DESIGNS = {
    "Calibrated, balanced": (single, {}),
    "Calibrated, near-certain": (single, {"kind": "near-certain"}),
    "Calibrated, very unequal weights": (single, {"sigma": 2}),
    "Calibrated, near-certain and very unequal": (single, {"kind": "near-certain", "sigma": 2}),
    "Calibrated, 10 updates each": (updating, {}),
    "Calibrated, 10 forecasters pooled": (pooled, {}),
    "Calibrated, questions that end early": (deadlines, {}),
    "The same with no scheduled close": (deadlines, {"scheduled": False}),
    "Calibrated, clusters of 5": (clustered, {}),
    "Calibrated, three options": (options, {}),
    "Overconfident (slope 0.6)": (single, {"slope": 0.6}),
    "Too low (by 0.5 in log-odds)": (single, {"shift": 0.5}),
    "Overconfident, 10 updates each": (updating, {"boldness": 1 / 0.6}),
    "Overconfident, 10 forecasters pooled": (pooled, {"boldness": 1 / 0.6}),
}


def flagged(design, settings, size):
    rng, found = np.random.default_rng(size), []
    batch = min(REPEATS // 4, 60_000 // size)
    # Between updates a decaying forecast is stale, so it is honest only on the days it is made.
    timing = {"every": "1d"} if design is deadlines and not settings else {}
    for _ in range(min(REPEATS, MOST_QUESTIONS // size) // batch):
        table = design(rng, (batch, size), **settings)
        rows = bk.calibration(table, by="repeat", pooled=True, **timing).rows
        found.append(rows["p_value"] < 0.05)
    return pl.concat(found).mean()


if __name__ == "__main__":
    sizes = 10, 30, 100, 300
    print(f"| Called miscalibrated (%) | {' | '.join(f'{n:,}' for n in sizes)} |")
    print(f"|---|{'---:|' * len(sizes)}")
    for name, (design, settings) in DESIGNS.items():
        shares = (f"{100 * flagged(design, settings, size):.1f}" for size in sizes)
        print(f"| {name} | {' | '.join(shares)} |", flush=True)
