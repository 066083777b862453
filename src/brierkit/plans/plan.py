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
from brierkit.engine.groups import group
from brierkit.engine.losses import check_rule_options
from brierkit.engine.timing import parse_timing, timing_words
from brierkit.errors import BrokenPlanError, InputError, UsageError, listing, quote
from brierkit.plans.record import latest_time, record
from brierkit.readers import ReadOptions

FORMAT = 1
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
FIXED = ("weight", "cluster", "opens", "closes")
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
        several = len(data.forecasters) > 1
        if data.questions.filter(status="unresolved")["closes"].has_nulls():
            # No outcome can yet show whether these end sooner for one answer.
            protocol = replace(protocol, after_close=protocol.after_close or "longest")
            if several and "time" in data.forecasts and not (protocol.every or protocol.at):
                protocol = replace(protocol, every="continuous")
        if data.counts.rows_used:
            # The defaults are settled as if every question had resolved, since most have not yet.
            resolved = data.questions.with_columns(
                pl.col("outcome").fill_null(0), status=pl.lit("resolved", STATUS)
            )
            protocol = prepare(
                replace(data, questions=resolved), protocol, comparing=several
            ).protocol
        else:
            protocol = _before_any_forecast(data, protocol)
        timing = parse_timing(protocol, data.timezone)
        if timing.mode != "once":  # the rule alone, without today's counts
            protocol = replace(
                protocol, words={**protocol.words, "timing": timing_words(protocol, timing)}
            )
        as_of = as_of or latest_time(data)
        reading = data.reading if isinstance(data.reading, ReadOptions) else ReadOptions()
        questions = record(data, as_of, protocol).drop("latest").sort("id")
        ranking = {"method": method, "min_coverage": min_coverage}
        return cls(protocol, reading, as_of, questions, ranking, notes=data.notes)

    def text(self) -> str:
        def given(values: dict[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in values.items() if value not in (None, ())}

        content = {
            "format": FORMAT,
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
            if content["format"] != FORMAT:
                raise ValueError(f"it has format {content['format']}, so upgrade brierkit")
            if "questions" in content.get("reading", {}):
                raise ValueError("a plan names no files")
            rows = content.get("question", [])
            columns = {name: [row.get(name) for row in rows] for name in QUESTION_FIELDS}
            questions = pl.DataFrame(columns, QUESTION_FIELDS)
            as_of = pl.Series([content.get("as_of")], dtype=TIME).item()
            return cls(
                Protocol(**content["protocol"]),
                ReadOptions(**content.get("reading", {})),
                as_of,
                questions,
                {name: content["ranking"].get(name) for name in ("method", "min_coverage")},
                file,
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
            if value != planned and (
                name == "where" or (planned and not ReadOptions.specs()[name].repeat)
            ):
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
        if breaches := [line for row in both.to_dicts() if (line := self._breach(row))]:
            more = [f"and {len(breaches) - 10:,} more"] * (len(breaches) > 10)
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
                fate = ", and left out" * code.startswith("added")
                shown = listing(ids, 8 if fate else len(ids))
                notes.append(Note(code, f"{what} since the freeze{fate} ({len(ids):,}): {shown}."))
        data = data.only(planned, "not_in_plan")
        return replace(data, notes=(*data.notes, *notes))

    def _breach(self, row: dict[str, Any]) -> str | None:
        name = quote(row["id"])
        if row["status_now"] is None:
            return f"{name} was dropped."
        if row["options"] and row["options_now"] and row["options"] != row["options_now"]:
            return f"{name}: the options changed from {listing(row['options'])}."
        for fact in (
            *FIXED,
            *["resolves"] * (row["resolves"] is not None and row["status_now"] == "resolved"),
        ):
            if row[fact] != row[f"{fact}_now"]:
                then, now = ("nothing" if row[f] is None else row[f] for f in (fact, f"{fact}_now"))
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


def _before_any_forecast(data: Forecasts, protocol: Protocol) -> Protocol:
    """The rule and scale must wait for the kind of forecast. The timing need not."""
    check_rule_options(protocol, protocol.rule or ("wis" if protocol.transform else "brier"))
    has_ends = data.questions.select(pl.coalesce("closes", "resolves").is_not_null().any()).item()
    if has_ends and not (protocol.every or protocol.at):
        protocol = replace(protocol, every="continuous")
    return replace(
        protocol,
        after_close=protocol.after_close or "prorate",
        columns=data.roles,
        example=data.example,
    )
