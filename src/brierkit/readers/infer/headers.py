"""What a column's name suggests: its role, and whose chance or result it holds."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from brierkit.readers import limits

# For each role, names from the most telling to the least; its own name comes before them all.
# Names of one rank are equally plausible. A * stands for any other words.
_NAMES = {
    "question": (
        "question id, qid, q id, ifp id, market id, event id, question key, question number, "
        "question no, match id, game id, condition id, contract id",
        "question text, question title, question name, ticker, slug, market slug, "
        "market ticker, market name, market title, market question, question slug, "
        "frage, vraag, pregunta, pergunta, domanda",
        "prediction, claim, statement, event, title, proposition, forecast, hypothesis, q",
        "id, prediction id, market, contract, description, item, text, what, bet",
    ),
    "title": ("question, question text, question title, q text", "text, prediction, claim"),
    "forecaster": (
        "forecaster name, user name, username, model name",
        "forecaster id, user, user id, model, model id, predictor, participant, participant id, "
        "entrant, player, person, analyst, expert, respondent, who, agent, bookmaker",
        "author, name, your name, member, full name, llm, classifier, nickname",
        "email, email address, e mail",
    ),
    "time": (
        "timestamp, datetime, date time, forecast time, forecast timestamp, prediction time, "
        "forecast at, forecasted at, predicted at, made at, submitted at, as of, ts",
        "forecast date, prediction date, date made, made on, date predicted, predicted on, "
        "date of prediction, date of forecast, fcast date, submitted, made, created at, created, "
        "created time, date created, created on, created date, date added",
        "date, datum, fecha, day, when, t, updated at, time *, timestamp *",
    ),
    "until": ("withdrawn at, withdrawn, valid until, expires at",),
    "p": (
        "probability, prob, credence, confidence, forecast, prediction, likelihood, chance, "
        "p yes, prob yes, probability yes, yes probability, probability of yes, y prob, y pred, "
        "y score, proba, pred, predicted, estimate, certainty, conviction, "
        "my probability, your probability, "
        "predicted probability, forecast probability, my prob, my credence, "
        "wahrscheinlichkeit, kans, probabilite, probabilidad, probabilidade, probabilita",
        "* probability *, * prob *, * credence *, * confidence *, * likelihood *, * chance *, "
        "* proba *, * p *, my forecast, my prediction, my estimate, probwin, winprob, "
        "how sure *, * probabilities *, * probs *, * conf *, * certainty *, * phat *, y hat, "
        "prediction score, pred score, predicted score, risk score, * risk, pop",
        "price, yes price, last price, percent, percentage, pct, odds, value, score, "
        "* score, * prediction, * pred, * forecast, pred *, * percent",
    ),
    "option": ("answer option, option name, option label, choice",),
    "probabilities": ("probs, probability vector, distribution", "p, probability, forecast"),
    "side": (
        "prediction, predicted, pick, guess, answer, call, my answer, my prediction, my pick, "
        "forecast, yes no, y n, position",
    ),
    "quantile": ("quantile level",),
    "sample": ("sample id, draw, member",),
    "value": ("predicted, prediction, forecast",),
    "values": (),
    "levels": (),
    "bid": ("best bid, yes bid, bid price",),
    "ask": ("best ask, yes ask, ask price, offer",),
    "liquidity": (),
    "contract_prices": (),
    "outcome": (
        "resolution, result, happened, did it happen, occurred, came true, did it come true, "
        "actual, observed, obs, observation, truth, ground truth, y true, y, resolved to, "
        "resolved as, actual outcome, actual result, final outcome, outcome index, winner, "
        "ergebnis, eingetreten, uitkomst, resultat, resultado, risultato, esito",
        "correct, right, was i right, was correct, is correct, verdict, label, true, true false, "
        "won, win, answer, correct answer, * outcome *, * happen *, * happened *, * result *, "
        "did *, * correct, right wrong, right or wrong, target, true label, true class, "
        "actual label, actual class, actual winner, gold label, gold, gt, y test, y val, labels",
        "resolved, status, class, hit, success, actual *, * actual, true *, * true, gold *, "
        "correct *, * label *, * target *, * winner *, * won *, * win *, * wins *, * truth *, "
        "* resolution *, * observed *, y *, * hit, * yes",
    ),
    "opens": (
        "open time, open date, opens at, opened, opened at, open at, date start, start date, "
        "date opened, opening date",
        "open, start",
    ),
    "closes": (
        "close time, close date, closes at, close at, closing date, scheduled close time, "
        "scheduled close, date to close, deadline, resolve by, resolves by, due, due date",
        "close, end date, by, by when, end",
    ),
    "resolves": (
        "resolve time, resolve date, resolved at, resolves at, resolve at, resolved on, "
        "resolution date, resolution time, date resolved, resolved date, resolved time, "
        "actual resolve time, date closed, outcome date, settled at",
        "resolved, closed at, closed",
    ),
    "weight": ("question weight, sample weight",),
    "cluster": ("cluster id",),
    "kind": (),
    "record": (),
    "options": ("choices, option labels, labels",),
    "ordered": (),
    "status": ("q status, question status", "state, * status"),
    "email": (
        "email address, e mail",
        "your email *, your e mail *, what is your email *, email optional, email address optional",
    ),
    "first_name": ("given name, forename, your first name",),
    "surname": ("last name, family name, your last name, your surname",),
}
_NOT_PROBABILITIES = {"log", "brier", "error", "interval", "value", "diff"}
_OF_NO = re.compile(r"(?i)(?<![^\W_])(no|not|false|neg|negative)(?![^\W_])|^[a-z]+[ _(]*0\)?$")


def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that say what kind of thing a column holds, wherever they stand in its name.
CONFIDENCE = _vocabulary("confidence confident conf certainty conviction sure")
# A probability so named is likely to stand beside the forecast, for comparison.
BENCHMARK = _vocabulary("market crowd community consensus baseline base prior implied")
# Figures that may lie between 0 and 1 and are no forecast.
STATISTIC = _vocabulary(
    "brier loss logloss error err residual edge ev kelly stake size fee spread vig margin diff "
    "delta std sd se var variance entropy rank percentile threshold cutoff weight weights "
    "log lower upper low high min max ci accuracy acc auc f1 pnl profit roi return temperature "
    "latency cost seconds pit fraction ratio share importance improvement sensitivity"
)
PREDICTED = _vocabulary(
    "pred preds predicted prediction predictions predict proj projected forecast expected "
    "hat yhat guess guessed call chosen choice selected tip"
)
TRUTH = _vocabulary("true truth actual correct gold right real label target y gt reference")
BET = _vocabulary("pick picked side action bet position direction selection decision lean")
IDENTIFIER = _vocabulary("id idx index key number no nr num row unnamed uuid ticker slug fold")
PERIOD = _vocabulary("year season month week round date day cycle")
STARTED = _vocabulary("start started begin began opened")
POINTS = _vocabulary("score goals points pts runs")
TRIAL = _vocabulary("sample run seed trial repeat rep repetition replicate attempt")
# What one question may be put under, for the sake of comparison.
VARIANT = _vocabulary(
    "condition prompt variant method strategy approach config setting arm treatment temperature "
    "mode source provider system engine algorithm type"
)
# A result whose sign is the outcome, and the words for a chance that it is over or under 0.
MARGIN = _vocabulary("margin return change")
RISE = _vocabulary("win wins winprob probwin up over")
FALL = _vocabulary("down under")
WON = _vocabulary("win wins won")
# What a side may do in a match, other than win it.
OTHER_EVENTS = _vocabulary(
    "cover covers spread ats handicap over under total btts clean sheet first half lose loses "
    "loss scores goal goals corner corners card cards"
)
# The chance of one is no chance of the other.
OPPOSITES = (
    (_vocabulary("up rise over"), _vocabulary("down fall under")),
    (WON, _vocabulary("lose loses lost loss")),
    (_vocabulary("success succeed pass passed"), _vocabulary("fail failed failure")),
    (_vocabulary("survive survived survival alive"), _vocabulary("die died death dead mortality")),
)
DRAW = _vocabulary("draw tie tied drawn d x")
MATCH_RESULTS = ("home", "draw", "away")
# The two sides of a contest, as headers and cells call them.
SIDES = (
    (_vocabulary("home h"), _vocabulary("away visitor visiting road a")),
    (_vocabulary("1"), _vocabulary("2")),
    (_vocabulary("a"), _vocabulary("b")),
    (_vocabulary("red"), _vocabulary("blue")),
    (_vocabulary("white"), _vocabulary("black")),
)
# Words that do not say what a chance or a result is of.
_GENERAL = (
    CONFIDENCE
    | PREDICTED
    | _vocabulary(
        "p prob probs proba probability probabilities chance likelihood credence risk score pct "
        "percent model my your of the is did it was y actual true label class target outcome "
        "result resolution resolved correct observed final text numeric name column winner"
    )
)

# How surely a header names a role. `_NAMES` lists the last three for each role, and some vaguer.
EXACT, SURE, LIKELY, VAGUE = range(4)
UNNAMED = 9

UNUSED = "unused"  # a header that starts with this word has no role
ZONE = "brierkit_timezone"  # the column in which `tidy` keeps --timezone

_EXACT: dict[str, dict[str, int]] = {}
_PARTS: list[tuple[str, str, int]] = []
for _role, _ranks in _NAMES.items():
    for _rank, _names in enumerate((_role, *_ranks)):
        for _name in _names.split(", "):
            if "*" in _name:
                _PARTS.append((_name, _role, _rank))
            else:
                _EXACT.setdefault(_name.replace(" ", "").replace("_", ""), {})[_role] = _rank
# An id tells questions apart better than their wording does.
_EXACT["question"]["question"] = 2


@lru_cache(maxsize=limits.COLUMNS)
def all_words(text: str) -> tuple[str, ...]:
    """Return the words of a header or a label: "homeTeam_2" gives home, team, 2."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text[:200]))
    plain = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower()
    plain = re.sub(r"\b(home|away)(?=team|win|score|goals)|\b(prob)(?=tie|draw)", r"\g<0> ", plain)
    return tuple(re.findall(r"[^\W\d_]+|\d+", plain))


def words(header: str) -> list[str]:
    """Return a header's words without a remark in brackets: "myProb (%)" gives my, prob."""
    return list(all_words(re.sub(r"(?<=\w\w)\s*[(\[].*| \(column \d+\)", "", header[:200])))


def subject(header: str) -> frozenset[str]:
    """Return the words that say what a chance or a result is of: "p_home_elo" gives home, elo."""
    return frozenset() if is_made_up(header) else frozenset(all_words(header)) - _GENERAL


def side(found: Iterable[str], sides: tuple[frozenset[str], frozenset[str]]) -> int | None:
    """Return which of two sides these words name, if they name exactly one."""
    first, second = (not names.isdisjoint(found) for names in sides)
    return None if first == second else int(second)


def are_opposite(one: Iterable[str], other: Iterable[str]) -> bool:
    """Say whether two headers name the two sides of a contest, or a thing and its opposite."""
    return any({side(one, sides), side(other, sides)} == {0, 1} for sides in (*SIDES, *OPPOSITES))


def share_a_word(one: Iterable[str], other: Iterable[str]) -> bool:
    """Say whether two sets of words have one in common, taking "rain" and "rained" for the same."""
    stems = [{re.sub(r"(?<=\w{3})(ed|s|e)$", "", word) for word in some} for some in (one, other)]
    return not stems[0].isdisjoint(stems[1])


def match_result(found: Iterable[str]) -> str | None:
    """Return home, draw or away, if these words are one of the usual names for it."""
    named = set(found) - {"win", "wins", "team", "prob", "p"}
    if len(named) != 1:
        return None
    if named <= DRAW:
        return "draw"
    for sides in SIDES[:2]:
        if (place := side(named, sides)) is not None:
            return ("home", "away")[place]
    return None


@lru_cache(maxsize=limits.COLUMNS)
def ranks(header: str) -> dict[str, int]:
    """Return the roles that a header may name, and for each how surely: 0 is surest."""
    parts = words(header) or (["percent"] if "%" in header else [])
    if parts[:1] == [UNUSED]:
        return {}
    found = dict(_EXACT.get("".join(parts), {}))
    spaced = f" {' '.join(parts)} "
    for name, role, rank in _PARTS:
        part = name.strip("*") if name[0] == name[-1] else f" {name.strip('* ')} "
        starts, ends = name[0] != "*", name[-1] != "*"
        fits = (
            spaced.startswith(part) if starts else spaced.endswith(part) if ends else part in spaced
        )
        if fits and not (role == "p" and _NOT_PROBABILITIES.intersection(parts)):
            found.setdefault(role, rank)
    if is_of_no(header):
        found.pop("p", None)
    if found.get("outcome", 0) > 1 and PREDICTED.intersection(parts) and not is_verdict(header):
        del found["outcome"]  # such as predicted_label
    return found


def is_known(header: str) -> bool:
    return "".join(words(header)) in _EXACT


def is_made_up(header: str) -> bool:
    """Say whether the reader named a column, for want of a header."""
    return bool(re.fullmatch(r"column \d+|row name", header))


def is_of_no(header: str) -> bool:
    """Say whether it names the chance of no, as "Probability (No)" and "prob_0" do."""
    return bool(_OF_NO.search(header)) and "yes" not in header.lower()


def is_verdict(header: str) -> bool:
    """Say whether it tells that the forecast was right, rather than that the event happened."""
    parts = set(words(header))
    answers = {"answer", "option", "label", "letter", "choice", "index", "class"}
    return bool(parts & {"correct", "right", "verdict"}) and not parts & answers


def is_resolved_flag(header: str) -> bool:
    return "".join(words(header)) in ("resolved", "isresolved", "settled")


def says_percent(header: str) -> bool:
    return bool(re.search(r"%|percent|pct|0 ?[-–] ?100", header.lower()))
