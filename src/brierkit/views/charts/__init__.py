"""Charts. An analysis that has some has a module here, of its own name, which lists them."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec

from brierkit.analyses.findings import Findings
from brierkit.views.charts.chart import Chart
from brierkit.views.redaction import EmailRedactor

Drawing = Callable[[Findings], Chart]


def charts(findings: Findings) -> dict[str, Callable[[], Chart]]:
    """Return, by name, a function that draws each chart of these findings, the default first."""
    module = f"{__name__}.{findings.analysis}"
    if findings.rows.is_empty() or not find_spec(module):
        return {}
    drawings: dict[str, Drawing] = import_module(module).drawings(findings)
    return {name: partial(_to_publish, draw, findings) for name, draw in drawings.items()}


def _to_publish(draw: Drawing, findings: Findings) -> Chart:
    """Draw a chart with every e-mail address cut short, since charts are passed on."""
    return draw(EmailRedactor().findings(findings))


def default_chart(findings: Findings) -> Chart:
    """Draw the first of the charts that suit these findings."""
    return next(iter(charts(findings).values()))()
