"""The report's section on calibration."""

from dataclasses import replace

from brierkit.views.blocks import Block, Table, Text
from brierkit.views.charts import charts
from brierkit.views.documents import body
from brierkit.views.report.parts import Beside, Part, Results, Section
from brierkit.views.report.roster import featured
from brierkit.views.report.terms import terms


def calibration_section(results: Results) -> Section:
    found, each = results["calibration"], results.get("forecaster_calibration")
    drawn = {name: draw() for name, draw in charts(found).items()}
    apart = charts(each) if each else {}
    blocks = body(found)
    parts: list[Part] = [Beside([*drawn.values()])]
    names = []
    if "coverage" in drawn:
        beside = [replace(apart["coverage"](), title="By forecaster")] if apart else []
        intervals = replace(_table_of(blocks, "level"), title="The intervals")
        parts.append(Beside([intervals, *beside]))
        names = ["Interval coverage"]
    elif reliability := drawn.pop("reliability", None):
        buckets = _table_of(blocks, "mean_p")
        parts = [Beside([reliability, replace(buckets, title="The buckets")])]
        parts += [*(block for block in blocks if block is not buckets), Beside([*drawn.values()])]
        names = ["Calibration", "Bucket", "Fitted curve"]
        names += ["Chance band"] * ("Chance band" in reliability.key)
        names += ["Uncertainty", "Discrimination", "Miscalibration"]
    lead = found.verdict
    if each:
        lead = f"Taken together, {lead[0].lower()}{lead[1:]}"
        only = "Only the leaders are checked one by one. " * (
            featured(results) < results["score"].rows.height
        )
        parts.append(Text(only + each.verdict, strong=True))
        parts += [apart["decomposition"]()] if "decomposition" in apart else []
    own = {note.code for note in results["score"].notes}
    if method := [note.message for note in found.notes if note.code not in own]:
        parts.append(Text(" ".join(method)))
    return Section("calibration", "Calibration", lead, lead, parts, terms(*names))


def _table_of(blocks: list[Block], column: str) -> Table:
    return next(block for block in blocks if isinstance(block, Table) and column in block.rows)
