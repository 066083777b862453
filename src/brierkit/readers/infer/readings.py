"""One sheet's reading: the best pair of forecast and outcome, and every other role with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from brierkit.data import Note
from brierkit.errors import BrierkitError, InputError, listing, quote
from brierkit.readers.expressions import Expression
from brierkit.readers.filters import passing_rows
from brierkit.readers.infer import evidence, headers, outcomes, picks
from brierkit.readers.infer.columns import Column, Sample
from brierkit.readers.infer.evidence import Pair
from brierkit.readers.infer.forecasts import Forecast, are_opposed, forecast_candidates
from brierkit.readers.infer.given import expressions_in
from brierkit.readers.infer.groups import Groups
from brierkit.readers.infer.headers import LIKELY, SURE, UNNAMED
from brierkit.readers.infer.keys import Keys
from brierkit.readers.infer.roles import (
    FORECAST_FACTS,
    QUESTION_DATES,
    QUESTION_FACTS,
    OptionalRoles,
    named_for,
    other_forecast_roles,
    surest,
)
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse.settle import UnsettledError
from brierkit.readers.tables import Claim, Roles, Sheet, fold

MOST_ALTERNATIVES = 6
PLAUSIBLE_GAP = 6  # in points, between the best pair and any other that is offered
MOST_RIVALS = 5
WIDE_ROLES = {"forecasters": "forecaster", "questions": "question", "times": "time"}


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


@dataclass(frozen=True)
class Context:
    """What the caller and the input's other tables say about a sheet of forecasts."""

    key: Column | None = None  # the outcome column of a questions table
    outcome_optional: bool = False  # another table has the outcomes, or none are needed
    joined: bool = False  # there is a table of questions
    reference: str | None = None  # a column to score against, which is no forecaster
    form: Sequence[Column] = field(default_factory=tuple)  # the columns that a key names
    # It is stored data, from `tidy` or under a plan that holds no reading. Its figures may not
    # change as inference improves, so its roles go by their names alone.
    by_names: bool = False


def ranked_pairs(sample: Sample, context: Context) -> list[Pair]:
    """Return every pair of a forecast and an outcome, the best supported first."""
    other_roles = other_forecast_roles(sample) or _option_named_by(context.key, sample)
    pairs = [
        Pair(sample, forecast, outcome)
        for forecast in forecast_candidates(sample, other_roles, context.reference, context.form)
        for outcome in outcomes.outcome_candidates(
            sample, forecast, context.key, context.outcome_optional
        )
    ]
    if context.by_names:
        plain = [p for p in pairs if p.outcome.derivation in ("column", "side", "absent")]
        plain = [p for p in plain if p.forecast.shape == "single" and p.forecast.rank < UNNAMED]
        if plain:
            return [max(plain, key=lambda pair: (pair.name_points, pair.points))]
    with_outcome = [pair for pair in pairs if pair.outcome.derivation != "absent"]
    return sorted(with_outcome or pairs, key=lambda pair: -pair.points)


def _option_named_by(key: Column | None, sample: Sample) -> Roles:
    """Return as the option the column of candidates whose names a key gives as the winners."""
    if key is None or key.is_yes_no or key.is_numeric or len(key.classes) < 2:
        return {}
    if "option" in sample.given_anywhere or len(sample.given.get("p", ())) > 1:
        return {}
    winners = set(key.classes)
    texts = [c for c in sample.free if not c.is_numeric and not picks.is_pick(c)]
    won = {c: sum(key.counts[name] for name in winners.intersection(c.classes)) for c in texts}
    found = [column for column, rows in won.items() if 3 * rows > key.counts.total()]
    return {"option": (found[0].name,)} if len(found) == 1 else {}


def choose_pair(sample: Sample, context: Context) -> Pair:
    """Return the clear pair. Raise `UnsettledError` with the alternatives if there is none."""
    pairs = ranked_pairs(sample, context)
    if not pairs:
        raise no_forecasts(sample)
    best = pairs[0]
    if best.outcome.derivation == "absent" and not context.outcome_optional:
        return best  # whose lack of an outcome is the error to report
    close = [pair for pair in pairs[1:] if best.points - pair.points < evidence.CLEAR_LEAD]
    rivals = [pair for pair in close if not _scores_alike(best, pair)]
    if not rivals and (context.by_names or not best.doubts):
        return best
    different: list[Pair] = []
    plausible = [pair for pair in pairs if best.points - pair.points <= PLAUSIBLE_GAP]
    for pair in plausible if best.doubts else [best, *rivals]:
        if len(different) < MOST_ALTERNATIVES and not any(
            _scores_alike(p, pair) for p in different
        ):
            different.append(pair)
    raise UnsettledError(
        f"{sample.sheet.name} can be read in more than one way: {_doubt(best, rivals)}. "
        "Say which columns to score with --col p=COLUMN and --col outcome=COLUMN.",
        alternatives=[options_for(pair) for pair in different],
    )


def _scores_alike(one: Pair, other: Pair) -> bool:
    """Say whether the first pair gives all the figures that the other would."""
    same_outcome = (one.outcome.source, one.outcome.side, one.outcome.labels) == (
        other.outcome.source,
        other.outcome.side,
        other.outcome.labels,
    )
    if same_outcome and set(other.forecast.columns) <= set(one.forecast.columns):
        return True
    if one.forecast.shape != other.forecast.shape:
        return False
    of_scores = one.outcome.derivation == other.outcome.derivation == "scores"
    if of_scores and one.result is other.result and one.forecast == other.forecast:
        return False  # they differ in which matches count
    if one.forecast.shape == "options":
        if one.forecast.columns != other.forecast.columns or one.outcome.elsewhere:
            return False
        return bool(evidence.agree(one.positions, other.positions))
    if same_outcome and one.forecast.columns and other.forecast.columns:
        return bool(evidence.agree(one.forecast.first.chances, other.forecast.first.chances))
    return bool(evidence.agree(one.errors, other.errors))


def _doubt(best: Pair, rivals: Sequence[Pair]) -> str:
    if best.doubts:
        return best.doubts[0]
    pairs = [best, *rivals]
    chances = dict.fromkeys(column.name for pair in pairs for column in pair.forecast.columns)
    if any(pair.forecast.columns != best.forecast.columns for pair in rivals):
        return f"more than one column could be p: {listing(list(chances))}"
    results = dict.fromkeys(", ".join(pair.outcome.source) for pair in pairs)
    return f"the outcome could be {listing(list(results))}"


def options_for(pair: Pair) -> Mapping[str, object]:
    """Return the reading options that choose a pair."""
    forecast, outcome, given = pair.forecast, pair.outcome, pair.sample.given
    columns = []
    options: dict[str, object] = {}
    if forecast.columns and "p" not in given:
        columns.append("p=" + ",".join(column.name for column in forecast.columns))
        if forecast.shape in WIDE_ROLES:
            options["wide"] = forecast.shape
    if outcome.source and given.get("outcome") != outcome.source:
        columns.append("outcome=" + ",".join(outcome.source))
    if outcome.side is not None:
        columns.append(f"side={outcome.side}")
    elif forecast.is_binary and outcome.derivation == "column":
        if pair.judges_pick and not pair.sample.options.verdict:
            options["verdict"] = "happened"
        elif evidence.ignores_pick(pair):
            columns.append("side=")
    if evidence.may_count_from_one(pair):
        options["options"] = ",".join(outcome.labels)
    return {"columns": tuple(columns), **options} if columns else options


def no_forecasts(sample: Sample) -> InputError:
    sheet = sample.sheet
    if sheet.frame.width < 2:
        return InputError(
            f"{sheet.name} is not a table with columns, and forecasts in prose cannot be read "
            "reliably. Put them in a table with the columns question, p and outcome."
        )
    outcome = ""
    if not any(column.rank("outcome") < UNNAMED for column in sample):
        outcome = ", and the outcome with --col outcome=COLUMN"
    return InputError(
        f"No column of {sheet.name} holds probabilities. Name it with --col p=COLUMN{outcome}. "
        f"The columns in its header row are {listing(sheet.frame.columns, 20)}."
    )


def unused_columns(pair: Pair) -> list[Column]:
    """Return the columns to which neither --col nor the pair gives a role."""
    taken = {name for names in _pair_roles(pair).values() for name in names}
    if pair.outcome.result and not pair.outcome.elsewhere:
        taken.add(pair.outcome.result.name)
    if pair.outcome.pick and pair.outcome.team is None:
        taken.add(pair.outcome.pick.name)
    return [column for column in pair.sample.free if column.name not in taken]


def _pair_roles(pair: Pair) -> Roles:
    forecast, outcome = pair.forecast, pair.outcome
    roles = {"p": tuple(column.name for column in forecast.columns), **forecast.other_roles}
    roles["outcome"] = () if outcome.elsewhere else outcome.source
    roles["side"] = pair.sample.given.get("side", (outcome.side,) if outcome.side else ())
    return {role: names for role, names in roles.items() if names}


def read_forecasts(pair: Pair, context: Context, question: tuple[str, ...] | None) -> Reading:
    """Complete a pair's reading. `question` is the key, if a questions table has fixed it."""
    sample, forecast, outcome = pair.sample, pair.forecast, pair.outcome
    wide = WIDE_ROLES.get(forecast.shape)
    free = unused_columns(pair)
    own_outcomes = _has_own_outcomes(pair)
    optional = OptionalRoles(sample, free, context.joined, context.by_names, _pair_roles(pair))
    # Beside a verdict, a list of options is only what the pick was made from.
    facts = [role for role in QUESTION_FACTS if not (role == "options" and forecast.is_binary)]
    optional.find([*QUESTION_DATES, *facts, *(role for role in FORECAST_FACTS if role != wide)])
    optional.find_quotes()
    optional.find_status(
        outcome.result if outcome.derivation == "column" and not outcome.elsewhere else None
    )
    if wide == "question" and "time" not in optional.roles:
        optional.take("time", [c for c in optional.free if not c.is_numeric and c.is_dates][:1])
    roles = {role: names for role, names in optional.roles.items() if names}
    expressions = expressions_in(roles | sample.given, sample.frame)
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
        roles["email"] = tuple(column.name for column in named_for("email", optional.free)[:1])
    notes = [*optional.notes, *keys.notes, *optional.unread_dates()]
    if not context.by_names:
        notes += _rivals(pair, context.reference)
    claim, subject = _claim(pair)
    return Reading(
        {role: names for role, names in roles.items() if names},
        expressions,
        wide,
        _verdict(pair),
        outcome.labels if forecast.shape == "options" else (),
        claim,
        subject,
        tuple(notes),
    )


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
    return picked or any(
        column.says(headers.PREDICTED) and not column.is_fractions
        for expression in pair.sample.expressions
        if (expression.text,) == outcome.source
        for column in map(pair.sample.__getitem__, expression.columns)
    )


def _verdict(pair: Pair) -> str | None:
    """Return what "right" means, where the pair shows it."""
    if not pair.forecast.is_binary or pair.outcome.result is None:
        return None
    if pair.outcome.derivation not in ("column", "columns", "side"):
        return "happened"
    if pair.outcome.side is not None:
        return "correct" if pair.judges_pick else None
    if pair.result.name not in pair.sample.frame and not pair.outcome.elsewhere:
        return "happened"  # the user's own expression
    # Without a pick, "Right" beside a confidence of 30% may still mean either thing.
    clear = bool(pair.picks) or "correct" in pair.result.words
    return "happened" if clear and evidence.judges_a_pick(pair) else None


def _claim(pair: Pair) -> tuple[Claim | None, str | None]:
    """Return what `p` is the chance of, and the column that names its subject."""
    outcome = pair.outcome
    if not pair.forecast.is_binary or outcome.result is None:
        return None, None
    if outcome.team is not None:
        return Claim("{} wins", "{} won", "{} did not win", derived=True), outcome.team.name
    right = Claim("the pick {} is right", "it was right", "it was wrong", derived=True)
    if outcome.derivation == "equality" and outcome.pick is not None:
        return right, outcome.pick.name
    if outcome.derivation == "column" and _verdict(pair) and pair.judges_pick:
        if pair.picks:
            return replace(right, derived=False), pair.picks[0].name
        return replace(right, text="the answer is right", derived=False), None
    if outcome.derivation in ("bet", "class"):
        if outcome.label is None:
            return None, None
        return Claim(f"the answer is {quote(outcome.label)}", "it was", "it was not", True), None
    in_a_column = outcome.elsewhere or outcome.source[0] in pair.sample.frame
    if not in_a_column:
        return Claim(
            outcome.label or outcome.source[0], "that came true", "that was not so", derived=True
        ), None
    return None, None


def _rivals(pair: Pair, reference: str | None) -> list[Note]:
    """Name the other columns that could have been `p` or the outcome."""
    forecast, sample = pair.forecast, pair.sample
    if forecast.shape != "single" or not forecast.is_binary:
        return []
    unused = [
        column for column in unused_columns(pair) if fold(column.name) != fold(reference or "")
    ]
    vaguest = LIKELY if forecast.rank <= LIKELY else UNNAMED
    chances = [
        column
        for column in unused
        if column.rank("p") <= vaguest
        and (column.is_fractions or (column.rank("p") <= LIKELY and column.could_be_chances))
        and not (column.is_calls or column.is_yes_no or column.says(headers.STATISTIC))
        and not are_opposed(forecast.first, column)
        and not evidence.agree(column.chances, forecast.first.chances)
    ]
    notes = []
    if chances:
        scores = ", ".join(_rival_score(pair, column) for column in chances[:MOST_RIVALS])
        more = f" and {len(chances) - MOST_RIVALS} more" if len(chances) > MOST_RIVALS else ""
        rows = "all rows" if len(sample) == sample.sheet.frame.height else "a sample of the rows"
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


def _rival_score(pair: Pair, column: Column) -> str:
    rival = Pair(pair.sample, Forecast("single", (column,)), pair.outcome)
    errors = rival.errors[passing_rows(pair.sample.frame, pair.sample.options.where)]
    about_the_same = column.says(headers.CONFIDENCE) == pair.forecast.is_confidence
    if np.isnan(errors).all() or not about_the_same:
        return quote(column.name)
    return f"{quote(column.name)} (Brier {np.nanmean(errors**2):.4g})"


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
        raise UnsettledError(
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
            roles = _pair_roles(pairs[0])
            roles = read_forecasts(pairs[0], Context(), None).roles
    except BrierkitError:
        pass
    return {role: ("," if role == "p" else "+").join(names) for role, names in roles.items()}
