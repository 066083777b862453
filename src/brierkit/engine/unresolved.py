"""Letting the engine, which leaves out open questions, work on them too."""

from dataclasses import replace

import polars as pl

from brierkit.data import STATUS, Forecasts


def as_if_resolved(data: Forecasts) -> Forecasts:
    """Give each open question a placeholder outcome. No score under that outcome means anything."""
    is_open = pl.col("status") == "unresolved"
    questions = data.questions.with_columns(
        outcome=pl.when(is_open).then(0.0).otherwise("outcome"),
        status=pl.when(is_open).then(pl.lit("resolved", STATUS)).otherwise("status"),
    )
    return replace(data, questions=questions)
