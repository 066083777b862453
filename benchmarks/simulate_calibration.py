"""How often `calibration` calls forecasters miscalibrated, when they are and when they are not.

Each repeat is one group of a single call, so the whole product is tested. Give any of
alarms, power, habits, series and slope to print only those tables.
"""

import sys

import numpy as np
import polars as pl
from scipy import signal, special
from simulate_intervals import chances

import brierkit as bk

REPEATS = 4_000
MOST_QUESTIONS, MOST_ROWS = 300_000, 1_500_000  # in all repeats, though there are at least 1,000
DAY = 86_400_000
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


def bent(slope=1, shift=0):
    return lambda p: special.expit(shift + slope * special.logit(p))


def kinked(p):
    """Slope 2 from 20% to 80%, and 0.6 outside."""
    return np.where(np.abs(p - 0.5) < 0.3, bent(2)(p), bent(0.6)(p))


def wavy(p):
    return p + 0.15 * np.sin(3 * np.pi * p)


def single(rng, shape, kind="balanced", truth=np.asarray, sigma=0):
    p = chances(rng, kind, (*shape, 1))
    return frame(p, rng.random(p.shape) < truth(p), weight=rng.lognormal(0, sigma, p.shape))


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


def deadlines(rng, shape, days, scheduled=True):
    """Will it happen within 100 days? Honest forecasts on `days` decay, and a yes ends it."""
    hazard, days = rng.gamma(2, 0.004, (*shape, 1)), np.array(days)
    end = np.minimum(rng.exponential(1 / hazard), 100)
    times = {"time": days * DAY, "resolves": (end * DAY).astype(np.int64) + 1}
    times |= {"closes": 100 * DAY} if scheduled else {}
    return frame(-np.expm1(-hazard * (100 - days)), end < 100, **times)


def clustered(rng, shape, kind="balanced", truth=np.asarray, size=5, correlation=0.3, alike=False):
    """Clusters whose luck has a latent correlation. If `alike`, they share one chance too."""
    cluster = np.arange(shape[1]) // size
    p = chances(rng, kind, (*shape, 1))
    p = p[:, cluster] if alike else p
    shared, own = rng.normal(size=(2, *p.shape))
    luck = special.ndtr(correlation**0.5 * shared[:, cluster] + (1 - correlation) ** 0.5 * own)
    return frame(
        p, luck < truth(p), cluster=cluster[:, None] + shape[1] * np.arange(len(p))[:, None, None]
    )


def races(rng, shape):
    """Both candidates of each race, as forecast on several days by a model that barely moves."""
    race, side = np.arange(shape[1]) // 5, np.array([1, -1])
    lead = rng.normal(0, 3, (*shape, 1))
    won = (rng.random(lead.shape) < special.expit(lead))[:, race]
    p = special.expit(side * lead[:, race] + rng.normal(0, 0.02, (*shape, 2)))
    cluster = race[:, None] + shape[1] * np.arange(len(p))[:, None, None]
    return frame(p, won == (side > 0), cluster=cluster).with_columns(
        question=pl.int_range(pl.len())
    )


def daily(rng, shape, truth=np.asarray, correlation=0.7, shift=0):
    """A question a day. Both the forecasts and their luck are autocorrelated."""
    noise = rng.normal(size=(2, shape[0], shape[1] + 30, 1))
    known, luck = signal.lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], noise, axis=2)[
        :, :, 30:
    ]
    p = special.ndtr(0.8 * known + shift)
    return frame(p, special.ndtr(luck) < truth(p), resolves=np.arange(shape[1])[:, None] * DAY)


def options(rng, shape, prior=(2, 1, 1), boldness=1, tilt=1):
    """The stated chances are the true ones to the power `boldness`, the first times `tilt`."""
    true = rng.dirichlet(prior, shape)
    outcome = (rng.random((*shape, 1)) > true.cumsum(axis=2)).sum(axis=2, keepdims=True)
    p = true**boldness * np.where(np.arange(len(prior)) == 0, tilt, 1)
    p /= p.sum(axis=2, keepdims=True)
    return frame(p, outcome.clip(max=len(prior) - 1), option=np.arange(len(prior)))


CLASSES = (0.05,) * 20
NEAR, COPIES = {"kind": "near-certain"}, {"correlation": 1, "alike": True}
ALARMS = {
    "Balanced": (single, {}),
    "Near-certain": (single, NEAR),
    "Rare": (single, {"kind": "rare"}),
    "Very unequal weights": (single, {"sigma": 2}),
    "Near-certain and very unequal": (single, NEAR | {"sigma": 2}),
    "10 updates each, `--every continuous`": (updating, {}),
    "10 forecasters pooled": (pooled, {}),
    "Clusters of 5, correlation 0.3": (clustered, {}),
    "Clusters of 5, correlation 0.7": (clustered, {"correlation": 0.7}),
    "Near-certain clusters of 5, correlation 0.7": (clustered, NEAR | {"correlation": 0.7}),
    "Near-certain clusters of 5 copies": (clustered, NEAR | COPIES),
    "Rare clusters of 5 copies": (clustered, {"kind": "rare"} | COPIES),
    "Both sides of races, 5 times each": (races, {}),
    "3 options": (options, {}),
    "20 options": (options, {"prior": CLASSES}),
}
BOLD, WIDE = {"truth": bent(0.6)}, {"kind": "wide"}
POWER = {
    "Slope 0.6, balanced": (single, BOLD),
    "Too low by 0.5 in log-odds, balanced": (single, {"truth": bent(shift=0.5)}),
    "Slope 0.6, wide": (single, WIDE | BOLD),
    "Slope 1.5, wide": (single, WIDE | {"truth": bent(1.5)}),
    "Slope 2 inside and 0.6 outside 20-80%, wide": (single, WIDE | {"truth": kinked}),
    "p + 0.15 sin 3πp, wide": (single, WIDE | {"truth": wavy}),
    "Slope 0.6, wide, clusters of 5": (clustered, WIDE | BOLD),
    "Slope 0.6, 10 updates each, `--every continuous`": (updating, {"boldness": 1 / 0.6}),
    "Slope 0.6, 10 forecasters pooled": (pooled, {"boldness": 1 / 0.6}),
    "3 options, too bold": (options, {"boldness": 1.5}),
    "3 options, the first's odds halved": (options, {"tilt": 0.5}),
    "20 options, too bold": (options, {"prior": CLASSES, "boldness": 1.3}),
}
DAYS = {"Once": [0], "Twice": [0, 50], "Monthly": range(0, 100, 30), "Weekly": range(0, 100, 7)}
HABITS = {name: (deadlines, {"days": days}) for name, days in DAYS.items()} | {
    "Daily": (deadlines, {"days": range(100)}),
    "Weekly, with no scheduled close": (deadlines, {"days": DAYS["Weekly"], "scheduled": False}),
}
SERIES = {
    "Calibrated, autocorrelation 0.7": (daily, {}),
    "The same, on events of about 15%": (daily, {"shift": -1.3}),
    "Calibrated, independent": (daily, {"correlation": 0}),
    "Slope 0.6, independent": (daily, BOLD | {"correlation": 0}),
}
SLOPES = {
    "Balanced": (single, {}),
    "Near-certain": (single, NEAR),
    "Near-certain, slope 0.6": (single, NEAR | BOLD),
    "Near-certain, slope 1.5": (single, NEAR | {"truth": bent(1.5)}),
    "Rare": (single, {"kind": "rare"}),
    "Very unequal weights": (single, {"sigma": 2}),
    "Clusters of 5, correlation 0.7": (clustered, {"correlation": 0.7}),
    "Near-certain clusters of 5 copies": (clustered, NEAR | COPIES),
    "Daily, autocorrelation 0.7": (daily, {}),
    "3 options": (options, {}),
}


def results(design, settings, size):
    """A row of `calibration` for each repeat."""
    rng, found = np.random.default_rng(size), []
    width = design(np.random.default_rng(0), (1, 1), **settings).height
    repeats = max(min(REPEATS, MOST_QUESTIONS // size, MOST_ROWS // (size * width)), 1_000)
    batch = max(min(repeats, 300_000 // (size * width)), 1)
    timing = {"every": "continuous"} if design is updating else {}
    for _ in range(-(-repeats // batch)):
        table = design(rng, (batch, size), **settings)
        roles = {role: role for role in ("weight", "cluster") if role in table}
        found.append(bk.calibration(table, columns=roles, by="repeat", pooled=True, **timing).rows)
    return pl.concat(found)


def flagged(design, settings, size):
    return (results(design, settings, size)["p_value"] < 0.05).mean()


def slope_covered(design, settings, size):
    truth = settings.get("truth", np.asarray)
    slope = float(special.logit(truth(special.expit(1.0))))
    rows = results(design, settings, size)
    return ((rows["slope_low"] <= slope) & (slope <= rows["slope_high"])).fill_null(False).mean()


TABLES = {
    "alarms": ("Calibrated, yet flagged (%)", flagged, ALARMS, (10, 30, 100, 300)),
    "power": ("Miscalibrated, and flagged (%)", flagged, POWER, (30, 100, 300)),
    "habits": ("Honest forecasts of a deadline, flagged (%)", flagged, HABITS, (30, 100)),
    "series": ("Daily series, flagged (%)", flagged, SERIES, (30, 100, 365)),
    "slope": ("The slope's interval holds it (%)", slope_covered, SLOPES, (30, 100, 300)),
}

if __name__ == "__main__":
    for title, measure, designs, sizes in map(TABLES.get, sys.argv[1:] or TABLES):
        print(f"\n| {title} | {' | '.join(f'{n:,}' for n in sizes)} |")
        print(f"|---|{'---:|' * len(sizes)}")
        for name, (design, settings) in designs.items():
            shares = (f"{100 * measure(design, settings, size):.1f}" for size in sizes)
            print(f"| {name} | {' | '.join(shares)} |", flush=True)
