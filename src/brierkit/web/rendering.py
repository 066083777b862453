"""The page's templates, which escape all that they are given."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from brierkit.data import plural


def figure(value: float, digits: int = 4) -> str:
    """Write a number as one would in a sum: no trailing zeros, and a true minus sign."""
    return f"{value:z,.{digits}f}".rstrip("0").rstrip(".").replace("-", "−")


_templates = Environment(
    loader=PackageLoader("brierkit.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(figure=figure, plural=plural)


def render(template: str, **values: Any) -> str:
    """Fill in the template of this name."""
    return _templates.get_template(f"{template}.html").render(values)
