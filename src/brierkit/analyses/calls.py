"""The best and worst calls: the questions that won and lost the most against the reference."""

from typing import Any

import numpy as np
import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.scorecard import Card, on_scale
from brierkit.arrays import Floats, Ints
from brierkit.engine import Scorer
from brierkit.engine.groups import labelled
from brierkit.engine.steps import alone


def calls(card: Card, most: int = 5) -> Findings:
    """Up to `most` of each row's best and worst questions. None is on both lists.

    `said` is the forecast (see `stated`), averaged as the score is.
    """
    study = card.study
    said = pl.concat(study.map(_said))
    cells = scored_cells(card).join(said, on=["question", "entrant"]).filter(pl.col("weight") > 0)
    compared = cells["reference_score"].is_not_null().any()
    if compared:
        matched = cells.filter(pl.col("matched_weight") > 0)
        cells = matched.with_columns(score="matched_score", weight="matched_weight")
    if card.pooled:
        weight = pl.col("weight")
        means = (pl.col("said", "score", "reference_score") * weight).sum() / weight.sum()
        cells = cells.group_by("row", "question").agg(means)
    gain = (pl.col("reference_score") if compared else 0) - pl.col("score")
    place, size = pl.int_range(pl.len()).over("row"), pl.len().over("row")
    # Against a reference, a best call is one that beat it. Otherwise it is in the better half.
    good = gain > 0 if compared else 2 * place < size - 1
    bad = gain < 0 if compared else 2 * place > size - 1
    chosen = (
        cells.sort("row", -gain.fill_nan(0), "question")
        .with_columns(
            call=pl.when(good & (place < most) & gain.is_not_nan())
            .then(pl.lit("best"))
            .when(bad & (size - place <= most))
            .then(pl.lit("worst")),
            place=pl.min_horizontal(pl.when(good).then(place + 1), pl.when(bad).then(size - place)),
        )
        .drop_nulls("call")
        .sort("row", "call", "place")
    )
    questions = described(study.data.questions[chosen["question"]])
    figures = chosen.select(
        "call",
        *questions,
        "said",
        "score",
        "reference_score" if compared else pl.lit(None, pl.Float64).alias("reference_score"),
    )
    rows = labelled(card.rows.labels[chosen["row"]], on_scale(figures, study.protocol))
    return Findings("calls", rows, study.protocol, card.cells.counts, [])


def worst_call(found: Findings) -> dict[str, Any]:
    """The worst of a single row's calls; or the best, if none did badly."""
    return found.rows.sort(pl.col("call") == "best", maintain_order=True).row(0, named=True)


def scored_cells(card: Card) -> pl.DataFrame:
    """Each cell with its result row, and its score and weight where the reference also stood."""
    own = card.cells.own.select("question", "entrant", "weight", "score", row=card.rows.code)
    names = {"matched_score": "score", "reference_score": "reference", "matched_weight": "weight"}
    if card.cells.matched is None:
        return own.with_columns(pl.lit(None, pl.Float64).alias(name) for name in names)
    matched = card.cells.matched.select("question", "entrant", **names)
    return own.join(matched, on=["question", "entrant"], how="left")


def described(questions: pl.DataFrame) -> pl.DataFrame:
    """Each question's id, wording and kind, and its outcome as text."""
    kind, outcome = pl.col("kind"), pl.col("outcome")
    position = pl.when(kind == "options").then(outcome).cast(pl.Int64)
    return questions.select(
        "question",
        title=pl.coalesce("title", "question"),
        kind=kind,
        outcome=pl.when(kind == "binary")
        .then(pl.when(outcome == 1).then(pl.lit("yes")).otherwise(pl.lit("no")))
        .when(kind == "options")
        .then(pl.col("options").list.get(position, null_on_oob=True))
        .otherwise(outcome.round_sig_figs(10).cast(pl.String).str.strip_suffix(".0")),
    )


def stated(scorer: Scorer, forecast: Ints) -> Floats:
    """A forecast as one number: the chance of yes or of the option that won, or the median."""
    shard = scorer.shard
    values = shard.prediction.take(forecast, axis=-1)
    if shard.kind == "binary":
        return values
    if shard.kind == "options":
        return scorer.happened(values, shard.question[forecast])
    if shard.levels is None:
        return np.asarray(np.nanmedian(values, axis=0))
    levels, column = shard.levels.take(forecast, axis=-1), np.arange(len(forecast))
    below = np.maximum((levels <= 0.5).sum(axis=0) - 1, 0), column
    above = np.minimum((levels < 0.5).sum(axis=0), (levels >= 0).sum(axis=0) - 1), column
    gap = levels[above] - levels[below]
    part = np.divide(0.5 - levels[below], gap, out=np.zeros_like(gap), where=gap > 0)
    return np.asarray(values[below] + part * (values[above] - values[below]))


def _said(scorer: Scorer) -> pl.DataFrame:
    spans = scorer.spans
    cells = scorer.tally((spans, alone(spans, stated(scorer, spans.forecast)[None])))
    question = scorer.shard.windows.id[cells.question]
    return pl.DataFrame({"question": question, "entrant": cells.entrant, "said": cells.mean[0]})
