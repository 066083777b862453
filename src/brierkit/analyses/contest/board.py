"""A contest's standings as an analysis: options in, findings out."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.contest.answers import AnswerSheet
from brierkit.analyses.contest.rules import contest_protocol
from brierkit.analyses.contest.standings import Standing, rank_entrants
from brierkit.analyses.findings import Findings
from brierkit.analyses.leaderboard import LeaderboardOptions
from brierkit.analyses.leaderboard.methods import METHODS
from brierkit.analyses.leaderboard.standings import Standings
from brierkit.analyses.matching import match_questions
from brierkit.arrays import marked
from brierkit.data import Forecasts, Note
from brierkit.data.accounts import UnansweredNote
from brierkit.engine import Prepared, Protocol, prepare
from brierkit.engine.groups import Rows, find_forecaster, labelled

COLUMNS = ("rank", "forecaster", "score", "n", "answered", "coverage")
OPEN_COLUMNS = ("can_win", "can_win_proven", "chance_to_win", "key_questions")


@dataclass(frozen=True)
class ContestFacts:
    """Everything that a contest's sentences need. It is about everyone, whoever is shown."""

    rankings: list[Standing]  # one for each `--by` group
    could_be_best: int  # entrants whom the evidence does not show to be less skilful than another
    no_entry_in_time: list[str | None]
    min_coverage: float
    below_min_coverage: int
    weighted: bool  # the questions' weights differ
    explained: str | None = None  # the entrant whose questions are the rows


def rank_contest(data: Forecasts, protocol: Protocol, options: LeaderboardOptions) -> Findings:
    """Rank a contest's entrants. Everyone is ranked, whoever the protocol asks to show."""
    shown = [find_forecaster(data.forecasters, who, "--forecaster") for who in protocol.forecaster]
    explained = options.explain and find_forecaster(data.forecasters, options.explain, "--explain")
    data = match_questions(data)
    protocol = replace(contest_protocol(data, protocol, options), forecaster=())
    sheet = AnswerSheet.of(data, protocol)
    table, rankings = _rank_groups(sheet, options.min_coverage)

    names = sheet.prepared.grouping.entrants["name"]
    placed = marked(table.drop_nulls("rank")["entrant"].to_numpy(), len(names))
    entered = marked(table.filter(pl.col("coverage") > 0)["entrant"].to_numpy(), len(names))
    resolved = prepare(sheet.data, protocol)
    facts = ContestFacts(
        rankings,
        could_be_best=_count_could_be_best(resolved.showing(placed)) if len(rankings) == 1 else 0,
        no_entry_in_time=names.filter(~entered).to_list() if rankings else [],
        min_coverage=options.min_coverage,
        below_min_coverage=int((entered & ~placed & ~sheet.is_added_crowd).sum()),
        weighted=data.questions["weight"].gather(sheet.crowd["question"]).n_unique() > 1,
        explained=explained or None,
    )
    rows, details = table.drop("entrant"), {}
    if explained:
        details["standing"] = rows.filter(forecaster=explained)
        answers = sheet.by_question(np.flatnonzero(names == explained))
        rows = answers.select(pl.lit(explained).alias("forecaster"), pl.exclude("entrant"))
    elif shown:
        rows = rows.filter(pl.col("forecaster").is_in(shown))
    return Findings(
        "contest",
        rows,
        replace(sheet.prepared.protocol, method="contest", forecaster=tuple(shown)),
        resolved.cells().counts,
        _notes(sheet.prepared, resolved),
        details=details,
        facts=facts,
    )


def _rank_groups(sheet: AnswerSheet, min_coverage: float) -> tuple[pl.DataFrame, list[Standing]]:
    """Rank each `--by` group apart, and list the uncounted entries beside each place."""
    rows = sheet.prepared.rows(sheet.answers)
    tables, rankings = [], []
    answers = sheet.answers.with_columns(group=rows.group[rows.code], result_row=rows.code)
    for group in answers.sort("group").partition_by("group"):
        table, standing = rank_entrants(sheet, group, min_coverage)
        tables.append(
            table.join(group.select("entrant", "result_row", "group").unique(), "entrant")
        )
        rankings.append(standing)
    if not tables:
        schema = dict.fromkeys(
            ("entrant", "result_row", "group", "rank", "n", "answered"), pl.Int64
        )
        tables = [pl.DataFrame(schema={**schema, "score": pl.Float64, "coverage": pl.Float64})]
    table = pl.concat(tables, how="diagonal").join(_uncounted(sheet, rows), "result_row", "left")
    order = ["group", "rank", "result_row"]
    if "chance_to_win" in table:
        order.insert(2, "unlikely")
        table = table.with_columns(unlikely=-pl.col("chance_to_win").round(12))
    table = table.sort(order, nulls_last=True)
    labels = rows.labels[table["result_row"]]
    figures = table.with_columns(labels["forecaster"]).select(
        *(name for name in COLUMNS + OPEN_COLUMNS if name in table or name == "forecaster"),
        pl.col("uncounted").fill_null([]),
    )
    groups = labels.drop("forecaster")
    figures = figures.with_columns(table["entrant"])
    return labelled(groups, figures), rankings


def _uncounted(sheet: AnswerSheet, rows: Rows) -> pl.DataFrame:
    """Gather each result row's late and replaced forecasts into the entries that they came in."""
    forecasts = sheet.uncounted()
    question, entrant = (forecasts[c].cast(pl.Int64).to_numpy() for c in ("question", "entrant"))
    entry = "time" if sheet.prepared.timed else "row"
    entries = (
        forecasts.with_columns(result_row=pl.Series(rows.of(question, entrant), dtype=pl.Int64))
        .group_by("result_row", "reason", entry=entry)
        .agg(pl.col("time", "row").min(), answers=pl.len())
        .sort("time", "row", "reason")
    )
    return entries.group_by("result_row").agg(
        uncounted=pl.struct("reason", "time", "row", "answers")
    )


def _count_could_be_best(prepared: Prepared) -> int:
    """Count the entrants whose true skill could rank first. It is 0 if nothing can be compared."""
    if not prepared.pairs or prepared.shown.sum() < 2:
        return 0
    rank_low, _ = Standings.of(prepared, METHODS["score"], 0.0).rank_interval()
    return int(np.count_nonzero(rank_low == 1))


def _notes(all_questions: Prepared, resolved: Prepared) -> list[Note]:
    """Collect the notes that hold in a contest, where the rows list resubmissions."""
    notes = [note for note in resolved.notes() if note.code == "unanswered_questions"]
    for note in all_questions.notes():
        if isinstance(note, UnansweredNote):
            notes.append(UnansweredNote.of(dict(note.counts), scored=True))
        elif note.code not in ("resubmitted", "unanswered_questions"):
            notes.append(note)
    return notes
