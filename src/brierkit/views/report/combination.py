"""The report's section on pooling the forecasters."""

from brierkit.views.blocks import Text
from brierkit.views.charts import default_chart
from brierkit.views.documents import body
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
    parts: list[Part] = [default_chart(found), *body(found), Text(" ".join(notes))]
    return Section("combine", "The crowd", found.verdict, found.verdict, parts, TERMS)
