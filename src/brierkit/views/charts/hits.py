"""The hit rates of a log's intervals."""

from dataclasses import replace

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.views.charts.chart import Chart
from brierkit.views.charts.numeric_calibration import coverage


def hit_rates(findings: Findings) -> Chart:
    """Draw how often the intervals of each confidence held the actual value."""
    lines = findings.details["hit_levels"].select(
        pl.col("row"),
        level="stated",
        observed="hit_rate",
        observed_low="hit_rate_low",
        observed_high="hit_rate_high",
    )
    return coverage(replace(findings, rows=findings.details["hits"], details={"coverage": lines}))
