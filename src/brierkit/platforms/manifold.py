"""Manifold's calibration page: every purchase counts once, whatever its size or its time."""

import numpy as np
import polars as pl

from brierkit.data import Counts, Forecasts, Note, plural
from brierkit.engine import BatchScorer
from brierkit.platforms import reshape
from brierkit.platforms.scores import (
    Figure,
    Part,
    Request,
    Scores,
    Unsupported,
    part,
    study_notes,
    sweep,
)

TITLE = "Manifold"
ACCEPTS = ()
BOARDS = ()
FIGURES = (
    Figure(
        "score",
        "Brier score",
        "0 to 1",
        "Every trade or update counts once, so the busiest yes/no questions dominate.",
    ),
)
WORDS = {
    "rule": "Manifold's site-wide Brier score, from 0 to 1; lower is better. It is over all "
    "trades, where the site draws 2% of them afresh each time.",
    "timing": "Each purchase counts once, at the midpoint of the prices before and after it, in "
    "public yes/no markets with 15 or more traders.",
}
FEWEST_TRADERS = 15
POINTS = np.array([1, 3, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 97, 99])
TOTALS = {
    "score": (pl.col("score") * pl.col("trades")).sum() / pl.col("trades").sum(),
    "yes_share": (pl.col("_outcome") * pl.col("trades")).sum() / pl.col("trades").sum(),
    "trades": pl.col("trades").sum(),
    "n": pl.len(),
}


def score(request: Request) -> Scores:
    if (trades := request.data.attachments.get("manifold trades")) is not None:
        return _from_trades(request.data, trades)
    data = reshape.yes_no_only(request.data, TITLE)
    prepared = reshape.study_of(data, TITLE, at="last", scale="0-1")  # any timing keeps every row
    cells, counts = sweep(prepared, _from_forecasts)
    timing = "These are no Manifold trades, so each forecast made in time counts once, as one."
    notes, words = study_notes(prepared, "yes/no questions"), WORDS | {"timing": timing}
    return Scores(cells, data.forecasters, counts, notes, words, TOTALS, FIGURES[0])


def _from_forecasts(scorer: BatchScorer) -> Part:
    batch = scorer.batch
    first, outcome = np.flatnonzero(batch.first), batch.windows.outcome[batch.question]
    trades = np.diff(first, append=len(outcome))
    return part(
        batch,
        np.arange(len(outcome)),
        batch.question[first],
        batch.entrant[first],
        score=np.add.reduceat(np.square(batch.prediction - outcome), first) / trades,
        relative=np.full(len(first), np.nan),
        trades=trades,
        _outcome=outcome[first],
    )


def _from_trades(data: Forecasts, trades: pl.DataFrame) -> Scores:
    markets = data.questions.select("status", "kind", id="question", _outcome="outcome")
    trades = trades.rename({"question": "id"}).join(
        markets.with_row_index("question"), "id", "left"
    )
    counts = Counts(trades.height)
    for reason, holds in {
        "filtered": pl.col("question").is_null(),
        "unresolved": pl.col("status") == "unresolved",
        "annulled": pl.col("status") == "annulled",
        "other_kind": pl.col("kind") != "binary",
        "not_public": ~pl.col("public"),
        "too_few_traders": pl.col("bettors") < FEWEST_TRADERS,
        "not_a_purchase": ~(pl.col("amount") > 0).fill_null(False),
    }.items():
        kept = trades.filter(~holds.fill_null(False))
        counts, trades = counts.excluding(**{reason: trades.height - kept.height}), kept
    if trades.is_empty():
        raise Unsupported(
            f"{TITLE} needs purchases in a public, resolved yes/no market with {FEWEST_TRADERS} or "
            "more traders, and there are none here."
        )
    trades = trades.with_columns(p=(pl.col("before") + pl.col("after")) / 2)
    cells = trades.group_by("question").agg(
        forecaster=pl.lit(0),
        score=((pl.col("p") - pl.col("_outcome")) ** 2).mean(),
        relative=pl.lit(None, pl.Float64),
        trades=pl.len(),
        _outcome=pl.col("_outcome").first(),
    )
    notes = []
    if unknown := trades.filter(pl.col("bettors").is_null())["question"].n_unique():
        message = f"The number of traders in {plural(unknown, 'market')} is unknown; all are kept."
        notes.append(Note("traders_unknown", message))
    names, chart = pl.Series(["manifold"]), {"points": _points(trades)}
    return Scores(cells, names, counts, notes, WORDS, TOTALS, FIGURES[0], details=chart)


def _points(trades: pl.DataFrame) -> pl.DataFrame:
    """The site's chart. A trade goes to the nearest point, and a tie to the lower."""
    nearest = np.searchsorted((POINTS[1:] + POINTS[:-1]) / 2, trades["p"].to_numpy() * 100)
    grouped = trades.group_by(point=pl.lit(pl.Series(POINTS[nearest] / 100)))
    return grouped.agg(trades=pl.len(), yes_share=pl.col("_outcome").mean()).sort("point")
