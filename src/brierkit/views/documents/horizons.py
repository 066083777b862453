"""The score at each horizon."""

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import Block, Table, label, labels
from brierkit.views.documents.score import score_columns


def body(findings: Findings) -> list[Block]:
    columns = [*labels(findings), label("at", "At"), *score_columns(findings.rows)]
    return [Table(findings.rows, columns)]
