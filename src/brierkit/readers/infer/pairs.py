"""Choosing the forecasts and their outcome together: the clear pair, or the ones to ask about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from brierkit.errors import InputError, listing
from brierkit.readers.infer import evidence, outcomes, picks
from brierkit.readers.infer.columns import Column, Sample
from brierkit.readers.infer.evidence import Pair
from brierkit.readers.infer.forecasts import forecast_candidates
from brierkit.readers.infer.headers import UNNAMED
from brierkit.readers.infer.roles import (
    other_forecast_roles,
)
from brierkit.readers.options import AmbiguityError
from brierkit.readers.tables import Roles

MOST_ALTERNATIVES = 6
PLAUSIBLE_GAP = 6  # in points, between the best pair and any other that is offered
SIDE_IN_DOUBT = (
    evidence.ignores_pick,
    evidence.may_be_of_the_side_taken,
    evidence.may_be_of_the_contract,
)
WIDE_ROLES = {"forecasters": "forecaster", "questions": "question", "times": "time"}


@dataclass(frozen=True)
class Context:
    """What the caller and the input's other tables say about a sheet of forecasts."""

    key: Column | None = None  # the outcome column of a questions table
    outcome_optional: bool = False  # another table has the outcomes, or none are needed
    joined: bool = False  # there is a table of questions
    reference: str | None = None  # a column to score against, which is no forecaster
    form: Sequence[Column] = field(default_factory=tuple)  # the columns that a key names
    # `tidy` wrote it. Its figures may not change as inference improves, so its roles go by their
    # names alone.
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
    """Return the clear pair. Raise `AmbiguityError` with the alternatives if there is none."""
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
    raise AmbiguityError(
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
    """Say in a clause why the best pair is not taken unasked."""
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
        elif any(holds(pair) for holds in SIDE_IN_DOUBT):
            columns.append("side=")
    if evidence.may_count_from_one(pair):
        options["options"] = ",".join(outcome.labels)
    return {"columns": tuple(columns), **options} if columns else options


def no_forecasts(sample: Sample) -> InputError:
    """Return the error for a sheet in which no column could hold the forecasts."""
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
    taken = {name for names in pair_roles(pair).values() for name in names}
    if pair.outcome.result and not pair.outcome.elsewhere:
        taken.add(pair.outcome.result.name)
    if pair.outcome.pick and pair.outcome.team is None:
        taken.add(pair.outcome.pick.name)
    return [column for column in pair.sample.free if column.name not in taken]


def pair_roles(pair: Pair) -> Roles:
    """Return the roles that a pair fills in its own sheet."""
    forecast, outcome = pair.forecast, pair.outcome
    roles = {"p": tuple(column.name for column in forecast.columns), **forecast.other_roles}
    roles["outcome"] = () if outcome.elsewhere else outcome.source
    roles["side"] = pair.sample.given.get("side", (outcome.side,) if outcome.side else ())
    return {role: names for role, names in roles.items() if names}


def verdict_of(pair: Pair) -> str | None:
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
