"""The report on two forecasters, which leads with their paired difference."""

from brierkit.analyses.findings import Findings
from brierkit.rules.registry import rule_of
from brierkit.views.blocks import Text, number, signed, span
from brierkit.views.charts import charts
from brierkit.views.charts.chart import shown
from brierkit.views.documents import body
from brierkit.views.notes import nouns_of
from brierkit.views.report.parts import Beside, KeyFigure, Part, Results, Section
from brierkit.views.report.terms import terms

LONGEST_NAME = 40


def comparison_figures(found: Findings) -> list[KeyFigure]:
    """List each side's score where both forecast, their difference, and what it rests on."""
    row, protocol = found.rows.row(0, named=True), found.protocol
    a, b = (shown(row[side], LONGEST_NAME) for side in "ab")
    scale = f"{protocol.scale}, " if protocol.scale else ""
    measure = f"{rule_of(protocol).title}\n{scale}{protocol.direction}"
    favoured = b if protocol.higher_is_better else a
    difference = f"below 0 favours {favoured}\n95%: {span(row['low'], row['high'], signed)}"
    return [
        (a, number(row["score_a"]), measure),
        (b, number(row["score_b"]), measure),
        ("Paired difference", signed(row["difference"]), difference),
        (f"Shared {nouns_of(found).question}s", f"{row['n']:,}", ""),
    ]


def comparison_section(results: Results) -> Section:
    """Build the section on the difference, its test, and both scores on each question."""
    found = results["compare"]
    drawings, words = charts(found), found.protocol.words
    parts: list[Part] = [
        drawings["difference"](),
        *body(found),
        Beside([drawings["questions"]()]),
        Text(f"{words['method']} {words['timing']}"),
    ]
    summary = "The paired difference, its test, and both scores on each question."
    explained = terms("Paired difference", "95% interval", "Coverage")
    return Section("compare", "Which is better", summary, found.verdict, parts, explained)
