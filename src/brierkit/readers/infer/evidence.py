"""The evidence by which a forecast and an outcome are chosen, as a pair.

Each clue in `CLUES` gives points to the pairs that it holds for. The pair with the most points is
taken if it leads by `CLEAR_LEAD` and no clue doubts it. Otherwise the user is asked. No clue looks
at how well a pair scores. To teach the reader something, add a clue here or a word to `headers`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Floats
from brierkit.readers.expressions import Expression
from brierkit.readers.infer import headers, outcomes, picks
from brierkit.readers.infer.columns import Column, Sample
from brierkit.readers.infer.forecasts import Forecast, move_together
from brierkit.readers.infer.headers import EXACT, LIKELY, SURE, UNNAMED, VAGUE
from brierkit.readers.infer.outcomes import Outcome
from brierkit.runtime import cached_property

CLEAR_LEAD = 2
# Points for a header, by its rank in `headers`: the role's own name, then ever vaguer ones.
NAME_POINTS = {EXACT: 14, SURE: 8, LIKELY: 6, VAGUE: 3, UNNAMED: 0}
ROUNDING = 0.011  # between two figures that were each saved with two decimals


@dataclass(frozen=True)
class Pair:
    """A candidate for the forecasts with one for their outcome."""

    sample: Sample
    forecast: Forecast
    outcome: Outcome

    @cached_property
    def clues(self) -> list["Clue"]:
        binary = self.forecast.is_binary and self.outcome.result is not None
        return [clue for clue in CLUES if (binary or not clue.binary) and clue.holds(self)]

    @cached_property
    def name_points(self) -> int:
        result = self.outcome.result
        points = NAME_POINTS[self.forecast.rank] if self.forecast.columns else 0
        return points + (NAME_POINTS[result.rank("outcome")] if result else 0)

    @cached_property
    def points(self) -> int:
        return self.name_points + sum(clue.points for clue in self.clues)

    @property
    def doubts(self) -> list[str]:
        """Why the user should confirm it, unless they named both roles themselves."""
        named = self.forecast.given and self.sample.given.get("outcome") == self.outcome.source
        named &= not self.outcome.by_position
        if named and "side" in self.sample.given_anywhere:
            return []
        return [c.doubt for c in self.clues if c.doubt and (c.even_if_named or not named)]

    @property
    def result(self) -> Column:
        assert self.outcome.result is not None
        return self.outcome.result

    @cached_property
    def picks(self) -> list[Column]:
        """The picks in the same rows as the outcome."""
        if self.outcome.elsewhere:
            return [
                column for column in self.sample.free if picks.is_pick(column) and column.is_yes_no
            ]
        used = {*self.forecast.columns, self.outcome.result}
        free = [column for column in self.sample.free if column not in used]
        return outcomes.picks_for(self.result, free)

    @cached_property
    def judges_pick(self) -> bool:
        """Whether the outcome column, as it stands, says that the forecaster was right."""
        if (
            self.outcome.derivation not in ("column", "columns", "side")
            or not self.result.is_yes_no
        ):
            return False
        judged = any(outcomes.judges_pick(self.result, pick) for pick in self.picks)
        return judged or outcomes.is_verdict(self.result)

    @cached_property
    def happened(self) -> Floats:
        """In each sampled row, whether the thing that `p` is the chance of came about."""
        outcome = self.outcome
        if not self.forecast.is_binary or outcome.result is None or outcome.elsewhere:
            return np.full(len(self.sample), np.nan)
        answers = self._answers(outcome.source[0])
        if outcome.side is None or self.judges_pick:
            return answers
        return 1 - np.abs(answers - self._answers(outcome.side))

    @cached_property
    def errors(self) -> Floats:
        """Each sampled row's absolute error. Two pairs with the same errors score the same."""
        if not self.forecast.columns:
            return self.happened
        return np.abs(self.forecast.first.chances - self.happened)

    @cached_property
    def positions(self) -> Floats:
        """In each sampled row, the position of the option that came about."""
        outcome = self.outcome
        if outcome.derivation == "columns":
            marks = np.stack([self.sample[name].answers == 1 for name in outcome.source])
            return np.where(marks.any(axis=0), marks.argmax(axis=0), np.nan)
        if not outcome.labels:
            return self._column(outcome.source[0]).values
        places = {label: place for place, label in enumerate(outcome.labels)}
        return np.array([places.get(label, np.nan) for label in self.result.labels], np.float64)

    def _answers(self, source: str) -> Floats:
        return self._column(source).answers

    def _column(self, source: str) -> Column:
        if source in self.sample:
            return self.sample[source]
        frame = self.sample.frame
        return self.sample.profile(Expression.parse(source, frame).evaluate(frame))


def agree(one: Floats, other: Floats) -> bool | None:
    """Say whether two columns are equal wherever both are filled. None if that is nowhere."""
    gaps = np.abs(one - other)
    gaps = gaps[~np.isnan(gaps)]
    return bool((gaps <= ROUNDING).all()) if len(gaps) else None


# The forecasts


def is_a_hard_call(pair: Pair) -> bool:
    """A column named for `p` is empty, or holds calls or amounts, beside real probabilities."""
    forecast = pair.forecast
    if forecast.shape != "single" or forecast.given or forecast.first.is_fractions:
        return False
    column = forecast.first
    others = [other for other in pair.sample.free if other is not column]
    named = [c for c in others if c.rank("p") <= LIKELY and c.could_be_chances and not c.is_calls]
    if column.is_calls or column.is_empty:
        return bool(named) or any(other.is_fractions for other in others)
    if "odds" in column.words and column.largest > 1 and not pair.sample.options.unit:
        return any(other.is_fractions and not other.says(headers.STATISTIC) for other in others)
    may_be_an_amount = bool(column.words) and column.words <= headers.PREDICTED | {
        "estimate",
        "value",
        "y",
    }
    return may_be_an_amount and any(c.is_fractions and not c.says(headers.BENCHMARK) for c in named)


def is_mostly_blank(pair: Pair) -> bool:
    """Few of the rows with an outcome have it, while another column of fractions is filled."""
    forecast = pair.forecast
    if forecast.shape != "single" or forecast.given or forecast.rank <= SURE:
        return False
    resolved = ~np.isnan(pair.happened)
    ample = 4 * np.count_nonzero(~np.isnan(forecast.first.values[resolved]))
    if ample >= np.count_nonzero(resolved):
        return False
    others = [c for c in pair.sample.free if c.is_fractions and not c.says(headers.STATISTIC)]
    return any(np.count_nonzero(~np.isnan(c.values[resolved])) > ample for c in others)


def is_a_benchmark(pair: Pair) -> bool:
    """It is named as a market's or a crowd's chance."""
    return bool(pair.forecast.columns) and not pair.forecast.words.isdisjoint(headers.BENCHMARK)


def is_confidence_beside_a_probability(pair: Pair) -> bool:
    """Confidence is taken for the chance of an event, though another column is named for that."""
    if not pair.forecast.is_confidence or judges_a_pick(pair):
        return False
    others = [
        c for c in pair.sample.free if c.rank("p") <= LIKELY and not c.says(headers.CONFIDENCE)
    ]
    return any(
        c.could_be_chances and not c.is_calls and not c.says(headers.BENCHMARK) for c in others
    )


def scores_all_alike_columns(pair: Pair) -> bool:
    """Columns that are alike are scored side by side, rather than one of them."""
    return pair.forecast.shape == "forecasters"


def options_match_the_outcome(pair: Pair) -> bool:
    """Columns sum to 1, and the outcome names one of them."""
    if pair.forecast.shape != "options" or pair.outcome.result is None:
        return False
    outcome = pair.outcome
    return bool(outcome.labels) or outcome.derivation != "column" or pair.result.largest > 1


def is_unnamed_and_unsupported(pair: Pair) -> bool:
    """Nothing but its range, or the word "score", suggests that a column holds probabilities."""
    forecast = pair.forecast
    scores = forecast.rank == VAGUE and all(
        c.subject and "score" in c.words for c in forecast.columns
    )
    if (forecast.rank < UNNAMED and not scores) or forecast.given or not forecast.is_binary:
        return False
    if pair.outcome.result is not None and (names_agree(pair) or follows_a_call(pair)):
        return False
    in_percent = all(headers.says_percent(column.name) for column in forecast.columns)
    in_percent |= bool(pair.sample.options.unit) or move_together(forecast.columns)
    # Beside columns of fractions, one of 0, 0.5 and 1 is a forecaster like the rest.
    others = [column for column in forecast.columns if not column.is_fractions]
    in_fractions = len(others) < len(forecast.columns) and all(c.largest <= 1 for c in others)
    if not in_fractions and not in_percent:
        return True
    return any(column not in forecast.columns for column in pair.sample.measurements)


def leaves_out_other_options(pair: Pair) -> bool:
    """It is one of several columns that sum to 1, and no yes/no column is its outcome."""
    return pair.forecast.among_options and pair.outcome.derivation not in ("column", "scores")


# The outcome


def cannot_be_read(pair: Pair) -> bool:
    """A column named for the outcome holds something other than yes and no."""
    if pair.outcome.derivation != "column":
        return False
    return not pair.result.is_yes_no and bool(pair.result.classes)


def never_varies(pair: Pair) -> bool:
    """It is empty or the same in every row, while another column named for the outcome varies."""
    if pair.outcome.elsewhere or len(pair.result.classes) > 1 or len(pair.sample) < 2:
        return False
    return any(
        column.rank("outcome") <= LIKELY
        and column.is_yes_no
        and len(column.classes) > 1
        and not headers.is_verdict(column.name)
        for column in pair.sample.free
    )


def is_the_answer_given(pair: Pair) -> bool:
    """It is named "answer", beside a column that is named as the correct one."""
    if (
        pair.outcome.elsewhere
        or "answer" not in pair.result.words
        or not picks.is_pick(pair.result)
    ):
        return False
    return any("answer" in c.words and c.says(headers.TRUTH) for c in pair.sample.free)


def only_marks_rows_as_resolved(pair: Pair) -> bool:
    """A column "Resolved" says yes exactly where another column has an answer."""
    if not headers.is_resolved_flag(pair.result.name) or pair.outcome.elsewhere:
        return False
    resolved = pair.result.answers == 1
    others = [c for c in pair.sample.free if c is not pair.result and c.is_yes_no]
    return any((np.isfinite(column.answers) == resolved).all() for column in others)


def may_name_the_contract(pair: Pair) -> bool:
    """It is called "outcome", and another column says how each market was settled."""
    if pair.outcome.elsewhere or "outcome" in pair.sample.given:
        return False
    return any(outcomes.may_name_contract(pair.result, other) for other in pair.sample.free)


def may_be_of_the_contract(pair: Pair) -> bool:
    """A column "outcome" names a contract of yes or no in each row, and `p` may be its chance."""
    if "side" in pair.sample.given_anywhere:
        return False
    return outcomes.contract_beside(pair.outcome, pair.sample.free) is not None


def is_an_unnamed_flag(pair: Pair) -> bool:
    """Nothing but its yeses and noes suggests that a column is the outcome."""
    outcome = pair.outcome
    if outcome.elsewhere or pair.result.rank("outcome") < UNNAMED or "outcome" in pair.sample.given:
        return False
    if outcome.derivation in ("scores", "columns") or outcomes.is_verdict(pair.result):
        return False
    if outcome.derivation == "equality" and judges_a_pick(pair):
        return False
    if names_agree(pair) or any(label in outcomes.WON_OR_LOST for label in pair.result.classes):
        return False
    others = [c for c in pair.sample.free if c is not pair.result and c not in pair.picks]
    # Only a table with nothing else in it leaves no doubt that it holds the outcome.
    unexplained = [c for c in others if not (c.is_fractions or _is_accounted_for(c))]
    return bool(unexplained) or pair.result.name.lower().startswith(("is_", "has_"))


def _is_accounted_for(column: Column) -> bool:
    roles = headers.ranks(column.name).keys() - {"outcome"}
    return bool(roles) or column.says(headers.IDENTIFIER) or headers.is_made_up(column.name)


def may_count_from_one(pair: Pair) -> bool:
    """The outcomes are numbers, and nothing shows which option has which."""
    return pair.outcome.by_position


def has_many_goalless_matches(pair: Pair) -> bool:
    """So many matches stand at 0-0 that they may not have been played."""
    if pair.outcome.derivation != "scores" or "status" in pair.sample.given:
        return False
    if any(column.rank("status") < UNNAMED for column in pair.sample.free):
        return False
    return outcomes.may_be_unplayed(pair.result, pair.sample.free)


def is_the_models_label(pair: Pair) -> bool:
    """The column "Label" is the pick, and the other column is the truth."""
    return pair.outcome.pick is not None and pair.outcome.pick.words == {"label"}


# The two together


def names_agree(pair: Pair) -> bool:
    """The headers say that `p` is the chance of this very outcome."""
    forecast, outcome = pair.forecast, pair.outcome
    free = pair.sample.free
    if outcome.derivation == "columns":
        return True
    of_a_winner = outcome.derivation == "scores" or outcome.team is not None
    if of_a_winner and not forecast.words.isdisjoint(headers.OTHER_EVENTS):
        return False
    if outcome.derivation == "scores":
        return bool(outcomes.side_of_forecast(forecast, pair.result, free))
    if outcome.derivation == "margin":
        has_threshold = any(word.isdigit() for word in forecast.words) and outcome.label is None
        return not (has_threshold or forecast.words.isdisjoint(headers.RISE | headers.FALL))
    if outcome.team is not None:
        assert outcome.pick is not None
        other = outcomes.counterpart(outcome.team, free)
        named = pair.result if outcome.derivation == "equality" else outcome.pick
        whole = other is not None and outcomes.names_winner(named, outcome.team, other)
        return whole and bool(outcomes.side_of_forecast(forecast, outcome.team, free))
    if outcome.derivation in ("class", "bet"):
        of_no = outcome.derivation == "class" and pair.result.is_yes_no
        named_label = outcome.label is not None and picks.names_label(forecast, outcome.label)
        return named_label or (of_no and outcomes.is_chance_of_no(forecast, pair.result))
    if outcome.derivation != "column" or names_disagree(pair):
        return False
    says_yes = "yes" in forecast.subject and not pair.judges_pick
    return says_yes or headers.share_a_word(forecast.subject, pair.result.subject - headers.WON)


def names_disagree(pair: Pair) -> bool:
    """`p` is named as the chance of no, or of another side than the outcome's."""
    forecast = pair.forecast
    if pair.outcome.derivation != "column" or not pair.result.is_yes_no:
        return False
    if pair.sample.expressions and pair.outcome.source == pair.sample.given.get("outcome"):
        return False  # the user has said what `p` is the chance of
    if all(headers.is_of_no(column.name) for column in forecast.columns):
        return not headers.is_of_no(pair.result.name)
    return headers.are_opposite(forecast.words, pair.result.words)


def singles_out_one_column(pair: Pair) -> bool:
    """The outcome is named after some of the side-by-side columns, and not the others."""
    if pair.forecast.shape != "forecasters" or pair.outcome.derivation == "columns":
        return False
    outcome = pair.outcome
    named = (outcome.team or outcome.pick or pair.result).subject - pair.forecast.subject
    if outcome.derivation == "class":
        named = frozenset(headers.all_words(outcome.label or "")) - pair.forecast.subject
    return any(named & (column.subject - headers.WON) for column in pair.forecast.columns)


def _threshold_labels(pair: Pair) -> set[str]:
    """Return the labels of the calls that are thresholds on `p`, with yes and no so spelled."""
    found = set()
    for pick in pair.picks:
        if picks.is_pick(pick) and (label := picks.threshold_label(pair.forecast, pick)):
            yes, no = picks.yes_and_no(pick)
            found.add({yes: "yes", no: "no"}.get(label, label))
    return found


def follows_a_call(pair: Pair) -> bool:
    """A call is a threshold on `p`, and says that `p` is the chance of this outcome."""
    outcome = pair.outcome
    if outcome.derivation == "class":
        return ("no" if pair.result.is_yes_no else outcome.label) in _threshold_labels(pair)
    if outcome.derivation == "bet":
        return (outcome.label or "yes") in _threshold_labels(pair) and outcome.team is None
    plain = outcome.derivation == "column" and not pair.judges_pick
    return plain and "yes" in _threshold_labels(pair)


def bets_on_the_edge(pair: Pair) -> bool:
    """The bet is on yes wherever `p` is over a price, so both are chances of yes."""
    pick, forecast = pair.outcome.pick, pair.forecast
    if pair.outcome.derivation != "bet" or pick is None or not picks.says_yes_or_no(pick):
        return False
    return picks.follows_the_edge(forecast, pick, pair.sample.free)


def contradicts_a_call(pair: Pair) -> bool:
    """A call is a threshold on `p`, and says that `p` is the chance of something else."""
    if pair.outcome.derivation != "column" or follows_a_call(pair):
        return False
    labels = _threshold_labels(pair)
    return bool(labels) if pair.judges_pick else "no" in labels


def is_a_usual_positive(pair: Pair) -> bool:
    """Of two labels, this is the one that a classifier's probability is of by convention."""
    label, classes = pair.outcome.label, set(pair.result.classes)
    if pair.outcome.derivation != "class" or label is None or len(classes) != 2:
        return False
    (other,) = classes - {label}
    denied = set(headers.all_words(other)) - set(headers.all_words(label))
    usual = (label, other) in (("1", "-1"), ("positive", "negative"), ("pos", "neg"))
    return not pair.result.is_yes_no and (usual or denied in ({"no"}, {"not"}, {"non"}))


def _names_a_team(pair: Pair) -> bool:
    """Say whether a column of `p` is named for one side of a match, as prob_a is for team_a."""
    free = pair.sample.free
    sided = [c for c in pair.forecast.columns[:10] if any(c.says(a | b) for a, b in headers.SIDES)]
    teams = [c for c in free if sided and not c.is_numeric and not picks.is_pick(c)]
    return any(
        outcomes.side_of_forecast(Forecast("single", (column,)), team, teams) is not None
        for column in sided
        for team in teams
    )


def judges_a_pick(pair: Pair) -> bool:
    """`p` is confidence in a pick, and the outcome is whether that pick was right."""
    forecast, outcome = pair.forecast, pair.outcome
    if _names_a_team(pair):
        return False
    if outcome.derivation in ("side", "equality"):
        assert outcome.pick is not None
        named = picks.is_pick(outcome.pick) or outcome.pick.words == {"label"}
        clear = outcome.derivation == "equality" or picks.says_yes_or_no(outcome.pick)
        return named and clear and picks.is_confidence_in(forecast, outcome.pick)
    if not pair.judges_pick or any(picks.yes_and_no(pick)[1] for pick in pair.picks):
        return False  # beside a pick of yes or no, that is the reading with a side
    if not pair.picks:
        return forecast.is_confidence
    return any(picks.is_confidence_in(forecast, pick) for pick in pair.picks)


def ignores_pick(pair: Pair) -> bool:
    """`p` is confidence in a pick, but is taken for the chance of one fixed answer."""
    outcome = pair.outcome
    if outcome.derivation not in ("column", "class", "bet") or judges_a_pick(pair):
        return False
    if "side" in pair.sample.given_anywhere or pair.sample.options.verdict == "happened":
        return False
    for pick in pair.picks:
        rival_answer = picks.yes_and_no(pick)[1] if pair.result.is_yes_no else picks.is_pick(pick)
        if pair.result.is_yes_no and outcomes.is_in_other_words(pair.forecast, pair.result, pick):
            return True
        repeats_result = pick.labels == pair.result.labels and not pick.says(headers.PREDICTED)
        if repeats_result and not pair.forecast.is_confidence:
            continue
        if rival_answer and picks.is_confidence_in(pair.forecast, pick):
            return True
    return False


def may_be_of_the_side_taken(pair: Pair) -> bool:
    """`p` is never under 50% in many bets on both sides, as the chance of one's side would be."""
    if (
        pair.outcome.derivation != "column"
        or pair.judges_pick
        or "side" in pair.sample.given_anywhere
    ):
        return False
    if (
        pair.outcome.elsewhere
        or not pair.forecast.never_under_half
        or len(pair.sample) < picks.TELLING_ROWS
    ):
        return False
    bets = [pick for pick in pair.picks if picks.is_bet(pick) and all(picks.yes_and_no(pick))]
    return any(
        picks.threshold_label(pair.forecast, bet) is None
        and not agree(bet.answers, pair.happened)
        and not picks.follows_the_edge(pair.forecast, bet, pair.sample.free)
        for bet in bets
    )


def outcome_grades_pick_but_p_does_not(pair: Pair) -> bool:
    """The outcome marks a pick column right or wrong, but `p` is the chance of a fixed answer."""
    if pair.outcome.derivation != "column" or not pair.judges_pick or pair.sample.options.verdict:
        return False
    two_way = [pick for pick in pair.picks if picks.yes_and_no(pick)[1]]
    named = [pick for pick in pair.picks if picks.names_one_answer(pair.forecast, pick)]
    return bool(two_way or named) and not judges_a_pick(pair)


def is_an_unexplained_derivation(pair: Pair) -> bool:
    """The outcome is derived, and nothing says that `p` is the chance of just that."""
    if pair.outcome.derivation in ("column", "columns") or may_be_of_the_contract(pair):
        return False
    explained = names_agree(pair) or follows_a_call(pair) or judges_a_pick(pair)
    return not (explained or is_a_usual_positive(pair) or bets_on_the_edge(pair))


def brier_column_agrees(pair: Pair) -> bool:
    """The sheet has each row's Brier score, and this pair gives it."""
    columns = [column for column in pair.sample.free if "brier" in column.words]
    return any(agree(column.values, pair.errors**2) for column in columns)


def verdict_column_agrees(pair: Pair) -> bool:
    """A column says which forecasts leaned the right way, as this pair has them."""
    if pair.judges_pick or pair.outcome.side or pair.forecast.never_under_half:
        return False
    leaned_right = np.where(np.abs(pair.errors - 0.5) > ROUNDING, pair.errors < 0.5, np.nan)
    verdicts = [c for c in pair.sample.free if c is not pair.result and c.is_verdict]
    return any(agree(column.answers, leaned_right) for column in verdicts)


def passes_over_the_result(pair: Pair) -> bool:
    """It is a verdict on no pick, beside a yes/no column that is named as the outcome."""
    if not pair.judges_pick or pair.picks:
        return False
    others = [column for column in pair.sample.free if column is not pair.result]
    return any(column.rank("outcome") <= SURE and column.is_yes_no for column in others)


def verdict_column_disagrees(pair: Pair) -> bool:
    """A column says which picks were right, and comparing the labels says otherwise."""
    if pair.outcome.derivation != "equality" or pair.outcome.team is not None:
        return False
    verdicts = [c for c in pair.sample.free if c.is_yes_no and outcomes.is_verdict(c)]
    return bool(verdicts) and not any(agree(c.answers, pair.happened) for c in verdicts)


def compares_labels(pair: Pair) -> bool:
    """The outcome comes from what happened. A column "correct" may be 0 before the match."""
    return pair.outcome.derivation in ("equality", "class") and not pair.result.is_yes_no


def is_roundabout(pair: Pair) -> bool:
    """The outcome is no rather than yes, or is worked back from whether a pick was right."""
    turned = pair.outcome.derivation == "class" and pair.result.is_yes_no
    return turned or (pair.outcome.derivation == "bet" and outcomes.is_verdict(pair.result))


@dataclass(frozen=True)
class Clue:
    holds: Callable[[Pair], bool]
    points: int
    doubt: str = ""  # why a pair that it holds for is not taken unasked
    even_if_named: bool = False  # the doubt stands though --col names both roles
    binary: bool = True  # it is only for chances of yes or no that have an outcome


CLUES = (
    Clue(is_a_hard_call, -12, binary=False),
    Clue(is_mostly_blank, -4, "the column named as the probability is mostly blank"),
    Clue(is_a_benchmark, -3, binary=False),
    Clue(is_confidence_beside_a_probability, -4),
    Clue(scores_all_alike_columns, +4, binary=False),
    Clue(options_match_the_outcome, +16, binary=False),
    Clue(is_unnamed_and_unsupported, -1, "no column is named as the probability", binary=False),
    Clue(leaves_out_other_options, -2, "the probability is one of several that sum to 1"),
    Clue(is_the_answer_given, -8),
    Clue(cannot_be_read, -14),
    Clue(never_varies, -14),
    Clue(only_marks_rows_as_resolved, -6),
    Clue(may_name_the_contract, -12, "the column 'outcome' may name each row's contract"),
    Clue(
        may_be_of_the_contract,
        0,
        "the probability may be that of the contract in the column 'outcome'",
        even_if_named=True,
    ),
    Clue(is_an_unnamed_flag, -1, "no column is named as the outcome"),
    Clue(
        may_count_from_one, 0, "the outcomes may number the options in several ways", binary=False
    ),
    Clue(has_many_goalless_matches, 0, "matches at 0-0 may not have been played", binary=False),
    Clue(is_the_models_label, +1),
    Clue(names_agree, +5),
    Clue(names_disagree, -8, "the probability seems to be of another outcome"),
    Clue(singles_out_one_column, -8, "the outcome seems to be that of only some columns"),
    Clue(follows_a_call, +4),
    Clue(bets_on_the_edge, +4),
    Clue(contradicts_a_call, -8, "the picks do not follow the probability"),
    Clue(is_a_usual_positive, +3),
    Clue(judges_a_pick, +4),
    Clue(
        ignores_pick,
        -8,
        "the probability seems to be confidence in each row's pick",
        even_if_named=True,
    ),
    Clue(may_be_of_the_side_taken, 0, "the probability may be that of the side taken"),
    Clue(outcome_grades_pick_but_p_does_not, -4, "the probability may not be that of the pick"),
    Clue(is_an_unexplained_derivation, -4, "the headers do not say what the probability is of"),
    Clue(brier_column_agrees, +6),
    Clue(verdict_column_agrees, +4),
    Clue(passes_over_the_result, -2),
    Clue(verdict_column_disagrees, -12),
    Clue(compares_labels, +2),
    Clue(is_roundabout, -2),
)
