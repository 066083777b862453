"""The scorecard: a card for one row, a table for several."""

from dataclasses import replace
from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.pooled import without_reference_row
from brierkit.analyses.score import ScoreFacts
from brierkit.data import plural
from brierkit.engine import Protocol
from brierkit.views.blocks import (
    LISTED_ROWS,
    Block,
    Column,
    Facts,
    Table,
    Text,
    bucket_percent,
    count,
    figure,
    interval,
    labels,
    number,
    percent,
    precise,
    span,
)
from brierkit.views.hits import hits_blocks, judged_by_hits, with_hits_verdict
from brierkit.views.notes import caveat_notes, evidence_words, nouns_of
from brierkit.views.score_verdict import score_verdict

ROUGH_BELOW = 30  # questions; skill intervals can be too narrow there


def signed_skill(value: float | None, digits: int = 2) -> str:
    """Format a skill with its sign, and with more digits if it would look like zero."""
    if value is not None and 1e-12 < abs(value) < 10.0**-digits / 2:
        return f"{value:+.1g}"
    return number(value, digits, "+")


def describe(findings: Findings) -> Findings:
    """Word the scorecard's verdict, its notes, and the protocol's line on the evidence."""
    facts, protocol = findings.facts, findings.protocol
    assert isinstance(facts, ScoreFacts)
    return replace(
        findings,
        verdict=with_hits_verdict(findings, score_verdict(facts, protocol)),
        notes=[*facts.input_notes, *caveat_notes(facts.caveats), *findings.notes],
        protocol=protocol.with_words({**protocol.words, **evidence_words(facts.evidence)}),
    )


def body(findings: Findings) -> list[Block]:
    """Lay out the scores, and the hit rates of any intervals."""
    protocol, intervals = findings.protocol, hits_blocks(findings)
    if not intervals or not judged_by_hits(findings):
        return [*_scores(findings), *intervals]
    if findings.rows.height > 1:
        return intervals
    mean = f"{precise(findings.rows['score'][0])}; {protocol.direction}. No verdict rests on it."
    return [*intervals, Facts([("Score", mean)])]


def _scores(findings: Findings) -> list[Block]:
    """Lay out the scorecard: a card if there is one row beside the reference, and else a table."""
    overall = findings.details["overall"].row(0, named=True)
    judged = without_reference_row(findings.rows, findings.protocol)
    if judged.height == 1:
        return _card(replace(findings, rows=judged), overall)
    rows = best_first(findings, "score", findings.protocol.higher_is_better)
    table = Table(rows, [*labels(findings), *score_columns(rows)])
    blocks: list[Block] = [table]
    if "shared_n" in rows and rows["shared_n"].sum():
        from brierkit.views.documents.groups import group_table

        blocks = [group_table(findings), replace(table, title="On each group's own answers:")]
    questions = plural(overall["questions"], nouns_of(findings).question) + _yes_share(
        overall["yes_share"]
    )
    blocks.append(Facts([("In all", questions), *_no_skill(overall)]))
    if answered_different_questions(rows):
        blocks.append(
            Text("They answered different questions: `brierkit leaderboard` ranks fairly.")
        )
    return blocks


def best_first(findings: Findings, column: str, higher_is_better: bool) -> pl.DataFrame:
    """Sort the rows by a figure within each group. The groups keep their own order."""
    by = findings.rows.columns[: len(findings.protocol.by)]
    keys = [pl.struct(by).rle_id()] if by else []
    keys.append(-pl.col(column) if higher_is_better else pl.col(column))
    return findings.rows.sort(keys, nulls_last=True, maintain_order=True)


def answered_different_questions(rows: pl.DataFrame) -> bool:
    """Test whether there are several forecasters, and some did not answer every question."""
    return rows["forecaster"].n_unique() > 1 and (rows["coverage"] < 1).any()


def score_columns(rows: pl.DataFrame) -> list[Column]:
    """Choose the columns of a table of scores. Each count stands beside the figure it backs."""
    has_skill = bool(rows["skill"].count())
    counts_differ = has_skill and (rows["matched_n"] < rows["n"]).any()
    columns = [
        figure("Score", "score", precise),
        replace(interval("low", "high"), spare=has_skill),  # the verdict rests on skill's interval
    ]
    if counts_differ:
        columns.append(count("N", "n"))
    if partly_matched(rows):
        columns.append(figure("Matched", "matched_score", precise))
    if has_skill:
        columns += [
            figure("Skill", "skill", signed_skill),
            interval("skill_low", "skill_high", signed_skill),
        ]
    columns.append(count("Matched N", "matched_n") if counts_differ else count("N", "n"))
    coverage = figure("Coverage", "coverage", percent)
    return [*columns, replace(coverage, spare=(rows["coverage"] == 1).all())]


def partly_matched(rows: pl.DataFrame) -> bool:
    """Test whether the reference was set against only some of what was scored."""
    return bool(((rows["score"] - rows["matched_score"]).abs() > 5e-5).any())


def buckets_table(buckets: pl.DataFrame, question: str) -> Table:
    """Lay out the calibration buckets: what was said, and how often it happened."""
    show = bucket_percent(buckets)
    columns = [
        Column("Forecast", lambda row: f"{row['low'] * 100:.6g}-{row['high'] * 100:.6g}%"),
        count(f"{question.capitalize()}s", "n"),
        figure("Said", "mean_p", show),
        figure("Happened", "observed", show),
        interval("observed_low", "observed_high", show),
    ]
    title = "Calibration: did things happen as often as forecast?"
    return Table(buckets, columns, title, brief_rows=LISTED_ROWS)


def _card(findings: Findings, overall: dict[str, Any]) -> list[Block]:
    """Lay out a single row as labelled lines, followed by its calibration buckets."""
    row = findings.rows.row(0, named=True)
    lines = [(column.header, column.cell(row)) for column in labels(findings)]
    lines.append(("Score", _score_line(row, findings.protocol)))
    if row["skill"] is not None:
        lines.append(("Against", _reference_line(row, partly_matched(findings.rows))))
        lines.append(("Skill", _skill_line(row)))
    if row.get("dispersion") is not None:
        parts = ("dispersion", "underprediction", "overprediction")
        lines.append(("Made of", " + ".join(f"{precise(row[part])} {part}" for part in parts)))
    question = nouns_of(findings).question
    lines.append((f"{question.capitalize()}s", _questions_line(row)))
    lines.append(("Coverage", _coverage_line(row)))
    blocks: list[Block] = [Facts(lines + _no_skill(overall))]
    if (buckets := findings.details.get("buckets")) is not None and buckets.height:
        blocks.append(replace(buckets_table(buckets, question), spare=True))
    return blocks


def _score_line(row: dict[str, Any], protocol: Protocol) -> str:
    level = "approximate 95% interval" if protocol.numeric else "95% interval"
    limits = "no interval" if row["low"] is None else f"{level} {span(row['low'], row['high'])}"
    scale = f"{protocol.scale or protocol.rule}, {protocol.direction}"
    return f"{precise(row['score'])} ({limits}); {scale}"


def _reference_line(row: dict[str, Any], scores_differ: bool) -> str:
    line = f"{precise(row['reference_score'])} for the reference"
    if row["matched_n"] < row["n"] or scores_differ:
        line += (
            f", where these score {precise(row['matched_score'])}: on the "
            f"{plural(row['matched_n'], 'question')} and the moments that both forecast"
        )
    return line


def _skill_line(row: dict[str, Any]) -> str:
    level = "rough 95% interval" if row["matched_n"] < ROUGH_BELOW else "95% interval"
    limits = span(row["skill_low"], row["skill_high"], signed_skill)
    on = f" on {plural(row['matched_n'], 'question')}" if row["matched_n"] < row["n"] else ""
    return f"{signed_skill(row['skill'], 3)}{on} ({level} {limits}); 0 is a tie, 1 is perfect"


def _questions_line(row: dict[str, Any]) -> str:
    line = f"{row['n']:,} scored"
    if "cells" in row:
        line += f" ({row['cells']:,} answers)"
    if row["effective_n"] and round(row["effective_n"]) < row["n"]:
        line += f", worth {row['effective_n']:,.0f} of equal weight"
    return line + _yes_share(row["yes_share"])


def _coverage_line(row: dict[str, Any]) -> str:
    line = f"{percent(row['coverage'])} of the resolved questions"
    time_coverage = row["time_coverage"]
    if time_coverage is not None and percent(time_coverage) != "100%":
        line += f", for {percent(time_coverage)} of their time"
    return line


def _yes_share(share: float | None) -> str:
    return "" if share is None else f"; {percent(share)} resolved yes"


def _no_skill(overall: dict[str, Any]) -> list[tuple[str, str]]:
    """Give the line on what equal chances and the base rate would score, if the rule has one."""
    if overall.get("uniform_score") is None:
        return []
    uniform, base = precise(overall["uniform_score"]), precise(overall["base_rate_score"])
    return [("No skill", f"{uniform} for equal chances, {base} for always the base rate")]
