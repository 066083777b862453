"""The labels of options: each question's list of them, and the one that each row names."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brierkit.arrays import Flags, Ints, constant, dense, marked, run_starts
from brierkit.readers.codes import nulls
from brierkit.readers.parse.ragged import as_lists
from brierkit.readers.parse.rows import ForecastRows, RowStatus
from brierkit.readers.tables import Positions, distinct, identify

LABELS = pl.List(pl.String)


@dataclass(frozen=True)
class OptionLists:
    """Each question's options. Questions may share a list, as a classifier's cases all do."""

    lists: pl.Series  # the first is null
    place: Ints  # each question's, in `lists`; 0 if it has no options

    @classmethod
    def none(cls, questions: int) -> "OptionLists":
        """Give so many questions no options."""
        return cls(nulls(LABELS, 1), constant(0, questions))

    @property
    def known(self) -> Flags:
        """Which questions have options."""
        return self.place > 0 if len(self.lists) > 1 else np.zeros(len(self.place), np.bool_)

    @property
    def counts(self) -> Ints:
        """How many options each question has."""
        return self.lists.list.len().fill_null(0).to_numpy().astype(np.int64).take(self.place)

    def of(self, question: int) -> list[str]:
        """List a question's options."""
        labels: list[str] = self.lists[int(self.place[question])].to_list()
        return labels

    def filled(self, questions: Positions, lists: pl.Series, which: Ints | int) -> "OptionLists":
        """Give `lists[which]` to those of the questions that still have no options."""
        offered = np.zeros_like(self.place)
        offered[questions] = len(self.lists) + which
        place = np.where(self.known, self.place, offered)
        return OptionLists(pl.concat([self.lists, lists]), place)

    def only(self, kept: Flags) -> "OptionLists":
        """Clear the options of the questions that are not marked."""
        if len(self.lists) == 1:  # no question has any
            return self
        return OptionLists(self.lists, np.where(kept, self.place, 0))

    def column(self) -> pl.Expr:
        """Make a column of the lists. One that all questions share is held once, as a constant."""
        if len(self.place) and (self.place == self.place[0]).all():
            return pl.lit(self.of(0) if self.place[0] else None, LABELS)
        return pl.lit(self.lists.gather(self.place))


@dataclass(frozen=True)
class OptionLabels:
    """The option that each row names, held once for each pair of question and label.

    The pairs are in order of question, key and label. A key is a label in lower case.
    """

    pair: Positions  # each row's
    # For each pair.
    question: Ints
    label: Ints  # a position in `labels`
    key: Ints  # a position in `keys`
    # Distinct and in order, with any null first.
    labels: pl.Series
    keys: pl.Series

    @classmethod
    def of(cls, row_status: RowStatus, rows: ForecastRows) -> "OptionLabels":
        """Find the distinct pairs of question and label among the rows."""
        if "option" in row_status:
            code, labels, _ = identify(row_status.column("option"))
        else:
            code, labels = np.zeros(len(row_status), np.uint32), pl.Series([None], dtype=pl.String)
        spelled = pl.DataFrame({"label": labels, "key": labels.str.to_lowercase()})
        spelled = spelled.with_row_index("code").sort("key", "label")
        rank = spelled["code"].arg_sort().to_numpy()
        pairs, pair = dense(rows.question.astype(np.int64) * len(labels) + rank.take(code))
        question, label = np.divmod(pairs, max(len(labels), 1))
        key, first = distinct(spelled["key"])
        keys = spelled["key"].gather(first)
        return cls(pair, question, label, key.astype(np.int64).take(label), spelled["label"], keys)

    @property
    def named(self) -> Flags:
        """Which pairs have a label."""
        return self.labels.is_not_null().to_numpy().take(self.label)

    def each(self, values: NDArray[Any]) -> NDArray[Any]:
        """Expand a value for each pair to a value for each row."""
        return values.take(self.pair)

    def by_question(self, rows: Flags) -> tuple[Ints, pl.Series]:
        """Return the marked rows' questions, and the labels that each has, in one spelling."""
        pairs = np.flatnonzero(marked(self.pair[rows], len(self.label)) & self.named)
        pairs = pairs[run_starts(self.question[pairs]) | run_starts(self.key[pairs])]
        questions, counts = np.unique(self.question[pairs], return_counts=True)
        return questions, as_lists(self.labels.gather(self.label[pairs]), counts)

    def positions(self, options: OptionLists) -> Ints:
        """Find each pair's label among its question's options, in any case, or give -1."""
        listed = options.lists.rename("key").to_frame().with_row_index("place")
        listed = listed.with_columns(position=pl.int_ranges(pl.col("key").list.len()))
        listed = listed.explode("key", "position").with_columns(pl.col("key").str.to_lowercase())
        listed = listed.join(self.keys.to_frame().with_row_index("code"), "key")
        # One number for a list and a key is quicker to look up than the two.
        slot = pl.col("place").cast(pl.Int64) * len(self.keys) + pl.col("code")
        listed = listed.group_by(slot=slot).agg(pl.col("position").min())
        wanted = pl.Series(options.place.take(self.question) * len(self.keys) + self.key)
        return wanted.replace_strict(listed["slot"], listed["position"], default=-1).to_numpy()
