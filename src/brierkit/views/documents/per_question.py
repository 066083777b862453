"""A row for each forecaster and question."""

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import Block, Table, figure, label, labels
from brierkit.views.documents.score import precise


def body(findings: Findings) -> list[Block]:
    columns = [
        *labels(findings),
        label("question", "Question"),
        figure("Score", "score", precise),
        figure("Reference", "reference_score", precise),
        figure("Weight", "weight"),
    ]
    return [Table(findings.rows, columns)]
