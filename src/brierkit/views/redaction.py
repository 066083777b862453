"""Redact e-mail addresses. Forms often name people by them, and a report gets passed on."""

import re
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.data import Note
from brierkit.engine import Protocol

# The name may end in any sign, but a quotation mark alone starts a handle: '@name.example.com'.
_NAME = r"""[\w.+%-]{1,64}[^\w\s@]{0,8}|[!#$&*/?^{|}~]"""
_LETTER = r"(?:[\w-]|[^\x00-\x7f\s\w\u2000-\u206f])"  # accents and vowel signs too
# A message may have cut a long name short, in the middle of its domain.
_DOMAIN = (
    rf"(?:{_LETTER}|\.){{1,200}}…|(?:{_LETTER}{{1,63}}\.){{1,8}}[^\W\d_]{_LETTER}+|\[[\w.:]+\]"
)
ADDRESS = f"({_NAME})@(?:{_DOMAIN})"


class EmailRedactor:
    """Cuts every address in some findings at its @. Different addresses stay different."""

    def __init__(self) -> None:
        self._domains: dict[str, dict[str, int]] = {}  # by the part before the @

    def findings(self, found: Findings) -> Findings:
        """Redact the addresses in the findings' tables, protocol, notes and verdict."""
        return Findings(**{f.name: self._any(getattr(found, f.name)) for f in fields(Findings)})

    def text(self, text: str) -> str:
        """Redact the addresses in a text, so that ann@example.com becomes ann@…"""
        return re.sub(ADDRESS, self._short, text) if "@" in text else text

    def _short(self, address: re.Match[str]) -> str:
        """Drop an address's domain, and number it if another has the same name."""
        alike = self._domains.setdefault(address[1].lower(), {})
        number = alike.setdefault(address[0].lower(), len(alike) + 1)
        return f"{address[1]}@…" if number == 1 else f"{address[1]}@… ({number})"

    def _any(self, value: Any) -> Any:
        """Redact every text inside a value."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, pl.DataFrame):
            return pl.DataFrame([self._column(c).alias(self.text(c.name)) for c in value])
        if isinstance(value, Protocol | Note):
            return replace(value, **self._any(vars(value)))
        if isinstance(value, Mapping):
            return {key: self._any(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._any, value))
        return value

    def _column(self, column: pl.Series) -> pl.Series:
        """Redact a column of text, one distinct value at a time."""
        if not isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
            return column
        texts = column.cast(pl.String)
        found = texts.filter(texts.str.contains("@", literal=True)).unique().sort()
        return texts.replace(found, list(map(self.text, found))) if len(found) else column
