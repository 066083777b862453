"""Making a plan, its file, and holding data to it."""

import hashlib
import os
import tomllib
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
import tomli_w

from brierkit.data import STATUS, TIME, Forecasts, Note, plural
from brierkit.engine import Protocol, prepare
from brierkit.engine.answers import Treatment
from brierkit.engine.groups import group
from brierkit.engine.losses import check_rule_options
from brierkit.engine.timing import parse_deadline, parse_timing
from brierkit.engine.timing_words import timing_words
from brierkit.errors import BrokenPlanError, InputError, UsageError, listing, quote
from brierkit.plans import format_1
from brierkit.plans.record import latest_time, record
from brierkit.readers import ReadOptions

FORMAT = 2
HEADER = """\
# A brierkit plan. Score under it with --plan FILE.
# Publish this file, or its checksum, before the outcomes are known.

"""
QUESTION_FIELDS = {
    "id": pl.String(),
    "weight": pl.Float64(),
    "cluster": pl.String(),
    "options": pl.List(pl.String),
    "opens": TIME,
    "closes": TIME,
    "resolves": TIME,
    "status": pl.String(),
    "outcome": pl.String(),
    "forecasts": pl.Int64(),
    "digest": pl.String(),
}
FACT_NAMES = {"weight": "weight", "cluster": "cluster", "opens": "opening", "closes": "close"}
FIXED = tuple(FACT_NAMES)
# These choose what is shown, not how anything is scored.
VIEWING = ("by", "forecaster")


@dataclass(frozen=True)
class Plan:
    protocol: Protocol
    reading: ReadOptions
    as_of: datetime | None  # forecasts up to this moment are sealed
    questions: pl.DataFrame
    ranking: dict[str, Any]  # the leaderboard's options
    file: bytes | None = field(default=None, repr=False)  # as it was loaded
    notes: tuple[Note, ...] = ()  # on reading what was frozen
    format: int = FORMAT

    @property
    def checksum(self) -> str:
        """The SHA-256 of the plan's file."""
        return hashlib.sha256(self.file or self.text().encode()).hexdigest()

    @classmethod
    def freeze(
        cls,
        data: Forecasts,
        protocol: Protocol,
        as_of: datetime | None,
        method: str | None,
        min_coverage: float,
    ) -> "Plan":
        data.require_dates()
        protocol.check_one_timing()
        settle = _settled if data.counts.rows_used else _before_any_forecast
        protocol = settle(data, protocol)
        if protocol.every or protocol.at:  # the rule alone, without today's counts
            words = timing_words(protocol, parse_timing(protocol, data.timezone))
            protocol = replace(protocol, words={**protocol.words, "timing": words})
        as_of = as_of or latest_time(data)
        reading = data.reading if isinstance(data.reading, ReadOptions) else ReadOptions()
        questions = record(data, as_of, protocol).drop("latest").sort("id")
        ranking = {"method": method, "min_coverage": min_coverage}
        return cls(protocol, reading, as_of, questions, ranking, notes=data.notes)

    def text(self) -> str:
        def given(values: dict[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in values.items() if value not in (None, ())}

        content = {
            "format": self.format,
            "as_of": self.as_of,
            "protocol": given({name: getattr(self.protocol, name) for name in Protocol.specs()}),
            "ranking": given(self.ranking),
            "reading": self.reading.changed(),
            "question": [given(row) for row in self.questions.to_dicts()],
        }
        return HEADER + tomli_w.dumps(given(content))

    @classmethod
    def load(cls, path: object) -> "Plan":
        if not isinstance(path, str | os.PathLike):
            raise UsageError("plan= takes the path of a plan file, or what freeze() returned.")
        try:
            file = Path(path).read_bytes()
            content = tomllib.loads(file.decode("utf-8-sig"))
            if content["format"] not in range(1, FORMAT + 1):
                raise ValueError(f"it has format {content['format']}, so upgrade brierkit")
            if "questions" in content.get("reading", {}):
                raise ValueError("a plan names no files")
            rows = content.get("question", [])
            columns = {name: [row.get(name) for row in rows] for name in QUESTION_FIELDS}
            questions = pl.DataFrame(columns, QUESTION_FIELDS)
            as_of = pl.Series([content.get("as_of")], dtype=TIME).item()
            protocol = Protocol(**content["protocol"])
            reading = ReadOptions(**content.get("reading", {}))
            if content["format"] == 1:
                protocol = replace(protocol, infer_series=False)
                reading = format_1.stored_reading(reading)
            return cls(
                protocol,
                reading,
                as_of,
                questions,
                {name: content["ranking"].get(name) for name in ("method", "min_coverage")},
                file,
                format=content["format"],
            )
        except (
            OSError,
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
            RecursionError,
            pl.exceptions.PolarsError,
        ) as error:
            reason = (
                f"it has no {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
            )
            raise InputError(
                f"{quote(path)} cannot be read as a plan: {reason}. `brierkit freeze` writes one."
            ) from error

    def protocol_with(self, given: dict[str, Any]) -> Protocol:
        """Take the protocol's options out of `given`. They may repeat the plan, not change it."""
        named = [name for name in Protocol.specs() if given.get(name) is not None]
        asked = Protocol.take(given)
        for name in named:
            if name not in VIEWING and getattr(asked, name) != getattr(self.protocol, name):
                flag = Protocol.flag(name)
                raise UsageError(f"The plan fixes the protocol. Drop {flag}, or drop --plan.")
        return replace(self.protocol, **{name: getattr(asked, name) for name in named})

    def reading_with(self, given: ReadOptions) -> ReadOptions:
        """The plan's way of reading, with what the files need now, such as an outcome column."""
        changes = given.changed()
        for name, value in changes.items():
            planned = self.reading.changed().get(name)
            fixed = name == "where" or (planned and not ReadOptions.specs()[name].repeat)
            if fixed and value != planned:
                raise UsageError(
                    f"The plan fixes {ReadOptions.flag(name)}. Drop it, or drop --plan."
                )
        for name, spec in ReadOptions.specs().items():
            if spec.repeat and name in changes:
                changes[name] = tuple(dict.fromkeys(getattr(self.reading, name) + changes[name]))
        return replace(self.reading, **changes)

    def hold(self, data: Forecasts, protocol: Protocol) -> Forecasts:
        """The planned questions' forecasts, if nothing that the plan sealed has changed."""
        if protocol.by != self.protocol.by and group(data, protocol.by).splits:
            raise UsageError("That --by splits forecasters into series, which the plan does not.")
        now = record(data, self.as_of, self.protocol)
        both = self.questions.join(now, on="id", how="left", suffix="_now", maintain_order="left")
        if self.format == 1 and data.layout:
            data, both = format_1.with_stored_resolutions(data, both)
        if breaches := [line for row in both.to_dicts() if (line := self._breach(row, data))]:
            more = [f"and {len(breaches) - 10:,} more"] if len(breaches) > 10 else []
            summary = f"The plan is broken on {plural(len(breaches), 'question')}."
            raise BrokenPlanError("\n  ".join([summary, *breaches[:10], *more]))

        planned = now["id"].is_in(self.questions["id"].implode())
        message = (
            f"Scored under a frozen plan of {plural(both.height, 'question')}, which holds. "
            f"Its SHA-256 begins {self.checksum[:16]}."
        )
        if waiting := both.filter(status_now="unresolved")["id"].to_list():
            message += f" Still unresolved ({len(waiting):,}): {listing(waiting, 5)}."
        notes = [Note("plan_held", message)]
        changes = {
            "annulled_since_freeze": both.filter(
                pl.col("status") != "annulled", status_now="annulled"
            ),
            "outcome_changed_since_freeze": both.filter(
                pl.col("status") != "unresolved",
                pl.col("status_now") != "annulled",
                pl.col("outcome").ne_missing(pl.col("outcome_now")),
            ),
            "sealed_forecasts_made_late_since_freeze": both.filter(
                pl.col("resolves").is_null(), pl.col("resolves_now") <= pl.col("latest")
            ),
            "added_since_freeze": now.filter(~planned),
        }
        for code, changed in changes.items():
            if ids := changed["id"].to_list():
                what = code.removesuffix("_since_freeze").replace("_", " ").capitalize()
                fate = ", and left out" if code.startswith("added") else ""
                shown = listing(ids, 8 if fate else len(ids))
                notes.append(Note(code, f"{what} since the freeze{fate} ({len(ids):,}): {shown}."))
        data = self._with_stored_facts(data, both).only(planned, "not_in_plan")
        return replace(data, notes=(*data.notes, *notes))

    def _with_stored_facts(self, data: Forecasts, both: pl.DataFrame) -> Forecasts:
        """Put the plan's own closes, clusters and so on in place of those now read differently."""
        questions, notes = data.questions, []
        for fact in FIXED:
            differing = both.filter(pl.col(fact).ne_missing(pl.col(f"{fact}_now")))
            if fact == "cluster" and self.format > 1:
                # A race shows only once it has a winner, which the freeze may have come before.
                known = pl.col("cluster").is_not_null() | (pl.col("status") != "unresolved")
                differing = differing.filter(known)
            if differing.is_empty():
                continue
            places = questions.select("question").with_row_index()
            found = differing.join(places, left_on="id", right_on="question")
            column = questions[fact].clone().scatter(found["index"], found[fact])
            questions = questions.with_columns(column)
            message = (
                f"The input now gives another {FACT_NAMES[fact]} for "
                f"{plural(differing.height, 'question')}: {listing(differing['id'].to_list(), 3)}. "
                "The plan's own is used."
            )
            notes.append(Note(f"{fact}_kept_from_plan", message))
        return replace(data, questions=questions, notes=(*data.notes, *notes))

    def _was_edited(self, fact: str, then: object, now: object, data: Forecasts) -> bool:
        """Whether a fact that differs was changed in the input, rather than read differently.

        Clusters that the reader infers can shift as rows and outcomes arrive. Format 1 also
        predates today's reading of exports, and of which columns a table has.
        """
        if fact == "cluster" and not _has_cluster_column(data):
            return False
        if self.format > 1 or fact == "resolves":
            return True
        if data.layout or "record" in data.roles:
            return False
        return then is not None and now is not None and fact in data.roles

    def _breach(self, row: dict[str, Any], data: Forecasts) -> str | None:
        name = quote(row["id"])
        if row["status_now"] is None:
            return f"{name} was dropped."
        if row["options"] and row["options_now"] and row["options"] != row["options_now"]:
            return f"{name}: the options changed from {listing(row['options'])}."
        settled = row["resolves"] is not None and row["status_now"] == "resolved"
        for fact in (*FIXED, "resolves") if settled else FIXED:
            then, now = row[fact], row[f"{fact}_now"]
            if then != now and self._was_edited(fact, then, now, data):
                then, now = ("nothing" if value is None else value for value in (then, now))
                return f"{name}: {fact} changed from {then} to {now}."
        # Without times, nothing shows that a forecast came later, except that there was none.
        if row["digest"] == row["digest_now"] or (self.as_of is None and not row["forecasts"]):
            return None
        added = row["forecasts_now"] - row["forecasts"]
        fault = "back-dated" if added > 0 else "removed" if added else "edited"
        when = f" up to {self.as_of:%Y-%m-%d %H:%M:%S} UTC" if self.as_of else ""
        return (
            f"{name}: a forecast was {fault}. The plan sealed {row['forecasts']:,}{when}; "
            f"there are now {row['forecasts_now']:,}."
        )


def _has_cluster_column(data: Forecasts) -> bool:
    named = data.reading.columns if isinstance(data.reading, ReadOptions) else ()
    by_option = any(column.lower().startswith("cluster=") for column in named)
    return by_option or data.roles.get("cluster", "").lower() == "cluster"


def _settled(data: Forecasts, asked: Protocol) -> Protocol:
    """Settle the defaults as if every question had resolved, since most have not yet."""
    resolved = data.questions.with_columns(
        pl.col("outcome").fill_null(0), status=pl.lit("resolved", STATUS)
    )
    several = len(data.forecasters) > 1
    prepared = prepare(replace(data, questions=resolved), asked, comparing=several)
    protocol, census = prepared.protocol, prepared.census
    own_rules = census.has(Treatment.FORM, Treatment.SAMPLES) or census.only(Treatment.PRICES)
    if several and prepared.timed and not (own_rules or asked.timing or protocol.every or asked.at):
        # Prizes need a timing that no pattern of updates can exploit.
        protocol = replace(protocol, timing=None, every="continuous")
        return replace(protocol, after_close=_after_close(data.questions, asked))
    if protocol.every:
        waiting = data.questions.filter(status="unresolved")
        return replace(protocol, after_close=_after_close(waiting, asked))
    return prepared.as_scored().protocol


def _before_any_forecast(data: Forecasts, protocol: Protocol) -> Protocol:
    """The rule and scale must wait for the kind of forecast. The timing need not."""
    check_rule_options(protocol, protocol.rule or ("wis" if protocol.transform else "brier"))
    parse_deadline(protocol, data.timezone)
    has_ends = data.questions.select(pl.coalesce("closes", "resolves").is_not_null().any()).item()
    if has_ends and not (protocol.timing or protocol.every or protocol.at):
        protocol = replace(protocol, every="continuous")
    if protocol.every:
        protocol = replace(protocol, after_close=_after_close(data.questions, protocol))
    return replace(protocol, columns=data.roles, example=data.example)


def _after_close(questions: pl.DataFrame, asked: Protocol) -> str:
    """Count the days of open-ended questions alike, since one outcome may end them sooner."""
    open_ended = questions["closes"].has_nulls() and not asked.deadline
    return asked.after_close or ("longest" if open_ended else "prorate")
