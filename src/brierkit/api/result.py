"""Findings that can show themselves."""

from typing import Self

from brierkit.analyses.findings import Findings


class Result(Findings):
    """An analysis's `rows` (a Polars frame), `verdict`, `protocol`, `counts` and `notes`."""

    @classmethod
    def of(cls, findings: Findings) -> Self:
        return cls(**vars(findings))

    def __repr__(self) -> str:
        from brierkit.views.formats import formatted

        return formatted(self, "table")
