"""The score on the questions ended so far."""

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import Block, Table, count, figure, labels


def body(findings: Findings) -> list[Block]:
    """Tabulate the score and the reference's after each question or date."""
    columns = labels(findings)
    if not findings.rows["time"].has_nulls():
        columns.append(figure("Date", "time", "{:%Y-%m-%d}".format))
    columns += [count("N", "n"), figure("Score", "score"), figure("Reference", "reference_score")]
    return [Table(findings.rows, columns)]
