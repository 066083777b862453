"""Which questions won and lost one forecaster's place."""

import numpy as np
import polars as pl

from brierkit.analyses.leaderboard.facts import Explanation
from brierkit.analyses.leaderboard.standings import Standings
from brierkit.arrays import Floats, Ints
from brierkit.engine.groups import labelled
from brierkit.engine.losses import on_reported_scale
from brierkit.errors import UsageError, quote


def explain(standings: Standings, name: str) -> tuple[pl.DataFrame, Explanation]:
    """List a forecaster's questions, the most helpful first, and count the gains and losses."""
    design = standings.data.design
    own_rows = (standings.rows.labels["forecaster"] == name).fill_null(False).to_numpy()
    cells = np.flatnonzero(own_rows[design.entrant])
    if not len(cells):
        raise UsageError(
            f"There is nothing to explain: {quote(name)} has no rating, having no forecast beside "
            "anyone else's on a resolved question. `brierkit score --per-question` lists their own."
        )
    contributions = standings.ratings.contributions()
    cells = cells[np.lexsort((contributions[cells], design.entrant[cells]))]
    contribution = contributions[cells]

    rank, out_of = None, 0
    if own_rows.sum() == 1 and standings.ranked[own_rows].all():
        rank = int(standings.rank[own_rows][0])
        out_of = int(np.sum(standings.ranked & (standings.ranking == standings.ranking[own_rows])))
    explanation = Explanation(
        forecaster=name,
        rank=rank,
        out_of=out_of,
        questions=len(cells),
        gained_on=int(np.count_nonzero(contribution < 0)),
        lost_on=int(np.count_nonzero(contribution > 0)),
    )
    return _question_rows(standings, name, cells, contribution), explanation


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
    questions = standings.prepared.data.questions.select("question", "title")
    figures = questions[design.question[cells]].with_columns(
        forecaster=pl.lit(name),
        score=on_reported_scale(score[cells], protocol),
        crowd_score=on_reported_scale(crowd_score, protocol),
        weight=data.cells["weight"].gather(cells),
        contribution=pl.Series(standings.on_scale(contribution, difference=True)).fill_nan(None),
    )
    groups = standings.rows.labels.drop("forecaster")
    return labelled(groups[design.entrant[cells]], figures) if groups.width else figures
