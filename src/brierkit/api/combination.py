"""Running `combine`, and the table that it writes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from brierkit.analyses.combination import CombineOptions
from brierkit.analyses.combination.methods import Combination
from brierkit.analyses.combination.pair import blend
from brierkit.analyses.combination.pools import poolable, prepare_members
from brierkit.api.loading import load_with_protocol
from brierkit.api.output import check_table_target, given_path, write_table
from brierkit.api.result import Result
from brierkit.data import Forecasts, Note, plural
from brierkit.errors import InputError, quote
from brierkit.files import replacing
from brierkit.readers.canonical import canonical_tables


def run_combination(source: object, keywords: Mapping[str, Any]) -> Result:
    """Test a pair, or else score each method of pooling and write its forecasts if asked."""
    options = CombineOptions.from_keywords(keywords)
    output = given_path("--output", options.output)
    if output:  # a mistyped name should fail before the slow part
        output = check_table_target(output)
    data, protocol = load_with_protocol(
        source, keywords, name_by_file=True, unfinished=output is not None
    )
    if options.pair:
        return Result.of(blend(data, protocol, options.pair))
    combination = Combination.of(prepare_members(poolable(data), protocol), options.methods)
    findings = combination.findings()
    if output:
        findings = replace(findings, notes=[_write(combination.forecasts(), output)])
    return Result.of(findings)


def _write(pools: Forecasts, output: Path) -> Note:
    """Write the pools and their questions as one table, and say what was written."""
    if pools.forecasts.is_empty():
        raise InputError("No question has forecasts to pool, so there is nothing to write.")
    tables = canonical_tables(pools)
    questions = tables["questions"].drop("question")[pools.forecasts["question"]]
    table = tables["forecasts"].hstack(questions)
    table = table.select(*(first := ("question", "forecaster")), pl.exclude(first))
    with replacing(output) as scratch:
        write_table(table, scratch)
    pooled = pools.questions["status"].gather(pools.forecasts["question"].unique())
    message = (
        f"Wrote {plural(table.height, 'pooled forecast')} on {plural(len(pooled), 'question')} "
        f"({(pooled == 'unresolved').sum():,} open) to {quote(output)}."
    )
    return Note("combined_written", message)
