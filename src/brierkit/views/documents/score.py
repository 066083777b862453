"""The scorecard: a card for one row, a table for several."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.pooled import without_rival
from brierkit.analyses.scorecard import ScoreFacts
from brierkit.data import plural
from brierkit.views.blocks import (
    Block,
    Column,
    Facts,
    Table,
    Text,
    count,
    figure,
    interval,
    labels,
    number,
    percent,
    span,
)
from brierkit.views.documents.groups import group_table
from brierkit.views.notes import caveat_notes, evidence_words
from brierkit.views.score_verdict import score_verdict

ROUGH_BELOW = 30  # questions; skill intervals can be too narrow there

precise = partial(number, digits=4)


def signed(value: float | None, digits: int = 2) -> str:
    """With its sign, and with as many more digits as it takes not to look like zero."""
    if value is not None and 1e-12 < abs(value) < 10.0**-digits / 2:
        return f"{value:+.1g}"
    return number(value, digits, "+")


def describe(findings: Findings) -> Findings:
    """Word the scorecard's verdict, its notes, and the protocol's line on the evidence."""
    facts, protocol = findings.facts, findings.protocol
    assert isinstance(facts, ScoreFacts)
    return replace(
        findings,
        verdict=score_verdict(facts, protocol),
        notes=[*findings.notes, *caveat_notes(facts.caveats)],
        protocol=protocol.with_words({**protocol.words, **evidence_words(facts.evidence)}),
    )


def body(findings: Findings) -> list[Block]:
    overall = findings.details["overall"].row(0, named=True)
    if (others := without_rival(findings.rows, findings.protocol)).height == 1:
        return _card(replace(findings, rows=others), overall)
    rows, by = findings.rows, findings.rows.columns[: len(findings.protocol.by)]
    if by:
        rows = rows.with_columns(_group=pl.struct(by).rle_id())
    best_first = pl.col("score") * (-1 if findings.protocol.higher_is_better else 1)
    rows = rows.sort(*["_group"] * bool(by), best_first, nulls_last=True, maintain_order=True)
    questions = plural(overall["questions"], "question") + _yes_share(overall["yes_share"])
    table = Table(rows, [*labels(findings), *score_columns(rows)])
    blocks: list[Block] = [table]
    if "shared_n" in rows and rows["shared_n"].sum():
        blocks = [group_table(findings), replace(table, title="On each group's own answers:")]
    blocks.append(Facts([("In all", questions), *_no_skill(overall)]))
    if rows["forecaster"].n_unique() > 1 and (rows["coverage"] < 1).any():
        blocks.append(
            Text("They answered different questions: `brierkit leaderboard` ranks fairly.")
        )
    return blocks


def score_columns(rows: pl.DataFrame) -> list[Column]:
    skilled = bool(rows["skill"].count())
    columns = [
        figure("Score", "score", precise),
        replace(interval("low", "high"), spare=skilled),  # the verdict rests on the other
    ]
    answered = [count("N", "n")]
    if skilled and (rows["matched_n"] < rows["n"]).any():
        # Each count stands beside the figure that rests on it.
        columns, answered = columns + answered, [count("Matched N", "matched_n")]
    if partly_matched(rows):
        columns.append(figure("Matched", "matched_score", precise))
    if skilled:
        columns += [figure("Skill", "skill", signed), interval("skill_low", "skill_high", signed)]
    coverage = figure("Coverage", "coverage", percent)
    return [*columns, *answered, replace(coverage, spare=(rows["coverage"] == 1).all())]


def partly_matched(rows: pl.DataFrame) -> bool:
    """Whether the reference was set against only some of what was scored."""
    return bool(((rows["score"] - rows["matched_score"]).abs() > 5e-5).any())


def buckets_table(buckets: pl.DataFrame) -> Table:
    columns = [
        Column("Forecast", lambda row: f"{row['low'] * 100:.6g}-{row['high'] * 100:.6g}%"),
        count("Questions", "n"),
        figure("Said", "mean_p", percent),
        figure("Happened", "observed", percent),
        interval("observed_low", "observed_high", percent),
    ]
    return Table(buckets, columns, "Calibration: did things happen as often as forecast?")


def _card(findings: Findings, overall: dict[str, Any]) -> list[Block]:
    row, protocol = findings.rows.row(0, named=True), findings.protocol
    facts = [(column.header, column.cell(row)) for column in labels(findings)]
    scale = f"{protocol.scale or protocol.rule}, {protocol.direction}"
    level = "approximate 95% interval" if protocol.numeric else "95% interval"
    reach = "(no interval)" if row["low"] is None else f"({level} {span(row['low'], row['high'])})"
    facts.append(("Score", f"{precise(row['score'])} {reach}; {scale}"))
    if row["skill"] is not None:
        rough = "rough " if row["matched_n"] < ROUGH_BELOW else ""
        on = f" on {plural(row['matched_n'], 'question')}" if row["matched_n"] < row["n"] else ""
        skill = (
            f"{signed(row['skill'], 3)}{on} ({rough}95% interval "
            f"{span(row['skill_low'], row['skill_high'], signed)}); 0 is a tie, 1 is perfect"
        )
        against = f"{precise(row['reference_score'])} for the reference"
        if row["matched_n"] < row["n"] or partly_matched(findings.rows):
            against += (
                f", where these score {precise(row['matched_score'])}: on the "
                f"{plural(row['matched_n'], 'question')} and the moments that both forecast"
            )
        facts += [("Against", against), ("Skill", skill)]
    if row.get("dispersion") is not None:
        parts = ("dispersion", "underprediction", "overprediction")
        facts.append(("Made of", " + ".join(f"{precise(row[part])} {part}" for part in parts)))
    evidence = f"{row['n']:,} scored" + (f" ({row['cells']:,} answers)" if "cells" in row else "")
    if row["effective_n"] and round(row["effective_n"]) < row["n"]:
        evidence += f", worth {row['effective_n']:,.0f} of equal weight"
    coverage = f"{percent(row['coverage'])} of the resolved questions"
    if percent(row["time_coverage"]) not in ("-", "100%"):
        coverage += f", for {percent(row['time_coverage'])} of their time"
    facts += [("Questions", evidence + _yes_share(row["yes_share"])), ("Coverage", coverage)]
    blocks: list[Block] = [Facts(facts + _no_skill(overall))]
    if (buckets := findings.details.get("buckets")) is not None and buckets.height:
        blocks.append(buckets_table(buckets))
    return blocks


def _yes_share(share: float | None) -> str:
    return "" if share is None else f"; {percent(share)} resolved yes"


def _no_skill(overall: dict[str, Any]) -> list[tuple[str, str]]:
    if overall.get("uniform_score") is None:
        return []
    uniform, base = precise(overall["uniform_score"]), precise(overall["base_rate_score"])
    return [("No skill", f"{uniform} for equal chances, {base} for always the base rate")]
