"""Documents and charts as HTML. The templates escape all text."""

import base64
import functools
import hashlib
from collections.abc import Sequence
from importlib.resources import files

import jinja2
from markupsafe import Markup

from brierkit.files import SIGNATURE
from brierkit.views.blocks import Block
from brierkit.views.charts.chart import LONGEST_PROSE, NARROW, PALETTE, WIDE, Chart, shown
from brierkit.views.terminal import printable

NOTEBOOK_ROWS = 60


def fragment(blocks: Sequence[Block]) -> str:
    """Render a document as plain HTML elements, which a notebook styles in its own way."""
    return _templates().get_template("fragment.html").render(blocks=blocks, most=NOTEBOOK_ROWS)


def page(template: str, **context: object) -> str:
    """Render a whole page, whose policy lets it run its own script and request nothing."""
    style, script = (
        files(__package__).joinpath("templates", name).read_text("utf-8")
        for name in ("page.css", "page.js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    assets = {"style": Markup(style), "script": Markup(script), "policy": policy}
    html = _templates().get_template(template).render(palette=PALETTE, **assets, **context)
    return f"{html}\n<!-- {SIGNATURE} -->"


def _drawn(chart: Chart, narrow: bool) -> Markup:
    """Draw a chart as inline SVG, for a phone or a desktop."""
    return Markup(chart.svg(NARROW if narrow else WIDE, titled=False))


@functools.cache
def _templates() -> jinja2.Environment:
    """Load the templates, with escaping on and their filters set."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("brierkit.views"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    templates.filters.update(
        drawn=_drawn,
        shown=shown,
        printable=printable,
        prose=functools.partial(shown, most=LONGEST_PROSE),
        kind=lambda part: type(part).__name__,
    )
    return templates
