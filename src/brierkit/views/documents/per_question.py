"""A row for each forecaster and question."""

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import LISTED_ROWS, Block, Table, figure, label, labels
from brierkit.views.documents.score import describe as describe
from brierkit.views.documents.score import partly_matched, precise


def body(findings: Findings) -> list[Block]:
    """Lay out each cell's score beside the reference's, with its weight."""
    columns = [*labels(findings), label("question", "Question"), figure("Score", "score", precise)]
    if partly_matched(findings.rows):
        columns.append(figure("Matched", "matched_score", precise))
    columns += [figure("Reference", "reference_score", precise), figure("Weight", "weight")]
    return [Table(findings.rows, columns, brief_rows=LISTED_ROWS)]
