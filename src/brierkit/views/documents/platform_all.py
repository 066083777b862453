"""A record under every convention: the figures, then why each differs or what it lacks."""

from dataclasses import replace

from brierkit.analyses.findings import Findings
from brierkit.errors import quote
from brierkit.platforms.side_by_side import SideBySideFacts
from brierkit.platforms.summary import PlatformProtocol
from brierkit.views.blocks import Block, Column, Facts, Table, count, figure, label
from brierkit.views.documents.platform import precise

RULE = "Each platform's own. N is the number of questions, or options, that it scores."
BETTER = {"higher is better": "higher", "lower is better": "lower"}


def describe(findings: Findings) -> Findings:
    """Word the verdict and the line on the rule."""
    facts = findings.facts
    assert isinstance(facts, SideBySideFacts)
    assert isinstance(findings.protocol, PlatformProtocol)
    if len(facts.forecasters) > 1:
        whose = "Each record"
    elif name := facts.forecasters[0]:
        whose = f"The record of {quote(name)}"
    else:
        whose = "This record"
    return replace(
        findings,
        verdict=f"{whose} under every convention. The figures are on different scales.",
        protocol=findings.protocol.with_words({"rule": RULE}),
    )


def body(findings: Findings) -> list[Block]:
    """Lay out the table of figures, and a line on each that explains it."""
    rows, columns = findings.rows, []
    if rows["forecaster"].n_unique() > 1:
        columns.append(label("forecaster", "Forecaster"))
    columns += [
        label("platform", "Platform"),
        label("figure", "Figure"),
        figure("Score", "score", precise),
        count("N", "n"),
        Column("Better", lambda row: BETTER[row["direction"]]),
    ]
    reasons = []
    for _, same in rows.group_by("platform", "figure", maintain_order=True):
        row = same.row(0, named=True)
        said = row["missing"] if same["score"].is_null().all() else row["why"]
        title = row["figure"][0].upper() + row["figure"][1:]
        reasons.append((row["platform"], f"{title} ({row['scale']}). {said}"))
    return [Table(rows, columns), Facts(reasons)]
