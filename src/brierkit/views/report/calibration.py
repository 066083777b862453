"""The report's section on calibration."""

from dataclasses import replace

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import Block, Table, Text
from brierkit.views.charts import charts
from brierkit.views.documents import body
from brierkit.views.documents.calibration_verdict import pooled_verdict
from brierkit.views.report.forecasters import featured_count
from brierkit.views.report.parts import Beside, Folded, Part, Results, Section
from brierkit.views.report.terms import terms


def calibration_section(results: Results) -> Section:
    """Show the calibration of all forecasts together, then that of each forecaster."""
    overall, each = results["calibration"], results.get("forecaster_calibration")
    if overall.protocol.numeric:
        parts, names = _numeric_parts(overall, each)
    else:
        parts, names = _probability_parts(overall)
    lead = overall.verdict
    if each:
        lead, verdict = pooled_verdict(overall), each.verdict
        if featured_count(results) < results["score"].rows.height:
            verdict = f"Only the leaders are checked one by one. {verdict}"
        parts.append(Text(verdict, strong=True))
        if draw := charts(each).get("decomposition"):
            parts.append(draw())
    in_checks = {note.code for note in results["score"].notes}
    if messages := [note.message for note in overall.notes if note.code not in in_checks]:
        parts.append(Text(" ".join(messages)))
    return Section("calibration", "Calibration", lead, lead, parts, terms(*names))


def _probability_parts(findings: Findings) -> tuple[list[Part], list[str]]:
    """Lay out the reliability diagram, tables and other charts, and name the terms they use."""
    drawn = {name: draw() for name, draw in charts(findings).items()}
    reliability = drawn.pop("reliability", None)
    if reliability is None:
        return [], []
    blocks = body(findings)
    buckets = _table_with("mean_p", blocks)
    parts: list[Part] = [
        Beside([reliability, replace(buckets, title="The buckets")]),
        *(block for block in blocks if block is not buckets),
        Folded("Technical charts", [Beside([*drawn.values()])]),
    ]
    names = ["Calibration", "Bucket", "Fitted curve"]
    if findings.rows.height == 1 and findings.details["curve"]["band_low"].count():
        names.append("Chance band")
    return parts, [*names, "Uncertainty", "Discrimination", "Miscalibration"]


def _numeric_parts(findings: Findings, each: Findings | None) -> tuple[list[Part], list[str]]:
    """Lay out interval coverage and the rank histogram, and name the terms they use."""
    drawn = {name: draw() for name, draw in charts(findings).items()}
    parts: list[Part] = [Beside([*drawn.values()])]
    if "coverage" not in drawn:
        return parts, []
    intervals = replace(_table_with("level", body(findings)), title="The intervals")
    if each and (draw := charts(each).get("coverage")):
        parts.append(Beside([intervals, replace(draw(), title="By forecaster")]))
    else:
        parts.append(Beside([intervals]))
    return parts, ["Interval coverage"]


def _table_with(column: str, blocks: list[Block]) -> Table:
    """Find the first table whose rows have this column."""
    return next(block for block in blocks if isinstance(block, Table) and column in block.rows)
