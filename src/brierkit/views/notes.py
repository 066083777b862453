"""Sentences that several analyses share: their caveats, and what their evidence is made of."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from brierkit.analyses import caveats
from brierkit.analyses.caveats import Caveat
from brierkit.analyses.checks import LOW_COVERAGE, MIN_UNITS_FOR_INTERVAL, SURE
from brierkit.analyses.evidence import FEW_CLUSTERS, FEW_QUESTIONS, Evidence
from brierkit.analyses.findings import Findings
from brierkit.analyses.pooled import PooledScore, UnusedUpdates
from brierkit.data import Note, plural
from brierkit.errors import listing, quote

LITTLE_EVIDENCE = "That is little evidence, so ask again when more have resolved."
OVERLAPPING = Note(
    "dates_give_no_order",
    "Over half of the questions were forecast before any outcome was known, so the folds are "
    "random. A fit may use outcomes that came later, and the gain is not one that could have been "
    "had at the time.",
)


class Nouns(NamedTuple):
    """What to call the things that N counts, and the groups that they form."""

    question: str = "question"
    cluster: str = "cluster"


def nouns(evidence: Evidence) -> Nouns:
    """Choose the nouns. Rows that have no id and come in clusters are not distinct questions."""
    if evidence.clusters == evidence.questions:
        return Nouns()
    if evidence.clusters_are_events:
        return Nouns("forecast", "event")
    return Nouns("forecast") if evidence.numbered_rows else Nouns()


def nouns_of(findings: Findings) -> Nouns:
    """Choose the nouns for any findings. Those with no record of their evidence get the usual."""
    evidence = getattr(findings.facts, "evidence", None)
    return nouns(evidence) if isinstance(evidence, Evidence) else Nouns()


def shortage(
    questions: int, units: int, effective: float | None = None, cluster: str = "cluster"
) -> str | None:
    """Name what there is too little of to reach a verdict, or return None if there is enough.

    `units` is the number of clusters, or of questions where there are none. `effective` is the
    number of equally weighted units that they are worth.
    """
    worth = units if effective is None else effective
    if questions < FEW_QUESTIONS:
        return "too few questions"
    if units < min(questions, FEW_CLUSTERS):
        return f"too few {cluster}s"
    if worth < MIN_UNITS_FOR_INTERVAL:
        return "too few questions of any weight"
    return None


def sample_words(
    questions: int, units: int, question: str = "question", cluster: str = "cluster"
) -> str:
    """Describe a sample, as "40 questions in 8 clusters" or "900 forecasts of 72 events"."""
    if 0 < units < questions:
        link = "of" if cluster == "event" else "in"
        return f"{plural(questions, question)} {link} {plural(units, cluster)}"
    return plural(questions, question)


def evidence_words(evidence: Evidence) -> dict[str, str]:
    """Word the protocol's line on the unit of evidence. There is none if that is a question."""
    sentences = []
    if evidence.clusters < evidence.questions:
        source = "" if evidence.cluster_source is None else f" ({evidence.cluster_source})"
        question, cluster = nouns(evidence)
        verb = "are of" if cluster == "event" else "form"
        sentences.append(
            f"The {plural(evidence.questions, question)} {verb} "
            f"{plural(evidence.clusters, cluster)}{source}, each counted as one piece of evidence."
        )
    elif evidence.from_arrays and not evidence.in_series:
        sentences.append(
            "Each case is taken as independent. If some are related, as one patient's are, label "
            "them with clusters=."
        )
    elif evidence.numbered_rows and evidence.questions > 1 and not evidence.in_series:
        sentences.append(
            "Each row is taken as a separate question. If some share an outcome, name what they "
            "share with --col cluster=COLUMN."
        )
    if evidence.in_series:
        why = (
            "The questions are"
            if evidence.series_declared
            else "With one question for each date, this is"
        )
        sentences.append(f"{why} a series, so neighbouring errors may be correlated.")
    return {"evidence": " ".join(sentences)} if sentences else {}


def brief_evidence(evidence: Evidence) -> str:
    """Word the unit of evidence in a sentence or two, with no advice."""
    sentences = []
    if evidence.clusters < evidence.questions:
        source = "" if evidence.cluster_source is None else f" ({evidence.cluster_source})"
        clusters = plural(evidence.clusters, nouns(evidence).cluster)
        sentences.append(f"Intervals rest on {clusters}{source}.")
    elif not evidence.in_series:
        sentences.append("Rows are taken as independent.")
    if evidence.in_series:
        sentences.append("The questions are taken as a series.")
    return " ".join(sentences)


def with_unused_updates(findings: Findings, updates: UnusedUpdates) -> Findings:
    """Add a note on unused updates. Where they are most of the forecasts, add to the verdict."""
    if not updates.unused:
        return findings
    sentence = (
        "With no scheduled close, this rests on early forecasts and not on later updates "
        f"({updates.unused:,} of the {updates.forecasts:,} forecasts)."
    )
    advice = "To count them, name the closing dates with --col closes=COLUMN."
    notes = [*findings.notes, Note("unused_updates", f"{sentence} {advice}")]
    verdict = f"{findings.verdict} {sentence}" if updates.are_most else findings.verdict
    return replace(findings, notes=notes, verdict=verdict)


def pooled_score_words(score: PooledScore, digits: int = 6) -> str:
    """Word a pooled score, as "0.1234" or "0.1234 over all forecasters"."""
    number = f"{score.value:.{digits}f}"
    return f"{number} over all forecasters" if score.several_forecasters else number


def why_undefined(undefined: caveats.UndefinedSkill) -> str:
    """Word the causes of an undefined skill, as a clause."""
    title, causes = undefined.reference_title, []
    if undefined.reference_is_perfect:
        why = " (every question had the same outcome)" if undefined.hindsight else ""
        causes.append(f"{title} has a perfect score{why}")
    if undefined.reference_is_infinite:
        causes.append(f"{title} has an infinite score")
    if undefined.reference_is_absent:
        causes.append(f"{title} has no forecast where one was scored")
    return ", or ".join(causes) or "the questions have no weight"


def caveat_notes(found: Iterable[Caveat]) -> list[Note]:
    """Word each caveat as a note."""
    return [Note(caveat.code, _message(caveat)) for caveat in found]


def _message(caveat: Caveat) -> str:
    match caveat:
        case caveats.FewQuestions():
            return (
                f"Only {plural(caveat.questions, 'question')} scored. Under {FEW_QUESTIONS}, luck "
                "can easily outweigh skill."
            )
        case caveats.FewEffectiveQuestions():
            return (
                f"Unequal weights make the {caveat.questions:,} questions worth about "
                f"{caveat.effective:.0f}."
            )
        case caveats.FewClusters():
            return (
                f"The evidence comes from only {plural(caveat.clusters, 'cluster')} of related "
                f"outcomes. With under {MIN_UNITS_FOR_INTERVAL}, intervals can be too narrow."
            )
        case caveats.LowCoverage():
            return _low_coverage(caveat)
        case caveats.SkippedHardQuestions():
            return (
                f"The {caveat.skipped:,} questions that {quote(caveat.forecaster)} skipped were "
                f"harder: others lost {caveat.others_loss_on_skipped:.3f} on them and "
                f"{caveat.others_loss_on_answered:.3f} on the rest. That flatters a raw score."
            )
        case caveats.WeightsFollowOutcomes():
            return (
                f"Weights go with outcomes: {caveat.yes_share:.0%} of questions resolved yes, but "
                f"they carry {caveat.yes_share_of_weight:.0%} of the weight. Weights set with the "
                "outcome in sight, such as final volume, reward slanted forecasts."
            )
        case caveats.DurationsFollowOutcomes():
            return _durations_follow_outcomes(caveat)
        case caveats.MixedLevels():
            return _mixed_levels(caveat)
        case caveats.UnlikeUnits():
            return (
                f"Scores are in each question's own units, and one question supplies "
                f"{caveat.largest_share:.0%} of them. To judge by ratios, use --transform symlog."
            )
        case caveats.EarlyResolutions():
            return (
                f"{caveat.early:,} of the {plural(caveat.questions, 'scored question')} resolved "
                f"ahead of schedule, with {caveat.still_open:,} still open. Early resolutions are "
                "mostly things that happened, so the score will move as the rest come in."
            )
        case caveats.KnowsTheAnswer():
            return _knows_the_answer(caveat)
        case caveats.UndefinedSkill():
            where = f" in {plural(caveat.undefined_rows, 'row')}" if caveat.rows > 1 else ""
            return f"Skill is undefined{where}: {why_undefined(caveat)}."
        case caveats.InfiniteScore():
            return (
                f"{plural(caveat.answers, 'forecast')} gave 0% to what happened, so the log score "
                "is infinite. Set a --floor, such as 0.001, to bound it."
            )
        case caveats.LightCells():
            return (
                f"{plural(caveat.answers, 'scored answer')} had under 1% weight: the question "
                "ended, or the forecast lapsed, long before the scheduled close. --after-close "
                "stop weights every forecast by time, and counts each question fully."
            )
        case caveats.ImproperRule():
            return "--multi winner ignores the losing options, so it rewards overconfidence."
        case caveats.MixedKinds():
            return (
                "Yes/no questions count both sides here, like the others. Alone, on the 0-1 scale, "
                f"the {plural(caveat.binary_questions, 'yes/no question')} score "
                f"{caveat.binary_score:.6f}."
            )
        case caveats.OtherTiming():
            return _other_timing(caveat)
    raise TypeError(f"{type(caveat).__name__} has no wording.")


def _low_coverage(caveat: caveats.LowCoverage) -> str:
    if caveat.least_coverage < 0.01:
        share = "under 1%"
    else:
        share = f"{min(caveat.least_coverage, LOW_COVERAGE - 0.01):.0%}"  # never rounded up to half
    if caveat.forecasters == 1:
        return f"Only {share} of the resolved questions were scored; the rest may differ."
    verb = "were" if caveat.low_forecasters > 1 else "was"
    return (
        f"{caveat.low_forecasters:,} of {caveat.forecasters:,} forecasters {verb} scored on under "
        f"half of the resolved questions (at the least, {share}), so raw scores do not compare."
    )


def _durations_follow_outcomes(caveat: caveats.DurationsFollowOutcomes) -> str:
    if caveat.weighted_by_time:
        effect = "Exaggerating therefore pays, unless you give --after-close longest."
    else:
        effect = "This timing therefore depends on the outcome."
    return (
        "With no scheduled close, questions that resolved yes ran a median of "
        f"{caveat.median_days_if_yes:,.1f} days and the others {caveat.median_days_if_no:,.1f}. "
        f"{effect} First forecasts (--at first) score {pooled_score_words(caveat.first_forecasts)}."
    )


def _mixed_levels(caveat: caveats.MixedLevels) -> str:
    sizes = str(caveat.fewest_levels)
    if caveat.most_levels > caveat.fewest_levels:
        sizes += f" to {caveat.most_levels}"
    return (
        f"The forecasts use {caveat.sets:,} different sets of quantile levels (of {sizes}), whose "
        "scores do not compare. Use --rule interval, or keep the shared levels, as in "
        "--where 'COLUMN in (0.25, 0.5, 0.75)'."
    )


def _knows_the_answer(caveat: caveats.KnowsTheAnswer) -> str:
    who = ""
    if len(caveat.forecasters) == 1:
        who = f" by {quote(caveat.forecasters[0])}"
    elif caveat.forecasters:
        who = f" by {listing(caveat.forecasters, 3)}"
    when = ", and only in the last tenth of the question's time" if caveat.at_last_minute else ""
    advice = ", as final prices do: score an earlier moment with --at" if caveat.timed else ""
    return (
        f"{caveat.sure_and_right:,} of {plural(caveat.answers, 'scored answer')}{who} gave "
        f"{SURE:.0%} or more to what happened{when}. They may have known the answer{advice}."
    )


def _other_timing(caveat: caveats.OtherTiming) -> str:
    share = caveat.updated / caveat.answers
    updated = f"{share:.0%}" if share > 0.005 else "Under 1%"
    if caveat.weighted_by_time:
        how = "Weighted by time (--every continuous), the score is"
    else:
        how = "First forecasts alone (--at first) score"
    return f"{updated} of answers were updated. {how} {pooled_score_words(caveat.score)}."
