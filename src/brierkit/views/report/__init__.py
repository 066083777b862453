"""The report: one page that shows a set of results. `analyses.report` names them."""

import shlex
from importlib.metadata import version

from brierkit.views.html import page
from brierkit.views.redaction import EmailRedactor
from brierkit.views.report.parts import Results
from brierkit.views.report.personal import advice
from brierkit.views.report.sections import sections
from brierkit.views.report.summary import headline, key_figures, scope

MOST_ROWS = 60  # of any table but the leaderboard


def report_html(results: Results, title: str, command: str) -> str:
    """Render the page from its results, with every e-mail address cut short."""
    short = EmailRedactor()
    results = {name: short.findings(found) for name, found in results.items()}
    return page(
        "report.html",
        title=short.text(title),
        advice=advice(results),
        verdict=headline(results),
        scope=scope(results),
        figures=key_figures(results),
        sections=sections(results),
        command=shlex.join(map(short.text, shlex.split(command))),
        most=MOST_ROWS,
        version=version("brierkit"),
    )
