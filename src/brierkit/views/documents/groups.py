"""The table that sets groups of forecasters against each other on the questions they share."""

from functools import partial

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import Table, count, figure, interval, labels, number

signed = partial(number, sign="+")


def group_table(findings: Findings) -> Table:
    columns = [
        *labels(findings),
        count("People", "forecasters"),
        count("N", "shared_n"),
        figure("Score", "shared_score"),
        figure("Others", "others_score"),
        figure("Difference", "difference", signed),
        interval("difference_low", "difference_high", signed),
    ]
    return Table(findings.rows, columns, "On the questions that the groups share:")
