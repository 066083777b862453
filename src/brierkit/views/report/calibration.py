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
    parts: list[Part]
    if found.protocol.numeric or not drawn:
        parts = [Beside(drawn), *tables[:1] * bool(drawn and found.details["coverage"].height)]
        names = ["Interval coverage"]
    else:
        (reliability, *others), (buckets, decomposition) = drawn, tables
        buckets = replace(buckets, title="The buckets")
        parts = [Beside([reliability, buckets]), decomposition, blocks[-1], Beside(others)]
        names = ["Calibration", "Bucket", "Fitted curve"]
        names += ["Chance band"] * ("Chance band" in reliability.key)
        names += ["Uncertainty", "Discrimination", "Miscalibration"]
    lead = found.verdict
    if each is not None:
        lead = f"Taken together: {lead[0].lower()}{lead[1:]}"
        if (draw := charts(each).get("decomposition")) is not None:
            parts += [draw(), Text(each.verdict)]
    return Section("calibration", "Calibration", lead, lead, parts, terms(*names))
