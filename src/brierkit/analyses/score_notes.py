"""The scorecard's notes, and the pooled score that some of them quote."""

import numpy as np
import polars as pl

from brierkit.analyses.buckets import largest_weight
from brierkit.analyses.chances import cell_weights
from brierkit.analyses.units import Units
from brierkit.arrays import ratio, weighted
from brierkit.data import Note, plural
from brierkit.engine import BatchScorer, Cells, Prepared, Protocol
from brierkit.engine.losses import shown

LIGHT_CELL = 0.01
MANY_LIGHT = 0.1  # of the answers


def without_rival(rows: pl.DataFrame, protocol: Protocol) -> pl.DataFrame:
    """The rows that say something, which a forecaster's against themselves does not."""
    others = (
        rows.filter(pl.col("forecaster").ne_missing(protocol.rival)) if protocol.rival else rows
    )
    return others if others.height else rows


def score_notes(prepared: Prepared, cells: Cells, rows: pl.DataFrame) -> list[Note]:
    notes = []
    undefined = rows.filter(pl.col("skill").is_null())
    if undefined.height and prepared.setup.reference.source != "none":
        where = f" in {plural(undefined.height, 'row')}" if rows.height > 1 else ""
        message = f"Skill is undefined{where}: {why_undefined(prepared, undefined)}."
        notes.append(Note("skill_undefined", message))
    if infinite := int(np.isinf(cells.own["score"].to_numpy()).sum()):
        message = (
            f"{plural(infinite, 'forecast')} gave 0% to what happened, so the log score is "
            "infinite. Set a --floor, such as 0.001, to bound it."
        )
        notes.append(Note("infinite_score", message))
    light = int((cells.own["share"] < LIGHT_CELL).sum())
    # A few light answers are what prorating is for. Many leave the score resting on the rest.
    if light > MANY_LIGHT * cells.own.height:
        message = (
            f"{plural(light, 'scored answer')} had under 1% weight: the question ended, or the "
            "forecast lapsed, long before the scheduled close. --after-close stop weights every "
            "forecast by time, and counts each question fully."
        )
        notes.append(Note("light_cells", message))
    if prepared.protocol.multi == "winner":
        message = "--multi winner ignores the losing options, so it rewards overconfidence."
        notes.append(Note("improper_rule", message))
    return notes + _mixed_kinds(prepared, cells.own)


def poolable(prepared: Prepared, cells: pl.DataFrame) -> pl.DataFrame:
    """The cells without those of a forecaster who is the reference."""
    if not prepared.protocol.rival:
        return cells
    return cells.filter(prepared.without_reference().setup.shown[cells["entrant"].to_numpy()])


def pooled_mean(prepared: Prepared, cells: pl.DataFrame) -> float:
    """The score over these cells, on the scale that is shown."""
    cells, protocol = poolable(prepared, cells), prepared.protocol
    units = Units.of(np.zeros(cells.height, np.int64), cells["weight"].to_numpy(), 1)
    return float(shown(units.mean(cells["score"].to_numpy()), protocol)[0])


def pooled_score(prepared: Prepared) -> float:
    """`pooled_mean` of a study's cells, without the cost of keeping them."""
    total, weight = np.sum(
        prepared.without_reference().map(_totals, largest_weight(prepared)), axis=0
    )
    return shown(float(ratio(total, weight)), prepared.protocol)


def _totals(scorer: BatchScorer, largest: float) -> tuple[float, float]:
    own, weight = scorer.own, cell_weights(scorer, largest)
    return weighted(scorer.happened(own.mean, own.question), weight).sum(), weight.sum()


def _mixed_kinds(prepared: Prepared, own: pl.DataFrame) -> list[Note]:
    kinds = prepared.data.questions["kind"]
    if prepared.protocol.scale != "0-2" or not (kinds == "options").any():
        return []
    binary = own.filter((kinds == "binary").gather(own["question"]))
    if binary.height in (0, own.height):
        return []
    message = (
        "Yes/no questions count both sides here, like the others. Alone, on the 0-1 scale, the "
        f"{plural(binary['question'].n_unique(), 'yes/no question')} score "
        f"{pooled_mean(prepared, binary) / 2:.6f}."
    )
    return [Note("mixed_kinds", message)]


def why_undefined(prepared: Prepared, rows: pl.DataFrame) -> str:
    """Explain why these rows have no skill."""
    reference = prepared.setup.reference
    scores = rows.select(
        shown(pl.lit(0.0), prepared.protocol) == pl.col("reference_score")
    ).to_series()
    why = " (every question had the same outcome)" if reference.label == "hindsight" else ""
    reasons = {
        f"{reference.title} has a perfect score{why}": scores.any(),
        f"{reference.title} has an infinite score": rows["reference_score"].is_infinite().any(),
        f"{reference.title} has no forecast where one was scored": (rows["matched_n"] == 0).any(),
    }
    return (
        ", or ".join(text for text, holds in reasons.items() if holds)
        or "the questions have no weight"
    )
