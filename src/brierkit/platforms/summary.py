"""A platform's cells as findings: a row for each question, each forecaster, or each place."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.data import Forecasts, plural
from brierkit.engine import Protocol
from brierkit.engine.groups import Grouping, group, labelled
from brierkit.engine.prepared import find_forecaster
from brierkit.errors import UsageError, listing, quote
from brierkit.platforms import PlatformOptions
from brierkit.platforms.scores import Figure, Request, Scores

PRIVATE = pl.selectors.starts_with("_")


@dataclass(frozen=True, kw_only=True)
class PlatformProtocol(Protocol):
    """A platform's rules. None of our own defaults applies, so none is reported."""

    settings: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def to_dict(self) -> dict[str, Any]:
        kept = ("forecaster", "by", "direction", "words", "columns")
        return dict(self.settings) | {
            name: super(PlatformProtocol, self).to_dict()[name] for name in kept
        }


def module_of(name: str) -> ModuleType:
    return import_module(f"brierkit.platforms.{name.replace('-', '_')}")


def platform_findings(
    data: Forecasts, protocol: Protocol, options: PlatformOptions, ranked: bool, per_question: bool
) -> Findings:
    platform = module_of(options.platform or "")
    grouping = group(data, protocol.by)
    if grouping.entrant_labels.width:
        raise UsageError(
            f"With --platform, --by takes columns that describe a question, and "
            f"{listing(grouping.entrant_labels.columns)} varies within one. Use --where for it."
        )
    scores = platform.score(Request(data, protocol, options, grouping.question_group, ranked))
    cells = scores.cells.with_columns(_group=grouping.question_group[scores.cells["question"]])
    listed = per_question or scores.listed
    table = _per_question(scores, cells, data) if listed else totals(scores, cells)
    table = _ranked(scores, table) if ranked else table
    if protocol.forecaster:
        wanted = [find_forecaster(scores.names, n, "--forecaster") for n in protocol.forecaster]
        table = table.filter(pl.col("forecaster").is_in(wanted))
    headline = scores.headline
    settings = protocol.changed() | options.changed()
    settled = PlatformProtocol(
        by=grouping.by,
        forecaster=protocol.forecaster,
        higher_is_better=headline.higher_is_better,
        words=scores.words,
        columns=data.roles,
        example=data.example,
        settings=settings | {"figure": headline.column, "scale": headline.scale},
    )
    return Findings(
        "platform",
        _labelled(table, grouping),
        settled,
        scores.counts,
        list(scores.notes),
        _verdict(platform.TITLE, headline, table, listed),
        scores.details,
    )


def totals(scores: Scores, cells: pl.DataFrame) -> pl.DataFrame:
    keys = ["_group", *scores.keys, "forecaster"]
    table = cells.group_by(keys).agg(**scores.totals)
    table = table.with_columns(forecaster=scores.names.gather(table["forecaster"])).sort(keys)
    return scores.finish(table) if scores.finish else table


def _per_question(scores: Scores, cells: pl.DataFrame, data: Forecasts) -> pl.DataFrame:
    cells = cells.with_columns(
        _id=data.questions["question"].gather(cells["question"]),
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
    cells = cells.sort("_group", *scores.keys, "forecaster", "_id", maintain_order=True)
    return cells.select(*leading, pl.exclude(leading))


def _ranked(scores: Scores, table: pl.DataFrame) -> pl.DataFrame:
    keys, headline = ["_group", *scores.keys], scores.headline
    behind = pl.col(headline.column) * (-1 if headline.higher_is_better else 1)
    table = table.sort(*keys, behind, nulls_last=True, maintain_order=True)
    rank = behind.rank("min") if scores.rank is None else scores.rank
    table = table.with_columns(rank=rank.over(keys).cast(pl.Int64))
    return table.select(*keys, "rank", pl.exclude(*keys, "rank"))


def _labelled(table: pl.DataFrame, grouping: Grouping) -> pl.DataFrame:
    figures = table.drop(PRIVATE)
    return labelled(grouping.question_labels[table["_group"]], figures) if grouping.by else figures


def _verdict(title: str, headline: Figure, table: pl.DataFrame, listed: bool) -> str:
    if table.is_empty():
        return f"Nothing here has a score under {title}'s rules."
    if listed:
        return f"{title}'s figures for each question."
    direction = f"{'higher' if headline.higher_is_better else 'lower'} is better"
    what = f"{title}'s {headline.title} ({headline.scale}; {direction})"
    if table.height == 1 and (value := table[headline.column][0]) is not None:
        name = table["forecaster"][0]
        whose = f" for {quote(name)}" if name else ""
        return f"{what} is {value:,.4f}{whose}."
    verdict = f"{what} for {plural(table['forecaster'].n_unique(), 'forecaster')}."
    if "rank" in table and table.select("_group", pl.col("^board$")).n_unique() == 1:
        first = table.filter(pl.all_horizontal(pl.col("rank") == 1, pl.col("^ranked$")))
        if first.height:
            verdict += f" First: {listing(first['forecaster'].to_list(), 3)}."
    return verdict
