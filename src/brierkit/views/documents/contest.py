"""A contest's sentences and tables."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from brierkit.analyses.contest.board import ContestFacts
from brierkit.analyses.contest.standings import Standing
from brierkit.analyses.findings import Findings
from brierkit.data import Note, plural
from brierkit.engine import ResolvedProtocol
from brierkit.errors import listing
from brierkit.stats.winning import DRAWS
from brierkit.views.blocks import (
    LISTED_ROWS,
    Block,
    Column,
    Table,
    Text,
    count,
    figure,
    fine_percent,
    label,
    labels,
    number,
    percent,
    precise,
)

MOST_NAMED = 3  # of those who share first place
ASSUMPTION = (
    "Chances assume that the crowd's median forecasts are right, and that the open questions "
    "are independent and all resolve. A tie splits the chance."
)


def describe(findings: Findings) -> Findings:
    """Word the verdict, the notes and the protocol's lines from the facts."""
    facts, protocol = findings.facts, findings.protocol
    assert isinstance(facts, ContestFacts)
    words = rule_words(protocol, facts.weighted)
    if outlook := _outlook_words(facts.rankings):
        words["outlook"] = outlook
    return replace(
        findings,
        protocol=protocol.with_words(words),
        notes=findings.notes + _notes(facts, protocol) + _uncounted_notes(findings.rows),
        verdict=_explanation_verdict(findings, facts) if facts.explained else _verdict(facts),
    )


def rule_words(protocol: ResolvedProtocol, weighted: bool = False) -> dict[str, str]:
    """State the rules that entrants need, to check a score by hand."""
    words = dict(replace(protocol, before_first="skip").words)  # the method speaks of skips
    del words["reference"]
    mean = "mean score, weighted by the questions' weights," if weighted else "plain mean score"
    words["method"] = (
        f"The {mean} ranks, a skipped question counts as equal chances, and ties share a place."
    )
    return words


def _outlook_words(rankings: list[Standing]) -> str:
    """Say how it was worked out who can still win, if any question is open."""
    if not any(ranking.can_win for ranking in rankings):
        return ""
    if not any(ranking.simulated for ranking in rankings):
        return "Every way that the open questions could resolve was tried."
    words = f"Chances come from {DRAWS:,} simulated endings, and are good to about one point."
    if any(ranking.proven < ranking.can_win for ranking in rankings):
        words += " There are too many endings to try, so who can win is a bound."
    return words


def _verdict(facts: ContestFacts) -> str:
    """Name the winner or the leader and, while questions are open, say who can still win."""
    rankings = [ranking for ranking in facts.rankings if ranking.entrants]
    if not rankings:
        if facts.below_min_coverage:
            return f"Nobody to rank: nobody answered {facts.min_coverage:.0%} of the questions."
        return "Nobody to rank: no entry came in time on a question that counts."
    if len(rankings) > 1:
        unfinished = sum(ranking.open > 0 for ranking in rankings)
        state = f"Questions are still open in {unfinished:,}" if unfinished else "All are final"
        return f"{len(rankings):,} groups are ranked apart. {state}."
    (ranking,) = rankings
    if not ranking.open:
        return _lead(ranking)
    return f"{_lead(ranking)} {_prospects(ranking)}"


def _lead(ranking: Standing) -> str:
    """Say who is first, and with what score."""
    entrants = plural(ranking.entrants, "entrant")
    if not ranking.top_scores:
        return f"No question that counts has resolved yet, so the {entrants} are level."
    names = [name or "(blank)" for name in ranking.leaders]
    if len(names) == 1:
        subject = f"{names[0]} {'leads' if ranking.open else 'wins'}"
    else:
        who = f"{', '.join(names[:-1])} and {names[-1]}"
        if len(names) > MOST_NAMED:
            who = f"{', '.join(names[:MOST_NAMED])} and {len(names) - MOST_NAMED:,} more"
        subject = f"{who} share {'the lead' if ranking.open else 'first place'}"
    questions = plural(ranking.resolved, "question")
    if ranking.open:
        questions = f"{ranking.resolved:,} of {ranking.resolved + ranking.open:,} questions"
    first, *following = (number(score, score_digits(ranking)) for score in ranking.top_scores)
    runner_up = f" (next: {following[0]})" if following else ""
    return f"{subject} among {entrants}, with a score of {first} on {questions}{runner_up}."


def score_digits(ranking: Standing) -> int:
    """Choose enough decimals, and at least four, to tell first place from the next."""
    for digits in range(4, 10):
        if len({number(score, digits) for score in ranking.top_scores}) == len(ranking.top_scores):
            return digits
    return 10


def _prospects(ranking: Standing) -> str:
    """Say how many can still win, and who is the most likely to."""
    favourite = ranking.favourite or "(blank)"
    if ranking.can_win == 1:
        return f"Only {favourite} can still win."
    how_many = f"Any of {ranking.can_win:,}"
    if ranking.proven < ranking.can_win:
        how_many = f"At least {ranking.proven:,} and at most {ranking.can_win:,}"
    return (
        f"{how_many} can still win. If the crowd is right, {favourite} has the best chance, at "
        f"{percent(ranking.favourite_chance)}."
    )


def _explanation_verdict(findings: Findings, facts: ContestFacts) -> str:
    """Say where one entrant stands."""
    standing = findings.details["standing"].drop_nulls(["rank", "score"])
    if standing.height != 1 or len(facts.rankings) != 1:
        return f"The answers of {facts.explained}."
    row = standing.row(0, named=True)
    return (
        f"{facts.explained} ranks {row['rank']:,} of {facts.rankings[0].entrants:,}, with a score "
        f"of {precise(row['score'])} on {plural(row['n'], 'question')}."
    )


def _notes(facts: ContestFacts, protocol: ResolvedProtocol) -> list[Note]:
    """Say who has no place, and why."""
    notes = []
    if facts.no_entry_in_time:
        names = listing([name or "(blank)" for name in facts.no_entry_in_time], 5)
        notes.append(Note("no_entry_in_time", f"No place for {names}: no answer came in time."))
    if facts.below_min_coverage:
        message = (
            f"No place for {plural(facts.below_min_coverage, 'entrant')} who answered under "
            f"{facts.min_coverage:.0%} of the questions. They still count in the crowd."
        )
        notes.append(Note("below_min_coverage", message))
    if protocol.reference != "base-rate":
        message = "--reference plays no part here: entrants are ranked by their own scores."
        notes.append(Note("reference_unused", message))
    return notes


def _uncounted_notes(rows: pl.DataFrame) -> list[Note]:
    """Count the late and the replaced entries, whose list a short terminal leaves out."""
    if "uncounted" not in rows:
        return []
    entries = rows.filter(pl.col("uncounted").list.len() > 0)["uncounted"].explode()
    if entries.is_empty():
        return []
    reasons = entries.struct.field("reason").cast(pl.String).sort().rle()
    counts = ", ".join(f"{run['len']:,} {run['value']}" for run in reasons)
    message = f"Entries not counted: {counts}. See the full result."
    return [Note("entries_not_counted", message)]


def body(findings: Findings) -> list[Block]:
    """Lay out the standings and what goes below them, or the answers that `--explain` asks for."""
    if (standing := findings.details.get("standing")) is not None:
        table = Table(standing, standings_columns(replace(findings, rows=standing)))
        columns = answer_columns(findings.rows, findings.protocol)
        return [table, Table(findings.rows, columns, brief_rows=LISTED_ROWS)]
    standings = Table(findings.rows, standings_columns(findings), ranked=True)
    return [standings, *below_standings(findings)]


def standings_columns(findings: Findings) -> list[Column]:
    """Choose the columns of the standings, in which the score is the only figure of merit."""
    rows, facts = findings.rows, findings.facts
    assert isinstance(facts, ContestFacts)
    digits = max(map(score_digits, facts.rankings), default=4)
    columns = [
        *labels(findings)[: len(findings.protocol.by)],
        count("Rank", "rank"),
        label("forecaster", "Forecaster"),
        figure("Score", "score", partial(number, digits=digits)),
    ]
    if (rows["answered"] < rows["n"]).any():
        columns.append(replace(count("Answered", "answered"), spare=True))
    if "can_win" in rows:
        columns += [Column("Can win", can_win), Column("Chance", chance_to_win)]
    return columns


def can_win(row: dict[str, Any]) -> str:
    """Format whether an entrant can win: yes, no, or maybe where only a bound is known."""
    if row["can_win"] is None:
        return "-"
    if row["can_win_proven"]:
        return "yes"
    return "maybe" if row["can_win"] else "no"


def chance_to_win(row: dict[str, Any]) -> str:
    """Format an entrant's chance. It shows as 0% only if they are ruled out."""
    if row["can_win"] and row["chance_to_win"] < 0.005:
        return "<1%"
    return percent(row["chance_to_win"])


def below_standings(findings: Findings, most_hopes: int = 5) -> list[Block]:
    """Lay out what the favourites need, the assumptions, the uncounted entries and luck."""
    rows, facts = findings.rows, findings.facts
    assert isinstance(facts, ContestFacts)
    blocks: list[Block] = []
    if "can_win" in rows:
        contenders = rows.filter("can_win", pl.col("key_questions").list.len() > 0)
        contenders = contenders.sort("chance_to_win", descending=True, maintain_order=True)
        if contenders.height and any(ranking.can_win > 1 for ranking in facts.rankings):
            key = pl.col("key_questions").list.first().struct.unnest()
            hopes = contenders.head(most_hopes).with_columns(key)
            title = "The open question that matters most to each favourite:"
            blocks.append(Table(hopes, [*labels(findings), *hope_columns()], title, spare=True))
        assumption = ASSUMPTION
        if (rows["can_win"] & ~rows["can_win_proven"]).any():
            assumption += ' "Maybe" is a bound: neither ruled out, nor known to have a way to win.'
        blocks.append(Text(assumption, spare=True))
    entries = rows.filter(pl.col("uncounted").list.len() > 0)
    if entries.height:
        entries = entries.explode("uncounted").with_columns(pl.col("uncounted").struct.unnest())
        columns = [*labels(findings), *entry_columns(entries), count("Row", "row")]
        entries = entries.sort("reason", "time", "row")
        blocks.append(Table(entries, columns, "Entries not counted:", spare=True))
    if facts.could_be_best:
        blocks.append(Text(_luck(facts.could_be_best, facts.rankings[0]), spare=True))
    return blocks


def hope_columns() -> list[Column]:
    """Make the columns of a table of key questions."""
    return [
        Column("Question", _wording, text=True),
        label("outcome", "Hopes for"),
        figure("Chance then", "chance_if", percent),
    ]


def entry_columns(entries: pl.DataFrame) -> list[Column]:
    """Make the columns of a table of late and replaced entries."""
    columns = [label("reason", "Why"), count("Answers", "answers")]
    if entries["time"].count():
        sent = figure("Sent", "time", lambda time: f"{time:%Y-%m-%d %H:%M}" if time else "-")
        return [replace(sent, text=True), *columns]
    return columns


def answer_columns(answers: pl.DataFrame, protocol: ResolvedProtocol) -> list[Column]:
    """Make the columns of one entrant's answers. The cost is their score against the crowd's."""
    sign = -1 if protocol.higher_is_better else 1

    def cost(row: dict[str, Any]) -> str:
        if row["score"] is None or row["crowd_score"] is None:
            return "-"
        return number(sign * (row["score"] - row["crowd_score"]), 4, "+")

    columns = [
        Column("Question", _wording, text=True),
        Column("Said", lambda row: "skipped" if row["p"] is None else _chance(row, "p")),
        Column("Crowd", lambda row: _chance(row, "crowd_p")),
        Column("Outcome", lambda row: row["outcome"] or "open", text=True),
        figure("Score", "score", precise),
        Column("Cost", cost),
    ]
    if answers["weight"].n_unique() > 1:
        columns.append(figure("Weight", "weight", "{:.4g}".format))
    return columns


def _wording(row: dict[str, Any]) -> str:
    """Give a question's wording, or else its id."""
    return str(row["title"] or row["question"])


def _chance(row: dict[str, Any], name: str) -> str:
    """Format a probability, with the option that it is for unless that is yes.

    It has the digits that a score is checked from. The crowd's is rounded until there is a score.
    """
    if row[name] is None:
        return "-"
    exact = name == "p" or row["score"] is not None
    chance = f"{100 * row[name]:.4g}%" if exact else fine_percent(row[name])
    return chance if row["option"] == "yes" else f"{chance} {row['option']}"


def _luck(could_be_best: int, ranking: Standing) -> str:
    """Say once how far the standings show who is the most skilful."""
    questions = plural(ranking.resolved, "question")
    if could_be_best == 1:
        return f"On {questions}, first place is clear of luck."
    who = "the" if could_be_best == ranking.entrants else f"{could_be_best:,}"
    return f"Luck plays a part: on {questions}, any of {who} entrants could be the most skilful."
