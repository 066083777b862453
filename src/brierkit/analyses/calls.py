"""The best and worst calls: the questions that won and lost the most against the reference."""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.said import cell_averages, described, stated
from brierkit.analyses.scorecard import Scorecard, on_scale
from brierkit.arrays import Floats, Ints
from brierkit.engine import BatchScorer
from brierkit.engine.groups import labelled
from brierkit.runtime import LARGE_BLOCK

PLACE = pl.int_range(pl.len()).over("row")  # among a row's questions, best first, from 0
SIZE = pl.len().over("row")
WRONG = pl.col("margin") < -1e-12  # another outcome was thought likelier than the one that came


def calls(card: Scorecard, most: int = 5) -> Findings:
    """List up to `most` of each row's best questions, and as many of its worst.

    No question is on both lists. A wrong call is never among the best, even where the reference did
    worse. The column `said` is the forecast (see `stated`), averaged as the score is.
    """
    prepared, own, matched = card.prepared, card.cells.own, card.cells.matched
    said = pl.concat(
        prepared.map(cell_averages, {"said": stated, "margin": _margin}), rechunk=False
    )
    cells = pl.DataFrame() if matched is None else _candidates(card, matched, said, most)
    compared = not cells.is_empty()
    if not compared:
        cells = _candidates(card, own, said, most)
    # Against a reference, a best call is one that beat it. Otherwise it is in the better half.
    gain = pl.col("gain")
    if compared:
        good, bad = (gain > 0) & ~WRONG, gain < 0
    else:
        good, bad = (2 * PLACE < SIZE - 1) & ~WRONG, 2 * PLACE > SIZE - 1
    chosen = (
        cells.with_columns(
            call=pl.when(good & (most > PLACE) & gain.is_not_nan())
            .then(pl.lit("best"))
            .when(bad & (most >= SIZE - PLACE))
            .then(pl.lit("worst")),
            place=pl.min_horizontal(pl.when(good).then(PLACE + 1), pl.when(bad).then(SIZE - PLACE)),
        )
        .drop_nulls("call")
        .sort("row", "call", "place")
    )
    questions = described(prepared.data.questions[chosen["question"]])
    figures = chosen.select(
        "call",
        *questions,
        "said",
        "score",
        reference_score="reference" if compared else pl.lit(None, pl.Float64),
    )
    rows = labelled(card.rows.labels[chosen["row"]], on_scale(figures, prepared.protocol))
    return Findings("calls", rows, prepared.protocol, card.cells.counts, [])


def worst_call(found: Findings) -> dict[str, Any]:
    """Pick the worst of a single row's calls, or the best, if none did badly."""
    return found.rows.sort(pl.col("call") == "best", maintain_order=True).row(0, named=True)


def _candidates(
    card: Scorecard, cells: pl.DataFrame, said: pl.DataFrame, most: int
) -> pl.DataFrame:
    """Find each row's `most` questions of highest gain and of lowest gain, sorted best first.

    The gain is the reference's loss minus one's own, or minus the loss if there is no reference.
    The search takes a block of questions at a time, so that no large table is joined or sorted.
    """
    if "reference" in cells:
        figures, gain = ["score", "reference"], pl.col("reference") - pl.col("score")
        gain = pl.when(WRONG & (gain > 0)).then(0).otherwise(gain)
    else:
        figures, gain = ["score"], 0 - pl.col("score")
    cells, weight = cells.select("question", "entrant", "weight", *figures), pl.col("weight")
    blocks = cells.height // LARGE_BLOCK + 1
    edges = np.linspace(0, len(card.prepared.windows), blocks + 1).astype(np.int64)
    found: list[pl.DataFrame] = []
    for start, stop in pairwise(edges):
        within = pl.col("question").is_between(start, stop, closed="left")
        block = cells.filter(within, weight > 0).join(said.filter(within), ["question", "entrant"])
        row = card.rows.of(block["question"].to_numpy(), block["entrant"].to_numpy())
        block = block.with_columns(row=row)
        if card.pooled:
            means = (pl.col("said", "margin", *figures) * weight).sum() / weight.sum()
            block = block.group_by("row", "question").agg(means)
        block = block.select("row", "question", "said", "margin", *figures, gain=gain)
        both = pl.concat([*found, block]).sort("row", -pl.col("gain").fill_nan(0), "question")
        found = [both.filter((most > PLACE) | (most >= SIZE - PLACE))]
    return found[0]


def _margin(scorer: BatchScorer, forecast: Ints) -> Floats:
    """Subtract the highest chance of another outcome from that of what happened. 0 for numbers."""
    batch = scorer.batch
    if scorer.protocol.numeric:
        return np.zeros(len(forecast))
    chances = batch.prediction.take(forecast, axis=-1)
    if batch.kind == "binary":
        chances = np.array([1 - chances, chances])
    given = scorer.happened(chances, batch.question[forecast])
    others = np.arange(len(chances))[:, None] != scorer.outcome(batch.question[forecast])
    return np.asarray(given - (chances * others).max(axis=0))
