"""How often two groups of forecasters are called different: the figures in docs/leaderboard.md."""

import numpy as np
import polars as pl
from scipy.special import expit, logit

import brierkit as bk

TRIALS = 500


def called_different(people, questions, spread=0.5, advantage=1.0, choosy=False):
    """Both groups draw their members from one population. `advantage` scales one's errors."""
    rng = np.random.default_rng(0)
    chance = rng.beta(2, 2, (TRIALS, questions))
    trial, team, member, question = np.indices((TRIALS, 2, people, questions)).reshape(4, -1)
    noise = rng.lognormal(-0.3, spread, (TRIALS, 2, people))[trial, team, member]
    error = noise * np.where(team == 1, advantage, 1) * rng.normal(size=len(trial))
    easy = np.abs(chance[trial, question] - 0.5) > 0.2
    turnout = np.where((team == 1) & ~easy, 0.2, 0.8) if choosy else 0.8
    data = pl.DataFrame(
        {
            "trial": trial,
            "team": team,
            "forecaster": team * people + member,
            "question": trial * questions + question,
            "p": expit(logit(chance[trial, question]) + error),
            "outcome": (rng.random(chance.shape) < chance)[trial, question],
        }
    ).filter(rng.random(len(trial)) < turnout)
    rows = bk.score(data, by=["trial", "team"], pooled=True).rows
    return ((rows["difference_low"] > 0) | (rows["difference_high"] < 0)).mean()


if __name__ == "__main__":
    cases = {
        "Equal groups": {},
        "Equal groups of identical people": {"spread": 0},
        "Equal, but one prefers easy questions": {"choosy": True},
        "One has half the noise": {"advantage": 0.5},
    }
    print("| Groups | 3 people each | 10 | 30 |\n|---|---|---|---|")
    for name, case in cases.items():
        cells = (
            " / ".join(f"{100 * called_different(people, n, **case):.0f}" for n in (20, 100))
            for people in (3, 10, 30)
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
