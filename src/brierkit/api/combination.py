"""Running `combine`, and the table that it writes."""

import os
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
from brierkit.api.result import Result
from brierkit.api.tidy import write_table
from brierkit.data import Forecasts, Note, plural
from brierkit.errors import InputError, UsageError, quote
from brierkit.files import check_target, replacing
from brierkit.readers.canonical import canonical_tables

SUFFIXES = (".csv", ".parquet")


def run_combination(source: object, keywords: Mapping[str, Any]) -> Result:
    """Test a pair, or else score each method of pooling and write its forecasts if asked."""
    options = CombineOptions.from_keywords(keywords)
    output = None if options.output is None else _checked_output(options.output)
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


def _checked_output(output: object) -> Path:
    """Return the path to write, or raise before the slow part if it will not do."""
    if not isinstance(output, str | os.PathLike):
        raise UsageError("--output takes the path of a file.")
    path = check_target(output)
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"--output must end in {' or '.join(SUFFIXES)}, unlike {quote(path)}.")
    return path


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
