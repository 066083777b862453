"""A frozen plan: how it is made, written, loaded and applied to data."""

import hashlib
import os
import tomllib
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
import tomli_w

from brierkit.data import STATUS, TIME, Forecasts, Note
from brierkit.engine import Protocol, ResolvedProtocol, prepare
from brierkit.engine.answers import Treatment
from brierkit.engine.groups import group
from brierkit.engine.losses import check_rule_options
from brierkit.engine.resolved import timing_words
from brierkit.engine.timing import parse_deadline, parse_timing
from brierkit.errors import InputError, UsageError, quote
from brierkit.plans import format_1
from brierkit.plans.changes import Changes
from brierkit.plans.record import latest_time, record
from brierkit.readers import ReadOptions
from brierkit.readers.infer.forms import match_headers
from brierkit.readers.tables import tidy_text
from brierkit.rules.registry import DEFAULT_RULES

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
# What reading a missing, damaged or mistyped plan file can raise.
MALFORMED = (
    OSError,
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
    RecursionError,
    pl.exceptions.PolarsError,
)
# These choose what is shown, not how anything is scored.
VIEWING = ("by", "forecaster")
RANKING = ("contest", "method", "min_coverage")


@dataclass(frozen=True)
class Plan:
    """A protocol, reading options and a record of each question, fixed by `freeze`."""

    protocol: ResolvedProtocol
    reading: ReadOptions
    as_of: datetime | None  # forecasts up to this moment are sealed
    questions: pl.DataFrame
    ranking: dict[str, Any]  # the leaderboard's options
    file: bytes | None = field(default=None, repr=False)  # as it was loaded
    notes: tuple[Note, ...] = ()  # the reader's notes on the data that was frozen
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
        ranking: dict[str, Any],
    ) -> "Plan":
        """Make a plan: resolve the protocol's defaults, and seal the forecasts up to `as_of`.

        `as_of` defaults to the time of the latest forecast. `ranking` has the leaderboard's
        options.
        """
        data.require_dates()
        protocol.check_one_timing()
        if data.counts.rows_used:
            resolved = _resolve_defaults(data, protocol)
        else:
            resolved = _resolve_without_forecasts(data, protocol)
        if resolved.every or resolved.at:  # describe the timing without today's counts
            timing = timing_words(resolved, parse_timing(resolved, data.timezone))
            resolved = resolved.with_words({**resolved.words, "timing": timing})
        as_of = as_of or latest_time(data)
        reading = data.read_options if isinstance(data.read_options, ReadOptions) else ReadOptions()
        questions = record(data, as_of, resolved).drop("latest").sort("id")
        return cls(resolved, reading, as_of, questions, ranking, notes=data.notes)

    def text(self) -> str:
        """Return the plan as the TOML text of its file."""
        options = {name: getattr(self.protocol, name) for name in Protocol.specs()}
        content = {
            "format": self.format,
            "as_of": self.as_of,
            "protocol": _without_empty(options),
            "ranking": _without_empty(self.ranking),
            "reading": self.reading.changed(),
            "question": [_without_empty(row) for row in self.questions.to_dicts()],
        }
        return HEADER + tomli_w.dumps(_without_empty(content))

    @classmethod
    def load(cls, path: object) -> "Plan":
        """Read a plan file, raising `InputError` if it is missing or malformed."""
        if not isinstance(path, str | os.PathLike):
            raise UsageError("plan= takes the path of a plan file, or what freeze() returned.")
        try:
            return cls._parse(Path(path).read_bytes())
        except MALFORMED as error:
            if isinstance(error, KeyError):
                reason = f"it has no {error}"
            else:
                reason = str(error).split("\n")[0]
            raise InputError(
                f"{quote(path)} cannot be read as a plan: {reason}. `brierkit freeze` writes one."
            ) from error

    @classmethod
    def _parse(cls, file: bytes) -> "Plan":
        """Build a plan from the bytes of its file, in any supported format."""
        content = tomllib.loads(file.decode("utf-8-sig"))
        if content["format"] not in range(1, FORMAT + 1):
            raise ValueError(f"it has format {content['format']}, so upgrade brierkit")
        if "questions" in content.get("reading", {}):
            raise ValueError("a plan names no files")
        rows = content.get("question", [])
        columns = {name: [row.get(name) for row in rows] for name in QUESTION_FIELDS}
        questions = pl.DataFrame(columns, QUESTION_FIELDS)
        as_of = pl.Series([content.get("as_of")], dtype=TIME).item()
        protocol = ResolvedProtocol.of(Protocol(**content["protocol"]))
        reading = ReadOptions(**content.get("reading", {}))
        if content["format"] == 1:
            protocol = replace(
                protocol, infer_series=False, dates_meet_last_price=False, price_of="yes"
            )
            reading = format_1.stored_reading(reading)
        ranking = {name: content["ranking"].get(name) for name in RANKING}
        return cls(protocol, reading, as_of, questions, ranking, file, format=content["format"])

    def protocol_with(self, given: dict[str, Any]) -> Protocol:
        """Take the protocol's options out of `given`. They may repeat the plan, not change it."""
        named = [name for name in Protocol.specs() if given.get(name) is not None]
        asked = Protocol.from_keywords(given)
        for name in named:
            if name not in VIEWING and getattr(asked, name) != getattr(self.protocol, name):
                flag = Protocol.flag(name)
                raise UsageError(f"The plan fixes the protocol. Drop {flag}, or drop --plan.")
        return replace(self.protocol, **{name: getattr(asked, name) for name in named})

    def reading_with(self, given: ReadOptions) -> ReadOptions:
        """Add the reading options in `given` to the plan's, or raise if they contradict them.

        The files may need more options now than at the freeze, such as an outcome column.
        """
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

    def enforce(self, data: Forecasts, protocol: Protocol) -> Forecasts:
        """Check the data against the plan, and return the forecasts on the planned questions.

        Raise `BrokenPlanError` if anything that the plan sealed has changed. Changes that it
        allows are listed in notes.
        """
        if protocol.by != self.protocol.by and group(data, protocol.by).splits:
            raise UsageError("That --by splits forecasters into series, which the plan does not.")
        now = record(data, self.as_of, self.protocol)
        frozen = self.questions
        if not frozen["forecasts"].sum():
            frozen = frozen.with_columns(id=_todays_ids(frozen["id"], data))
        both = frozen.join(now, on="id", how="left", suffix="_now", maintain_order="left")
        if self.format == 1 and data.layout:
            data, both = format_1.with_stored_resolutions(data, both)
        changes = Changes(both, self.as_of, self.format)
        changes.raise_if_broken(data)

        planned = now["id"].is_in(frozen["id"].implode())
        notes = changes.notes(self.checksum, added=now.filter(~planned)["id"].to_list())
        data = changes.restore_facts(data).only(planned, "not_in_plan")
        return replace(data, notes=(*data.notes, *notes))


def _todays_ids(planned: pl.Series, data: Forecasts) -> pl.Series:
    """Give the questions of a key that was frozen alone the ids that the forecasts now use.

    The forecasts may name them by another column of the key, or by a form's numbered headers.
    """
    ids = data.questions["question"]
    if planned.is_in(ids.implode()).all():
        return planned
    best: dict[str, str] = {}
    for column in (ids, data.questions["title"], *data.question_columns):
        names = tidy_text(column)
        if names.drop_nulls().is_unique().all():
            id_of = {name: one for name, one in zip(names, ids, strict=True) if name}
            found = match_headers(id_of, planned.to_list())
            if len(set(found.values())) == len(found) > len(best):
                best = {one: id_of[name] for one, name in found.items()}
    return planned.replace(best) if best else planned


def _without_empty(values: dict[str, Any]) -> dict[str, Any]:
    """Drop the entries that are None or an empty tuple. TOML has no null."""
    return {name: value for name, value in values.items() if value not in (None, ())}


def _resolve_defaults(data: Forecasts, asked: Protocol) -> ResolvedProtocol:
    """Resolve the protocol's defaults as if every question had resolved, since most have not."""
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


def _resolve_without_forecasts(data: Forecasts, protocol: Protocol) -> ResolvedProtocol:
    """Check the options and resolve the timing, for a table of questions alone.

    The rule and scale stay open, because they depend on the kind of forecast.
    """
    likely_kind = "quantile" if protocol.transform else "binary"
    check_rule_options(protocol, protocol.rule or DEFAULT_RULES[likely_kind].name)
    parse_deadline(protocol, data.timezone)
    has_ends = data.questions.select(pl.coalesce("closes", "resolves").is_not_null().any()).item()
    if has_ends and not (protocol.timing or protocol.every or protocol.at):
        protocol = replace(protocol, every="continuous")
    if protocol.every:
        protocol = replace(protocol, after_close=_after_close(data.questions, protocol))
    return ResolvedProtocol.of(protocol, columns=data.roles, example=data.example)


def _after_close(questions: pl.DataFrame, asked: Protocol) -> str:
    """Choose --after-close: as asked, or `longest` if a question has no close, or `prorate`.

    One outcome may end an open-ended question sooner, so each of their days must count alike.
    """
    open_ended = questions["closes"].has_nulls() and not asked.deadline
    return asked.after_close or ("longest" if open_ended else "prorate")
