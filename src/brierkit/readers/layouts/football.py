"""Results and bookmakers' odds from football-data.co.uk: one row for each match."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from brierkit.data import Note
from brierkit.readers.infer.headers import all_words
from brierkit.readers.layouts import Export, File, ReadOptions, Sheet, Table
from brierkit.readers.parse.cells import BLANKS
from brierkit.readers.parse.times import times
from brierkit.readers.tables import fold, tidy_text

RESULTS = ("H", "D", "A")
# The site's files for its main leagues, and for the others.
HEADERS = (
    ("div", "hometeam", "awayteam", "ftr", "date"),
    ("league", "home", "away", "res", "date"),
)


def _match_columns(file: File) -> list[str] | None:
    """Return the columns of the league, teams, result and date, if the file has odds too."""
    spelled = {fold(header).replace(" ", "").replace("_", ""): header for header in file.headers}
    found = next((names for names in HEADERS if spelled.keys() >= set(names)), None)
    return [spelled[name] for name in found] if found and _bookmakers(file.headers) else None


def _bookmakers(headers: Sequence[str]) -> dict[str, list[str]]:
    """Return the columns of home, draw and away odds, by the bookmaker's prefix.

    Columns of handicaps and totals never come in all three.
    """
    spelled = {header.upper(): header for header in headers}
    prefixes = [header[:-1] for header in headers if header.upper().endswith("H")]
    columns = {p: [spelled.get(p.upper() + result, "") for result in RESULTS] for p in prefixes}
    return {prefix: names for prefix, names in columns.items() if prefix and all(names)}


def recognises(files: Sequence[File]) -> bool:
    """Tell whether any file has the columns of matches and of a bookmaker's odds."""
    return any(map(_match_columns, files))


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    """Read each match as a question, and each bookmaker's odds as a forecaster's forecasts."""
    mine = {file: names for file in files if (names := _match_columns(file))}
    forecasts, questions = [], []
    for file, names in mine.items():
        matches = _matches(file.sheet, names, reading)
        questions.append(matches)
        forecasts += [
            _odds(file.sheet, matches.cells["question"], prefix, columns)
            for prefix, columns in _bookmakers(file.headers).items()
        ]
    notes = _notes(forecasts) if mine else []
    identify = partial(_match_ids, questions, list(mine.values()))
    return Export(list(mine), forecasts, questions, notes, identify=identify)


def _match_ids(
    matches: Sequence[Table], names: Sequence[list[str]], own: pl.DataFrame
) -> pl.Series | None:
    """Return the match in each row of a user's table, from its date and its teams.

    A row that fits no match keeps its own words, and so is counted as having no question.
    """
    columns = [_column_for(own, words) for words in ("home", "away", "date")]
    if not all(columns):
        return None
    home, away, date = (tidy_text(own[name]) for name in columns)
    ids: dict[tuple[object, ...], str] = {}
    for table, (_, *teams, _, _) in zip(matches, names, strict=True):
        days = table.cells["question"].str.extract(r" (\d{4}-\d\d-\d\d) ")
        keys = (tidy_text(table.own[team]).str.to_lowercase() for team in teams)
        ids.update(zip(zip(days, *keys, strict=True), table.cells["question"], strict=True))
    candidates = []
    for day_first in (True, False):  # the right order is the one that finds the matches
        days = times(date, "UTC", day_first=day_first).values.dt.strftime("%Y-%m-%d")
        rows = zip(days, home.str.to_lowercase(), away.str.to_lowercase(), strict=True)
        candidates.append(pl.Series([ids.get(row) for row in rows], dtype=pl.String))
    found = min(candidates, key=pl.Series.null_count)
    return found.fill_null(date + " " + home + " v " + away).rename("+".join(columns))


def _column_for(own: pl.DataFrame, word: str) -> str:
    """Return the column called so, perhaps with "team" or "match" added, or else an empty text."""
    for name in own.columns:
        if set(all_words(name)) - {"team", "match", "game", "name"} == {word}:
            return name
    return ""


def _matches(sheet: Sheet, names: list[str], reading: ReadOptions) -> Table:
    """Build the questions table, with ids like "E0 2023-08-11 Burnley v Man City"."""
    league, home, away, result, date = (tidy_text(sheet.frame[name]) for name in names)
    day_first = not reading.month_first
    day = times(date, "UTC", day_first=day_first).values.dt.strftime("%Y-%m-%d").fill_null(date)
    start = date
    if clock := next((c for c in sheet.frame.columns if fold(c) == "time"), None):
        start = (day + " " + tidy_text(sheet.frame[clock])).fill_null(date).rename(date.name)
    table = Table.of(
        sheet,
        question=(league + " " + day + " " + home + " v " + away).rename(home.name),
        outcome=result,
        closes=start,
        options=pl.lit(list(RESULTS)),
    )
    odds = [name for columns in _bookmakers(sheet.frame.columns).values() for name in columns]
    zone = "Europe/London" if reading.timezone == "UTC" else reading.timezone
    return replace(table, own=table.own.drop(odds)).knowing(day_first=day_first, timezone=zone)


def _odds(sheet: Sheet, matches: pl.Series, prefix: str, columns: list[str]) -> Table:
    """Build one bookmaker's table of forecasts, as decimal odds."""
    prices = [pl.col(name).cast(pl.String).str.strip_chars() for name in columns]
    # A margin needs all three, so a match with fewer is a blank. Odds of 0 stand for none.
    whole = pl.all_horizontal(~price.str.to_lowercase().is_in([*BLANKS, "0"]) for price in prices)
    table = Table.of(
        sheet,
        question=matches,
        forecaster=pl.lit(prefix),
        probabilities=pl.when(whole).then(pl.concat_list(prices)),
    )
    return replace(table, own=pl.DataFrame()).knowing(unit="decimal-odds")


def _notes(forecasts: Sequence[Table]) -> list[Note]:
    """Return notes on when the odds were sampled, and on each bookmaker's mean margin."""
    odds = pl.element().str.replace(",", ".").cast(pl.Float64, strict=False)
    total = pl.col("probabilities").list.eval(1 / odds).list.sum()
    quotes = pl.concat(table.cells.select("forecaster", margin=total - 1) for table in forecasts)
    quotes = quotes.filter(pl.col("margin").is_between(-0.5, 0.5))
    means = quotes.group_by("forecaster", maintain_order=True).mean()
    margins = ", ".join(f"{name} {margin:.2%}" for name, margin in means.iter_rows())
    sampling = (
        "Odds were sampled on the Friday or Tuesday afternoon before each match; those of "
        "names with an added C, such as B365C, at the close. Avg and Max pool bookmakers."
    )
    return [
        Note("price_sampling", sampling),
        Note("bookmaker_margins", f"Mean margins: {margins}."),
    ]
