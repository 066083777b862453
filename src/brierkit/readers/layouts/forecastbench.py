"""ForecastBench's forecast sets, with the resolution set and question set of each round.

Each horizon of a question is an `item`: a yes/no question that is forecast on the round's due date.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError, listing, quote
from brierkit.readers.layouts import Export, File, ReadOptions, Sheet, Table
from brierkit.readers.layouts._exports import (
    AGAIN,
    Fault,
    blank,
    check_rows,
    parse_flags,
    parse_numbers,
    require_records,
    row_count_note,
    sheet_of,
    with_keys,
)

MARKETS = ("infer", "kalshi", "manifold", "metaculus", "polymarket")
DATASETS = ("acled", "dbnomics", "fred", "wikipedia", "yfinance")
ROUND, DATE, PRICE = "forecast_due_date", "resolution_date", "freeze_datetime_value"
KEYS = {
    "forecasts": ("forecast", DATE, "user_id", "imputed", "resolved_to", "resolved"),
    "resolutions": (DATE, "resolved_to", "resolved"),
    "questions": ("question", PRICE),
}
OWNER = "ForecastBench"

source, market = pl.col("source"), pl.col("question_type") == "market"


def recognises(files: Sequence[File]) -> bool:
    """Tell whether any file is a forecast set, a resolution set or a question set."""
    return bool(_set_files(files))


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    """Read the sets among the files."""
    for file in files:
        if file.format == "json":
            _ = file.json  # a set cut off before it names its round must not pass for another file
    sets = _set_files(files)
    return _read_rounds(sets, reading) if sets else Export([])


def _set_files(files: Sequence[File]) -> list[File]:
    """Return the files that name a question set, which they may do after their long list."""
    return [
        file
        for file in with_keys(files, "source", "id")
        if (b'"question_set"' in file.utf8 or b'"question-set"' in file.utf8)
        and isinstance(file.json, dict)
        and isinstance(file.json.get("question_set", file.json.get("question-set")), str)
    ]


def _read_rounds(files: Sequence[File], reading: ReadOptions) -> Export:
    """Build the tables of forecasts and questions, and attach a table of the forecast sets."""
    found: dict[str, list[Sheet]] = {key: [] for key in KEYS}
    for file in files:
        if (key := next((key for key in KEYS if key in file.json), None)) is None:
            raise InputError(f"{file.name} has no key among {listing(list(KEYS))}. {AGAIN}")
        found[key].append(_sheet(file, key))
    given, outcomes, asked = (Sheet.stack(some) if some else None for some in found.values())
    notes: list[Note] = []
    if given is None:
        given = _market_prices(files[0], asked)
        outcomes = outcomes and outcomes.filter(market)
        notes.append(Note("freeze_values", "With no forecast set, the markets' prices are scored."))
    if (processed := given.filter(pl.col("resolved").is_not_null())).frame.height:
        outcomes = Sheet.stack([processed, outcomes]) if outcomes else processed
    rounds_known = set(outcomes.frame[ROUND]) if outcomes else set()
    if outcomes is None or (lacking := sorted(set(given.frame[ROUND]) - rounds_known)):
        due = given.frame[ROUND][0] if outcomes is None else lacking[0]
        raise InputError(
            f"{given.name} needs its outcomes. Add the file {due}_resolution_set.json."
        )

    given = _with_forecaster_names(given)
    sets = given.frame.select(
        "name",
        "organization",
        "model",
        "model_organization",
        "variant",
        "human",
        "eligible",
        round=ROUND,
    ).unique(["name", "round"], keep="first", maintain_order=True)
    given, excluded = _drop_unusable(given, reading)
    notes += row_count_note(
        excluded["out_of_range"],
        "out_of_range",
        "Left out {} whose forecast is not between 0 and 1, as ForecastBench does.",
    )
    questions = _questions(outcomes, given, asked, notes)
    forecasts = Table.of(given, question="item", forecaster="name", time=ROUND, p="forecast")
    own = forecasts.own.select("organization", "model", "model_organization", "variant")
    columns = {**forecasts.columns, "question": "source+id", "forecaster": "model"}
    forecasts = replace(forecasts, own=own, columns=columns).knowing(
        unit="fraction", timezone="UTC"
    )
    return Export(files, [forecasts], [questions], notes, excluded, {"forecastbench sets": sets})


def _sheet(file: File, key: str) -> Sheet:
    """Return a file's rows, each with its round and the `item` that it is about."""
    head: dict[str, Any] = file.json
    name = str(head.get("question_set") or head.get("question-set") or "")
    try:
        due = date.fromisoformat(name[:10]).isoformat()
    except ValueError:
        raise InputError(f"In {file.name}, 'question_set' names no round. {AGAIN}") from None
    items = require_records(file.name, head[key], key)
    sheet = sheet_of(file.name, items, ("id", "source", *KEYS[key]))
    paired = pl.Series([isinstance(item.get("id"), list) for item in items], dtype=pl.Boolean)
    labels = {ROUND: due, "human": "human" in name}
    if key == "forecasts":
        for required in ("organization", "model"):
            if not isinstance(head.get(required), str):
                raise InputError(f"{file.name} has no key {quote(required)}. {AGAIN}")
        variant = head.get("forecast_variant_key")
        labels |= {
            "organization": head["organization"],
            "model": head["model"],
            "model_organization": str(head.get("model_organization", head["organization"])),
            "variant": str(variant) if variant else None,
            "eligible": head.get("leaderboard_eligible") is not False,
        }
    return _with_items(sheet, paired, labels)


def _with_items(sheet: Sheet, paired: pl.Series, labels: dict[str, Any]) -> Sheet:
    """Add the file's `labels`, the kind of question, and the ids `asked` and `item`.

    `asked` identifies a question in a round. `item` adds the horizon of a dataset question.
    """
    check_rows(sheet, blank("id", "source"))
    kinds = dict.fromkeys(MARKETS, "market") | dict.fromkeys(DATASETS, "dataset")
    frame = sheet.frame.with_columns(
        source.str.to_lowercase(),
        pl.col(f"^{DATE}$").str.head(10),
        combination=paired,
        **{
            n: pl.lit(v, pl.Boolean if isinstance(v, bool) else pl.String)
            for n, v in labels.items()
        },
    ).with_columns(
        question_type=source.replace_strict(kinds, default=None, return_dtype=pl.String),
        asked=pl.concat_str(ROUND, source, "id", separator=" "),
    )
    horizon = pl.when(~market).then(DATE) if DATE in frame else pl.lit(None)
    item = pl.concat_str("asked", horizon, separator=" ", ignore_nulls=True)
    return replace(sheet, frame=frame.with_columns(item=item))


def _market_prices(file: File, asked: Sheet | None) -> Sheet:
    """Make a forecast set from the market prices in the question sets."""
    if asked is None:
        raise InputError(f"{file.name} holds only outcomes. Add ForecastBench forecast sets.")
    asked = asked.filter(market & ~pl.col("combination"))
    absent = dict.fromkeys([*KEYS["forecasts"], "variant"], pl.lit(None, pl.String))
    names = {"organization": OWNER, "model_organization": OWNER, "model": "Market at freeze"}
    columns = absent | {name: pl.lit(text) for name, text in names.items()}
    frame = asked.frame.with_columns(**columns | {"forecast": pl.col(PRICE)}, eligible=True)
    return replace(asked, frame=frame)


def _with_forecaster_names(given: Sheet) -> Sheet:
    """Name each forecaster by their model, adding the variant or maker where names clash."""
    identity = ["model", "variant", "organization", "model_organization"]
    models = given.frame.select(identity).unique().with_columns(name="model")
    name = pl.col("name")
    for mark in map(pl.col, identity[1:]):
        longer = pl.when(mark.n_unique().over(name) > 1).then(pl.format("{} ({})", name, mark))
        models = models.with_columns(name=pl.coalesce(longer, name))
    frame = given.frame.join(models, identity, "left", nulls_equal=True, maintain_order="left")
    # A person in the file of individual forecasters is none of the site's own models.
    maker = pl.when(pl.col("user_id").is_null()).then("model_organization").otherwise(pl.lit(""))
    frame = frame.with_columns(model_organization=maker, name=pl.coalesce("user_id", name))
    return replace(given, frame=frame)


def _drop_unusable(given: Sheet, reading: ReadOptions) -> tuple[Sheet, Counter[str]]:
    """Drop the forecasts that cannot be scored, and count them by reason."""
    # Two of the site's own models are given market prices for what they skip, which is their point.
    priced = pl.col("model").is_in(["Imputed Forecaster", "Naive Forecaster"])
    chance, excluded = pl.col("forecast").cast(pl.Float64, strict=False), Counter[str]()
    unusable = {
        "combination": pl.col("combination"),
        "unknown_source": pl.col("question_type").is_null(),
        "imputed": (pl.col("imputed") == "true") & ~priced,
        "out_of_range": ~chance.is_between(0, 1),
    }
    for reason, rows in unusable.items():
        kept = given.filter(~rows.fill_null(False))
        excluded[reason] = given.frame.height - kept.frame.height
        given = kept
    sound = check_rows(given, [_undated(~market)], reading.skip_invalid)
    excluded["invalid"] = int((~sound).sum())
    return given.filter(sound), excluded


def _undated(needed: pl.Expr) -> Fault:
    """Return a fault for the rows that need a resolution date and lack a valid one."""
    dated = pl.col(DATE).str.contains(r"^\d{4}-\d\d-\d\d$").fill_null(False)
    return Fault(needed & ~dated, DATE, "is not a date like 2025-01-31")


def _questions(outcomes: Sheet, given: Sheet, asked: Sheet | None, notes: list[Note]) -> Table:
    """Build the questions table from every item that is resolved, open or forecast.

    A voided item counts as unresolved, because the files do not tell the two apart.
    """
    outcomes = outcomes.filter(~pl.col("combination") & pl.col("question_type").is_not_null())
    check_rows(outcomes, [*blank("resolved"), _undated(pl.lit(True))])
    done, value = parse_flags(outcomes, "resolved"), parse_numbers(outcomes, "resolved_to")
    undecided = done & ~value.is_in([0.0, 1.0]).fill_null(False)
    check_rows(outcomes, [Fault(undecided, "resolved_to", "is neither 0 nor 1")])
    described = ["item", "asked", ROUND, "source", "question_type"]
    listed = outcomes.frame.select(
        *described,
        pl.when(done).then(DATE),
        pl.when(done).then(value),
        in_resolution_set=True,
    )
    others = given.frame.select(*described, in_resolution_set=False)
    sheet = Sheet.stack([replace(outcomes, frame=listed), replace(given, frame=others)])
    resolved_first = sheet.frame["resolved_to"].is_null().to_numpy().argsort(kind="stable")
    sheet = sheet.take(resolved_first).filter(pl.col("item").is_first_distinct())

    frame = sheet.frame
    by_humans = given.filter(pl.col("human")).frame
    for_humans, optional = frame["asked"].clear(), {}
    if asked is not None:
        optional["title"] = "question"
        price = pl.when(market).then(pl.col(PRICE).cast(pl.Float64, strict=False))
        worded = asked.frame.select("asked", "question", price.alias(PRICE)).unique("asked")
        frame = frame.join(worded, "asked", "left", maintain_order="left")
        human_set = asked.filter(pl.col("human")).frame
        for_humans = human_set["asked"]
        by_humans = by_humans.filter(~pl.col(ROUND).is_in(human_set[ROUND].unique().implode()))
    if by_humans.height:
        message = (
            f"Without {by_humans[ROUND][0]}-human.json, the questions put to humans are taken to "
            "be those that they answered."
        )
        notes.append(Note("human_questions", message))
    chosen = pl.concat([by_humans["asked"], for_humans])
    frame = frame.with_columns(for_humans=pl.col("asked").is_in(chosen.implode()))
    table = Table.of(
        replace(sheet, frame=frame),
        question="item",
        kind=pl.lit("binary"),
        outcome="resolved_to",
        opens=ROUND,
        resolves=DATE,
        # A question's horizons, and its returns in later rounds, hang on the same events.
        cluster=pl.col("asked").str.replace(r"^\S+ ", ""),
        **optional,
    )
    columns = {**table.columns, "question": "source+id", "cluster": "source+id"}
    own = table.own.drop("item", "asked", "question", strict=False)
    return replace(table, own=own, columns=columns).knowing(timezone="UTC")
