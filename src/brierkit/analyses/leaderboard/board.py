"""The leaderboard as a result: its options, rows, verdict and notes."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from brierkit.analyses.checks import checks
from brierkit.analyses.evidence import evidence_words
from brierkit.analyses.findings import Findings
from brierkit.analyses.leaderboard.explanation import explanation
from brierkit.analyses.leaderboard.methods import METHODS, default_method
from brierkit.analyses.leaderboard.stability import stability
from brierkit.analyses.leaderboard.standings import Standings, ranks_by_score
from brierkit.analyses.leaderboard.words import board_notes, board_verdict
from brierkit.analyses.own_outcomes import joined_by_case
from brierkit.analyses.positions import joined_by_position
from brierkit.analyses.timing_notes import with_unused_updates
from brierkit.data import Forecasts
from brierkit.engine import Protocol, prepare
from brierkit.engine.prepared import find_forecaster
from brierkit.errors import UsageError
from brierkit.options import Options, option


@dataclass(frozen=True, kw_only=True)
class LeaderboardOptions(Options):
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
    if options.explain and options.stability:
        raise UsageError("--explain and --stability each make their own table. Give one.")
    wanted = [
        find_forecaster(data.forecasters, name, "--forecaster") for name in protocol.forecaster
    ]
    explained = options.explain and find_forecaster(data.forecasters, options.explain, "--explain")
    data = joined_by_case(joined_by_position(data))
    # Everyone is rated, whoever is shown.
    everyone = replace(protocol, forecaster=())
    prepared = prepare(data, everyone, comparing=True)
    name = options.method or default_method(prepared.protocol)
    standings = Standings.of(prepared, name, options.min_coverage)
    table, checked = standings.field.together(
        standings.table, partial(checks, standings.scored, standings.cells)
    )
    order = np.lexsort(
        (
            np.where(standings.ranked, 0, standings.ratings.rating),
            table["rank"].fill_null(len(table) + 1).to_numpy(),
            table["group"].fill_null(len(table) + 1).to_numpy(),
            standings.rows.group,
        )
    )
    if wanted:
        order = order[table["forecaster"].is_in(wanted).fill_null(False).to_numpy()[order]]
    findings = Findings(
        "leaderboard",
        table[order],
        _described(standings, name, table, protocol.forecaster),
        standings.cells.counts,
        prepared.notes() + board_notes(standings, table) + checked,
        board_verdict(standings, table),
    )
    findings = with_unused_updates(findings, standings.scored)
    if explained:
        return explanation(findings, standings, table, explained)
    if options.stability:
        return stability(findings, standings, everyone, order)
    return findings


def _described(
    standings: Standings, name: str, table: pl.DataFrame, shown: tuple[str, ...]
) -> Protocol:
    prepared = standings.prepared
    by_score = table["rank"].count() > 0 and ranks_by_score(table)
    words = dict(prepared.protocol.words)
    if name == "score":
        words["timing"] = standings.scored.protocol.words["timing"]
    if standings.scaled:
        words["reference"] = f"Ratings are scaled so that {prepared.setup.reference.title} has 1."
    elif prepared.protocol.before_first != "reference":
        del words["reference"]
    explained = standings.method.words
    if name == "adjusted" and by_score:
        explained = "Everyone answered the same questions, so the ranks follow the scores."
    words["method"] = f"{name}. {explained}"
    words |= evidence_words(prepared, standings.field.series)
    return replace(prepared.protocol, words=words, forecaster=shown)
