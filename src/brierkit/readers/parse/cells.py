"""Parse numbers, probabilities, lists and outcome words as people type them."""

import json
import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats, joined
from brierkit.errors import UsageError, quote
from brierkit.readers.options import ODDS_UNITS, ReadOptions
from brierkit.readers.tables import as_text, distinct, fold

BLANKS = frozenset(
    ["", "-", "--", "–", "—", "?", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"]
)

EITHER = ",."  # as a decimal mark: for numbers too small to have thousands

# How a cell was spelled: 0.7; with its own unit, 70%; as a bound, >99%; or as no number.
BARE, MARKED, BOUND, BAD = range(4)

# What an outcome means, beside 1, 0, a position or a number.
UNRESOLVED, ANNULLED, UNKNOWN = math.nan, math.inf, -math.inf
VERDICTS = {"right": 1.0, "correct": 1.0, "wrong": 0.0, "incorrect": 0.0}
WINS, LOSSES = ["win", "won", "w", "hit"], ["lose", "loss", "lost", "l", "miss"]
OPEN = ["open", "pending", "unresolved", "not yet", "ongoing", "active", "waiting", "in progress"]
OPEN += [
    "scheduled",
    "no data",
    "no_data",
    "preview",
    "upcoming",
    "not started",
    "live",
    "unplayed",
]
VOID = ["void", "voided", "ambiguous", "annulled", "cancelled", "canceled", "cancel", "invalid"]
VOID += ["postponed", "abandoned", "mkt"]  # MKT: a market that resolved to a probability
_YES = (
    "yes,y,true,t,happened,occurred,success,yep,yup,resolved yes,✓,✔,✅,☑,√,👍,🟢,🟩,"
    "ja,wahr,waar,oui,vrai,sí,sì,si,verdadero,vero,sim,verdadeiro,tak,да"
)
_NO = (
    "no,n,false,f,did not happen,didn't happen,not happened,failure,nope,resolved no,"
    "✗,✘,❌,✕,✖,×,☒,❎,👎,🔴,🟥,nein,falsch,nee,onwaar,non,faux,falso,não,nie,нет"
)
WORDS = {
    **dict.fromkeys([*_YES.split(","), *WINS], 1.0),
    **dict.fromkeys([*_NO.split(","), *LOSSES], 0.0),
    **dict.fromkeys([*BLANKS, *OPEN, "tbd", "tba", "unknown", *"🟡🟨⏳⌛❓❔"], UNRESOLVED),
    **dict.fromkeys([*VOID, "tie", "tied", "draw", "push"], ANNULLED),
    **VERDICTS,
}

_PLAIN = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {ord("−"): ord("-")}
_SWAP_MARKS = str.maketrans(",.", ".,")
_DIGITS = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_NUMBER = re.compile(
    rf"(?P<bound>[<>]=?|[≤≥])?[~≈]?(?P<lead>[$€£%])?(?P<digits>{_DIGITS})"
    r"(?P<mark>%|percent|pct|¢|c|[$€£])?",
    re.ASCII,
)
_RATIO = re.compile(r"(\d+(?:\.\d+)?)(:|/|-|to|in)(\d+(?:\.\d+)?)", re.ASCII)
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_GROUPED = re.compile(r"\D*[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?\D*")

# A small m or b is left out, as it may be metres, minutes or bytes.
MAGNITUDES = {
    **dict.fromkeys(["k", "K", "thousand"], 1e3),
    **dict.fromkeys(["M", "mn", "million"], 1e6),
    **dict.fromkeys(["B", "bn", "billion"], 1e9),
    "trillion": 1e12,
}
_MAGNITUDE = rf"^(.*\d)\s*({'|'.join(MAGNITUDES)})\s*$"


@dataclass(frozen=True)
class Numbers:
    """A parsed column of numbers."""

    values: Floats  # NaN where blank or bad
    spelling: np.ndarray  # BARE, MARKED (it carried its own unit), BOUND or BAD

    @property
    def bad(self) -> Flags:
        return np.asarray(self.spelling == BAD)


def number(text: str, decimal: str | None = EITHER, unit: str | None = None) -> tuple[float, int]:
    """Parse one cell into its value and spelling. A percentage comes as a fraction.

    `decimal` says what "1,234" is: "," for a decimal comma, "." for thousands, None if unknown.
    """
    text = _SPACED_THOUSANDS.sub("", text.translate(_PLAIN)).casefold()
    if len(text) > 400 or re.search(r"\d\s+\d", text):
        return math.nan, BAD
    if (text := "".join(text.split())) in BLANKS:
        return math.nan, BARE
    if decimal == "," and _GROUPED.fullmatch(swapped := text.translate(_SWAP_MARKS)):
        text = swapped.replace(",", "")
    elif decimal != EITHER and _GROUPED.fullmatch(text):
        if decimal == "." or "." in text or text.count(",") > 1:
            text = text.replace(",", "")
        elif decimal is None:
            return math.nan, BAD
    text = text.replace(",", ".")
    if found := _NUMBER.fullmatch(text):
        value, mark = float(found["digits"]), found["mark"] or found["lead"]
        if not math.isfinite(value):
            return math.nan, BAD
        if mark is None:
            return value, BARE if found["bound"] is None else -BOUND
        return value if mark in "$€£" else value / 100, BOUND if found["bound"] else MARKED
    if unit == "fractional-odds" and text in ("evens", "evs", "even"):
        return 1.0, BARE
    if (found := _RATIO.fullmatch(text)) and (below := float(found[3])):
        above, sign = float(found[1]), found[2]
        if unit == "fractional-odds":
            return above / below, BARE
        if sign == ":" and unit not in ODDS_UNITS:
            return above / (above + below), MARKED
        if sign == "in":
            return above / below, MARKED
        if sign == "/" and unit in (None, "fraction"):  # bare, so that 5/2 asks for a unit
            return above / below, BARE
    return math.nan, BAD


def numbers(column: pl.Series, decimal: str | None = EITHER, unit: str | None = None) -> Numbers:
    """Parse a column of numbers: by a plain cast where possible, and the rest by `number`."""
    spelling = np.zeros(len(column), np.int8)
    if column.dtype == pl.Float32:  # 0.7 is meant, not 0.699999988
        column = column.cast(pl.String)
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        values = column.cast(pl.Float64).to_numpy()
    else:
        text = as_text(column)
        plain = text.to_frame().select(pl.first().cast(pl.Float64, strict=False)).to_series()
        if decimal == ",":
            plain = plain.set(text.str.contains(".", literal=True).fill_null(False), None)
        values = plain.to_numpy()
        if plain.null_count() > text.null_count():
            rest = (plain.is_null() & text.is_not_null()).arg_true().to_numpy()
            values = values.copy()
            formatted = text if len(rest) == len(text) else text.gather(rest)
            values[rest], spelling[rest] = _parse_formatted(formatted, decimal, unit)
    if (endless := np.isinf(values)).any():
        values, spelling[endless] = np.where(endless, np.nan, values), BAD
    return Numbers(values, spelling)


def amounts(column: pl.Series, decimal: str | None = EITHER) -> Numbers:
    """Parse a column of numbers, some of which may be written like 500k or 2 million."""
    read = numbers(column, decimal)
    if not read.bad.any():
        return read
    text = as_text(column)
    short, factor = numbers(text.str.extract(_MAGNITUDE, 1), decimal), magnitudes(text)
    found = (factor > 1) & ~short.bad
    return Numbers(
        # To a millionth, so that 1.1M and 1100k are one number.
        np.where(found, (short.values * factor).round(6), read.values),
        np.where(found, short.spelling, read.spelling),
    )


def magnitudes(column: pl.Series) -> Floats:
    """Return the factor that each cell ends in, such as 1000 for 500k, or else 1."""
    if column.dtype != pl.String:
        return np.ones(len(column))
    return column.str.extract(_MAGNITUDE, 2).replace_strict(MAGNITUDES, default=1.0).to_numpy()


def _parse_formatted(
    text: pl.Series, decimal: str | None, unit: str | None
) -> tuple[Floats, np.ndarray]:
    """Parse cells that no plain cast reads: percent signs and commas at once, then one by one."""
    simple = pl.first().str.strip_suffix("%")
    if decimal == ",":
        simple = pl.when(~simple.str.contains(".", literal=True)).then(simple)
    if decimal in (",", EITHER):
        simple = simple.str.replace(",", ".", literal=True)
    read = text.to_frame().select(
        values=simple.cast(pl.Float64, strict=False), marked=pl.first().str.ends_with("%")
    )
    values, marked = read["values"].to_numpy(), read["marked"].to_numpy()
    values = np.where(marked, values / 100, values)
    spelling = np.where(marked, np.int8(MARKED), np.int8(BARE))
    if len(rest := np.flatnonzero(np.isnan(values))):
        odd = text.gather(rest)
        codes, first = distinct(odd)
        parsed = np.array([number(cell, decimal, unit) for cell in odd.gather(first)])
        values[rest], spelling[rest] = parsed[codes, 0], parsed[codes, 1]
    return values, spelling


def is_bare(spelling: np.ndarray) -> Flags:
    """Mark the cells that carried no unit. A bare bound, such as >99, is spelled -BOUND."""
    return np.asarray(spelling <= BARE)


def probabilities(column: pl.Series, unit: str, decimal: str | None = EITHER) -> Numbers:
    """Parse a column of probabilities, with bare numbers in `unit`. Odds keep their margin."""
    if column.dtype == pl.Float64 and unit == "fraction":
        # Polars would join the chunks in memory that is slower to come by.
        plain = joined([chunk.to_numpy() for chunk in column.get_chunks()])
        if plain.min(initial=0) >= 0 and plain.max(initial=0) <= 1:
            return Numbers(plain, np.zeros(len(plain), np.int8))
    read = numbers(column, decimal if unit == "american-odds" else EITHER, unit)
    values, spelling = read.values, read.spelling
    if unit != "fraction":
        values = np.where(is_bare(spelling), _from_unit(values, unit), values)
    if (outside := (values < 0) | (values > 1)).any():
        # A sum such as 0.33 + 0.56 + 0.11 misses 1 in its last digit.
        wrong = outside & ((values < -1e-12) | (values > 1 + 1e-12))
        values, spelling[wrong] = np.where(wrong, np.nan, values.clip(0, 1)), BAD
    return Numbers(values, spelling)


def _from_unit(values: Floats, unit: str) -> Floats:
    """Convert bare numbers to probabilities. Impossible odds become -1."""
    if unit not in ODDS_UNITS:
        return values / 100
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if unit == "american-odds":
            profit = np.where(values > 0, values / 100, -100 / values)
            profit[np.abs(values) < 100] = 0
        else:
            profit = values - 1 if unit == "decimal-odds" else values
        return np.where(profit <= 0, -1.0, 1 / (1 + profit))


def number_lists(column: pl.Series) -> pl.Series:
    """Split text such as "[0.2, 0.8]" or "0,2; 0,8" into lists of unparsed cells."""
    if isinstance(column.dtype, pl.List):
        return column
    if isinstance(column.dtype, pl.Array):
        return column.arr.to_list()
    text = pl.first().str.strip_chars(" \t\r\n[](){}").str.replace_all("[\"']", "")
    separated = (
        pl.when(text.str.contains("[;|]"))
        .then(text.str.replace_all("|", ";", literal=True))
        .when(text.str.contains(",", literal=True))
        .then(text.str.replace_all(",", ";", literal=True))
        .when(~text.str.to_lowercase().is_in(list(BLANKS)))
        .then(text.str.replace_all(r"\s+", ";"))
    )
    return as_text(column).to_frame().select(separated.str.split(";")).to_series()


def label_lists(column: pl.Series) -> pl.Series:
    """Split text such as '["low", "high"]' or "low|high" into lists of labels."""
    if isinstance(column.dtype, pl.List | pl.Array) and not column.dtype.inner.is_nested():
        return column.cast(pl.List(pl.String))
    codes, first = distinct(column)
    lists = [_labels(text or "") for text in as_text(column.gather(first))]
    return pl.Series(column.name, lists, pl.List(pl.String)).gather(codes)


def _labels(text: str) -> list[str] | None:
    """Split one cell into labels: as JSON, or else at bars, semicolons or commas."""
    if fold(text) in BLANKS:
        return None
    try:
        if isinstance(items := json.loads(text), list):
            return [str(item).strip() for item in items]
    except (ValueError, RecursionError):
        pass
    separator = next((mark for mark in "|;" if mark in text), ",")
    return [item.strip(" '\"") for item in text.strip(" []").split(separator)]


def own_words(options: ReadOptions) -> dict[str, float]:
    """Return the meaning of each word given by --yes, --no and --annulled."""
    words: dict[str, float] = {}
    for given, means in ((options.yes, 1.0), (options.no, 0.0), (options.annulled, ANNULLED)):
        for word in given:
            if words.setdefault(word_key(word), means) != means:
                raise UsageError(f"{quote(word)} is given two meanings by --yes, --no, --annulled.")
    return words


def word_key(text: str) -> str:
    """Normalise an outcome or a label for comparison. 1, 1.0 and 1,00 are one word."""
    text = fold(unicodedata.normalize("NFKC", text).replace("\ufe0f", "").replace("’", "'"))
    text = text.removesuffix(".") or text
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text) if text.endswith("0") else text


def meaning(text: str | None, words: Mapping[str, float]) -> float:
    """Parse a yes/no outcome as 1, 0, `UNRESOLVED`, `ANNULLED` or `UNKNOWN`.

    `words` are the user's own, from `own_words`, and come first.
    """
    key = word_key(text or "")
    for spelled in (key, key.strip("*_.! ") or key):
        if (found := words.get(spelled, WORDS.get(spelled))) is not None:
            return found
    value, spelling = number(key)
    if spelling not in (BARE, MARKED) or ":" in key:
        return UNKNOWN
    return {1.0: 1.0, 0.0: 0.0, 0.5: ANNULLED}.get(value, UNKNOWN)


def meanings(column: pl.Series, words: Mapping[str, float]) -> Floats:
    """Apply `meaning` to a column, once for each distinct cell."""
    is_whole = column.dtype.is_integer() and not column.has_nulls()
    if is_whole and {column.min(), column.max()} <= {0, 1}:  # which are their own codes
        codes = column.cast(pl.Int64).to_numpy()
        return np.array([meaning("0", words), meaning("1", words)], np.float64).take(codes)
    codes, first = distinct(column)
    found = [meaning(text, words) for text in as_text(column.gather(first))]
    return np.array(found, np.float64).take(codes)
