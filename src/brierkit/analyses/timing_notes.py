"""What a score under the default timing says about the updates that it did or did not use."""

from brierkit.analyses.score_notes import pooled_score
from brierkit.data import Note
from brierkit.engine import Prepared
from brierkit.engine.answers import Census, Treatment


def timing_notes(prepared: Prepared) -> list[Note]:
    """Give the score under the other usual timing, if answers were updated."""
    census = _shown_census(prepared)
    if census is None:
        return []
    updated, answers = census.updated.sum(), census.answers.sum()
    if census.updated[Treatment.FIRST]:
        other, how = _by_time(prepared), "Weighted by time (--every continuous), the score is"
    elif census.updated[Treatment.BY_TIME] or census.updated[Treatment.PRICES]:
        other, how = prepared.retimed(at="first"), "First forecasts alone (--at first) score"
    else:
        return []
    share = f"{updated / answers:.0%}" if 200 * updated > answers else "Under 1%"
    message = f"{share} of answers were updated. {how} {pooled_score(other):.6f}{_over(prepared)}."
    return [Note("other_timing", message)] if other is not prepared else []


def unused_updates(prepared: Prepared) -> str:
    """A sentence for the verdict if first forecasts leave most rows unused; otherwise nothing."""
    census = _shown_census(prepared)
    if census is None:
        return ""
    unused = census.forecasts[Treatment.FIRST] - census.answers[Treatment.FIRST]
    if 2 * unused <= census.forecasts.sum():
        return ""
    weighted = ""
    if (other := _by_time(prepared)) is not prepared:
        weighted = f"; weighted by time, the score is {pooled_score(other):.4f}{_over(prepared)}"
    return (
        f"With no scheduled close, only first forecasts count, which leaves {unused:,} of "
        f"{census.forecasts.sum():,} forecasts unused{weighted}. To count updates, name the "
        "closing dates with --col closes=COLUMN."
    )


def _shown_census(prepared: Prepared) -> Census | None:
    """The answers that the result is about, if the timing is the default and any was updated."""
    if not (prepared.setup.timing.by_answer and prepared.timed and prepared.updated_pairs):
        return None
    return prepared.shown_census()


def _by_time(prepared: Prepared) -> Prepared:
    """The study weighted by time; itself if the dates are too doubtful for that."""
    return prepared if prepared.data.unsure_dates else prepared.retimed(every="continuous")


def _over(prepared: Prepared) -> str:
    return " over all forecasters" if prepared.several else ""
