"""The report's sections on acting and on betting."""

from brierkit.views.blocks import Table, Text
from brierkit.views.charts import charts
from brierkit.views.documents import body
from brierkit.views.report.parts import Part, Results, Section

# Each analysis's title, and the lines of its protocol that explain its figures.
SECTIONS = {
    "value": ("Is acting on them worth it?", ("measure",)),
    "returns": ("Would betting have paid?", ("bets", "bought")),
}


def acting_sections(results: Results) -> list[Section]:
    """Build a section for each of `value` and `returns` that has a result."""
    sections = []
    for name, (title, topics) in SECTIONS.items():
        if name not in results:
            continue
        found = results[name]
        parts: list[Part] = [draw() for draw in list(charts(found).values())[:1]]
        parts += [block for block in body(found) if isinstance(block, Table)]
        parts.append(Text(" ".join(found.protocol.words[topic] for topic in topics)))
        sections.append(Section(name, title, found.verdict, found.verdict, parts))
    return sections
