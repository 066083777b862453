"""Manifold's calibration page: every purchase counts once, whatever its size or its time."""

import numpy as np
import polars as pl

from brierkit.data import Counts, Forecasts, Note, plural
from brierkit.engine import BatchScorer
from brierkit.platforms import reshape
from brierkit.platforms.scores import (
    AppliedRules,
    BatchScores,
    Request,
    Scores,
    Total,
    Unsupported,
    batch_cells,
    engine_notes,
)

TITLE = "Manifold"
ACCEPTS = ()
BOARDS = ()
BRIER = Total(
    "score",
    "Brier score",
    "0 to 1",
    "Every trade or update counts once, so the busiest yes/no questions dominate.",
)
FIGURES = (BRIER,)
FEWEST_TRADERS = 15
# The prices, in percent, at which the site's calibration chart has a point.
POINTS = np.array([1, 3, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 97, 99])
# A trade is counted under the first of these reasons that applies.
EXCLUDED_TRADES = {
    "filtered": pl.col("question").is_null(),
    "unresolved": pl.col("status") == "unresolved",
    "annulled": pl.col("status") == "annulled",
    "other_kind": pl.col("kind") != "binary",
    "not_public": ~pl.col("public"),
    "too_few_traders": pl.col("bettors") < FEWEST_TRADERS,
    "not_a_purchase": ~(pl.col("amount") > 0).fill_null(False),
}
TOTALS = {
    "score": (pl.col("score") * pl.col("trades")).sum() / pl.col("trades").sum(),
    "yes_share": (pl.col("_outcome") * pl.col("trades")).sum() / pl.col("trades").sum(),
    "trades": pl.col("trades").sum(),
    "n": pl.len(),
}


def score(request: Request) -> Scores:
    """Compute the mean Brier score of all purchases, or of all forecasts if there are no trades."""
    if (trades := request.data.attachments.get("manifold trades")) is not None:
        return _from_trades(request.data, trades)
    data = reshape.yes_no_only(request.data, TITLE)
    prepared = reshape.prepare_reshaped(
        data, TITLE, at="last", scale="0-1"
    )  # any timing keeps every row
    cells, counts = prepared.concat(_from_forecasts)
    notes, choices = engine_notes(prepared, "yes/no questions"), AppliedRules(timing="forecasts")
    return Scores(cells, data.forecasters, counts, notes, TOTALS, BRIER, choices)


def _from_forecasts(scorer: BatchScorer) -> BatchScores:
    """Compute a batch's cells, counting each forecast as one trade."""
    batch = scorer.batch
    first, outcome = np.flatnonzero(batch.first), batch.windows.outcome[batch.question]
    trades = np.diff(first, append=len(outcome))
    return batch_cells(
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
    """Score each purchase that the site would count, at the midpoint of its two prices."""
    markets = data.questions.select("status", "kind", id="question", _outcome="outcome")
    trades = trades.rename({"question": "id"}).join(
        markets.with_row_index("question"), "id", "left"
    )
    counts = Counts(trades.height)
    for reason, excluded in EXCLUDED_TRADES.items():
        kept = trades.filter(~excluded.fill_null(False))
        counts = counts.excluding(**{reason: trades.height - kept.height})
        trades = kept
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
    choices = AppliedRules(timing="purchases")
    return Scores(cells, names, counts, notes, TOTALS, BRIER, choices, details=chart)


def _points(trades: pl.DataFrame) -> pl.DataFrame:
    """Tabulate the site's chart. A trade goes to the nearest point, and a tie to the lower."""
    nearest = np.searchsorted((POINTS[1:] + POINTS[:-1]) / 2, trades["p"].to_numpy() * 100)
    grouped = trades.group_by(point=pl.lit(pl.Series(POINTS[nearest] / 100)))
    return grouped.agg(trades=pl.len(), yes_share=pl.col("_outcome").mean()).sort("point")
