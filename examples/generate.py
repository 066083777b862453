"""Write the synthetic examples. Every question, forecaster and outcome here is made up."""

import shutil
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtr, ndtri

HERE = Path(__file__).parent
START = datetime(2025, 1, 6)
TOPICS = {
    "work": ["The release ships on time", "The demo runs without a hitch", "The bid is accepted"],
    "sport": ["The home side wins", "The match goes to extra time", "I run 10 km under an hour"],
    "home": ["The parcel comes by Friday", "The repair costs under 200", "I finish the book"],
    "weather": ["It rains on Saturday", "There is frost overnight", "The ferry sails as planned"],
}


def rounded(p):
    return float(np.clip(np.round(p, 2), 0.01, 0.99))


def personal_log(rng):
    """Eighty predictions by someone who knows a good deal and is a little too sure of it."""
    rows = []
    for number in range(80):
        category = rng.choice(list(TOPICS))
        chance, made = rng.beta(0.6, 0.6), START + timedelta(days=4 * number)
        said = expit(1.25 * logit(chance) + rng.normal(0, 0.3))
        outcome = "yes" if rng.random() < chance else "no"
        rows.append(
            {
                "question": f"{rng.choice(TOPICS[category])} (synthetic {number + 1})",
                "category": category,
                "time": made.date(),
                "p": float(np.clip(np.round(said * 20) / 20, 0.05, 0.95).round(2)),
                "outcome": "" if number >= 77 else "void" if number == 30 else outcome,
                "resolves": None if number >= 77 else (made + timedelta(days=9)).date(),
            }
        )
    return pl.DataFrame(rows).with_columns(pl.col("outcome").replace("", None))


def interval_log(rng):
    """Sixty intervals, in units of every size, by someone whose intervals are too narrow."""
    sizes = {"Hours for the repair": 6, "Visitors this week": 4_000, "Cost of the move": 900}
    rows = []
    for number in range(60):
        (wording, size), level = list(sizes.items())[number % 3], rng.choice([0.5, 0.8, 0.9])
        guess, made = size * rng.uniform(0.7, 1.4), START + timedelta(days=int(5.5 * number))
        margin = 0.1 * guess * ndtri((1 + level) / 2)
        rows.append(
            {
                "Date": made.date(),
                "Question": f"{wording} (synthetic {number + 1})",
                "Low": round(guess - margin, 1),
                "High": round(guess + margin, 1),
                "Confidence": f"{level:.0%}",
                "Due": (made + timedelta(days=20)).date(),
                "Actual": None if number >= 57 else round(guess * rng.normal(1.04, 0.2), 1),
            }
        )
    return pl.DataFrame(rows)


def hidden_question(rng, number, days):
    """A question, and its true chance on each day as news arrives."""
    opens = START + timedelta(days=3 * number)
    path = rng.normal(0, 0.8) + np.cumsum(rng.normal(0, days**-0.5, days))
    chances = ndtr(path / np.sqrt(1.15 - np.arange(1, days + 1) / days))
    category = list(TOPICS)[number % len(TOPICS)]
    question = {
        "question": f"q{number + 1:02}",
        "title": f"{rng.choice(TOPICS[category])} (synthetic {number + 1})",
        "category": category,
        "opens": opens,
        "closes": opens + timedelta(days=days),
        "outcome": "yes" if rng.random() < chances[-1] else "no",
    }
    return question, np.clip(chances, 0.005, 0.995)


def tournament(rng):
    """Twenty-four entrants of varying skill and diligence, who update as news arrives."""
    noise, diligence = rng.permutation(np.geomspace(0.3, 4, 24)), rng.uniform(0.55, 1, 24)
    questions, forecasts = [], []
    for number in range(120):
        question, chances = hidden_question(rng, number, days=40)
        questions.append(question)
        for entrant in np.flatnonzero(rng.random(24) < diligence):
            bias = rng.normal(0, noise[entrant])
            for hour in np.sort([rng.integers(200), *rng.integers(200, 960, rng.poisson(1))]):
                p = rounded(expit(logit(chances[hour // 24]) + bias))
                time = question["opens"] + timedelta(hours=int(hour))
                forecasts.append((question["question"], f"entrant-{entrant + 1:02}", time, p))
    columns = ["question", "forecaster", "time", "p"]
    return pl.DataFrame(forecasts, columns, orient="row"), pl.DataFrame(questions)


def model_and_market(rng):
    """A model's forecasts, each beside the market's price at the time."""
    rows = []
    for number in range(48):
        question, chances = hidden_question(rng, number, days=45)
        del question["title"]
        for day in (0, 10, 20, 30, 37, 43):
            p, market = (rounded(expit(logit(chances[day]) + rng.normal(0, s))) for s in (0.4, 0.8))
            time = question["opens"] + timedelta(days=day)
            rows.append(question | {"time": time, "p": p, "market": market})
    return pl.DataFrame(rows)


def two_models(rng):
    chance = rng.beta(1, 1, 400)
    shared = {"question": np.arange(1, 401), "outcome": (rng.random(400) < chance).astype(int)}
    return [
        pl.DataFrame(shared | {"p": expit(logit(chance) + rng.normal(0, noise, 400)).round(3)})
        for noise in (0.3, 1.2)
    ]


def language_models(rng):
    """Three models that remember most outcomes before their cutoffs, and sometimes refuse."""
    models = {  # cutoff, noise and share refused
        "large": (datetime(2025, 6, 30), 0.5, 0.01),
        "medium": (datetime(2025, 4, 30), 0.9, 0.08),
        "small": (datetime(2025, 2, 28), 2.5, 0.04),
    }
    rows = []
    for number in range(300):
        opens, chance = START + timedelta(days=int(1.6 * number)), rng.beta(0.8, 0.8)
        happened = rng.random() < chance
        market = rounded(expit(logit(chance) + rng.normal(0, 0.3)))
        for model, (cutoff, noise, refused) in models.items():
            p = str(rounded(expit(logit(chance) + rng.normal(0, noise))))
            if opens <= cutoff and rng.random() < 0.8:
                p = "0.97" if happened else "0.03"
            if rng.random() < refused:
                p = "I cannot predict that" if rng.random() < 0.5 else None
            question = (f"q{number + 1:03}", opens.date())
            rows.append((*question, model, cutoff.date(), p, market, int(happened)))
    columns = ["question", "opens", "model", "cutoff", "p", "market", "outcome"]
    return pl.DataFrame(rows, columns, orient="row")


def contest(rng):
    """A form's export, with skips, a resubmission and a late entry; and its key, twice."""
    titles = [f"{title}?" for titles in TOPICS.values() for title in titles]
    chance = rng.beta(2, 2, len(titles))
    rows = []
    for day, number in zip([*range(10), 12, 30], [*range(1, 11), 3, 11], strict=True):
        said = np.round(20 * expit(logit(chance) + rng.normal(0, 0.8, len(titles)))).clip(1, 19)
        answers = [f"{5 * p:.0f}%" if rng.random() < 0.95 else None for p in said]
        sent = START + timedelta(days=day, minutes=int(rng.integers(480, 1320)))
        rows.append((sent, f"entrant-{number:02}@example.com", *answers))
    entries = pl.DataFrame(rows, ["Timestamp", "Email Address", *titles], orient="row")
    outcomes = np.where(rng.random(len(titles)) < chance, "Yes", "No")
    key = pl.DataFrame({"Question": titles, "Outcome": outcomes})
    so_far = key.with_columns(pl.when(pl.int_range(pl.len()) % 3 > 0).then("Outcome"))
    return {"entries": entries, "key-june": so_far, "key": key}


def main():
    rng = np.random.default_rng(2025)
    names = ["predictions", "forecasts", "questions", "market", "model-a", "model-b"]
    tables = [personal_log(rng), *tournament(rng), model_and_market(rng), *two_models(rng)]
    for name, table in zip(names, tables, strict=True):
        table.write_csv(HERE / f"{name}.csv", datetime_format="%Y-%m-%d %H:%M")
    language_models(rng).write_csv(HERE / "llm.csv")
    for name, table in contest(np.random.default_rng(2026)).items():
        table.write_csv(HERE / f"{name}.csv", datetime_format="%Y-%m-%d %H:%M")
    interval_log(np.random.default_rng(7)).write_csv(HERE / "intervals.csv")
    shutil.copy(HERE / "predictions.csv", HERE.parent / "src" / "brierkit" / "demo.csv")


if __name__ == "__main__":
    main()
