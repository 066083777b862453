"""What the input says about each question, from however many rows say it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.data import KIND, QUESTION_SCHEMA, STATUS
from brierkit.errors import InputError, Problem, listing, quote
from brierkit.readers import cells, headers, shapes
from brierkit.readers.ledger import Ledger, Part
from brierkit.readers.reading import Reading
from brierkit.readers.rows import Rows, reject_overflow
from brierkit.readers.tables import (
    QUESTION_ROLES,
    Floats,
    Mask,
    Positions,
    Table,
    as_text,
    distinct,
    stack,
    tidy_text,
)

BINARY, OPTIONS, QUANTILE, SAMPLE, CDF = range(5)


class Facts:
    """Rows that speak of questions: a questions table's, and forecast rows with question columns.

    Any one of a question's rows may give a fact, and those that do must agree.
    """

    def __init__(
        self, forecasts: Ledger, rows: Rows, tables: Sequence[Part], reading: Reading
    ) -> None:
        self.reading, self.ids = reading, rows.ids
        self.option_columns = [table.headers for table, _ in forecasts.parts if table.headers]
        parts, codes = [], []
        for (table, how), start in zip(forecasts.parts, forecasts.starts, strict=False):
            question = rows.question[start : start + len(table)]
            table = _with_plain_outcomes(table, how.flags, rows, int(start), reading)
            first = rows.first if len(forecasts.parts) == 1 else None
            if len(telling := _telling_rows(table, question, len(rows.ids), first)):
                cells_only = replace(table, own=pl.DataFrame())
                cells_only = replace(cells_only, cells=table.cells.drop("overflow", strict=False))
                whole = len(telling) == len(table)
                parts.append((cells_only if whole else cells_only.take(telling), how))
                codes.append(question.take(telling))
        self.lifted = sum(map(len, codes))  # the rows before those of the questions tables
        for table, how in tables:
            matched = self._match(table)
            if not (kept := matched >= 0).all():
                table = table.take(np.flatnonzero(kept))
            parts.append((table, how))
            codes.append(matched[kept])
        self.ledger = Ledger(parts)
        self.question = np.concatenate([*codes, np.empty(0, np.int64)])
        self.size = len(self.ids)
        self.repeated = np.bincount(self.question).max(initial=0) > 1
        self.columns: dict[str, pl.Series] = {}

    def _match(self, table: Table) -> Positions:
        """Each row's question, or -1. A question that states its kind needs no forecast."""
        ids = tidy_text(table.cells["question"])
        found = positions_in(ids, self.ids)
        if "kind" in table and (extra := (found < 0) & ids.is_not_null().to_numpy()).any():
            self.ids = pl.concat([self.ids, ids.filter(extra).unique(maintain_order=True)])
            found = positions_in(ids, self.ids)
        return found

    def described(self) -> Mask:
        """The questions that a questions table lists, or whose own rows have an outcome column."""
        found = np.zeros(self.size, bool)
        if len(self.ledger):
            found[self.question[self.lifted :]] = True
            found[self.question[self.ledger.per_row(lambda t, _: "outcome" in t)]] = True
        return found

    def invalid(self) -> Mask:
        found = np.zeros(self.size, bool)
        for rejection in self.ledger.rejections:
            found[self.question[rejection.rows]] = True
        return found

    def read(self, wanted: Mask) -> None:
        """Every fact but the outcome, whose meaning waits on the kind of forecast."""
        ledger = self.ledger
        ledger.exclude(~wanted.take(self.question), "blank")
        reject_overflow(ledger)
        for role in ("opens", "closes", "resolves"):
            if role in ledger:
                self._merge(role, ledger.times(role, end=role != "opens").values)
        if "weight" in ledger:
            weights = ledger.checked_numbers("weight")
            ledger.reject(weights < 0, "weight", "is negative", "A weight is 0 or more.")
            self._merge("weight", pl.Series(weights, nan_to_null=True))
        if "cluster" in ledger:
            self._merge("cluster", ledger.column("cluster", tidy_text))
        if "title" in ledger:
            self._merge("title", ledger.column("title", tidy_text), strictly=False)
        if "kind" in ledger:
            text = ledger.column("kind", tidy_text).str.to_lowercase()
            kinds = text.cast(KIND, strict=False)
            unknown = (kinds.is_null() & text.is_not_null()).to_numpy()
            ledger.reject(unknown, "kind", "is no kind", f"Use {', '.join(KIND.categories)}.")
            self._merge("kind", kinds)
        if "options" in ledger:
            labels = ledger.column("options", cells.label_lists)
            keys = labels.list.eval(pl.element().str.to_lowercase())
            twice = (keys.list.n_unique() < keys.list.len()).fill_null(False).to_numpy()
            ledger.reject(twice, "options", "lists an option twice", "Give each its own label.")
            self._merge("options", labels)
        if "ordered" in ledger:
            said = cells.meanings(ledger.column("ordered"), {})
            self._merge("ordered", pl.Series(said, nan_to_null=True) == 1)

    def _merge(self, role: str, values: pl.Series, *, strictly: bool = True) -> None:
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

    def read_outcomes(self, kinds: Positions, options: pl.Series, ordered: Mask) -> None:
        ledger = self.ledger
        if not len(ledger) or not ("outcome" in ledger or "status" in ledger):
            return
        column, kind = ledger.column("outcome"), kinds.take(self.question)
        words = cells.own_words(self.reading)
        if (numeric := kind >= QUANTILE).any():
            read = ledger.numbers("outcome")
            worded = numeric & (read.bad | bool(words))
            outcomes = np.where(read.bad, cells.UNKNOWN, read.values)
            other = _statuses(column.filter(worded), words)
            outcomes[worded] = np.where(other == cells.UNKNOWN, outcomes[worded], other)
            remedy = "Write it like 1234.5, or leave it empty until it is known."
            ledger.reject(
                numeric & (outcomes == cells.UNKNOWN), "outcome", "is not clearly a number", remedy
            )
        else:
            outcomes = np.full(len(ledger), np.nan)
        if (binary := kind == BINARY).any():
            outcomes[binary] = cells.meanings(column.filter(binary), words)
            remedy = "Say what it means with --yes, --no or --annulled, or correct it."
            ledger.reject(
                binary & (outcomes == cells.UNKNOWN), "outcome", "is neither yes nor no", remedy
            )
        if (chosen := kind == OPTIONS).any():
            codes = self.question[chosen]
            outcomes[chosen] = self._positions(
                column.filter(chosen), options.gather(codes), ordered[codes]
            )
            ledger.reject(
                chosen & (outcomes == cells.UNKNOWN),
                "outcome",
                lambda row: f"is not one of {listing(options[int(self.question[row])].to_list())}",
                "Correct it, list the outcomes' labels in order with --options, or use --annulled.",
            )
        if "status" in ledger:
            outcomes[_statuses(ledger.column("status"), words) == cells.ANNULLED] = cells.ANNULLED
        self._merge("outcome", pl.Series(outcomes, nan_to_null=True))

    def _positions(self, outcomes: pl.Series, options: pl.Series, ordered: Mask) -> Floats:
        """Each outcome's position among its question's options."""
        words = cells.own_words(self.reading)
        cases = pl.DataFrame({"outcome": as_text(outcomes), "options": options, "ordered": ordered})
        key = pl.concat_str(
            pl.col("outcome").fill_null(""),
            pl.col("options").list.join("\0"),
            "ordered",
            separator="\0",
        )
        codes, first = distinct(cases.select(key).to_series())
        named = {self.reading.labels or columns: columns for columns in self.option_columns}
        found = [
            _position(text, labels or [], by_position, named.get(tuple(labels or ())), words)
            for text, labels, by_position in cases[first].iter_rows()
        ]
        return np.array(found, np.float64).take(codes)

    def check_verdicts(self, leaning_no: Callable[[], Mask]) -> None:
        """ "Right" on a 10% forecast may mean that it happened, or that it did not."""
        if self.reading.verdict or "outcome" not in self.ledger:
            return
        column = self.ledger.column("outcome")
        headed = self.ledger.per_row(
            lambda t, _: (
                " ".join(headers.words(t.columns.get("outcome", ""))) in headers.VERDICT_NAMES
            )
        )
        if column.dtype.is_numeric() and not headed.any():
            return
        codes, first = distinct(column)
        words = cells.own_words(self.reading)
        keys = [cells.word_key(text or "").strip("*_.! ") for text in as_text(column.gather(first))]
        own = np.array([key in words for key in keys], bool).take(codes)
        judged = np.array([key in cells.VERDICTS for key in keys], bool).take(codes)
        unsure = (judged | headed) & ~own & self.ledger.live
        if unsure.any():
            unsure &= np.isfinite(cells.meanings(column, words)) & leaning_no().take(self.question)
        if unsure.any():
            table, cell = self.ledger.locate(int(unsure.argmax()))
            place = cell["file"][0], cell["row"][0], table.columns.get("outcome")
            remedy = (
                "Give --verdict happened if it says that the event took place, or --verdict correct "
                "if it says that the forecast leaned the right way."
            )
            raise InputError(
                "Right and wrong can mean two things where a forecast is under 50%.",
                [Problem(*place, as_text(cell["outcome"])[0], "judges such a forecast", remedy)],
            )

    def table(self, kinds: Positions, options: pl.Series, ordered: Mask) -> pl.DataFrame:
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
    """Where each id is among the known ones, or -1. Letter case counts only where it must."""

    def look_up(these: pl.Series, among: pl.Series) -> Positions:
        index = among.rename("id").to_frame().with_row_index().unique("id", keep="none")
        found = these.rename("id").to_frame().join(index, "id", "left", maintain_order="left")
        return found["index"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)

    found = look_up(ids, known)
    if (missing := found < 0).any():
        loose = look_up(ids.filter(missing).str.to_lowercase(), known.str.to_lowercase())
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
        present = pl.Series(question).arg_unique().to_numpy()
        first = np.zeros(size, present.dtype)
        first[question[present]] = present
    else:
        present = first
    if len(present) == len(table):
        return present
    heads, codes = table.cells.select(roles)[first].rechunk(), pl.Series(question)
    differ = pl.any_horizontal(pl.col(r).ne_missing(pl.lit(heads[r]).gather(codes)) for r in roles)
    others = table.cells.select(pl.arg_where(differ)).to_series().to_numpy()
    return np.union1d(present, others) if len(others) else present


def _with_plain_outcomes(
    table: Table, flags: bool, rows: Rows, start: int, reading: Reading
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
        # At exactly 50% the side taken, if there is one, is the only lean.
        against = p < 0.5
        if "side" in table:
            against |= (p == 0.5) & (cells.meanings(table.cells["side"], {}) == 0)
        happened = (
            pl.when(pl.Series((said == 1) != against)).then(pl.lit("yes")).otherwise(pl.lit("no"))
        )
        judged = pl.when(pl.Series(~np.isnan(p))).then(happened)
        outcome = pl.when(decided & option.is_null()).then(judged).otherwise(outcome)
    if flags:
        winner = pl.when(pl.Series(said == 1)).then(option)
        outcome = pl.when(decided & option.is_not_null()).then(winner).otherwise(outcome)
    return replace(table, cells=table.cells.with_columns(outcome=outcome))


def _status(key: str, words: dict[str, float]) -> float:
    """Unresolved or annulled, if a word says so."""
    found = words.get(key, cells.WORDS.get(key, cells.UNKNOWN))
    return cells.UNKNOWN if np.isfinite(found) else found


def _statuses(column: pl.Series, words: dict[str, float]) -> Floats:
    codes, first = distinct(column)
    found = [_status(cells.word_key(text or ""), words) for text in as_text(column.gather(first))]
    return np.array(found, np.float64).take(codes)


def _position(
    text: str | None,
    labels: list[str],
    ordered: bool,
    columns: tuple[str, ...] | None,
    words: dict[str, float],
) -> float:
    """`columns` are the headers of the options' columns, if the options came as columns."""
    if text and text.startswith(shapes.POSITION) and text[1:].isdecimal():
        return int(text[1:]) if ordered and int(text[1:]) < len(labels) else cells.UNKNOWN
    key, keys = cells.word_key(text or ""), [cells.word_key(label or "") for label in labels]
    if words.get(key) == cells.ANNULLED:
        return cells.ANNULLED
    if key and key in keys:
        return keys.index(key)
    if columns and key in (aliases := shapes.aliases(columns)):
        return aliases[key]
    if sorted(keys) == ["no", "yes"] and not key.isdecimal():
        if np.isfinite(said := cells.meaning(key, words)):
            return keys.index("yes" if said else "no")
    if key.isdecimal() and len(key) < 9 and ordered and not any(map(str.isdecimal, keys)):
        # With two columns, 1 could be the second of them or "yes, the first".
        clear = not (columns and len(columns) == 2)
        return int(key) if clear and int(key) < len(labels) else cells.UNKNOWN
    # A draw is an outcome where there are three or more, and so is never taken for a void.
    return (
        cells.UNKNOWN if key in ("draw", "tie", "tied") and len(keys) > 2 else _status(key, words)
    )
