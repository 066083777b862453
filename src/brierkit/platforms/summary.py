"""Turn a platform's cells into findings: rows for each question, forecaster or rank."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.said import described, input_order
from brierkit.data import Forecasts
from brierkit.engine import Protocol, ResolvedProtocol
from brierkit.engine.groups import Grouping, find_forecaster, group, labelled
from brierkit.errors import UsageError, listing
from brierkit.platforms import PlatformOptions
from brierkit.platforms.scores import AppliedRules, Request, Scores, Total

PRIVATE = pl.selectors.starts_with("_")


@dataclass(frozen=True, kw_only=True)
class PlatformProtocol(ResolvedProtocol):
    """The protocol of a result under a platform's rules, which omits brierkit's defaults."""

    settings: Mapping[str, Any] = field(default_factory=dict, compare=False)
    higher_is_better: bool = False  # of the platform's headline figure

    def to_dict(self) -> dict[str, Any]:
        """Return the user's settings, and the few fields that apply to every platform."""
        kept = ("forecaster", "by", "direction", "words", "columns")
        full = super().to_dict()
        return dict(self.settings) | {name: full[name] for name in kept}


@dataclass(frozen=True)
class PlatformFacts:
    """How a platform scored, and what it found, for the views to put into words."""

    platform: str
    title: str
    options: PlatformOptions
    choices: AppliedRules
    timezone: str
    headline: Total
    per_question: bool
    leaders: list[str]  # those ranked first, if there is a single ranking


def module_of(name: str) -> ModuleType:
    """Import the module of the platform with this name."""
    return import_module(f"brierkit.platforms.{name.replace('-', '_')}")


def platform_findings(
    data: Forecasts, protocol: Protocol, options: PlatformOptions, ranked: bool, per_question: bool
) -> Findings:
    """Score by one platform's rules, then total and rank the cells or list them by question."""
    name = options.platform or ""
    platform = module_of(name)
    grouping = group(data, protocol.by)
    if grouping.entrant_labels.width:
        raise UsageError(
            f"With --platform, --by takes columns that describe a question, and "
            f"{listing(grouping.entrant_labels.columns)} varies within one. Use --where for it."
        )
    scores = platform.score(Request(data, protocol, options, grouping.question_group, ranked))
    cells = scores.cells.with_columns(_group=grouping.question_group[scores.cells["question"]])
    per_question = per_question or scores.listed
    table = _per_question(scores, cells, data) if per_question else totals(scores, cells)
    if ranked:
        table = _add_ranks(scores, table)
    if protocol.forecaster:
        wanted = [find_forecaster(scores.names, n, "--forecaster") for n in protocol.forecaster]
        table = table.filter(pl.col("forecaster").is_in(wanted))

    headline = scores.headline
    settings = protocol.changed() | options.changed()
    resolved = PlatformProtocol(
        by=grouping.by,
        forecaster=protocol.forecaster,
        higher_is_better=headline.higher_is_better,
        columns=data.roles,
        example=data.example,
        settings=settings | {"figure": headline.column, "scale": headline.scale},
    )
    facts = PlatformFacts(
        platform=name,
        title=platform.TITLE,
        options=options,
        choices=scores.choices,
        timezone=data.timezone,
        headline=headline,
        per_question=per_question,
        leaders=[] if per_question else _leaders(table),
    )
    rows, notes = _add_group_labels(table, grouping), list(scores.notes)
    return Findings(
        "platform", rows, resolved, scores.counts, notes, details=scores.details, facts=facts
    )


def totals(scores: Scores, cells: pl.DataFrame) -> pl.DataFrame:
    """Aggregate the cells into one row for each group and forecaster."""
    keys = ["_group", *scores.keys, "forecaster"]
    table = cells.group_by(keys).agg(**scores.totals)
    table = table.with_columns(forecaster=scores.names.gather(table["forecaster"])).sort(keys)
    return scores.finish(table) if scores.finish else table


def _per_question(scores: Scores, cells: pl.DataFrame, data: Forecasts) -> pl.DataFrame:
    """List the cells with names for codes, marking those that differ from the export's."""
    cells = cells.with_columns(
        described(data.questions).select("outcome", "title")[cells["question"]].get_columns(),
        _id=data.questions["question"].gather(cells["question"]),
        _place=input_order(data)[cells["question"].to_numpy()],
        forecaster=scores.names.gather(cells["forecaster"]),
    )
    if (differences := scores.details.get("differences")) is not None:
        key = pl.coalesce(pl.col("^_exported_as$"), "_id").alias("_key")
        said = pl.format("{} exported as {}", "figure", "exported").str.join("; ")
        marks = differences.group_by("forecaster", _key="question").agg(differs=said)
        cells = cells.with_columns(key).join(
            marks, ["_key", "forecaster"], "left", maintain_order="left"
        )
    cells = cells.with_columns(question=pl.col("_title" if "_title" in cells else "_id"))
    if "option" in cells and cells["option"].is_null().all():
        cells = cells.drop("option")
    leading = [*scores.keys, "question", "forecaster"]
    cells = cells.sort("_group", *scores.keys, "forecaster", "_place", maintain_order=True)
    return cells.select(*leading, pl.exclude(leading))


def _add_ranks(scores: Scores, table: pl.DataFrame) -> pl.DataFrame:
    """Sort the totals by the headline figure, and rank them within each group and board."""
    keys, headline = ["_group", *scores.keys], scores.headline
    behind = pl.col(headline.column) * (-1 if headline.higher_is_better else 1)
    table = table.sort(*keys, behind, nulls_last=True, maintain_order=True)
    rank = behind.rank("min") if scores.rank is None else scores.rank
    table = table.with_columns(rank=rank.over(keys).cast(pl.Int64))
    return table.select(*keys, "rank", pl.exclude(*keys, "rank"))


def _add_group_labels(table: pl.DataFrame, grouping: Grouping) -> pl.DataFrame:
    """Drop the private columns, and put the --by columns in front."""
    figures = table.drop(PRIVATE)
    return labelled(grouping.question_labels[table["_group"]], figures) if grouping.by else figures


def _leaders(table: pl.DataFrame) -> list[str]:
    """Return the forecasters in first place, or nobody unless there is exactly one ranking."""
    if "rank" not in table:
        return []
    rankings = table.select("_group", "board") if "board" in table else table.select("_group")
    if rankings.n_unique() != 1:
        return []
    first = table.filter(rank=1)
    if "ranked" in first:  # Metaculus shows bots and aggregates at a place without ranking them
        first = first.filter("ranked")
    return first["forecaster"].to_list()
