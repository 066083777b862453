"""Which questions won and lost one forecaster's place."""

from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.leaderboard.standings import Standings
from brierkit.engine.groups import labelled
from brierkit.engine.losses import shown
from brierkit.errors import UsageError, quote


def explanation(board: Findings, standings: Standings, table: pl.DataFrame, name: str) -> Findings:
    """A row for each question, the most helpful first. `table` is in the order of the rows."""
    prepared, field, design = standings.prepared, standings.field, standings.field.design
    theirs = (table["forecaster"] == name).fill_null(False).to_numpy()
    contribution = standings.ratings.contribution()
    cells = np.flatnonzero(theirs[design.entrant])
    if not len(cells):
        raise UsageError(
            f"There is nothing to explain: {quote(name)} has no rating, having no forecast beside "
            "anyone else's on a resolved question. `brierkit score --per-question` lists their own."
        )
    cells = cells[np.lexsort((contribution[cells], design.entrant[cells]))]
    score = field.cells["score"].to_numpy()
    crowd = (
        field.cells["reference"].to_numpy()
        if standings.method.crowd
        else design.question_means(score)[design.question]
    )
    questions = prepared.data.questions.select("question", "title")[design.question[cells]]
    figures = questions.with_columns(
        forecaster=pl.lit(name),
        score=shown(score[cells], prepared.protocol),
        crowd_score=shown(crowd[cells], prepared.protocol),
        weight=field.cells["weight"].gather(cells),
        contribution=pl.Series(standings.on_scale(contribution[cells], True)).fill_nan(None),
    )
    groups = standings.rows.labels.drop("forecaster")
    rows = labelled(groups[design.entrant[cells]], figures) if groups.width else figures

    places = table.filter(theirs)
    place = name
    if places.height == 1 and places["rank"][0]:
        size = np.count_nonzero(standings.ranked & (standings.board == standings.board[theirs]))
        place = f"{name} ranks {places['rank'][0]:,} of {size:,}, and"
    gained, lost = (int(np.count_nonzero(sign * contribution[cells] > 0)) for sign in (-1, 1))
    verdict = f"{place} gained on {gained:,} and lost on {lost:,} of {len(cells):,} questions."
    return replace(board, rows=rows, verdict=verdict, details={"standing": places})
