"""One question's forecasts through time."""

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import Block, Column, Table, figure, label
from brierkit.views.documents.calls import said


def body(findings: Findings) -> list[Block]:
    """Tabulate what was said at each moment."""
    question = findings.details["question"].row(0, named=True)
    rows = findings.rows.with_columns(kind=pl.lit(question["kind"]))
    columns = [figure("Time", "time", "{:%Y-%m-%d %H:%M}".format), Column("Said", said)]
    if not rows["forecaster"].has_nulls():
        columns.insert(0, label("forecaster", "Forecaster"))
    return [Table(rows, columns, question["title"])]
