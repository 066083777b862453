"""Each entrant's own results, with nothing in them that ties an answer to another entrant."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from brierkit.analyses.combination.pools import has_added_crowd
from brierkit.analyses.contest.answers import AnswerSheet
from brierkit.analyses.contest.board import rank_contest
from brierkit.analyses.contest.rules import contest_protocol
from brierkit.analyses.findings import Findings
from brierkit.analyses.leaderboard import LeaderboardOptions, leaderboard
from brierkit.analyses.said import described
from brierkit.arrays import Ints
from brierkit.data import Forecasts
from brierkit.engine import Protocol, ResolvedProtocol
from brierkit.engine.losses import resolve_rule
from brierkit.errors import UsageError
from brierkit.runtime import ENTRANTS_AT_ONCE

# With fewer answers, a median and one's own answer say too much about the others.
SMALLEST_CROWD = 5


@dataclass(frozen=True)
class OwnResults:
    """All that one entrant's page may show."""

    name: str
    protocol: ResolvedProtocol
    contest: bool  # the place follows from the score alone
    rank: int | None
    out_of: int
    tied: bool
    score: float | None
    answers: pl.DataFrame  # as `AnswerSheet.by_question` gives them
    crowd_withheld: bool  # on some of those questions
    # The columns of a contest's standings from `can_win` on, where it has them for this entrant.
    prospects: dict[str, Any]
    uncounted: list[dict[str, Any]]
    annulled: list[str]  # the wording of the questions that count for nobody


def own_results(
    data: Forecasts, protocol: Protocol, ranking: LeaderboardOptions, board: Findings | None
) -> tuple[list[str], Iterator[OwnResults]]:
    """Name the entrants whom the protocol shows, and give the results of each in turn.

    `board` is the leaderboard under this protocol, if it has been worked out already.
    """
    _check_suitable(data, protocol)
    if ranking.contest:
        protocol = contest_protocol(data, protocol, ranking)
    if board is None or protocol.forecaster:
        rank = rank_contest if ranking.contest else leaderboard
        board = rank(data, replace(protocol, forecaster=()), ranking)
    sheet = AnswerSheet.of(data, protocol)
    names = sheet.prepared.grouping.entrants["name"]
    shown = sheet.prepared.under(protocol).shown & names.is_not_null().to_numpy()
    return names.filter(shown).to_list(), _each(sheet, board, np.flatnonzero(shown))


def _each(sheet: AnswerSheet, board: Findings, entrants: Ints) -> Iterator[OwnResults]:
    """Yield these entrants' results. `board` ranks everyone."""
    names = sheet.prepared.grouping.entrants["name"]
    thin = pl.col("crowd_size") < SMALLEST_CROWD
    standings = _standings(sheet, board)
    annulled = described(sheet.data.questions.filter(status="annulled"))["title"].to_list()
    for start in range(0, len(entrants), ENTRANTS_AT_ONCE):
        some = entrants[start : start + ENTRANTS_AT_ONCE]
        answers = sheet.by_question(some).with_columns(
            pl.when(~thin).then(pl.col("crowd_p", "crowd_score"))
        )
        by_entrant = answers.partition_by("entrant", as_dict=True)
        for entrant in some.tolist():
            own = by_entrant.get((entrant,), answers.clear())
            row = standings.get(names[entrant], {})
            yield OwnResults(
                name=names[entrant],
                protocol=replace(sheet.prepared.protocol, columns={}, example=""),
                contest=board.analysis == "contest",
                rank=row.get("rank"),
                out_of=row.get("out_of", 0),
                tied=row.get("tied", False),
                score=row.get("score"),
                answers=own.drop("entrant", "crowd_size"),
                crowd_withheld=own["crowd_p"].has_nulls(),
                prospects=row.get("prospects") or {},
                uncounted=row.get("uncounted", []),
                annulled=annulled,
            )


def _standings(sheet: AnswerSheet, board: Findings) -> dict[str, dict[str, Any]]:
    """Pick from the board, by name, what each entrant may know of their own place."""
    rows = board.rows if "group" in board.rows else board.rows.with_columns(group=1)
    columns = [
        pl.col("forecaster", "rank", "score"),
        pl.col("rank").count().over("group").alias("out_of"),
        (pl.len().over("group", "rank") > 1).alias("tied"),
    ]
    if "uncounted" in rows:
        columns.append(pl.col("uncounted"))
    if "can_win" in rows:
        prospects = ["can_win", "can_win_proven"]
        if not _has_thin_open_question(sheet):
            prospects += ["chance_to_win", "key_questions"]
        columns.append(pl.when(pl.col("rank") > 0).then(pl.struct(prospects)).alias("prospects"))
    return {row["forecaster"]: row for row in rows.select(columns).to_dicts()}


def _has_thin_open_question(sheet: AnswerSheet) -> bool:
    """Say whether a chance of winning could give away a crowd that is withheld."""
    is_open = sheet.data.questions["outcome"].is_null().gather(sheet.crowd["question"])
    return sheet.crowd["crowd_size"].filter(is_open).is_between(1, SMALLEST_CROWD - 1).any()


def _check_suitable(data: Forecasts, protocol: Protocol) -> None:
    """Raise unless there are named entrants, whose scores rest on their own probabilities alone."""
    if not data.forecasters.count():
        raise UsageError(
            "--each makes a page for each entrant, and no column names them. Name one with "
            "--col forecaster=COLUMN."
        )
    if has_added_crowd(data):
        raise UsageError("Each page shows the crowd already. Drop --forecaster crowd, or --each.")
    if resolve_rule(protocol, data.questions).numeric:
        raise UsageError(
            "--each lists probabilities, and these are forecasts of numbers. "
            "Make one entrant's report with --forecaster NAME."
        )
    if protocol.before_first in ("crowd", "reference"):
        raise UsageError(
            f"--before-first {protocol.before_first} can put others' answers into an entrant's "
            "score, which --each must not show. Use --before-first uniform."
        )
