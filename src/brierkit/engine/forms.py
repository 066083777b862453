"""What a result says about a form: when its entries came in, and what resubmissions changed."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from brierkit.data import TIME, Note, plural
from brierkit.engine.answers import Answers, Treatment
from brierkit.engine.cells import BatchScorer
from brierkit.errors import quote

if TYPE_CHECKING:
    from brierkit.engine.prepared import Prepared

MOST_ENTRANTS, MOST_CHANGES = 10, 5  # listed in a note; the changes are for each entrant


def form_notes(prepared: "Prepared") -> list[Note]:
    """Note when a form's entries came in, unless a deadline closed it, and any resubmissions."""
    spans, changes = (pl.concat(tables) for tables in zip(*prepared.map(_entries), strict=True))
    notes = []
    times = spans["time"].cast(TIME).dt.convert_time_zone(prepared.data.timezone)
    if prepared.timed and not prepared.protocol.deadline and times.n_unique() > 1:
        spelled = times.sort().dt.strftime(
            "%Y-%m-%d" if prepared.data.bare_dates else "%Y-%m-%d %H:%M"
        )
        message = (
            f"Entries came in from {spelled[0]} to {spelled[-1]} ({prepared.data.timezone}), and "
            "count as made together. If later ones could have known more, close the form with "
            "--deadline."
        )
        notes.append(Note("form_span", message))
    if changes.height:
        notes.append(Note("resubmitted", _resubmissions(prepared, changes)))
    return notes


def _entries(scorer: BatchScorer) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Find a batch's earliest and latest entry times, and the answers that were changed."""
    batch, answers = scorer.batch, Answers.of(scorer.batch)
    on_form = answers.treated(Treatment.FORM)
    times = batch.time[answers.by_forecast(on_form)]
    ends = np.array([times.min(), times.max()]) if len(times) else times
    changed = on_form & answers.updated & scorer.shown[batch.entrant[answers.first]]
    first = answers.first[changed]
    last = first + answers.size[changed] - 1
    chances = batch.prediction if batch.kind == "binary" else np.full(len(batch.time), np.nan)
    changes = {
        "entrant": batch.entrant[first],
        "question": batch.windows.id[batch.question[first]],
        "before": chances[first],
        "after": chances[last],
    }
    return pl.DataFrame({"time": ends}), pl.DataFrame(changes, nan_to_null=True)


def _resubmissions(prepared: "Prepared", changes: pl.DataFrame) -> str:
    """List, in sentences, what each entrant changed by sending the form again."""
    titles = prepared.data.questions["question"].gather(changes["question"])
    changes = changes.with_columns(question=titles)
    entrants = changes["entrant"].unique().sort()
    lines = []
    for entrant in entrants.head(MOST_ENTRANTS):
        theirs, listed = changes.filter(entrant=entrant).sort("question"), []
        for _, question, before, after in theirs.head(MOST_CHANGES).iter_rows():
            moved = "" if before is None else f" from {before * 100:.4g}% to {after * 100:.4g}%"
            listed.append(quote(question) + moved)
        if theirs.height > MOST_CHANGES:
            listed.append(f"and {theirs.height - MOST_CHANGES:,} more")
        name = prepared.grouping.entrants["name"][entrant] or "The entrant"
        lines.append(f"{name} changed {', '.join(listed)}.")
    if len(entrants) > MOST_ENTRANTS:
        lines.append(f"{len(entrants) - MOST_ENTRANTS:,} more are not listed.")
    return (
        f"{plural(len(entrants), 'entrant')} sent the form again, and the last entry counts. "
        f"{' '.join(lines)} --at first scores the first entries."
    )
