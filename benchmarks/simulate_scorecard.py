"""How often `score`'s intervals hold the truth on daily series, and for skill on numbers.

Each repeat is one group of a single call, so the whole product is tested.
"""

import numpy as np
import polars as pl
from simulate_calibration import daily

import brierkit as bk

REPEATS = 2_000
SERIES = {
    "Autocorrelation 0.7": {},
    "The same, on events of about 15%": {"shift": -1.3},
    "Independent": {"correlation": 0},
}
RATIO = 0.8  # of the forecaster's mean error to the reference's


def held(rows, truth, low, high):
    return f"{100 * ((rows[low] <= float(truth)) & (rows[high] >= float(truth))).mean():.1f}"


def series_coverage(settings, size):
    table = daily(np.random.default_rng(size), (REPEATS, size), **settings)
    p = table["p"].to_numpy()
    score = np.mean(p * (1 - p))
    skill = 1 - score / (p.mean() * (1 - p.mean()))
    rows = bk.score(table, by="repeat").rows
    return held(rows, score, "low", "high"), held(rows, skill, "skill_low", "skill_high")


def numeric_coverage(sigma, size):
    """Two medians' errors on targets whose sizes are lognormal with this σ."""
    rng = np.random.default_rng(size)
    errors = rng.lognormal(0, sigma, REPEATS * size) * rng.normal(size=(2, REPEATS * size))
    question = np.arange(REPEATS * size)
    facts = {"question": question, "repeat": question // size, "quantile": 0.5, "outcome": 0.0}
    table = pl.concat(
        pl.DataFrame(facts | {"forecaster": name, "value": value})
        for name, value in (("model", RATIO * errors[0]), ("baseline", errors[1]))
    )
    rows = bk.score(table, by="repeat", reference="baseline", forecaster="model").rows
    return held(rows, 1 - RATIO, "skill_low", "skill_high")


if __name__ == "__main__":
    print("| Daily series; 30 / 100 / 365 dates | Score | Skill against the base rate |")
    print("|---|---|---|")
    for name, settings in SERIES.items():
        scores, skills = zip(*(series_coverage(settings, n) for n in (30, 100, 365)), strict=True)
        print(f"| {name} | {' / '.join(scores)} | {' / '.join(skills)} |", flush=True)
    print("\n| Numbers; 10 / 30 / 100 questions | Skill against a baseline |\n|---|---|")
    for name, sigma in {"Targets of one size": 0, "Lognormal sizes, σ = 1.5": 1.5}.items():
        print(f"| {name} | {' / '.join(numeric_coverage(sigma, n) for n in (10, 30, 100))} |")
