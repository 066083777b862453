"""A row for each forecaster and question."""

from dataclasses import replace

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import LISTED_ROWS, Block, Table, figure, labels, precise
from brierkit.views.documents.calls import question_columns
from brierkit.views.documents.score import describe as describe
from brierkit.views.documents.score import partly_matched


def body(findings: Findings) -> list[Block]:
    """Lay out what was said and what happened, the score beside the reference's, and its weight."""
    columns = [*labels(findings), *question_columns(findings), figure("Score", "score", precise)]
    if partly_matched(findings.rows):
        columns.append(figure("Matched", "matched_score", precise))
    columns.append(replace(figure("Reference", "reference_score", precise), spare=True))
    if (findings.rows["weight"] != 1).any():
        columns.append(figure("Weight", "weight"))
    return [Table(findings.rows, columns, brief_rows=LISTED_ROWS)]
