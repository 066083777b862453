"""What a score under the default timing says about the updates that it did or did not use."""

from brierkit.analyses.score_notes import pooled_score
from brierkit.data import Note
from brierkit.engine import Study
from brierkit.engine.answers import Census, Treatment


def timing_notes(study: Study) -> list[Note]:
    """Give the score under the other usual timing, if answers were updated."""
    census = _shown_census(study)
    if census is None:
        return []
    updated, answers = census.updated.sum(), census.answers.sum()
    if census.updated[Treatment.FIRST]:
        other, how = _by_time(study), "Weighted by time (--every continuous), the score is"
    elif census.updated[Treatment.BY_TIME] or census.updated[Treatment.PRICES]:
        other, how = study.retimed(at="first"), "First forecasts alone (--at first) score"
    else:
        return []
    share = f"{updated / answers:.0%}" if 200 * updated > answers else "Under 1%"
    message = f"{share} of answers were updated. {how} {pooled_score(other):.6f}{_over(study)}."
    return [Note("other_timing", message)] if other is not study else []


def unused_updates(study: Study) -> str:
    """A sentence for the verdict if first forecasts leave most rows unused; otherwise nothing."""
    census = _shown_census(study)
    if census is None:
        return ""
    unused = census.forecasts[Treatment.FIRST] - census.answers[Treatment.FIRST]
    if 2 * unused <= census.forecasts.sum():
        return ""
    weighted = ""
    if (other := _by_time(study)) is not study:
        weighted = f"; weighted by time, the score is {pooled_score(other):.4f}{_over(study)}"
    return (
        f"With no scheduled close, only first forecasts count, which leaves {unused:,} of "
        f"{census.forecasts.sum():,} forecasts unused{weighted}. To count updates, name the "
        "closing dates with --col closes=COLUMN."
    )


def _shown_census(study: Study) -> Census | None:
    """The answers that the result is about, if the timing is the default and any was updated."""
    if not (study.setup.timing.by_answer and study.timed and study.updated_pairs):
        return None
    return study.shown_census()


def _by_time(study: Study) -> Study:
    """The study weighted by time; itself if the dates are too doubtful for that."""
    return study if study.data.unsure_dates else study.retimed(every="continuous")


def _over(study: Study) -> str:
    return " over all forecasters" if study.several else ""
