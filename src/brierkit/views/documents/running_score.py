"""The score on the questions ended so far."""

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import Block, Table, count, figure, labels


def body(findings: Findings) -> list[Block]:
    dated = [figure("Date", "time", "{:%Y-%m-%d}".format)] * (not findings.rows["time"].has_nulls())
    figures = [count("N", "n"), figure("Score", "score"), figure("Reference", "reference_score")]
    return [Table(findings.rows, [*labels(findings), *dated, *figures])]
