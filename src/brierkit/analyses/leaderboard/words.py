"""The leaderboard in words: its verdict and its notes."""

import numpy as np
import polars as pl

from brierkit.analyses.leaderboard.methods import METHODS
from brierkit.analyses.leaderboard.standings import Standings
from brierkit.data import Note, plural
from brierkit.errors import listing


def board_verdict(standings: Standings, table: pl.DataFrame) -> str:
    ranked = table.select("forecaster", "rank", "could_be_first", board=standings.board)
    ranked = ranked.drop_nulls("rank")
    if table.is_empty():
        return "Nobody to rank: no forecast stands on a resolved question."
    if table["rating"].is_null().all():
        return "Nobody to rank: no two forecasters had a forecast standing on the same question."
    if ranked.is_empty():
        return f"Nobody to rank: nobody answered {standings.min_coverage:.0%} of the questions."
    boards = ranked.group_by("board").agg(contenders=pl.col("could_be_first").sum(), size=pl.len())
    if boards.height > 1:
        clear = boards.filter(pl.col("size") > 1, contenders=1).height
        unclear = boards.filter(pl.col("contenders") > 1).height
        parts = [f"{clear:,} {'has' if clear == 1 else 'have'} a clear leader"] * bool(clear)
        parts += [f"in {unclear:,} there are too few questions to tell who is best"] * bool(unclear)
        outcome = ", and ".join(parts) or "none has two forecasters to rank"
        return f"{boards.height:,} groups are ranked apart: {outcome}."
    leaders = [name or "(blank)" for name in ranked.filter(rank=1)["forecaster"]]
    contenders = boards["contenders"][0]
    if ranked.height == 1:
        return f"{leaders[0]} is the only forecaster to rank."
    if contenders == 1:
        return f"{leaders[0]} is clearly the best of {ranked.height:,} forecasters."
    lead = (
        f"{leaders[0]} ranks first" if len(leaders) == 1 else f"{len(leaders):,} share first place"
    )
    whole = "either" if ranked.height == 2 else f"any of the {ranked.height:,} forecasters"
    some = whole if contenders == ranked.height else f"{contenders:,} of {whole[7:]}"
    return f"{lead}, but there are too few questions to tell who is best: {some} could be first."


def board_notes(standings: Standings, table: pl.DataFrame) -> list[Note]:
    study, notes = standings.study, []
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
    if standings.method is METHODS["score"] and (standings.coverage < 1).any():
        message = (
            "Forecasters answered different questions, so raw scores mostly rank the questions. "
            "The default method corrects for that."
        )
        notes.append(Note("unmatched_ranking", message))
    used = standings.scaled or study.protocol.before_first == "reference"
    if study.protocol.reference != "base-rate" and not used:
        message = "--reference plays no part here: forecasters are measured against each other."
        notes.append(Note("reference_unused", message))
    return notes
