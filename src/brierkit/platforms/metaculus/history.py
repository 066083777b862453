"""The community prediction through time, as a download lists it."""

from collections import Counter

import numpy as np
import polars as pl

from brierkit.data import TIME, Counts, Forecasts
from brierkit.engine import BatchScorer, Protocol, prepare
from brierkit.engine.crowd import Crowd
from brierkit.platforms import reshape
from brierkit.platforms.metaculus.community import community, piece_questions
from brierkit.platforms.metaculus.context import MetaculusContext, timeline
from brierkit.platforms.scores import BatchScores, Unsupported
from brierkit.rules.registry import RULES


def history(data: Forecasts, context: MetaculusContext) -> tuple[pl.DataFrame, Counts]:
    """List the community prediction for each method and stretch of time, on open questions too."""
    if "time" not in data.forecasts or "metaculus aggregates" in data.attachments:
        raise Unsupported("The community prediction needs everyone's forecasts, with their times.")
    known = ["binary", "options", "cdf"] if data.layout == "metaculus" else ["binary", "options"]
    data = reshape.drop_questions(
        data, ~data.questions["kind"].is_in(known).to_numpy(), "other_kind"
    )
    data = reshape.as_resolved(data)
    kinds, parts = set(data.questions["kind"].gather(data.forecasts["question"].unique())), []
    for rule in ("brier", "crps"):
        if RULES[rule].scores_any(kinds):
            prepared = prepare(data, Protocol(rule=rule, every="continuous"))
            parts += prepared.map(_community_history, context)
    if not parts:
        raise Unsupported("The community prediction needs probabilities, and there are none here.")
    excluded = sum((left for _, left in parts), Counter[str]())
    return pl.concat([rows for rows, _ in parts], how="diagonal"), data.counts.excluding(**excluded)


def _community_history(scorer: BatchScorer, context: MetaculusContext) -> BatchScores:
    """Return a batch's community predictions, a row for each stretch, and the rows it excluded."""
    batch, (clock, spans) = scorer.batch, timeline(scorer)
    ids = batch.windows.id
    spans = spans.where(context.in_pool(ids[spans.question], spans.entrant))
    crowd = Crowd(clock, spans, least=1)
    numeric = np.full(len(ids), batch.levels is not None)
    values = batch.prediction if batch.levels is None else batch.levels[1:-1]
    own = np.atleast_2d(values.take(spans.forecast, axis=-1))
    if batch.kind == "options":
        # The reader gives the last option's chance to a winner that was not yet on offer.
        early = np.flatnonzero(own[-1] == 0)
        winner = batch.windows.outcome[spans.question[early]].astype(np.int64)
        own[-1, early], own[winner, early] = own[winner, early], 0
    edges, question = crowd.pieces[0], piece_questions(crowd)
    shift, opens = (clock.origin - clock.bounds[:-1])[question], context.opens[ids][question]
    start, end = np.maximum(edges[:-1] + shift, opens), edges[1:] + shift
    open_ended = edges[1:] == clock.bounds[question + 1]
    stretches = pl.DataFrame(
        {
            "question": ids[question],
            "start": pl.Series(start).cast(TIME),
            "end": pl.Series(end).set(pl.Series(open_ended), None).cast(TIME),
            "forecasters": crowd.size,
        }
    )
    tables = []
    for code, found in enumerate(community(crowd, own, batch.source[spans.forecast], numeric)):
        name = {"binary": "p", "options": "probabilities", "cdf": "cdf"}[batch.kind]
        column = pl.Series(found[0]) if name == "p" else pl.Series(found.T).arr.to_list()
        table = stretches.with_columns(column.alias(name), forecaster=code + len(context.bot))
        tables.append(table.filter((crowd.size > 0) & (end > start)))
    return pl.concat(tables), batch.unused_rows(spans.forecast, "not_in_pool")
