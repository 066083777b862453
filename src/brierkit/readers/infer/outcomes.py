"""The ways in which a sheet could say what happened, for a given candidate for the forecasts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from brierkit.readers.expressions import column_sql, literal_sql
from brierkit.readers.infer import headers, picks
from brierkit.readers.infer.columns import MOST_CLASSES, Column, Sample
from brierkit.readers.infer.forecasts import Forecast
from brierkit.readers.infer.headers import LIKELY, SURE, UNNAMED
from brierkit.readers.parse import cells

MOST_RESULTS = 12
MOST_PICKS = 12
_NO_RESULT = headers.PREDICTED | headers.BET | headers.IDENTIFIER | headers.TRIAL | headers.POINTS
_SETTLED = frozenset({"resolved", "winning", "settled", "final", "actual", "true"})
WON_OR_LOST = (*cells.WINS, *cells.LOSSES)

Derivation = Literal[
    "column",  # a column says yes or no, an option or a number
    "columns",  # a column for each column of `p`
    "class",  # a column has the label that `p` is the chance of
    "equality",  # a true label is the predicted one, or the winner is a team
    "side",  # a column says yes or no, and `p` is confidence in a pick of yes or no
    "bet",  # a column says whether a pick won, and `p` is the chance of one answer
    "scores",  # one side's score is the higher
    "margin",  # a margin is over 0
    "absent",
]


@dataclass(frozen=True)
class Outcome:
    """A candidate for the outcome."""

    derivation: Derivation
    source: tuple[str, ...] = ()  # the role's columns, or an expression
    result: Column | None = None  # the column that tells what happened
    pick: Column | None = None
    label: str | None = None  # the class that `p` is the chance of, or a margin in words
    labels: tuple[str, ...] = ()  # what `result` calls each option
    by_position: bool = False  # those labels are a guess at how the options are numbered
    side: str | None = None  # the column or expression for the role `side`
    team: Column | None = None  # whose chance of winning `p` is
    elsewhere: bool = False  # `result` is in the questions table


def outcome_candidates(
    sample: Sample, forecast: Forecast, key: Column | None, optional: bool
) -> list[Outcome]:
    """List the candidates.

    `key` is the outcome column of a questions table. With `optional`, the sheet need not hold
    the outcome, so only a column named for it is taken.
    """
    given = sample.given.get("outcome")
    if given is not None and len(given) != 1:
        return [Outcome("columns" if given else "absent", given)]
    used = {column.name for column in forecast.columns}
    used.update(name for names in forecast.other_roles.values() for name in names)
    free = [column for column in sample.free if column.name not in used]
    if given:
        results = [sample[given[0]]]
    elif "outcome" in sample.given_anywhere:
        results = []
    else:
        results = _results(free, forecast, named_only=optional or not forecast.columns)
        results = [column for column in results if not _names_the_contract(column, key)]
    found = [o for result in results for o in _from_result(sample, forecast, result, free)]
    if not given and not optional and "outcome" not in sample.given_anywhere:
        found += _from_several(forecast, free)
    if not found and key is not None:
        found = _from_key(forecast, key)
    if forecast.is_binary and "side" not in sample.given_anywhere:
        found[:0] = [
            replace(outcome, derivation="side", pick=contract, side=contract.name)
            for outcome in found
            if outcome.derivation == "column" and (contract := contract_beside(outcome, free))
        ]
    return found or [Outcome("absent")]


def contract_beside(outcome: Outcome, others: Sequence[Column]) -> Column | None:
    """Find a column "outcome" that may name each row's contract, as markets' own tables do."""
    settled = outcome.result
    if settled is None:
        return None
    return next((c for c in others if may_name_contract(c, settled, outcome.elsewhere)), None)


def may_name_contract(column: Column, settled: Column, elsewhere: bool = False) -> bool:
    """Say whether "outcome" has a no, and differs from a column such as "resolved outcome"."""
    if column.words != {"outcome"} or "outcome" not in settled.words or not settled.says(_SETTLED):
        return False
    if not column.is_yes_no or not settled.is_yes_no or not (column.answers == 0).any():
        return False
    return elsewhere or bool((column.answers == 1 - settled.answers).any())


def _results(free: Sequence[Column], forecast: Forecast, named_only: bool) -> list[Column]:
    """Return the columns that may tell what happened, those named for it first."""
    named = [c for c in free if c.rank("outcome") < UNNAMED and _could_be_result(c)]
    named.sort(key=lambda column: column.rank("outcome"))
    if "probabilities" in forecast.other_roles:  # a list's outcome is a label or a position
        return [column for column in named if column.rank("outcome") <= LIKELY]
    if named_only:
        return [column for column in named if column.rank("outcome") <= SURE or column.is_yes_no]
    if named and named[0].rank("outcome") <= SURE and named[0].is_yes_no:
        return named[:MOST_RESULTS]
    unnamed = [
        column
        for column in free
        if column.rank("outcome") == UNNAMED
        and not column.says(_NO_RESULT)
        and _could_be_result(column)
        and (len(column.classes) > 1 or len(column.series) <= 2)
        and (column.is_yes_no or _has_named_class(forecast, column) or _is_predicted(column, free))
    ]
    unnamed.sort(key=lambda column: not headers.share_a_word(forecast.subject, column.subject))
    return (named + unnamed)[:MOST_RESULTS]


def _names_the_contract(column: Column, key: Column | None) -> bool:
    """Say whether a column is yes in every row, while the questions' outcomes vary.

    Markets call the answer that a price is for its "outcome".
    """
    if key is None or len(column.series) < picks.TELLING_ROWS:
        return False
    return bool((column.answers == 1).all() and (key.answers == 0).any())


def _could_be_result(column: Column) -> bool:
    if column.rank("outcome") <= SURE:
        return True
    return not (column.is_empty or column.is_fractions or column.is_lists)


def _is_predicted(column: Column, free: Sequence[Column]) -> bool:
    """Say whether a column of text has the labels that another column predicts."""
    if column.is_numeric or counterpart(column, free) is not None:
        return False
    predicted = [c for c in free if c.says(headers.PREDICTED) and picks.is_pick(c)]
    return any(set(pick.classes) <= set(column.classes) for pick in predicted[:MOST_PICKS])


def _has_named_class(forecast: Forecast, column: Column) -> bool:
    if forecast.shape == "options":
        return bool(option_labels(forecast, column))
    return not column.is_numeric and _named_class(forecast, column) is not None


def _from_result(
    sample: Sample, forecast: Forecast, result: Column, free: Sequence[Column]
) -> Iterator[Outcome]:
    """Yield the outcomes that one column gives, alone or against a pick."""
    given = "outcome" in sample.given
    is_options = forecast.shape == "options"
    labels = option_labels(forecast, result) if is_options and not sample.options.labels else ()
    if not labels and (numberings := _numberings(sample, forecast, result)):
        for numbers in numberings:
            labels = tuple(map(str, numbers))
            yield Outcome("column", (result.name,), result, labels=labels, by_position=True)
        return
    if is_options:
        if labels or given or result.rank("outcome") <= SURE or _holds_positions(forecast, result):
            yield Outcome("column", (result.name,), result, labels=labels)
        if not labels:
            yield from _winner_of_three(forecast, result, free)
        return
    is_listed = "probabilities" in forecast.other_roles
    if result.is_yes_no or given or is_listed or result.rank("outcome") <= SURE:
        yield Outcome("column", (result.name,), result)
    if not forecast.is_binary or result.name not in sample.frame:
        return
    options = sample.options
    if "side" in sample.given_anywhere and result.is_yes_no:
        return
    if (options.yes or options.no) and result.is_yes_no:
        return
    others = [column for column in free if column is not result]
    against_picks = [
        outcome
        for pick in picks_for(result, others)
        for outcome in _against_pick(sample, forecast, result, pick, others)
    ]
    # On equal evidence, a row's own team is a likelier subject than one team in every row.
    yield from (outcome for outcome in against_picks if outcome.team is not None)
    if not (given and forecast.given and result.is_yes_no):
        yield from _classes(forecast, result, others)
    yield from (outcome for outcome in against_picks if outcome.team is None)
    yield from _margins(forecast, result, others)


def _margins(forecast: Forecast, result: Column, others: Sequence[Column]) -> Iterator[Outcome]:
    """Yield the outcome that a number gives by being over 0, or over a bookmaker's line."""
    if not result.is_numeric or result.is_yes_no:
        return
    name = column_sql(result.name)
    away = headers.side(forecast.words, headers.SIDES[0]) == 1 and "away" not in result.words
    falls = away or not forecast.words.isdisjoint(headers.FALL)
    if result.says(headers.MARGIN) and (result.filled < 0).any():
        yield Outcome("margin", (f"{name} {'<' if falls else '>'} 0",), result)
    elif not forecast.words.isdisjoint({"over", "under"}):
        for line in (column for column in others if "line" in column.words and column.is_numeric):
            gap = (
                f"{column_sql(line.name)} - {name}"
                if falls
                else f"{name} - {column_sql(line.name)}"
            )
            claim = f"{result.name} is {'under' if falls else 'over'} {line.name}"
            # A result on the line comes to 0.5, which annuls the bet.
            yield Outcome("margin", (f"(sign({gap}) + 1) / 2",), result, label=claim)


def _numberings(sample: Sample, forecast: Forecast, result: Column) -> list[Sequence[int]]:
    """Return the ways in which whole numbers may stand for the options, if that is in doubt."""
    guessed = forecast.shape == "options" and not forecast.given and not sample.options.labels
    size = len(forecast.columns) if guessed else _list_size(sample, forecast)
    if size < 3 or not result.is_whole or (guessed and result.largest < 2):
        return []
    if result.filled.min() >= 1:
        return [range(1, size + 1), range(size)]
    shared = forecast.words if guessed else frozenset()
    results = tuple(headers.match_result(column.words - shared) for column in forecast.columns)
    return [(0, 1, 2), (2, 1, 0), (1, 0, 2)] if results == headers.MATCH_RESULTS else []


def _list_size(sample: Sample, forecast: Forecast) -> int:
    """Return how many chances each list has, if several rows leave their options unnamed."""
    named = sample.options.labels or any(column.rank("options") < UNNAMED for column in sample)
    if forecast.shape != "other" or "probabilities" not in forecast.other_roles:
        return 0
    column = sample[forecast.other_roles["probabilities"][0]]
    if named or len(sample) < 2 or column.series.dtype == pl.Struct:
        return 0
    if not column.series.dtype.is_nested() and any(label[0] == "{" for label in column.counts):
        return 0
    sizes = cells.number_lists(column.series).list.len().drop_nulls().unique()
    return int(sizes[0]) if len(sizes) == 1 else 0


def _classes(forecast: Forecast, result: Column, others: Sequence[Column]) -> Iterator[Outcome]:
    """Yield "the result is this label" for each label that `p` may be the chance of."""
    if result.is_yes_no:
        no = picks.yes_and_no(result)[1]
        calls = [column for column in others if picks.is_pick(column) and column.is_yes_no]
        opposed = any(picks.threshold_label(forecast, call) == no for call in calls[:MOST_PICKS])
        of_no = is_chance_of_no(forecast, result)
        labels = [no] if no is not None and (of_no or opposed) else []
    elif named := _named_class(forecast, result):
        labels = [named]
    else:
        labels = result.classes if _has_two_classes(result) else []
    for label in labels:
        text = f"{column_sql(result.name)} = {literal_sql(label)}"
        yield Outcome("class", (text,), result, label=label)


def is_chance_of_no(forecast: Forecast, result: Column) -> bool:
    """Say whether the header of `p` names no, or the opposite of what a yes/no column tells."""
    if all(headers.is_of_no(column.name) for column in forecast.columns):
        return True
    sides = [
        {headers.side(forecast.words, pair), headers.side(result.words, pair)}
        for pair in headers.OPPOSITES
    ]
    return {0, 1} in sides


def _has_two_classes(result: Column) -> bool:
    """Say whether a column has two labels, rather than yes or no and a mistake."""
    if len(result.classes) != 2:
        return False
    if result.is_whole:
        return min(result.counts[label] for label in result.classes) > 1
    return not np.isfinite(result.meanings).any()


def _named_class(forecast: Forecast, result: Column) -> str | None:
    """Return the label that the header of `p` names. In p_not_spam, that is not_spam, not spam."""
    # The 3 in p_3 may be a class, or as well a threshold on a count.
    if len(result.classes) > (2 if result.is_numeric else MOST_CLASSES):
        return None
    named = [label for label in result.classes if picks.names_label(forecast, label)]
    return max(named, key=len, default=None)


def picks_for(result: Column, others: Sequence[Column]) -> list[Column]:
    """Return the columns that a result could be compared with, or could be the verdict on."""
    if result.is_yes_no:
        found = [c for c in others if picks.is_pick(c) or _may_be_the_models(c, result)]
        found = [c for c in found if _is_filled_beside(c, result) and not _may_be_wording(c)]
    elif result.is_numeric:
        found = [column for column in others if picks.is_pick(column) and column.is_numeric]
    else:
        found = [column for column in others if not column.is_numeric and column.classes]
        found = [column for column in found if shares_labels(result, column)]
    return sorted(found, key=lambda column: not picks.is_pick(column))[:MOST_PICKS]


def _may_be_the_models(column: Column, result: Column) -> bool:
    """Say whether a column "Label" may be the model's, as it is beside a target."""
    return column.words == {"label"} and column.is_yes_no and "target" in result.words


def _may_be_wording(column: Column) -> bool:
    """Say whether a column such as "Prediction" may state each question, rather than answer it."""
    if column.rank("question") == UNNAMED or picks.says_yes_or_no(column) or is_two_way(column):
        return False
    return any(len(label) > 2 for label in column.classes)


def is_two_way(pick: Column) -> bool:
    return len(pick.classes) == 2 and pick.counts.total() >= picks.TELLING_ROWS


def is_in_other_words(forecast: Forecast, result: Column, pick: Column) -> bool:
    """Say whether a classifier names its two classes otherwise than its truth does."""
    truth = result.says(headers.TRUTH - {"correct", "right"})
    worded = pick.says(headers.PREDICTED) and is_two_way(pick) and not picks.says_yes_or_no(pick)
    return truth and worded and forecast.never_under_half and not judges_pick(result, pick)


def _is_filled_beside(pick: Column, result: Column) -> bool:
    """Say whether most rows with a result have a pick."""
    if len(pick.labels) != len(result.labels):
        return True
    filled = [bool(label) for label, given in zip(pick.labels, result.labels, strict=True) if given]
    # A row may have no bet, and then `p` can be no confidence in one.
    return (
        all(filled)
        if picks.is_bet(pick) and not judges_pick(result, pick)
        else 2 * sum(filled) >= len(filled)
    )


def shares_labels(result: Column, other: Column) -> bool:
    """Say whether two columns draw on the same labels."""
    pairs = [(a, b) for a, b in zip(result.labels, other.labels, strict=True) if a and b]
    if not pairs or result.is_numeric != other.is_numeric:
        return False
    common = set(result.classes) & set(other.classes)
    same = sum(a == b for a, b in pairs)
    return 2 * len(common) >= len(other.classes) or 10 * same >= len(pairs)


def judges_pick(result: Column, pick: Column) -> bool:
    """Say whether a yes/no column tells if the pick was right, rather than what happened."""
    if is_verdict(result):
        return True
    won = result.says(headers.WON | {"hit"}) and result.subject <= headers.WON | {"hit"}
    won |= any(label in WON_OR_LOST for label in result.classes)
    return won and (pick.says(headers.BET) or not pick.is_yes_no)


def is_verdict(result: Column) -> bool:
    """Say whether a column's header or its cells speak of right and wrong."""
    return headers.is_verdict(result.name) or not cells.VERDICTS.keys().isdisjoint(result.classes)


def _against_pick(
    sample: Sample, forecast: Forecast, result: Column, pick: Column, others: Sequence[Column]
) -> Iterator[Outcome]:
    """Yield the outcomes that come of comparing a result with a pick, or of its judging one."""
    if not result.is_yes_no:
        if shares_labels(result, pick):
            text = f"{column_sql(result.name)} = {column_sql(pick.name)}"
            team = None
            if (other := counterpart(pick, others)) is not None:
                team = pick
                if not result.is_numeric:
                    text = _wins_sql(result, pick, other, sample.is_whole)
            yield Outcome("equality", (text,), result, pick, team=team)
        return
    yes, no = picks.yes_and_no(pick)
    confident = picks.is_confidence_in(forecast, pick) or forecast.never_under_half
    if no is not None and confident:
        side = pick.name if pick.is_yes_no else picks.says_sql(pick, yes, no)
        yield Outcome("side", (result.name,), result, pick, side=side)
    if is_in_other_words(forecast, result, pick):
        for one in pick.classes:
            yield Outcome(
                "side", (result.name,), result, pick, side=picks.says_sql(pick, one, None)
            )
    if sample.options.verdict or not judges_pick(result, pick):
        return
    won = picks.says_sql(result, *picks.yes_and_no(result))
    label = picks.threshold_label(forecast, pick)
    label = next((one for one in pick.classes if picks.names_label(forecast, one)), label)
    if no is not None:
        yield Outcome("bet", (f"({picks.says_sql(pick, yes, no)}) = ({won})",), result, pick)
    elif label is not None and len(pick.classes) == 2:
        text = f"({picks.says_sql(pick, label, None)}) = ({won})"
        yield Outcome("bet", (text,), result, pick, label=label)
    for team in others:
        if side_of_forecast(forecast, team, others) and shares_labels(pick, team):
            text = f"({column_sql(pick.name)} = {column_sql(team.name)}) = ({won})"
            yield Outcome("bet", (text,), result, pick, team=team)


def counterpart(column: Column, others: Sequence[Column]) -> Column | None:
    """Return the column that is named alike for the other side, as away_team is to home_team."""
    for sides in headers.SIDES:
        if (side := headers.side(column.words, sides)) is not None:
            rest = column.words - sides[side]
            for other in others:
                opposite = headers.side(other.words, sides) == 1 - side
                if opposite and other.words - sides[1 - side] == rest:
                    return other
    return None


def side_of_forecast(forecast: Forecast, column: Column, others: Sequence[Column]) -> bool | None:
    """Say whether `p` is the chance of this column's side. None if the headers do not tell."""
    if (other := counterpart(column, others)) is None:
        return None
    for sides in headers.SIDES:
        own, opposite = (headers.side(one.words, sides) for one in (column, other))
        if own is not None and opposite == 1 - own:
            named = headers.side(forecast.words, sides)
            return None if named is None else named == own
    return None


def _from_several(forecast: Forecast, free: Sequence[Column]) -> Iterator[Outcome]:
    """Yield the outcomes that take two scores, or a column for each column of `p`."""
    if forecast.shape in ("options", "forecasters") and (paired := _paired(forecast, free)):
        yield Outcome("columns", tuple(column.name for column in paired), paired[0])
    scores = [column for column in free if _is_score(column)]
    for score in scores:
        other = counterpart(score, scores)
        if other is None:
            continue
        own, opposite = column_sql(score.name), column_sql(other.name)
        texts = []
        of_a_winner = forecast.is_binary and forecast.words.isdisjoint(headers.OTHER_EVENTS)
        if of_a_winner and side_of_forecast(forecast, score, scores) is not False:
            texts.append(f"{own} > {opposite}")
        if (order := _win_draw_loss(forecast, score, scores)) is not None:
            win, draw, loss = order
            texts.append(
                f"case sign({own} - {opposite}) when 1 then {win} when 0 then {draw} "
                f"when -1 then {loss} end"
            )
        if may_be_unplayed(score, scores):
            texts = [f"case when {own} + {opposite} > 0 then {text} end" for text in texts] + texts
        for text in texts:
            yield Outcome("scores", (text,), score, team=_team_beside(score, other, free))
        if order is not None:
            return


def may_be_unplayed(score: Column, others: Sequence[Column]) -> bool:
    """Say whether over a quarter of the matches stand at 0-0, which play seldom gives."""
    other = counterpart(score, others)
    goalless = 0 if other is None else np.count_nonzero((score.values == 0) & (other.values == 0))
    return bool(4 * goalless > len(score.filled))


def _is_score(column: Column) -> bool:
    if not column.says(headers.POINTS):
        return False
    guessed = column.says(headers.PREDICTED | headers.STATISTIC | {"adj", "half", "ht", "avg"})
    return column.is_whole and not guessed


def _team_beside(score: Column, other: Column, free: Sequence[Column]) -> Column | None:
    side = score.words - other.words
    names = [c for c in free if side <= c.words and c.words - side <= {"team", "name", "player"}]
    return next((column for column in names if not column.is_numeric), None)


def _win_draw_loss(
    forecast: Forecast, column: Column, others: Sequence[Column]
) -> tuple[int, int, int] | None:
    """Return the positions of the options that a column's side wins, draws and loses."""
    if forecast.shape != "options" or len(forecast.columns) != 3:
        return None
    places: dict[bool | None, int] = {}
    for place, option in enumerate(forecast.columns):
        side = side_of_forecast(Forecast("single", (option,)), column, others)
        if side is not None or option.says(headers.DRAW):
            places[side] = place
    return (places[True], places[None], places[False]) if len(places) == 3 else None


def _winner_of_three(
    forecast: Forecast, result: Column, free: Sequence[Column]
) -> Iterator[Outcome]:
    """Yield the outcome of a match that may be drawn, from the winner's name."""
    if result.is_numeric or len(forecast.columns) != 3:
        return
    for team in free:
        order, other = _win_draw_loss(forecast, team, free), counterpart(team, free)
        if order and other and team is not result and names_winner(result, team, other):
            draws = [label for label in result.classes if label in headers.DRAW]
            cases = [(column_sql(team.name), order[0]), (column_sql(other.name), order[2])]
            cases += [(literal_sql(label), order[1]) for label in draws]
            whens = " ".join(f"when {value} then '{place}'" for value, place in cases)
            winner = column_sql(result.name)
            yield Outcome("equality", (f"case {winner} {whens} else {winner} end",), result)
            return


def names_winner(result: Column, team: Column, other: Column) -> bool:
    """Say whether the results are their rows' teams or a draw, apart from a few mistakes."""
    return 4 * _strangers(result, team, other) <= result.counts.total()


def _strangers(result: Column, team: Column, other: Column) -> int:
    """Count the results that are neither of their row's teams, nor a draw."""
    classes = set(result.classes) - headers.DRAW
    rows = zip(result.labels, team.labels, other.labels, strict=True)
    return sum(winner not in teams for winner, *teams in rows if winner in classes)


def _wins_sql(result: Column, team: Column, other: Column, whole: bool) -> str:
    """Spell an expression that says whether a team is the winner.

    Unless the `whole` sheet was seen to name its teams rightly, it passes any other name on, to
    be reported rather than taken for a loss.
    """
    winner, own = column_sql(result.name), column_sql(team.name)
    if whole and not _strangers(result, team, other):
        return f"{winner} = {own}"
    losses = [
        column_sql(other.name),
        *(literal_sql(x) for x in result.classes if x in headers.DRAW),
    ]
    whens = " ".join(f"when {loss} then 'no'" for loss in losses)
    return f"case {winner} when {own} then 'yes' {whens} else {winner} end"


def _paired(forecast: Forecast, free: Sequence[Column]) -> list[Column]:
    """Return for each column of `p` the yes/no column that is named after it, if all have one."""
    if len(forecast.columns) > MOST_CLASSES:
        return []
    results = [c for c in free if not picks.is_pick(c) and c.subject and c.is_yes_no]
    paired = []
    for column in forecast.columns:
        own = column.subject - forecast.subject
        matches = [result for result in results if own and own <= result.subject]
        if not matches:
            return []
        paired.append(min(matches, key=lambda c: (c.rank("outcome"), len(c.subject))))
    return paired if len(set(paired)) == len(paired) else []


def option_labels(forecast: Forecast, result: Column) -> tuple[str, ...]:
    """Return what a column calls each option, if nearly all of its labels name one."""
    shared = forecast.words
    own = [tuple(w for w in headers.all_words(c.name) if w not in shared) for c in forecast.columns]
    by_words = {found: place for place, found in enumerate(own)}
    by_words |= {headers.all_words(c.name): place for place, c in enumerate(forecast.columns)}
    numbered = all(len(found) == 1 and found[0].isdigit() for found in own)
    by_result = {headers.match_result(found): place for place, found in enumerate(own)}
    if len(own) != 3 or by_result.keys() != set(headers.MATCH_RESULTS):
        by_result = {}
    if result.is_numeric and not numbered:
        return ()
    labels = [
        " ".join(found) or column.name for found, column in zip(own, forecast.columns, strict=True)
    ]
    matched: set[int] = set()
    for label in result.classes:
        found = headers.all_words(label)
        place = by_words.get(found, by_result.get(headers.match_result(found)))
        if (
            place is None
            and len(within := [n for n, some in enumerate(own) if set(found) <= set(some)]) == 1
        ):
            place = within[0]
        if place is not None and place not in matched and not label.startswith("-"):
            matched.add(place)
            labels[place] = label
        elif result.is_numeric:
            return ()
    # A few other labels are mistakes, which are reported.
    named = sum(result.counts[label] for label in labels)
    mostly = 3 * named >= 2 * sum(result.counts[label] for label in result.classes)
    return tuple(labels) if matched and mostly and len(set(labels)) == len(labels) else ()


def _holds_positions(forecast: Forecast, result: Column) -> bool:
    positions = np.arange(len(forecast.columns))
    return result.is_whole and bool(np.isin(result.filled, positions).all()) and result.largest > 1


def _from_key(forecast: Forecast, key: Column) -> list[Outcome]:
    """Return the outcome that a questions table gives, whose rows are not the sheet's."""
    if forecast.shape == "options":
        return [
            Outcome("column", (key.name,), key, labels=option_labels(forecast, key), elsewhere=True)
        ]
    if forecast.is_binary and not key.is_yes_no and (label := _named_class(forecast, key)):
        text = f"{column_sql(key.name)} = {literal_sql(label)}"
        return [Outcome("class", (text,), key, label=label, elsewhere=True)]
    return [Outcome("column", (key.name,), key, elsewhere=True)]
