"""What a score under the default timing says about the updates that it did or did not use."""

from dataclasses import replace

from brierkit.analyses.findings import Findings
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
    unused, forecasts = _count_unused(prepared)
    if 2 * unused <= forecasts:
        return ""
    weighted = ""
    if (other := _by_time(prepared)) is not prepared:
        weighted = f"; weighted by time, the score is {pooled_score(other):.4f}{_over(prepared)}"
    return (
        f"With no scheduled close, only first forecasts count, which leaves {unused:,} of "
        f"{forecasts:,} forecasts unused{weighted}. To count updates, name the "
        "closing dates with --col closes=COLUMN."
    )


def with_unused_updates(findings: Findings, prepared: Prepared) -> Findings:
    """Note the updates on questions with no scheduled close, for analyses other than `score`.

    Where they are most of the forecasts, the verdict says so too.
    """
    unused, forecasts = _count_unused(prepared)
    if not unused:
        return findings
    sentence = (
        f"With no scheduled close, this rests on early forecasts and not on later updates "
        f"({unused:,} of the {forecasts:,} forecasts)."
    )
    advice = "To count them, name the closing dates with --col closes=COLUMN."
    notes = [*findings.notes, Note("unused_updates", f"{sentence} {advice}")]
    verdict = f"{findings.verdict} {sentence}" if 2 * unused > forecasts else findings.verdict
    return replace(findings, notes=notes, verdict=verdict)


def _count_unused(prepared: Prepared) -> tuple[int, int]:
    """Count the forecasts that follow a first one with no scheduled close, and all forecasts."""
    census = _shown_census(prepared)
    if census is None:
        return 0, 0
    unused = census.forecasts[Treatment.FIRST] - census.answers[Treatment.FIRST]
    return int(unused), int(census.forecasts.sum())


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
