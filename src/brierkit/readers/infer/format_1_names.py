"""The headers that named each role under format 1. Stored plans rely on them, so they are fixed."""

import re
import unicodedata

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
        "author, name, your name, member",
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
        "y score, proba, pred, predicted, estimate, certainty, my probability, your probability, "
        "predicted probability, forecast probability, my prob, my credence, "
        "wahrscheinlichkeit, kans, probabilite, probabilidad, probabilidade, probabilita",
        "* probability *, * prob *, * credence *, * confidence *, * likelihood *, * chance *, "
        "* proba *, p *, * p, my forecast, my prediction, my estimate, probwin, winprob, "
        "how sure *",
        "price, yes price, last price, percent, percentage, pct, odds, value",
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
    "outcome": (
        "resolution, result, happened, did it happen, occurred, came true, did it come true, "
        "actual, observed, obs, observation, truth, ground truth, y true, y, resolved to, "
        "resolved as, actual outcome, actual result, final outcome, outcome index, winner, "
        "ergebnis, eingetreten, uitkomst, resultat, resultado, risultato, esito",
        "correct, right, was i right, was correct, is correct, verdict, label, true, true false, "
        "won, win, answer, correct answer, * outcome *, * happen *, * happened *, * result *, "
        "did *, * correct, right wrong, right or wrong",
        "resolved, status, target",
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
    "weight": ("question weight",),
    "cluster": ("cluster id",),
    "kind": (),
    "options": ("choices, option labels, labels",),
    "ordered": (),
    "status": ("q status, question status",),
}
_NOT_PROBABILITIES = {"log", "logit", "brier", "error", "interval", "value", "diff"}
_OF_NO = re.compile(r"(?i)(?<![^\W_])(no|not|false)(?![^\W_])|^[a-z]+[ _(]*0\)?$")

_EXACT: dict[str, dict[str, int]] = {}
_PATTERNS: list[tuple[re.Pattern[str], str, int]] = []
for _role, _ranks in _NAMES.items():
    for _rank, _names in enumerate((_role, *_ranks)):
        for _name in _names.split(", "):
            if "*" in _name:
                _pattern = _name.replace("* ", "(.+ )?").replace(" *", "( .+)?")
                _PATTERNS.append((re.compile(_pattern), _role, _rank))
            else:
                _EXACT.setdefault(_name.replace(" ", ""), {})[_role] = _rank
_EXACT["question"]["question"] = 2  # an id tells questions apart better than their wording does


def words(header: str) -> list[str]:
    """Return a header's words without a remark in brackets."""
    plain = re.sub(r"(?<=\w\w)\s*[(\[].*| \(column \d+\)", "", header[:200])
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", plain))
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower())


def ranks(header: str) -> dict[str, int]:
    """Return the roles that a header may name, and for each how surely: 0 is surest."""
    parts = words(header) or (["percent"] if "%" in header else [])
    if parts[:1] == ["unused"]:
        return {}
    found = dict(_EXACT.get("".join(parts), {}))
    for pattern, role, rank in _PATTERNS:
        if role == "p" and _NOT_PROBABILITIES.intersection(parts):
            continue
        if pattern.fullmatch(" ".join(parts)):
            found.setdefault(role, rank)
    if _OF_NO.search(header) and "yes" not in header.lower():
        found.pop("p", None)
    return found
