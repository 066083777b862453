"""One question's forecasts through time."""

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import Block, Column, Table, figure, label
from brierkit.views.documents.calls import said


def body(findings: Findings) -> list[Block]:
    question = findings.details["question"].row(0, named=True)
    rows = findings.rows.with_columns(kind=pl.lit(question["kind"]))
    named = [label("forecaster", "Forecaster")] * (not rows["forecaster"].has_nulls())
    columns = [*named, figure("Time", "time", "{:%Y-%m-%d %H:%M}".format), Column("Said", said)]
    return [Table(rows, columns, question["title"])]
