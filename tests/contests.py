"""Small contests, and helpers to read their leaderboards."""

import numpy as np
import polars as pl

METHODS = ["adjusted", "score", "peer", "median-relative", "pairwise"]


def answers(**by_name):
    """Forecasts given as {question: p}, on questions that all resolve yes."""
    return [
        {"question": str(question), "forecaster": name, "p": p, "outcome": 1}
        for name, said in by_name.items()
        for question, p in said.items()
    ]


def contest(noises, questions=200, seed=0, answered=1.0):
    rng = np.random.default_rng(seed)
    chance = rng.beta(2, 2, questions)
    outcome = (rng.random(questions) < chance).astype(int)
    who, question = np.nonzero(rng.random((len(noises), questions)) < answered)
    p = np.clip(chance[question] + rng.normal(0, np.array(noises)[who]), 0.01, 0.99)
    names = [f"f{number}" for number in who]
    return pl.DataFrame(
        {"question": question, "forecaster": names, "p": p, "outcome": outcome[question]}
    )


def column(result, name):
    return dict(result.rows.select("forecaster", name).iter_rows())


def codes(result):
    return {note.code for note in result.notes}
