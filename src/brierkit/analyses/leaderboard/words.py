"""The leaderboard in words: its verdict and its notes."""

import numpy as np
import polars as pl

from brierkit.analyses.evidence import FEW_CLUSTERS, sample_words, shortage
from brierkit.analyses.leaderboard.methods import METHODS
from brierkit.analyses.leaderboard.standings import Standings, ranks_by_score
from brierkit.arrays import Flags, count_by, marked
from brierkit.data import Forecasts, Note, plural
from brierkit.errors import listing

NOTED_DISCOUNT = 0.4  # questions that keep less of their weight than this get a note
LAYOUTS_WITH_ROUNDS = ("hubverse", "scoringutils")


def board_verdict(standings: Standings, table: pl.DataFrame) -> str:
    """Say who leads the main group, by how much, and how sure that is.

    `table` is in the order of the standings' rows.
    """
    if table.is_empty():
        return "Nobody to rank: no forecast stands on a resolved question."
    if table.height == 1:
        return "Nobody to rank: there is only one forecaster."
    if table["rating"].is_null().all():
        return "Nobody to rank: no two forecasters had a forecast standing on the same question."
    if not standings.ranked.any():
        return f"Nobody to rank: nobody answered {standings.min_coverage:.0%} of the questions."
    main = standings.in_main_group
    if len(np.unique(standings.board[main])) == 1:
        verdict = _one_ranking(standings, table, main)
    else:
        verdict = _several_rankings(standings, table, main)
    if apart := int(np.count_nonzero(standings.ranked & ~main)):
        verb = "is" if apart == 1 else "are"
        verdict += f" Another {apart:,}, who met none of these, {verb} ranked apart."
    return verdict


def _one_ranking(standings: Standings, table: pl.DataFrame, members: Flags) -> str:
    ranked = table.with_columns(_row=pl.int_range(pl.len())).filter(members).sort("rank", "_row")
    leader = ranked["forecaster"][0] or "(blank)"
    if ranked.height == 1:
        return f"{leader} is the only forecaster to rank."
    field_size = f"{ranked.height:,} forecasters"
    measure, first, second = _leading_figures(standings, ranked)
    if (leaders := ranked.filter(rank=1).height) > 1:
        lead = f"{leaders:,} of {field_size} share first place, with a {measure} of {first}"
    else:
        row = ranked["_row"][0]
        questions = int(np.count_nonzero(standings.field.design.entrant == row))
        sample = sample_words(questions, int(standings.field.units.count[row]))
        sample = sample.replace("cluster", _cluster_noun(standings.prepared.data))
        estimate = f"with a {measure} of {first} on {sample} (next: {second})"
        if ranked["could_be_first"].sum() == 1:
            return f"{leader} is clearly the best of {field_size}, {estimate}."
        lead = f"{leader} ranks first of {field_size}, {estimate}"

    contenders = members & table["could_be_first"].fill_null(False).to_numpy()
    count = int(np.count_nonzero(contenders))
    who = f"{count:,}"
    if count == ranked.height:
        who = "either" if count == 2 else "any of them"
    if lack := _lacking(standings, contenders):
        return f"{lead}, but there are {lack} to tell who is best: {who} could be first."
    return f"{lead}, but there is no clear difference at the top: {who} could be first."


def _leading_figures(standings: Standings, ranked: pl.DataFrame) -> tuple[str, str, str]:
    """Return the name of the figure that ranks, and the first two, with digits enough to differ."""
    measure, column = ("score", "score") if ranks_by_score(ranked) else ("rating", "rating")
    if standings.method.unit == "ratio":
        measure = "relative skill"
    values = ranked[column].head(2)
    for digits in (3, 4, 5):
        first, second = (
            f"{value:z,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:z#.{digits}g}"
            for value in values
        )
        if first != second or ranked["rank"][1] == 1:
            break
    return measure, first, second


def _several_rankings(standings: Standings, table: pl.DataFrame, members: Flags) -> str:
    """Sum up the rankings that `--by` makes."""
    board = standings.board
    contenders = members & table["could_be_first"].fill_null(False).to_numpy()
    sizes = count_by(board[members], len(board))
    contending = count_by(board[contenders], len(board))
    parts = []
    if clear := int(np.count_nonzero((sizes > 1) & (contending == 1))):
        parts.append(f"{clear:,} {'has' if clear == 1 else 'have'} a clear leader")
    if unclear := int(np.count_nonzero(contending > 1)):
        lack = _lacking(standings, contenders & (contending > 1)[board], rankings=unclear)
        why = f"are {lack} to tell who is best" if lack else "is no clear difference at the top"
        parts.append(f"in {unclear:,} there {why}")
    outcome = ", and ".join(parts) or "none has two forecasters to rank"
    return f"{np.count_nonzero(sizes):,} groups are ranked apart: {outcome}."


def _lacking(standings: Standings, contenders: Flags, rankings: int = 1) -> str | None:
    """Name what the typical contender has too little of, or return None if they have enough."""
    field = standings.field
    answered = count_by(field.design.entrant, field.design.entrants)
    questions, units, effective = (
        float(np.median(figure[contenders]))
        for figure in (answered, field.units.count, field.units.effective_count)
    )
    if _cluster_noun(standings.prepared.data) == "round" and units < min(questions, FEW_CLUSTERS):
        return "too few rounds"
    if lack := shortage(int(questions), int(units), effective):
        return lack
    if np.count_nonzero(contenders) > rankings * units:
        return "too few questions"  # to sort so large a field
    return None


def _cluster_noun(data: Forecasts) -> str:
    source = data.roles.get("cluster", "")
    if data.layout in LAYOUTS_WITH_ROUNDS and ("date" in source or "round" in source):
        return "round"
    return "cluster"


def board_notes(standings: Standings, table: pl.DataFrame) -> list[Note]:
    prepared, notes = standings.prepared, []
    rated = table["rating"].is_not_null().to_numpy()
    if (table["group"] > 1).any():
        message = (
            "Some forecasters are linked to the others by no chain of shared questions. Each "
            "group is ranked apart, and ratings cannot be compared between groups."
        )
        notes.append(Note("disconnected", message))
    if rated.any() and not rated.all():
        names = table["forecaster"].filter(~rated).unique(maintain_order=True).to_list()
        message = (
            f"No rank for {listing(names, 3)}: no forecast of theirs stood beside anyone else's on "
            "a question with weight."
        )
        notes.append(Note("no_overlap", message))
    if short := int(np.count_nonzero(rated & ~standings.ranked)):
        message = (
            f"No rank for {plural(short, 'forecaster')} who answered under "
            f"{standings.min_coverage:.0%} of the questions. They still count in the crowd."
        )
        notes.append(Note("below_min_coverage", message))
    notes += _discount_notes(standings)
    if standings.method is METHODS["score"] and (standings.coverage < 1).any():
        message = (
            "Forecasters answered different questions, so raw scores mostly rank the questions. "
            "The default method corrects for that."
        )
        notes.append(Note("unmatched_ranking", message))
    used = standings.scaled or prepared.protocol.before_first == "reference"
    if prepared.protocol.reference != "base-rate" and not used:
        message = "--reference plays no part here: forecasters are measured against each other."
        notes.append(Note("reference_unused", message))
    return notes


def _discount_notes(standings: Standings) -> list[Note]:
    field = standings.field
    if field.kept_share is None or not (discounted := field.kept_share < NOTED_DISCOUNT).any():
        return []
    rows = marked(field.design.entrant[discounted[field.design.question]], len(standings.rows))
    names = standings.rows.labels["forecaster"].filter(rows).unique(maintain_order=True).to_list()
    message = (
        f"Results among {listing(names, 5)} on {np.count_nonzero(discounted):,} questions that few "
        "answered do not fit their other results. In the ratings, those questions count as "
        f"{field.kept_share[discounted].sum():,.0f}."
    )
    return [Note("discounted_questions", message)]
