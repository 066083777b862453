"""The figures in docs/leaderboard.md. Arguments choose: coverage, dense, obliging or tracking."""

import sys
from itertools import product

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import expit, logit, ndtr
from scipy.stats import spearmanr

import brierkit as bk
from brierkit.stats.effects import Design

DAY = 86_400_000_000
DAYS = 40
TOURNAMENTS = 100


def chances(rng, shape, near_certain):
    balanced = rng.beta(2, 2, shape)
    if not near_certain:
        return balanced
    edge = rng.beta(2, 98, shape)
    edge = np.where(rng.random(shape) < 0.5, edge, 1 - edge)
    return np.where(rng.random(shape) < 0.9, edge, balanced)


def answered(rng, design, trials, size, questions):
    who, question = np.ogrid[:size, :questions]
    draw = rng.random((trials, size, questions))
    if design == "cohorts":
        # Two halves of the field take a half of the questions each, and share only two.
        side = (who < size // 2) == (question < questions // 2)
        return (side & (draw < 0.9)) | ((who == 0) & (question >= questions - 2))
    return draw < {"complete": 1, "sparse": 0.25, "partial": 0.6}[design]


def drifting(rng, *shape):
    """Standard normal noise with an autocorrelation of 0.7 along its last axis."""
    start = 0.7 * rng.normal(size=(*shape[:-1], 1))
    return lfilter([0.51**0.5], [1, -0.7], rng.normal(size=shape), zi=start)[0]


def coverage_of(
    questions,
    size=10,
    design="partial",
    near_certain=False,
    spread=0,
    tied=False,
    method=None,
    series=False,
    trials=None,
):
    """How often the interval holds the expected score, and the rank interval the true rank."""
    rng = np.random.default_rng(0)
    trials = trials or max(4000 // size, 20) // (2 if questions > 100 else 1)
    noise = np.full(size, 0.7) if tied else np.linspace(0.2, 1.5, size)
    many, error = chances(rng, 400_000, near_certain), rng.normal(size=400_000)
    truth = np.array(
        [np.mean(many * (1 - many) + (expit(logit(many) + s * error) - many) ** 2) for s in noise]
    )
    if method == "pairwise":
        truth /= np.exp(np.log(truth).mean())
    chance = chances(rng, (trials, questions), near_certain)
    trial, who, question = np.nonzero(answered(rng, design, trials, size, questions))
    if series:
        error = drifting(rng, trials, size, questions)[trial, who, question]
        luck = ndtr(drifting(rng, trials, questions))
    else:
        error, luck = rng.normal(size=len(who)), rng.random(chance.shape)
    data = pl.DataFrame(
        {
            "trial": trial,
            "question": trial * questions + question,
            "forecaster": who,
            "p": expit(logit(chance[trial, question]) + noise[who] * error),
            "outcome": (luck < chance)[trial, question],
            "weight": rng.lognormal(0, spread, chance.shape)[trial, question],
        }
    )
    if series:  # one question a day is found to be a series
        data = data.with_columns(resolves=pl.Series(20_000 + question).cast(pl.Date))
    rows = bk.leaderboard(data, by="trial", method=method).rows.drop_nulls("rank")
    # Ties are broken by number, which no data can reveal: the hardest case for a rank interval.
    who = pl.col("forecaster").cast(pl.Int64)
    rows = rows.with_columns(
        truth=pl.lit(pl.Series(truth)).gather(who), place=who.rank().over("trial", "group")
    )
    first = pl.col("truth") == pl.col("truth").min().over("trial", "group")
    return rows.select(
        score=pl.col("truth").is_between("low", "high").mean(),
        rank=pl.col("place").is_between("rank_low", "rank_high").mean(),
        first=pl.col("could_be_first").filter(first).mean(),
    ).row(0)


def coverage():
    cases = {
        "10 forecasters answer 60%": {},
        "Two answer everything": {"size": 2, "design": "complete"},
        "Near-certain questions": {"near_certain": True},
        "Very unequal weights": {"spread": 2},
        "Near-certain and unequal": {"near_certain": True, "spread": 2},
        "Cohorts with a thin link": {"design": "cohorts"},
        "60 tied forecasters answer 25%": {"size": 60, "design": "sparse", "tied": True},
        "Three tied answer everything": {"size": 3, "design": "complete", "tied": True},
        "500 tied forecasters answer 25%": {"size": 500, "design": "sparse", "tied": True},
        "A daily series": {"series": True},
        "A daily series, three tied": {
            "series": True,
            "size": 3,
            "design": "complete",
            "tied": True,
        },
        "`pairwise`, on the first field": {"method": "pairwise"},
        "`pairwise`, near-certain": {"method": "pairwise", "near_certain": True},
    }
    print("| Field | `adjusted` | Rank | The best could be first |\n|---|---|---|---|")
    for name, case in cases.items():
        figures = zip(*(coverage_of(size, **case) for size in (30, 100, 1000)), strict=True)
        cells = (" / ".join(f"{100 * x:.0f}" for x in figure) for figure in figures)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def dense():
    """How often the best could be first, in fields that are large enough to have a panel."""
    complete = {"size": 60, "design": "complete"}
    cases = {
        "60 answer everything": complete | {"trials": 400},
        "60 tied answer everything": complete | {"tied": True},
        "60 tied answer 60%": {"size": 60, "tied": True},
        "60 tied, near-certain questions": complete | {"tied": True, "near_certain": True},
        "60 tied, very unequal weights": complete | {"tied": True, "spread": 2},
        "60 tied, a daily series": complete | {"tied": True, "series": True},
        "250 tied answer everything": complete | {"size": 250, "tied": True},
    }
    print("| Dense field | 30 | 50 | 200 |\n|---|---:|---:|---:|")
    for name, case in cases.items():
        kept = (coverage_of(size, **{"trials": 150} | case)[2] for size in (30, 50, 200))
        print(f"| {name} | {' | '.join(f'{100 * x:.1f}' for x in kept)} |", flush=True)


def obliging():
    """How often the tenth of 20 wins, when one rival answers extra questions badly beside them."""
    rng, trials, size, questions = np.random.default_rng(0), 200, 20, 50
    trial, who, question = np.indices((trials, size, questions)).reshape(3, -1)
    chance = rng.beta(2, 2, (trials, questions))
    error = np.linspace(0.2, 1.5, size)[who] * rng.normal(size=len(who))
    contest = pl.DataFrame(
        {
            "trial": trial.astype(str),
            "forecaster": who.astype(str),
            "question": (trial * questions + question).astype(str),
            "p": expit(logit(chance[trial, question]) + error),
            "outcome": (rng.random(chance.shape) < chance)[trial, question],
        }
    )
    before = bk.leaderboard(contest, by="trial").rows
    helped = before.filter(rank=10).select("trial", "forecaster")
    thrower = before.filter(rank=16).select("trial", "forecaster")
    print("| The two say | 5 extra questions | 20 | 100 |\n|---|---:|---:|---:|")
    for good, bad in ((0.99, 0.01), (0.9, 0.3), (0.7, 0.5)):
        pair = pl.concat([helped.with_columns(p=good), thrower.with_columns(p=bad)])
        wins = []
        for extra in (5, 20, 100):
            thrown = pair.join(pl.DataFrame({"number": range(extra)}), how="cross").with_columns(
                question=pl.format("{}-{}", "trial", "number"), outcome=True
            )
            after = bk.leaderboard(pl.concat([contest, thrown[contest.columns]]), by="trial").rows
            wins.append((after.join(helped, on=helped.columns)["rank"] == 1).mean())
        print(f"| {good:.0%} and {bad:.0%} | {' | '.join(f'{x:.0%}' for x in wins)} |", flush=True)


def tournament(rng, design, model, updates, spread):
    """60 forecasters and 120 questions, each decided by where a random walk ends."""
    weakness, start = rng.random(60), np.zeros(60, dtype=int)
    lean = rng.normal(0, 0.8, 120)
    walk = np.cumsum(rng.normal(0, DAYS**-0.5, (120, DAYS + 1)) * (np.arange(DAYS + 1) > 0), axis=1)
    walk += lean[:, None]
    takes = rng.random((60, 120)) < 0.85
    if design == "mixed":  # regulars, pickers of easy questions, latecomers, two-question entrants
        takes[16:32] &= np.abs(lean) > np.median(np.abs(lean))
        if updates:
            start[32:48] = 0.7 * DAYS
        else:
            takes[32:48, :84] = False
        takes[48:] = rng.random((12, 120)).argsort(axis=1) < 2
    else:  # five overlapping waves, each stronger than the last
        wave = np.arange(60) // 12
        takes &= (np.arange(120) // 20 - wave[:, None]) // 2 == 0
        weakness = (weakness + (4 - wave) / 4) / 2
    who, question = np.nonzero(takes)
    day = start[who]
    if updates:
        later = day[:, None] + (rng.random((len(who), 4)) * (DAYS - day)[:, None]).astype(int)
        who, question, day = np.repeat(who, 5), np.repeat(question, 5), np.c_[day, later].ravel()
    apart = spread * weakness[who]
    now, left = walk[question, day], 1 - day / DAYS
    if model == "noise":
        p = ndtr(now / np.sqrt(left) + (0.1 + apart) * rng.normal(size=len(who)))
    else:  # a private signal, which reveals this share of what is still unknown
        known = 0.05 + (spread - apart) / 2
        error = np.sqrt(known * (1 - known) * left) * rng.normal(size=len(who))
        p = ndtr((now + known * (walk[question, -1] - now) + error) / np.sqrt(left * (1 - known)))
    data = pl.DataFrame(
        {"question": question, "forecaster": who, "p": p, "outcome": walk[question, -1] > 0}
    )
    if updates:
        times = {"time": pl.Series(day * DAY), "opens": pl.lit(0), "closes": pl.lit(DAYS * DAY)}
        data = data.with_columns(**times).cast(dict.fromkeys(times, pl.Datetime("us")))
    return bk.read(data), weakness


def ratings(data, method):
    if method != "fixed effects":
        rows = bk.leaderboard(data, method=method).rows
        return rows.sort(pl.col("forecaster").cast(pl.Int64))["rating"].to_numpy()
    cells = bk.score(data, per_question=True).rows
    who, question = (cells[name].cast(pl.Int64).to_numpy() for name in ("forecaster", "question"))
    return Design(who, question, np.ones(len(who)), 60, 120).fit(cells["score"].to_numpy()).entrant


def tracking():
    methods = ["adjusted", "score", "peer", "median-relative", "pairwise", "fixed effects"]
    print(f"| Tournament | {' | '.join(methods)} |\n|---|{'---:|' * len(methods)}")
    lucky = []
    cases = [*product(("mixed", "cohorts"), (False, True), ("noise", "signal"), [1.0])]
    for design, updates, model, spread in [*cases, ("mixed", True, "noise", 0.6)]:
        rng, fits = np.random.default_rng(0), []
        for _ in range(TOURNAMENTS):
            data, weakness = tournament(rng, design, model, updates, spread)
            found = [ratings(data, method) for method in methods]
            fits.append([spearmanr(rating, weakness).statistic for rating in found])
            lucky += [[rating.argmin() >= 48 for rating in found]] * (design == "mixed")
        name = f"{design.capitalize()}, {'updating' if updates else 'one forecast'}, {model}"
        name += "; a closer field" * (spread < 1)
        print(f"| {name} | {' | '.join(f'{x:.3f}' for x in np.mean(fits, axis=0))} |", flush=True)
    shares = " | ".join(f"{share:.0%}" for share in np.mean(lucky, axis=0))
    print(f"| Mixed: a two-question entrant wins | {shares} |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (coverage, dense, obliging, tracking)}
    for name in sys.argv[1:] or parts:
        parts[name]()
