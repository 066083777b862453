"""One sheet's whole reading: the chosen pair of forecast and outcome, with every other role."""

from collections.abc import Sequence
from dataclasses import dataclass

from brierkit.data import Note
from brierkit.errors import BrierkitError, listing
from brierkit.readers.expressions import Expression
from brierkit.readers.infer import headers
from brierkit.readers.infer.columns import Column, Sample
from brierkit.readers.infer.evidence import Pair
from brierkit.readers.infer.explanations import claim_of, judges_prediction, rival_notes
from brierkit.readers.infer.given import expressions_in
from brierkit.readers.infer.groups import Groups
from brierkit.readers.infer.headers import LIKELY, SURE
from brierkit.readers.infer.keys import Keys
from brierkit.readers.infer.pairs import (
    WIDE_ROLES,
    Context,
    pair_roles,
    ranked_pairs,
    unused_columns,
    verdict_of,
)
from brierkit.readers.infer.roles import (
    FORECAST_FACTS,
    QUESTION_DATES,
    QUESTION_FACTS,
    OptionalRoles,
    named_for,
    surest,
)
from brierkit.readers.options import AmbiguityError, ReadOptions
from brierkit.readers.tables import Claim, Roles, Sheet, fold


@dataclass(frozen=True)
class Reading:
    """A complete choice of roles and shape for one sheet. It can be pickled."""

    roles: Roles  # in which an expression's text stands for its column
    expressions: tuple[Expression, ...] = ()
    wide: str | None = None  # the role that the headers of several columns of `p` play
    verdict: str | None = None  # what "right" means, as --verdict says it
    aliases: tuple[str, ...] = ()  # what the outcome calls each option
    claim: Claim | None = None
    subject: str | None = None  # the column that the claim speaks of
    notes: tuple[Note, ...] = ()
    truth: str | None = None  # the column that the subject, a pick, is checked against


def read_forecasts(pair: Pair, context: Context, question: tuple[str, ...] | None) -> Reading:
    """Complete a pair's reading. `question` is the key, if a questions table has fixed it."""
    sample, forecast, outcome = pair.sample, pair.forecast, pair.outcome
    wide = WIDE_ROLES.get(forecast.shape)
    free = unused_columns(pair)
    own_outcomes = _has_own_outcomes(pair)
    optional = OptionalRoles(sample, free, context.joined, context.by_names, pair_roles(pair))
    # Beside a verdict, a list of options is only what the pick was made from.
    facts = [role for role in QUESTION_FACTS if not (role == "options" and forecast.is_binary)]
    dates = [role for role in QUESTION_DATES if wide != "question" or _is_for_all(role, sample)]
    optional.find([*dates, *facts, *(role for role in FORECAST_FACTS if role != wide)])
    optional.find_quotes()
    optional.find_status(
        outcome.result if outcome.derivation == "column" and not outcome.elsewhere else None
    )
    if wide == "question" and "time" not in optional.roles:
        # An entry is made when it is sent, and not when the form was opened.
        moments = [c for c in optional.free if not c.is_numeric and c.is_dates]
        optional.take("time", sorted(moments, key=lambda c: c.says(headers.STARTED))[:1])
    roles = {role: names for role, names in optional.roles.items() if names}
    # The outcome may be an expression about the column that --col gives as the outcome.
    expressions = expressions_in(sample.given | roles, sample.frame)
    in_rows = roles.keys() & {"option", "quantile", "sample"}
    keys = Keys(
        sample,
        Groups(sample, roles, expressions),
        optional.free,
        time=roles.get("time", ()),
        one_row_each=not (in_rows or context.by_names or wide == "time"),
        own_outcomes=own_outcomes,
        picked=own_outcomes and bool(pair.picks),
        binary=forecast.is_binary and outcome.side is None,
        has_ends=bool(roles.keys() & {"closes", "resolves"}),
    )
    keys.find(sample.given.get("question", question), wide)
    optional.free = [c for c in optional.free if not any(c.name in n for n in keys.roles.values())]
    roles |= {role: names for role, names in keys.roles.items() if names}
    if "forecaster" in roles and "forecaster" not in sample.given and not context.by_names:
        addresses = named_for("email", optional.free)
        if wide == "question":
            addresses += named_for("surname", optional.free)  # it tells namesakes apart too
        roles["email"] = tuple(column.name for column in addresses[:1])
    notes = [*optional.notes, *keys.notes, *optional.unread_dates()]
    if not context.by_names:
        notes += rival_notes(pair, context.reference)
    claim, subject = claim_of(pair)
    checked = outcome.derivation == "equality" and outcome.team is None
    return Reading(
        {role: names for role, names in roles.items() if names},
        expressions,
        wide,
        verdict_of(pair),
        outcome.labels if forecast.shape == "options" else (),
        claim,
        subject,
        tuple(notes),
        outcome.result.name if checked and outcome.result and not outcome.elsewhere else None,
    )


def _is_for_all(role: str, form: Sample) -> bool:
    """Say whether a form's date, such as "End date", is the questions' rather than each entry's."""
    return role in form.given or all(len(c.counts) < 2 for c in named_for(role, form.free))


def _has_own_outcomes(pair: Pair) -> bool:
    """Say whether the outcome is of each forecaster's own pick, rather than of the question."""
    outcome = pair.outcome
    if not pair.forecast.is_binary or outcome.result is None or outcome.side is not None:
        return False
    if "side" in pair.sample.given or pair.sample.options.verdict == "correct":
        return False
    if outcome.derivation == "equality":
        return outcome.team is None
    picked = pair.judges_pick and (pair.forecast.is_confidence or bool(pair.picks))
    return picked or judges_prediction(pair)


def read_questions(sample: Sample) -> Reading:
    """Return the reading of a table of questions. Its `question` is a guess until it is joined."""
    optional = OptionalRoles(sample, list(sample.free), joined=True)
    optional.find(["resolves"])
    if "resolves" not in optional.roles and "resolves" not in sample.given_anywhere:
        # A question's only date is the day on which it resolved.
        optional.take(
            "resolves", [c for c in optional.free if fold(c.name) == "date" and c.is_dates]
        )
    optional.find(["closes", "opens"])
    if "outcome" in sample.given_anywhere:
        optional.find(["outcome"])
    else:
        optional.take("outcome", _key_outcome(sample, optional.free))
    optional.find(QUESTION_FACTS)
    outcome = optional.roles.get("outcome", ())
    optional.find_status(sample[outcome[0]] if len(outcome) == 1 else None)
    if "question" in sample.given:
        optional.find(["question"])
    else:
        optional.take("question", named_for("question", optional.free)[:1])
    if optional.roles.get("question"):
        optional.find(["title"])
    roles = {role: names for role, names in optional.roles.items() if names}
    notes = (*optional.notes, *optional.unread_dates())
    return Reading(roles, expressions_in(roles, sample.frame), notes=notes)


def _key_outcome(sample: Sample, free: Sequence[Column]) -> list[Column]:
    """Return the outcome column of a questions table: one so named, or its only yes/no column."""
    suited = [c for c in free if c.rank("outcome") <= SURE or c.is_yes_no]
    flags = [c for c in suited if headers.is_resolved_flag(c.name)]
    answers = [c for c in suited if c not in flags]
    best = surest("outcome", answers) or [c for c in flags if len(answers) != 1] or answers
    if not best:
        best = [
            c for c in surest("outcome", free) if c.rank("outcome") == LIKELY and not c.is_numeric
        ]
    if len(best) > 1:
        raise AmbiguityError(
            f"In {sample.sheet.name}, more than one column could be outcome: "
            f"{listing([column.name for column in best])}. Choose with --col outcome=COLUMN.",
            alternatives=[{"columns": (f"outcome={column.name}",)} for column in best],
        )
    return best


def likely_roles(sheet: Sheet, options: ReadOptions) -> dict[str, str]:
    """Return the roles that a sheet most likely has, even where it cannot be read as it is."""
    roles: Roles = {}
    try:
        sample = Sample(sheet, options)
        if not (pairs := ranked_pairs(sample, Context())):
            roles = read_questions(sample).roles
        else:
            roles = pair_roles(pairs[0])
            roles = read_forecasts(pairs[0], Context(), None).roles
    except BrierkitError:
        pass
    return {role: ("," if role == "p" else "+").join(names) for role, names in roles.items()}
