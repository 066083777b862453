"""The report's section on calibration."""

from dataclasses import replace

from brierkit.views.blocks import Table, Text
from brierkit.views.charts import charts
from brierkit.views.documents import body
from brierkit.views.report.parts import Beside, Part, Results, Section
from brierkit.views.report.terms import terms


def calibration_section(results: Results) -> Section:
    found, each = results["calibration"], results.get("forecaster_calibration")
    drawn = [draw() for draw in charts(found).values()]
    blocks = body(found)
    tables = [block for block in blocks if isinstance(block, Table)]
    parts: list[Part] = [Beside(drawn)]
    names = []
    apart = charts(each) if each else {}
    if found.protocol.numeric:
        if found.details["coverage"].height:
            beside = [replace(apart["coverage"](), title="By forecaster")] if apart else []
            parts.append(Beside([replace(tables[0], title="The intervals"), *beside]))
            names = ["Interval coverage"]
    elif drawn:
        (reliability, *others), (buckets, decomposition) = drawn, tables
        buckets = replace(buckets, title="The buckets")
        parts = [Beside([reliability, buckets]), decomposition, blocks[-1], Beside(others)]
        names = ["Calibration", "Bucket", "Fitted curve"]
        names += ["Chance band"] * ("Chance band" in reliability.key)
        names += ["Uncertainty", "Discrimination", "Miscalibration"]
    lead = found.verdict
    if each:
        lead = f"Taken together, {lead[0].lower()}{lead[1:]}"
        parts.append(Text(each.verdict, strong=True))
        parts += [apart["decomposition"]()] if "decomposition" in apart else []
    own = {note.code for note in results["score"].notes}
    if method := [note.message for note in found.notes if note.code not in own]:
        parts.append(Text(" ".join(method)))
    return Section("calibration", "Calibration", lead, lead, parts, terms(*names))
