"""A record under every convention: the figures, then why each differs or what it lacks."""

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import Block, Column, Facts, Table, count, figure, label
from brierkit.views.documents.platform import precise


def body(findings: Findings) -> list[Block]:
    rows = findings.rows
    several = rows["forecaster"].n_unique() > 1
    columns = [
        *[label("forecaster", "Forecaster")] * several,
        label("platform", "Platform"),
        label("figure", "Figure"),
        figure("Score", "score", precise),
        count("N", "n"),
        Column("Better", lambda row: row["direction"].split()[0]),
    ]
    reasons = []
    for _, same in rows.group_by("platform", "figure", maintain_order=True):
        row = same.row(0, named=True)
        said = row["missing"] if same["score"].is_null().all() else row["why"]
        title = row["figure"][0].upper() + row["figure"][1:]
        reasons.append((row["platform"], f"{title} ({row['scale']}). {said}"))
    return [Table(rows, columns), Facts(reasons)]
