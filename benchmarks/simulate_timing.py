"""The figures on the default timing in docs/scoring.md and docs/compare.md.

Each question asks whether something happens within 100 days, and ends early when it does. The
hazard is constant, so the honest forecast falls as the days pass.
"""

import numpy as np
import polars as pl
from scipy.special import expit, logit

import brierkit as bk

DAYS = 100
# The days on which each habit forecasts.
HABITS = {
    "Once": [0],
    "Twice": [0, 50],
    "Monthly": range(0, DAYS, 30),
    "Weekly": range(0, DAYS, 7),
    "Daily": range(DAYS),
}
TIMINGS = {
    "`--after-close stop`": {"after_close": "stop"},
    "`--every continuous`": {"every": "continuous"},
    "Default": {},
}
CHANCES = (0.1, 0.3, 0.5, 0.7, 0.9)  # of happening within the 100 days
SHIFTS = np.arange(-15, 16) / 10  # in log-odds
ENDINGS = 400  # evenly spaced quantiles of the day on which it happens, which give the expectation


def date(days):
    return np.datetime64("2025-01-01", "us") + np.rint(days * 86_400e6).astype("timedelta64[us]")


def record(chance, luck, days):
    """Honest forecasts on the given days, as long as each question is open."""
    hazard = -np.log1p(-chance) / DAYS
    ended = np.minimum(-np.log1p(-luck) / hazard, DAYS)
    question, turn = np.nonzero(np.asarray(days) < ended[:, None])
    day = np.asarray(days)[turn]
    return pl.DataFrame(
        {
            "question": question,
            "turn": turn,
            "start": chance[question],
            "time": date(day),
            "p": -np.expm1(-hazard[question] * (DAYS - day)),
            "resolves": date(ended)[question],
            "outcome": (ended < DAYS)[question],
        }
    ).with_columns(closes=date(np.full(len(day), DAYS)))


def shifted(honest, name, shift):
    p = expit(logit(honest["p"].to_numpy()) + shift)
    return honest.with_columns(forecaster=pl.lit(name), p=p)


def shading_gains(days, options):
    """The most that shifting every forecast, or only the first, gains in expected Brier score.

    The first figure is for one shift on a mix of questions, whose chances are weighted as in
    Beta(2, 2). The second is for questions that all start at the most rewarding chance.
    """
    chance, luck = np.meshgrid(CHANCES, (np.arange(ENDINGS) + 0.5) / ENDINGS)
    honest = record(chance.ravel(), luck.ravel(), days)
    honest = honest.with_columns(weight=pl.col("start") * (1 - pl.col("start")))
    first = (honest["turn"] == 0).to_numpy()
    scores = []
    for shift in SHIFTS:
        both = [shifted(honest, "every", shift), shifted(honest, "first", shift * first)]
        data = bk.read(pl.concat(both).drop("turn"))
        apart = bk.score(data, by="start", **options).rows
        best = apart.group_by("start").agg(pl.col("score").min()).sort("start")["score"]
        scores.append([bk.score(data, **options).rows["score"].min(), *best])
    gains = np.array(scores)[SHIFTS == 0][0] - np.min(scores, axis=0)
    return gains[0], gains[1:].max()


def false_alarms(rng, days, questions, trials):
    """In how many trials `compare` names a winner between two equally noisy forecasters."""
    size = questions * trials
    honest = record(rng.uniform(0.05, 0.95, size), rng.random(size), days)
    asked = honest["question"].to_numpy()
    honest = honest.with_columns(trial=pl.col("question") // questions)
    # Part of each one's error lasts through a question, and part is new with each forecast.
    pair = [
        shifted(honest, name, rng.normal(0, 0.6, size)[asked] + rng.normal(0, 0.3, len(asked)))
        for name in "ab"
    ]
    verdicts = bk.compare(pl.concat(pair).drop("turn", "start"), by="trial").rows["verdict"]
    return int((verdicts != "undecided").sum())


def main():
    print(f"| Forecasts made | {' | '.join(TIMINGS)} |\n|---|---|---|---|")
    for name, days in HABITS.items():
        gains = (shading_gains(days, options) for options in TIMINGS.values())
        cells = " | ".join(f"{mixed:.3f} ({worst:.3f})" for mixed, worst in gains)
        print(f"| {name} | {cells} |", flush=True)
    print("\n| Forecasts made | False alarms at 30 / 100 / 300 questions (%) |\n|---|---|")
    rng, batches, trials = np.random.default_rng(0), 10, 100
    for name, days in HABITS.items():
        alarms = [
            sum(false_alarms(rng, days, size, trials) for _ in range(batches))
            for size in (30, 100, 300)
        ]
        shares = " / ".join(f"{100 * count / (batches * trials):.1f}" for count in alarms)
        print(f"| {name} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
