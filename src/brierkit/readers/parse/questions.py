"""What the input says about each question, from however many rows say it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.arrays import Flags, dense
from brierkit.data import KIND, QUESTION_SCHEMA, STATUS, CountedNote
from brierkit.errors import listing, quote
from brierkit.readers.codes import differs, distinct
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.parse.rows import Ledger, Part, Rows, reject_overflow
from brierkit.readers.tables import QUESTION_ROLES, Positions, Table, as_text, stack, tidy_text

BINARY, OPTIONS, QUANTILE, SAMPLE, CDF = range(5)


class Facts:
    """Rows that speak of questions: a questions table's, and forecast rows with question columns.

    Any one of a question's rows may give a fact, and those that do must agree.
    """

    def __init__(
        self, forecasts: Ledger, rows: Rows, tables: Sequence[Part], reading: ReadOptions
    ) -> None:
        self.reading, self.ids, self.sided = reading, rows.ids, "side" in forecasts
        parts, codes = [], []
        for (table, how), start in zip(forecasts.parts, forecasts.starts, strict=False):
            question = rows.question[start : start + len(table)]
            table = _with_plain_outcomes(table, how.flags, rows, int(start), how.reading)
            first = rows.first if len(forecasts.parts) == 1 else None
            if len(telling := _telling_rows(table, question, len(rows.ids), first)):
                roles = [role for role in (*QUESTION_ROLES, "file", "row") if role in table]
                kept = table.cells[roles]
                kept = kept if len(telling) == len(table) else kept[telling]
                parts.append((replace(table, cells=kept, own=pl.DataFrame()), how))
                codes.append(question.take(telling))
        self.lifted = sum(map(len, codes))  # the rows before those of the questions tables
        for table, how in tables:
            matched = self._match(table)
            if not (known := matched >= 0).all():
                table = table.take(np.flatnonzero(known))
            parts.append((table, how))
            codes.append(matched[known])
        self.ledger = Ledger(parts)
        self.question = np.concatenate([*codes, np.empty(0, np.int64)])
        self.size = len(self.ids)
        self.repeated = np.bincount(self.question).max(initial=0) > 1
        self.in_step = np.array_equal(self.question, np.arange(self.size))
        self.columns: dict[str, pl.Series] = {}

    def _match(self, table: Table) -> Positions:
        """Each row's question, or -1 if it names none. Those with no forecast are added."""
        ids = tidy_text(table.cells["question"])
        found = positions_in(ids, self.ids)
        if (extra := (found < 0) & ids.is_not_null().to_numpy()).any():
            self.ids = pl.concat([self.ids, ids.filter(extra).unique(maintain_order=True)])
            found = positions_in(ids, self.ids)
        return found

    def listed(self) -> Flags:
        """The questions that a questions table lists."""
        found = np.zeros(self.size, bool)
        found[self.question[self.lifted :]] = True
        return found

    def described(self) -> Flags:
        """Those, and the questions whose own rows have an outcome column."""
        found = self.listed()
        if len(self.ledger):
            found[self.question[self.ledger.per_row(lambda t, _: "outcome" in t)]] = True
        return found

    def invalid(self) -> Flags:
        found = np.zeros(self.size, bool)
        for rejection in self.ledger.rejections:
            found[self.question[rejection.rows]] = True
        return found

    def require(self, forecast: Flags) -> None:
        """Only a question that has a forecast can stop the run."""
        self.ledger.lenient = None if forecast.all() else ~forecast.take(self.question)

    def read(self) -> None:
        """Every fact but the outcome, whose meaning waits on the kind of forecast."""
        ledger = self.ledger
        reject_overflow(ledger)
        for role in ("opens", "closes", "resolves"):
            if role in ledger:
                self.merge(role, ledger.times(role, end=role != "opens").values)
        if "weight" in ledger:
            weights = ledger.checked_numbers("weight")
            ledger.reject(weights < 0, "weight", "is negative", "A weight is 0 or more.")
            self.merge("weight", pl.Series(weights, nan_to_null=True))
        if "cluster" in ledger:
            self.merge("cluster", ledger.column("cluster", tidy_text))
        if "title" in ledger:
            self.merge("title", ledger.column("title", tidy_text), strictly=False)
        if "kind" in ledger:
            text = ledger.column("kind", tidy_text).str.to_lowercase()
            kinds = text.cast(KIND, strict=False)
            unknown = (kinds.is_null() & text.is_not_null()).to_numpy()
            ledger.reject(unknown, "kind", "is no kind", f"Use {', '.join(KIND.categories)}.")
            self.merge("kind", kinds)
        if "options" in ledger:
            labels = ledger.column("options", cells.label_lists)
            keys = labels.list.eval(pl.element().str.to_lowercase())
            twice = (keys.list.n_unique() < keys.list.len()).fill_null(False).to_numpy()
            ledger.reject(twice, "options", "lists an option twice", "Give each its own label.")
            self.merge("options", labels)
        if "ordered" in ledger:
            said = cells.meanings(ledger.column("ordered"), {})
            self.merge("ordered", pl.Series(said, nan_to_null=True) == 1)

    def merge(self, role: str, values: pl.Series, *, strictly: bool = True) -> None:
        """Keep each question's first value, and reject the rows that contradict it."""
        if self.in_step and not self.ledger.reasons.any():
            self.columns[role] = values
            return
        usable = self.ledger.live & values.is_not_null().to_numpy()
        given = np.flatnonzero(usable)[::-1]
        source = np.full(self.size, -1, np.int64)
        source[self.question[given]] = given  # the first row is written last
        merged = values.gather(pl.Series(source).replace(-1, None))
        self.columns[role] = merged
        if self.repeated and strictly:
            differs = values.ne_missing(merged.gather(self.question)).to_numpy() & usable

            def reason(row: int) -> str:
                code = int(self.question[row])
                cell = self.ledger.locate(int(source[code]))[1]
                return (
                    f"contradicts {cell['file'][0]}, row {cell['row'][0]}, on the same question, "
                    f"{quote(self.ids[code])}"
                )

            remedy = (
                "If these are different questions, name the columns that tell them apart "
                "(--col question=A+B), or make each row its own question (--col question=)."
            )
            self.ledger.reject(differs, role, reason, remedy)

    def table(self, kinds: Positions, options: pl.Series, ordered: Flags) -> pl.DataFrame:
        absent = np.full(self.size, np.nan)
        outcome = self.columns["outcome"].to_numpy() if "outcome" in self.columns else absent
        status = np.where(np.isfinite(outcome), 0, np.where(np.isnan(outcome), 1, 2))
        weight = self.columns["weight"].fill_null(1.0) if "weight" in self.columns else None
        columns = self.columns | {
            "question": self.ids,
            "kind": pl.Series(KIND.categories, dtype=KIND).gather(kinds),
            "options": options,
            "ordered": pl.Series(ordered),
            "status": pl.Series(STATUS.categories, dtype=STATUS).gather(status),
            "outcome": pl.Series(np.where(status == 0, outcome, np.nan), nan_to_null=True),
            "weight": pl.Series(np.ones(self.size)) if weight is None else weight,
        }
        return pl.DataFrame(
            {
                name: columns[name] if name in columns else pl.Series(dtype=dtype).clear(self.size)
                for name, dtype in QUESTION_SCHEMA.items()
            }
        )

    def own_columns(self) -> pl.DataFrame:
        """The questions tables' own columns, from each question's first row."""
        frames = [table.own for table, _ in self.ledger.parts if table.own.width]
        if not frames:
            return pl.DataFrame()
        owned = self.question[self.ledger.per_row(lambda table, _: table.own.width > 0)]
        source = np.full(self.size, -1, np.int64)
        source[owned[::-1]] = np.arange(len(owned))[::-1]
        return stack(frames).select(pl.all().gather(pl.Series(source).replace(-1, None)))


def positions_in(ids: pl.Series, known: pl.Series) -> Positions:
    """Where each id is among the known ones, or -1. Case and a last . or .0 may differ."""

    def look_up(these: pl.Series, among: pl.Series) -> Positions:
        index = among.rename("id").to_frame().with_row_index().unique("id", keep="none")
        found = these.rename("id").to_frame().join(index, "id", "left", maintain_order="left")
        return found["index"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)

    found = look_up(ids, known)
    if (missing := found < 0).any():
        loose = look_up(
            *(s.str.to_lowercase().str.replace(r"\.0?$", "") for s in (ids.filter(missing), known))
        )
        found[missing] = np.where(np.isin(loose, found), -1, loose)
    return found


def _telling_rows(
    table: Table, question: Positions, size: int, first: Positions | None
) -> Positions:
    """Each question's first row, and the rows that differ from it in a question's column."""
    roles = [role for role in QUESTION_ROLES if role in table]
    if not roles:
        return np.empty(0, np.int64)
    if first is None:
        present = distinct(pl.Series(question))[1]
        first = np.zeros(size, present.dtype)
        first[question[present]] = present
    else:
        present = first
    if len(present) == len(table):
        return present

    columns = table.cells[roles]
    differ = [
        # A null says nothing, so it needs no second look.
        changed[column.is_not_null().to_numpy()[changed]]
        for column, changed in zip(columns, differs(columns, question, first), strict=True)
        if len(changed)
    ]
    return dense(np.concatenate([present, *differ]))[0] if differ else present


def _with_plain_outcomes(
    table: Table, flags: bool, rows: Rows, start: int, reading: ReadOptions
) -> Table:
    """Outcomes that speak of their own row, restated to speak of the question."""
    if "outcome" not in table or not (flags or reading.verdict == "correct"):
        return table
    said = cells.meanings(table.cells["outcome"], cells.own_words(reading))
    outcome = pl.lit(as_text(table.cells["outcome"]))
    option = pl.lit(tidy_text(table.cells["option"]) if "option" in table else None, pl.String)
    decided = pl.Series(np.isfinite(said))
    if reading.verdict == "correct" and "p" in rows.numbers:
        p = rows.numbers["p"][start : start + len(table)]
        against = cells.meanings(table.cells["side"], {}) == 0 if "side" in table else p < 0.5
        happened = (
            pl.when(pl.Series((said == 1) != against)).then(pl.lit("yes")).otherwise(pl.lit("no"))
        )
        judged = pl.when(pl.Series(~np.isnan(p))).then(happened)
        outcome = pl.when(decided & option.is_null()).then(judged).otherwise(outcome)
    if flags:
        winner = pl.when(pl.Series(said == 1)).then(option)
        outcome = pl.when(decided & option.is_not_null()).then(winner).otherwise(outcome)
    return replace(table, cells=table.cells.with_columns(outcome=outcome))


def exclude_unlisted(ledger: Ledger, rows: Rows, facts: Facts, filtered: pl.Series | None) -> None:
    unlisted = ~facts.described()[: len(rows.ids)] & rows.ids.is_not_null().to_numpy()
    if filtered is not None and unlisted.any():
        left_out = unlisted & (positions_in(rows.ids, filtered.unique()) >= 0)
        ledger.exclude(left_out.take(rows.question), "filtered")
    if unlisted.any() and (lost := unlisted.take(rows.question) & ledger.live).any():
        ledger.exclude(lost, "no_question")
        ids = rows.ids.gather(np.unique(rows.question[lost])[:5]).to_list()
        text = f"No question matches {{}}, such as those on {listing(ids)}."
        rows.notes.append(CountedNote.of("no_question", int(lost.sum()), "forecast row", text))


def exclude_invalid_questions(ledger: Ledger, rows: Rows, facts: Facts) -> None:
    if facts.ledger.rejections:
        ledger.exclude(facts.invalid().take(rows.question), "invalid")


def forecast_questions(ledger: Ledger, rows: Rows, facts: Facts) -> Flags:
    """The questions that still have a forecast."""
    found = np.zeros(facts.size, bool)
    found[rows.question[ledger.live] if ledger.reasons.any() else slice(len(rows.ids))] = True
    return found
