"""What a reading tells the user: what `p` is the chance of, and which columns it passed over."""

from dataclasses import replace

import numpy as np

from brierkit.data import Note
from brierkit.errors import listing, quote
from brierkit.readers.filters import passing_rows
from brierkit.readers.infer import evidence, headers
from brierkit.readers.infer.columns import Column
from brierkit.readers.infer.evidence import Pair
from brierkit.readers.infer.forecasts import Forecast, are_opposed
from brierkit.readers.infer.headers import LIKELY, SURE, UNNAMED
from brierkit.readers.infer.pairs import unused_columns, verdict_of
from brierkit.readers.tables import Claim, fold

MOST_RIVALS = 5


def claim_of(pair: Pair) -> tuple[Claim | None, str | None]:
    """Return what `p` is the chance of, and the column that names its subject."""
    outcome = pair.outcome
    if not pair.forecast.is_binary or outcome.result is None:
        return None, None
    if outcome.team is not None:
        return Claim("{} wins", "{} won", "{} did not win", derived=True), outcome.team.name
    right = Claim("the pick {} is right", "it was right", "it was wrong", derived=True)
    if outcome.derivation == "equality" and outcome.pick is not None:
        return right, outcome.pick.name
    if outcome.derivation == "column" and verdict_of(pair) and pair.judges_pick:
        right = replace(right, derived=False, marked=True)
        if pair.picks:
            return right, pair.picks[0].name
        return replace(right, text="the answer is right"), None
    if outcome.derivation in ("bet", "class"):
        if outcome.label is None:
            return None, None
        return Claim(f"the answer is {quote(outcome.label)}", "it was", "it was not", True), None
    in_a_column = outcome.elsewhere or outcome.source[0] in pair.sample.frame
    if not in_a_column:
        text = outcome.label or outcome.source[0]
        marked = judges_prediction(pair)
        return Claim(text, "that came true", "that was not so", derived=True, marked=marked), None
    return None, None


def judges_prediction(pair: Pair) -> bool:
    """Say whether the outcome is the user's own expression about a predicted label."""
    return any(
        column.says(headers.PREDICTED) and not column.is_fractions
        for expression in pair.sample.expressions
        if (expression.text,) == pair.outcome.source
        for column in map(pair.sample.__getitem__, expression.columns)
    )


def rival_notes(pair: Pair, reference: str | None) -> list[Note]:
    """Name the other columns that could have been `p` or the outcome."""
    forecast, sample = pair.forecast, pair.sample
    if forecast.shape == "forecasters":
        passed_over = _passed_over(pair, reference)
        return passed_over if forecast.given else [*_without_chances(pair), *passed_over]
    if forecast.shape != "single" or not forecast.is_binary:
        return []
    unused = [c for c in unused_columns(pair) if fold(c.name) != fold(reference or "")]
    notes = []
    if rivals := [column for column in unused if _could_be_p(column, pair)]:
        scores = ", ".join(_rival_score(pair, column) for column in rivals[:MOST_RIVALS])
        more = f" and {len(rivals) - MOST_RIVALS} more" if len(rivals) > MOST_RIVALS else ""
        rows = "all rows" if sample.is_whole else "a sample of the rows"
        text = f"{quote(forecast.first.name)} is scored, and not {scores}{more}."
        if not np.isnan(pair.happened).all():
            text += f" Any scores here are plain means over {rows}."
        notes.append(Note("rival_column", f"{text} Choose with --col p=COLUMN."))
    if pair.outcome.derivation == "column" and "outcome" not in sample.given:
        results = [c for c in unused if c.rank("outcome") <= SURE and c.is_yes_no]
        if names := [c.name for c in results if evidence.agree(c.answers, pair.happened) is False]:
            text = f"The outcome is {quote(pair.result.name)}, and not {listing(names)}."
            notes.append(Note("rival_outcome", f"{text} Choose with --col outcome=COLUMN."))
    return notes


def _without_chances(pair: Pair) -> list[Note]:
    """Name the columns that are headed like the forecasters', and hold no chance to score."""
    shared, longest = pair.forecast.words, max(len(c.words) for c in pair.forecast.columns)
    alike = [c for c in unused_columns(pair) if shared and shared < c.words]
    names = [c.name for c in alike if len(c.words) <= longest and not len(c.filled)]
    if not names:
        return []
    return [Note("no_chances", f"Not scored, for want of any probability: {listing(names)}.")]


def _passed_over(pair: Pair, reference: str | None) -> list[Note]:
    """Name the columns that may be more people, such as one who says only 0 and 1."""
    if pair.forecast.rank < UNNAMED:
        return []
    other = headers.STATISTIC | headers.IDENTIFIER | headers.PERIOD
    names = [
        column.name
        for column in unused_columns(pair)
        if column.is_numeric
        and column.could_be_chances
        and not (column.counts_rows or column.says(other) or column.rank("outcome") < UNNAMED)
        and fold(column.name) != fold(reference or "")
    ]
    if not names:
        return []
    text = (
        f"Not scored, though they could be forecasters: {listing(names)}. To score them, put all "
        "columns in one unit and list them: --col p=A,B,C --wide forecasters."
    )
    return [Note("rival_column", text)]


def _could_be_p(column: Column, pair: Pair) -> bool:
    """Say whether a column holds other chances of the same thing as the one that is scored."""
    chosen = pair.forecast.first
    if chosen.name not in pair.sample.frame:
        return False  # the user's own expression has no rival
    if column.rank("p") <= LIKELY:
        holds_chances = column.could_be_chances
    else:
        holds_chances = column.is_fractions and pair.forecast.rank > LIKELY
    if not holds_chances or column.is_calls or column.is_yes_no or column.says(headers.STATISTIC):
        return False
    return not are_opposed(chosen, column) and not evidence.agree(column.chances, chosen.chances)


def _rival_score(pair: Pair, column: Column) -> str:
    """Name a rival, with the plain Brier score that it would get if that means the same."""
    rival = Pair(pair.sample, Forecast("single", (column,)), pair.outcome)
    errors = rival.errors[passing_rows(pair.sample.frame, pair.sample.options.where)]
    about_the_same = column.says(headers.CONFIDENCE) == pair.forecast.is_confidence
    if np.isnan(errors).all() or not about_the_same:
        return quote(column.name)
    return f"{quote(column.name)} (Brier {np.nanmean(errors**2):.4g})"
