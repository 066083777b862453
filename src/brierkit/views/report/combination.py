"""The report's section on pooling the forecasters."""

from dataclasses import replace

from brierkit.views.blocks import Table, Text
from brierkit.views.charts import default_chart
from brierkit.views.documents.combine import columns
from brierkit.views.report.parts import Part, Results, Section

TERMS = {
    "Pool": "One forecast made from everyone's: their mean, their median, their mean without the "
    "extremes (trimmed), the geometric mean of their odds, that pushed away from even chances "
    "(extremized), or their mean weighted by past skill."
}


def combination_section(results: Results) -> Section:
    """Build the section on each method of pooling, beside the best member."""
    found = results["combine"]
    words = found.protocol.words
    notes = [words["timing"], f"Weights: {words['weights']}"]
    if found.protocol.reference_kind == "base-rate":  # or else the table has skill in its place
        notes.append(f"Gain: {words['gain']}")
    *scores, gain, limits = columns(found)  # a phone has no room for the last two
    table = Table(found.rows, [*scores, replace(gain, spare=True), replace(limits, spare=True)])
    parts: list[Part] = [default_chart(found), table, Text(" ".join(notes))]
    return Section("combine", "The crowd", found.verdict, found.verdict, parts, TERMS)
