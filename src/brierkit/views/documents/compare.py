"""A comparison: a card for one row, a table under `--by`."""

from functools import partial
from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.data import plural
from brierkit.views.blocks import (
    Block,
    Column,
    Facts,
    Table,
    count,
    figure,
    interval,
    label,
    labels,
    number,
    percent,
    span,
)
from brierkit.views.documents.calibration import p_value

precise = partial(number, digits=4)
signed = partial(number, digits=4, sign="+")


def body(findings: Findings) -> list[Block]:
    rows = findings.rows
    first = rows.row(0, named=True)
    if rows.height == 1:
        return _card(findings, first)
    columns = [
        *labels(findings),
        count("N", "n"),
        figure("A", "score_a"),
        figure("B", "score_b"),
        figure("A - B", "difference", partial(number, sign="+")),
        interval("low", "high", partial(number, sign="+")),
        figure("p", "p_value", p_value),
        Column(
            "Better", lambda row: "?" if row["verdict"] == "undecided" else row["verdict"].upper()
        ),
    ]
    skipped = (
        f"A skipped {rows['only_b'].sum():,} that B answered; B skipped {rows['only_a'].sum():,}"
    )
    return [
        Facts([("A", first["a"]), ("B", first["b"]), ("Skipped", skipped)]),
        Table(rows, columns),
    ]


def _card(findings: Findings, row: dict[str, Any]) -> list[Block]:
    sides = pl.DataFrame(
        {
            "name": [row["a"], row["b"]],
            "score": [row["score_a"], row["score_b"]],
            "coverage": [row["coverage_a"], row["coverage_b"]],
            "skipped": [row["only_b"], row["only_a"]],
        }
    )
    columns = [
        label("name", "Forecaster"),
        figure("Score where both forecast", "score", precise),
        figure("Coverage", "coverage", percent),
        count("Skipped", "skipped"),
    ]
    facts = [(column.header, column.cell(row)) for column in labels(findings)]
    if row["n"]:
        favoured = row["a" if not findings.protocol.higher_is_better else "b"]
        difference = (
            f"{signed(row['difference'])} (95% interval {span(row['low'], row['high'], signed)}) "
            f"on {plural(row['n'], 'question')}; below 0 favours {favoured}"
        )
        facts += [("Difference", difference), ("p-value", p_value(row["p_value"]))]
    if row.get("e_value_a") is not None:
        sizes = f"{row['e_value_a']:.3g} for {row['a']}, {row['e_value_b']:.3g} for {row['b']}"
        facts.append(("e-value", sizes))
    if more := row["more_questions"]:
        rounded = int(float(f"{more:.2g}"))
        amount = "Over a million more" if more > 1e6 else f"About {rounded:,} more"
        facts.append(("To settle", f"{amount} questions, if the true difference is this large"))
    return [Table(sides, columns), Facts(facts)]
