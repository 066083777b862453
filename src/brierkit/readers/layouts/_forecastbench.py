"""Each horizon of a ForecastBench question is a yes/no question, forecast on the due date."""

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
    check,
    noted,
    numbers,
    records,
    sheet_of,
    truths,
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


def rounds(files: Sequence[File], reading: ReadOptions) -> Export:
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

    given = _named(given)
    sets = given.frame.select(
        *("name", "organization", "model", "model_organization", "variant", "human", "eligible"),
        round=ROUND,
    ).unique(["name", "round"], keep="first", maintain_order=True)
    given, excluded = _usable(given, reading)
    notes += noted(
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
    """A file's rows, each with its round and the `item` that it is about."""
    head: dict[str, Any] = file.json
    name = str(head.get("question_set") or head.get("question-set") or "")
    try:
        due = date.fromisoformat(name[:10]).isoformat()
    except ValueError:
        raise InputError(f"In {file.name}, 'question_set' names no round. {AGAIN}") from None
    items = records(file.name, head[key], key)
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
    return _identified(sheet, paired, labels)


def _identified(sheet: Sheet, paired: pl.Series, labels: dict[str, Any]) -> Sheet:
    check(sheet, blank("id", "source"))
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
    if asked is None:
        raise InputError(f"{file.name} holds only outcomes. Add ForecastBench forecast sets.")
    asked = asked.filter(market & ~pl.col("combination"))
    absent = dict.fromkeys([*KEYS["forecasts"], "variant"], pl.lit(None, pl.String))
    names = {"organization": OWNER, "model_organization": OWNER, "model": "Market at freeze"}
    columns = absent | {name: pl.lit(text) for name, text in names.items()}
    frame = asked.frame.with_columns(**columns | {"forecast": pl.col(PRICE)}, eligible=True)
    return replace(asked, frame=frame)


def _named(given: Sheet) -> Sheet:
    """A forecaster goes by the model's name, and by more where that is not enough."""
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


def _usable(given: Sheet, reading: ReadOptions) -> tuple[Sheet, Counter[str]]:
    # Two of the site's own models are given market prices for what they skip, which is their point.
    priced = pl.col("model").is_in(["Imputed Forecaster", "Naive Forecaster"])
    chance, excluded = pl.col("forecast").cast(pl.Float64, strict=False), Counter[str]()
    for reason, holds in {
        "combination": pl.col("combination"),
        "unknown_source": pl.col("question_type").is_null(),
        "imputed": (pl.col("imputed") == "true") & ~priced,
        "out_of_range": ~chance.is_between(0, 1),
    }.items():
        kept = given.filter(~holds.fill_null(False))
        given, excluded[reason] = kept, given.frame.height - kept.frame.height
    sound = check(given, [_undated(~market)], reading.skip_invalid)
    excluded["invalid"] = int((~sound).sum())
    return given.filter(sound), excluded


def _undated(needed: pl.Expr) -> Fault:
    dated = pl.col(DATE).str.contains(r"^\d{4}-\d\d-\d\d$").fill_null(False)
    return Fault(needed & ~dated, DATE, "is not a date like 2025-01-31")


def _questions(outcomes: Sheet, given: Sheet, asked: Sheet | None, notes: list[Note]) -> Table:
    """Every item that is resolved, open or forecast. One that was voided looks like one to come."""
    outcomes = outcomes.filter(~pl.col("combination") & pl.col("question_type").is_not_null())
    check(outcomes, [*blank("resolved"), _undated(pl.lit(True))])
    done, value = truths(outcomes, "resolved"), numbers(outcomes, "resolved_to")
    undecided = done & ~value.is_in([0.0, 1.0]).fill_null(False)
    check(outcomes, [Fault(undecided, "resolved_to", "is neither 0 nor 1")])
    described = ["item", "asked", ROUND, "source", "question_type"]
    listed = outcomes.frame.select(
        *described,
        pl.when(done).then(DATE),
        pl.when(done).then(value),
        in_resolution_set=True,
    )
    others = given.frame.select(*described, in_resolution_set=False)
    sheet = Sheet.stack([replace(outcomes, frame=listed), replace(given, frame=others)])
    settled_first = sheet.frame["resolved_to"].is_null().to_numpy().argsort(kind="stable")
    sheet = sheet.take(settled_first).filter(pl.col("item").is_first_distinct())

    frame = sheet.frame
    by_humans = given.filter(pl.col("human")).frame
    if asked is not None:
        price = pl.when(market).then(pl.col(PRICE).cast(pl.Float64, strict=False))
        worded = asked.frame.select("asked", "question", price.alias(PRICE)).unique("asked")
        frame = frame.join(worded, "asked", "left", maintain_order="left")
        for_humans = asked.filter(pl.col("human")).frame
        by_humans = by_humans.filter(~pl.col(ROUND).is_in(for_humans[ROUND].unique().implode()))
    if by_humans.height:
        message = (
            f"Without {by_humans[ROUND][0]}-human.json, the questions put to humans are taken to "
            "be those that they answered."
        )
        notes.append(Note("human_questions", message))
    chosen = pl.concat([by_humans["asked"], *([for_humans["asked"]] if asked else [])])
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
        **({"title": "question"} if asked else {}),
    )
    columns = {**table.columns, "question": "source+id", "cluster": "source+id"}
    own = table.own.drop("item", "asked", "question", strict=False)
    return replace(table, own=own, columns=columns).knowing(timezone="UTC")
