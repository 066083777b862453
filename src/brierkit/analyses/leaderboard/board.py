"""The leaderboard as an analysis: options in, findings out."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.leaderboard.explanation import explain
from brierkit.analyses.leaderboard.facts import gather_facts
from brierkit.analyses.leaderboard.methods import METHODS, default_method
from brierkit.analyses.leaderboard.stability import rank_under_variants
from brierkit.analyses.leaderboard.standings import Standings
from brierkit.analyses.matching import match_questions
from brierkit.arrays import Ints
from brierkit.data import Forecasts
from brierkit.engine import Prepared, Protocol, ResolvedProtocol, prepare
from brierkit.engine.groups import find_forecaster
from brierkit.errors import UsageError
from brierkit.options import Options, option


@dataclass(frozen=True, kw_only=True)
class LeaderboardOptions(Options):
    contest: bool = option(
        False,
        "Rank by a contest's rules: the last entry counts, a skip is equal chances, and the plain "
        "mean ranks. Says who can still win.",
    )
    method: str | None = option(
        None,
        "How to rate. Default: adjusted for probabilities, pairwise for numbers.",
        choices=tuple(METHODS),
    )
    min_coverage: float = option(
        0.0, "Rank only those who answered this share of the questions.", within=(0, 1)
    )
    explain: str | None = option(
        None, "List the questions that won and lost this forecaster's place.", metavar="NAME"
    )
    stability: bool = option(False, "Show the leaders' ranks under other rules and methods.")


def leaderboard(data: Forecasts, protocol: Protocol, options: LeaderboardOptions) -> Findings:
    """Rank the forecasters. Everyone is rated, whoever the protocol asks to show."""
    _check_options(data, protocol, options)
    everyone = replace(protocol, forecaster=())
    prepared = prepare(match_questions(data), everyone, comparing=True)
    return _rank(prepared, protocol.forecaster, options)


def leaderboard_prepared(prepared: Prepared, options: LeaderboardOptions) -> Findings:
    """Give what `leaderboard` gives, reusing an input that another analysis has prepared."""
    asked = prepared.asked
    _check_options(prepared.data, asked, options)
    everyone, matched = replace(asked, forecaster=()), match_questions(prepared.data)
    if matched is prepared.data:
        prepared = prepared.under(everyone, comparing=True)
    else:
        prepared = prepare(matched, everyone, comparing=True)
    return _rank(prepared, asked.forecaster, options)


def _check_options(data: Forecasts, protocol: Protocol, options: LeaderboardOptions) -> None:
    """Raise for options that clash or name nobody, before the slow part."""
    if options.explain and options.stability:
        raise UsageError("--explain and --stability each make their own table. Give one.")
    for name in protocol.forecaster:
        find_forecaster(data.forecasters, name, "--forecaster")
    if options.explain:
        find_forecaster(data.forecasters, options.explain, "--explain")


def _rank(prepared: Prepared, shown: tuple[str, ...], options: LeaderboardOptions) -> Findings:
    """Rank everyone in an input that is prepared for comparing, and list those who are `shown`."""
    method = METHODS[options.method or default_method(prepared.protocol)]
    standings = Standings.of(prepared, method, options.min_coverage)
    table = standings.table()
    facts = gather_facts(standings, table)
    order = _listed_rows(standings, table, shown)
    rows, details = table[order], {}
    if options.explain:
        name = find_forecaster(prepared.data.forecasters, options.explain, "--explain")
        rows, explanation = explain(standings, name)
        details["standing"] = table.filter(forecaster=name)
        facts = replace(facts, explanation=explanation)
    if options.stability:
        ranks, stability = rank_under_variants(standings)
        if ranks is not None:
            rows = rows.with_columns(stability=ranks[order].to_struct())
        facts = replace(facts, stability=stability)
    return Findings(
        "leaderboard",
        rows,
        _protocol(standings, shown),
        standings.cells.counts,
        prepared.notes(),
        details=details,
        facts=facts,
    )


def _listed_rows(standings: Standings, table: pl.DataFrame, shown: tuple[str, ...]) -> Ints:
    """Pick the rows to list, in order of `--by` group, linked group and rank.

    The unranked come last in their group, by rating.
    """
    last = len(table) + 1
    order = np.lexsort(
        (
            np.where(standings.ranked, 0, standings.ratings.rating),
            table["rank"].fill_null(last).to_numpy(),
            table["group"].fill_null(last).to_numpy(),
            standings.rows.group,
        )
    )
    if not shown:
        return order
    known = standings.prepared.data.forecasters
    names = [find_forecaster(known, name, "--forecaster") for name in shown]
    is_shown = table["forecaster"].is_in(names).fill_null(False).to_numpy()
    return np.asarray(order[is_shown[order]])


def _protocol(standings: Standings, shown: tuple[str, ...]) -> ResolvedProtocol:
    """Record the method, and the timing that the ratings rest on."""
    timed = standings.scored if standings.method.name == "score" else standings.prepared
    return replace(timed.protocol, method=standings.method.name, forecaster=shown)
