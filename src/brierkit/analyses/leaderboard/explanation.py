"""Which questions won and lost one forecaster's place."""

import numpy as np
import polars as pl

from brierkit.analyses.leaderboard.facts import Explanation
from brierkit.analyses.leaderboard.standings import Standings
from brierkit.analyses.said import input_order, said_and_seen
from brierkit.arrays import Floats, Ints
from brierkit.engine.groups import labelled
from brierkit.engine.losses import on_reported_scale
from brierkit.errors import UsageError, quote


def explain(standings: Standings, name: str) -> tuple[pl.DataFrame, Explanation]:
    """List a forecaster's questions, in the order of the input, and count the gains and losses."""
    design = standings.data.design
    own_rows = (standings.rows.labels["forecaster"] == name).fill_null(False).to_numpy()
    cells = np.flatnonzero(own_rows[design.entrant])
    if not len(cells):
        raise UsageError(
            f"There is nothing to explain: {quote(name)} has no rating, having no forecast beside "
            "anyone else's on a resolved question. `brierkit score --per-question` lists their own."
        )
    contributions = standings.ratings.contributions()
    place = input_order(standings.prepared.data)[design.question[cells]]
    cells = cells[np.lexsort((place, design.entrant[cells]))]
    contribution = contributions[cells]
    rows = _question_rows(standings, name, cells, contribution)
    gained, lost = contribution < 0, contribution > 0

    rank, out_of = None, 0
    if own_rows.sum() == 1 and standings.ranked[own_rows].all():
        rank = int(standings.rank[own_rows][0])
        out_of = int(np.sum(standings.ranked & (standings.ranking == standings.ranking[own_rows])))
    explanation = Explanation(
        forecaster=name,
        rank=rank,
        out_of=out_of,
        questions=len(cells),
        gained_on=int(np.count_nonzero(gained)),
        lost_on=int(np.count_nonzero(lost)),
        best=rows["title"][int(np.nanargmin(contribution))] if gained.any() else None,
        worst=rows["title"][int(np.nanargmax(contribution))] if lost.any() else None,
    )
    return rows, explanation


def _question_rows(
    standings: Standings, name: str, cells: Ints, contribution: Floats
) -> pl.DataFrame:
    """Build a row for each of a forecaster's `cells`, given the contribution of each."""
    data, design, protocol = standings.data, standings.data.design, standings.prepared.protocol
    score = data.cells["score"].to_numpy()
    if standings.method.crowd:
        crowd_score = data.cells["reference"].to_numpy()[cells]
    else:
        crowd_score = design.question_means(score)[design.question[cells]]
    rated = standings.scored if standings.method.name == "score" else standings.prepared
    said = said_and_seen(rated, data.cells[cells])
    questions = standings.prepared.data.questions.select("question")
    figures = questions[design.question[cells]].with_columns(
        title=said["title"],
        forecaster=pl.lit(name),
        score=on_reported_scale(score[cells], protocol),
        crowd_score=on_reported_scale(crowd_score, protocol),
        weight=data.cells["weight"].gather(cells),
        contribution=pl.Series(standings.on_scale(contribution, difference=True)).fill_nan(None),
        p=said["p"],
        outcome=said["outcome"],
    )
    groups = standings.rows.labels.drop("forecaster")
    return labelled(groups[design.entrant[cells]], figures) if groups.width else figures
