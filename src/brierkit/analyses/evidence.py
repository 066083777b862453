"""What a result's evidence is made of, and whether there is too little of it, in words."""

import numpy as np

from brierkit.analyses.series import Series
from brierkit.analyses.units import evidence_key
from brierkit.data import plural
from brierkit.engine import Prepared

FEW_QUESTIONS = 30
FEW_CLUSTERS = 20


def shortage(questions: int, units: int, effective: float | None = None) -> str | None:
    """Name what there is too little of to reach a verdict, or return None if there is enough.

    `units` is the number of clusters, or of questions where there are none. `effective` is the
    number of equally weighted units that they are worth.
    """
    worth = units if effective is None else effective
    if questions < FEW_QUESTIONS:
        return "too few questions"
    if units < min(questions, FEW_CLUSTERS):
        return "too few clusters"
    if worth < FEW_CLUSTERS / 2:
        return "too few questions of any weight"
    return None


def sample_words(questions: int, units: int) -> str:
    """Such as "40 questions", or "19,831 questions in 72 clusters"."""
    if 0 < units < questions:
        return f"{plural(questions, 'question')} in {plural(units, 'cluster')}"
    return plural(questions, "question")


def evidence_words(prepared: Prepared, series: Series | None) -> dict[str, str]:
    """The protocol's entry on the unit of evidence. It is empty where that is simply a question."""
    data, sentences = prepared.data, []
    played = np.flatnonzero(prepared.in_play)
    key = evidence_key(data.questions, played)
    clusters = len(played) if key is None else np.count_nonzero(np.bincount(key))
    if clusters < len(played):
        source = f" ({data.roles['cluster']})" if "cluster" in data.roles else ""
        sentences.append(
            f"The {len(played):,} questions form {plural(int(clusters), 'cluster')}{source}, "
            "each counted as one piece of evidence."
        )
    elif series is None and len(played) > 1 and _row_per_question(prepared):
        sentences.append(
            "Each row is taken as a separate question. If some share an outcome, name what they "
            "share with --col cluster=COLUMN."
        )
    if series is not None:
        why = "The questions are" if series.declared else "One question a date makes this"
        sentences.append(f"{why} a series, so neighbouring errors may be correlated.")
    return {"evidence": " ".join(sentences)} if sentences else {}


def _row_per_question(prepared: Prepared) -> bool:
    """Whether the input had no ids, so that the reader numbered its rows."""
    data = prepared.data
    if "question" in data.roles or data.layout is not None:
        return False
    return bool(data.questions["question"].head(1).str.contains(r"(^|:)\d+$").all())
