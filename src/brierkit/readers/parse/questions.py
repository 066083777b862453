"""Gather each question's dates, weight, options and outcome from the rows that give them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.arrays import Flags, dense, is_sorted
from brierkit.data import KIND, QUESTION_SCHEMA, STATUS, CountedNote
from brierkit.errors import listing, quote
from brierkit.readers.codes import differs, distinct, nulls
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.parse.dialect import TableAndDialect
from brierkit.readers.parse.rows import ForecastRows, RowStatus, reject_overflow
from brierkit.readers.tables import QUESTION_ROLES, Positions, Table, as_text, stack, tidy_text

BINARY, OPTIONS, QUANTILE, SAMPLE, CDF = range(5)


class QuestionData:
    """What the input says about each question.

    It comes from the rows of questions tables, and from forecast rows that have question columns.
    Any of a question's rows may give a value, and those that do must agree. `row_status` accounts
    for these rows, `question` is each one's position in `ids`, and `columns` holds the merged
    values.
    """

    def __init__(
        self,
        forecasts: RowStatus,
        rows: ForecastRows,
        tables: Sequence[TableAndDialect],
        read_options: ReadOptions,
    ) -> None:
        self.read_options, self.ids, self.has_sides = read_options, rows.ids, "side" in forecasts
        describing, codes = [], []
        for (table, dialect), start in zip(forecasts.tables, forecasts.starts, strict=False):
            question = rows.question[start : start + len(table)]
            table = _restate_outcomes(table, dialect.flags, rows, int(start), dialect.options)
            first = rows.first if len(forecasts.tables) == 1 else None
            if len(picked := _first_and_differing_rows(table, question, len(rows.ids), first)):
                roles = [role for role in (*QUESTION_ROLES, "file", "row") if role in table]
                kept = table.cells[roles]
                kept = kept if len(picked) == len(table) else kept[picked]
                describing.append((replace(table, cells=kept, own=pl.DataFrame()), dialect))
                codes.append(question if len(picked) == len(table) else question.take(picked))
        # Those rows come first, and the rows of the questions tables follow.
        self.rows_from_forecasts = sum(map(len, codes))
        for table, dialect in tables:
            matched = self._match(table)
            if not (known := matched >= 0).all():
                table = table.take(np.flatnonzero(known))
            describing.append((table, dialect))
            codes.append(matched[known])
        self.row_status = RowStatus(describing)
        self.question = np.concatenate([*codes, np.empty(0, np.int64)])
        self.size = len(self.ids)
        rising = is_sorted(self.question, strictly=True)
        self.repeated = not rising and np.bincount(self.question).max() > 1
        # Whether there is exactly one row for each question, in the questions' order.
        self.in_step = rising and len(self.question) == self.size
        self.columns: dict[str, pl.Series] = {}

    def _match(self, table: Table) -> Positions:
        """Return each row's question, or -1 if it names none. Add the questions that are new."""
        ids = tidy_text(table.cells["question"])
        found = positions_in(ids, self.ids)
        if (extra := (found < 0) & ids.is_not_null().to_numpy()).any():
            self.ids = pl.concat([self.ids, ids.filter(extra).unique(maintain_order=True)])
            found = positions_in(ids, self.ids)
        return found

    def listed(self) -> Flags:
        """Mark the questions that a questions table lists."""
        found = np.zeros(self.size, bool)
        found[self.question[self.rows_from_forecasts :]] = True
        return found

    def listed_rows(self) -> pl.DataFrame:
        """Give the id and the row of each line of the questions tables, in their order."""
        start = self.rows_from_forecasts
        if start == len(self.question):
            return pl.DataFrame()
        ids = self.ids.gather(self.question[start:])
        return pl.DataFrame({"question": ids, "row": self.row_status.column("row")[start:]})

    def described(self) -> Flags:
        """Mark the questions that are listed, or whose own rows have an outcome column."""
        found = self.listed()
        if len(self.row_status):
            found[self.question[self.row_status.per_row(lambda t, _: "outcome" in t)]] = True
        return found

    def invalid(self) -> Flags:
        """Mark the questions that have a rejected row."""
        found = np.zeros(self.size, bool)
        for rejection in self.row_status.rejections:
            found[self.question[rejection.rows]] = True
        return found

    def check_only(self, forecast: Flags) -> None:
        """Let only faults in the marked questions be errors. Others count their row as blank."""
        self.row_status.lenient = None if forecast.all() else ~forecast.take(self.question)

    def read(self) -> None:
        """Parse and merge every column but the outcome, which depends on the kind of forecast."""
        row_status = self.row_status
        reject_overflow(row_status)
        for role in ("opens", "closes", "resolves"):
            if role in row_status:
                self.merge(role, row_status.times(role, end=role != "opens").values)
        if "weight" in row_status:
            # A copy, since a result may outlive changes to the caller's own array.
            weights = row_status.checked_numbers("weight").copy()
            row_status.reject(weights < 0, "weight", "is negative", "A weight is 0 or more.")
            self.merge("weight", pl.Series(weights, nan_to_null=True))
        if "cluster" in row_status:
            self.merge("cluster", row_status.column("cluster", tidy_text))
        if "title" in row_status:
            self.merge("title", row_status.column("title", tidy_text), strictly=False)
        if "kind" in row_status:
            text = row_status.column("kind", tidy_text).str.to_lowercase()
            kinds = text.cast(KIND, strict=False)
            unknown = (kinds.is_null() & text.is_not_null()).to_numpy()
            row_status.reject(unknown, "kind", "is no kind", f"Use {', '.join(KIND.categories)}.")
            self.merge("kind", kinds)
        if "options" in row_status:
            labels = row_status.column("options", cells.label_lists)
            keys = labels.list.eval(pl.element().str.to_lowercase())
            twice = (keys.list.n_unique() < keys.list.len()).fill_null(False).to_numpy()
            row_status.reject(twice, "options", "lists an option twice", "Give each its own label.")
            self.merge("options", labels)
        if "ordered" in row_status:
            said = cells.meanings(row_status.column("ordered"), {})
            self.merge("ordered", pl.Series(said, nan_to_null=True) == 1)

    def merge(self, role: str, values: pl.Series, *, strictly: bool = True) -> None:
        """Keep each question's first value, and reject the rows that contradict it."""
        if self.in_step and not self.row_status.reasons.any():
            self.columns[role] = values
            return
        usable = self.row_status.live & values.is_not_null().to_numpy()
        given = np.flatnonzero(usable)[::-1]
        source = np.full(self.size, -1, np.int64)
        source[self.question[given]] = given  # the first row is written last
        merged = values.gather(pl.Series(source).replace(-1, None))
        self.columns[role] = merged
        if self.repeated and strictly:
            differs = values.ne_missing(merged.gather(self.question)).to_numpy() & usable

            def reason(row: int) -> str:
                code = int(self.question[row])
                cell = self.row_status.locate(int(source[code]))[1]
                return (
                    f"contradicts {cell['file'][0]}, row {cell['row'][0]}, on the same question, "
                    f"{quote(self.ids[code])}"
                )

            remedy = (
                "If these are different questions, name the columns that tell them apart "
                "(--col question=A+B), or make each row its own question (--col question=)."
            )
            names = [
                table.columns[role] for table, _ in self.row_status.tables if role in table.columns
            ]
            if len(set(names)) > 1:
                remedy = (
                    f"If only one of {listing(names)} is the {role}, name it: --col {role}=COLUMN."
                )
            self.row_status.reject(differs, role, reason, remedy)

    def table(self, kinds: Positions, ordered: Flags) -> pl.DataFrame:
        """Lay out the questions table of `Forecasts`, with only the options that were stated."""
        outcome = self.columns.get("outcome")
        if outcome is None:
            outcome = nulls(pl.Float64(), self.size)
        status = np.zeros(self.size, np.int8)
        if not (resolved := np.isfinite(values := outcome.to_numpy())).all():
            status = np.where(resolved, 0, np.where(np.isnan(values), 1, 2))
            outcome = pl.Series(np.where(resolved, values, np.nan), nan_to_null=True)
        weight = self.columns["weight"].fill_null(1.0) if "weight" in self.columns else None
        columns = self.columns | {
            "question": self.ids,
            "kind": _categories(KIND, kinds),
            "ordered": pl.Series(ordered),
            "status": _categories(STATUS, status),
            "outcome": outcome,
            "weight": pl.Series(np.ones(self.size)) if weight is None else weight,
        }
        return pl.DataFrame(
            {
                name: columns[name] if name in columns else nulls(dtype, self.size)
                for name, dtype in QUESTION_SCHEMA.items()
            }
        )

    def own_columns(self) -> pl.DataFrame:
        """Return the questions tables' own columns, from each question's first row."""
        frames = [table.own for table, _ in self.row_status.tables if table.own.width]
        if not frames:
            return pl.DataFrame()
        owned = self.question[self.row_status.per_row(lambda table, _: table.own.width > 0)]
        source = np.full(self.size, -1, np.int64)
        source[owned[::-1]] = np.arange(len(owned))[::-1]
        return stack(frames).select(pl.all().gather(pl.Series(source).replace(-1, None)))


def _categories(dtype: pl.Enum, positions: Positions) -> pl.Series:
    """Turn positions among an enum's categories into a column of it."""
    categories = pl.Series(dtype.categories, dtype=dtype)
    if not positions.any():
        return categories.new_from_index(0, len(positions))
    return categories.gather(positions)


def positions_in(ids: pl.Series, known: pl.Series) -> Positions:
    """Find each id among the known ones, or give -1. Case and a last . or .0 may differ."""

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


def _first_and_differing_rows(
    table: Table, question: Positions, size: int, first: Positions | None
) -> Positions:
    """Pick each question's first row, and the rows that differ from it in a question column."""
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


def _restate_outcomes(
    table: Table, flags: bool, rows: ForecastRows, start: int, read_options: ReadOptions
) -> Table:
    """Restate outcomes that speak of their own row as the question's outcome.

    With `flags`, a yes beside an option becomes that option's label. Under --verdict correct, right
    or wrong becomes yes or no by the way that the forecast leaned.
    """
    if "outcome" not in table or not (flags or read_options.verdict == "correct"):
        return table
    said = cells.meanings(table.cells["outcome"], cells.own_words(read_options))
    outcome = pl.lit(as_text(table.cells["outcome"]))
    option = pl.lit(tidy_text(table.cells["option"]) if "option" in table else None, pl.String)
    decided = pl.Series(np.isfinite(said))
    if read_options.verdict == "correct" and "p" in rows.numbers:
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


def exclude_unlisted(
    row_status: RowStatus, rows: ForecastRows, questions: QuestionData, filtered: pl.Series | None
) -> None:
    """Leave out the forecasts whose question is in no questions table, and note them.

    Those on the `filtered` questions, which --where removed, count as filtered.
    """
    unlisted = ~questions.described()[: len(rows.ids)] & rows.ids.is_not_null().to_numpy()
    if filtered is not None and unlisted.any():
        left_out = unlisted & (positions_in(rows.ids, filtered.unique()) >= 0)
        row_status.exclude(left_out.take(rows.question), "filtered")
    if unlisted.any() and (lost := unlisted.take(rows.question) & row_status.live).any():
        row_status.exclude(lost, "no_question")
        ids = rows.ids.gather(np.unique(rows.question[lost])[:5]).to_list()
        text = f"No question matches {{}}, such as those on {listing(ids)}."
        rows.notes.append(CountedNote.of("no_question", int(lost.sum()), "forecast row", text))


def exclude_invalid_questions(
    row_status: RowStatus, rows: ForecastRows, questions: QuestionData
) -> None:
    """Leave out the forecasts on questions that have an invalid row."""
    if questions.row_status.rejections:
        row_status.exclude(questions.invalid().take(rows.question), "invalid")


def questions_with_forecasts(
    row_status: RowStatus, rows: ForecastRows, questions: QuestionData
) -> Flags:
    """Mark the questions that still have a forecast."""
    found = np.zeros(questions.size, bool)
    if row_status.reasons.any():
        found[rows.question[row_status.live]] = True
    else:
        found[: len(rows.ids)] = True
    return found
