"""Pooled forecasts, which join the input as further forecasters and are scored like any other."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
import polars as pl

from brierkit.analyses.combination.members import Weights, pool_of_entrant
from brierkit.analyses.combination.standing import Pooled, pool_batch
from brierkit.analyses.matching import has_own_outcomes, match_questions
from brierkit.arrays import marked
from brierkit.data import RECORD, TIME, Counts, Forecasts, Note
from brierkit.engine import Prepared, Protocol, prepare
from brierkit.engine.groups import question_column
from brierkit.engine.losses import require_probabilities
from brierkit.engine.unresolved import as_if_resolved
from brierkit.errors import UsageError, quote
from brierkit.readers import find_column
from brierkit.runtime import Parts

METHODS = ("mean", "median", "trimmed", "geometric", "extremized", "weighted")
CROWD = "crowd"
CROWD_NOTE = Note(
    "crowd",
    "The crowd is the median of everyone's forecasts, wherever two or more stand. Where it moves "
    "through time, it is timed as a market's price is.",
)


@dataclass(frozen=True)
class Pools:
    """Pooled forecasts, which stay where the input lies, and what became of the members' rows."""

    parts: Parts  # a `Pooled` for each part of the input
    outline: pl.DataFrame  # a few rows of their tables, which show every kind that there is
    counts: Counts

    @classmethod
    def of(
        cls,
        members: Prepared,
        methods: Sequence[str],
        data: Forecasts,
        weights: Weights | None = None,
    ) -> "Pools":
        """Pool the entrants who are shown, by each method. "weighted" needs the `weights`.

        `data` is the input, in which open questions are still open. On those, one forecast is
        enough for a pool, and on the others it takes two.
        """
        least = np.where(data.questions["status"] == "unresolved", 1, 2)
        group = pool_of_entrant(members, members.shown)
        batches = members.map_parts(pool_batch, group, least, tuple(methods), weights)
        parts = batches.map(Pooled.concat)
        outline = Pooled.concat(parts.gather(_outline))
        return cls(parts, outline.table, members.counts.excluding(**outline.excluded))

    def added_to(self, data: Forecasts, names: Mapping[str, str]) -> Forecasts:
        """Add a forecaster for each method, by these names."""
        starts = [rows.start for rows in data.part_slices]
        parts = data.parts.beside(self.parts)
        if data.stored is None:
            return parts.gather(_part_with_pools, names, each=starts)[0]
        stored = parts.map(_part_with_pools, names, each=starts)
        return replace(_with_pools(data, self.outline, names, rows=False), stored=stored)

    def alone(
        self, members: Prepared, questions: pl.DataFrame, methods: Sequence[str]
    ) -> Forecasts:
        """Make an input of the pools alone, on the members' `questions`.

        A pool is named by its method, after any `--by` values that tell it from another.
        """
        data, grouping = members.data, members.grouping
        if members.timed:  # or else a question would open with its pool, and not its first member
            opens = pl.Series(members.windows.opens).cast(TIME)
            questions = questions.with_columns(
                opens=pl.when(members.windows.opens != 0).then(opens)
            )
        table = pl.concat(self.parts.gather(attrgetter("table")), how="diagonal")
        table = table.sort("question", "group", maintain_order=True)
        labels = grouping.entrant_labels.select(pl.all().cast(pl.String).fill_null("(blank)"))
        groups = labels.rows() or [()]
        names = [" / ".join([*group, method]) for group in groups for method in methods]
        first = pl.col("group") * len(methods)
        forecasts = pl.concat(
            _method_rows(table, method, first + place) for place, method in enumerate(methods)
        )
        if members.timed:
            forecasts = forecasts.with_columns(
                time=pl.when(pl.col("time").to_physical() != 0).then("time")
            )
        if (forecasts["record"] == "answers").all():
            forecasts = forecasts.drop("record")
        return replace(
            data,
            forecasts=forecasts,
            questions=questions,
            forecasters=pl.Series("forecaster", names),
            forecast_columns=_question_columns(data, forecasts["question"]),
            question_columns=pl.DataFrame(),
            stored=None,
            part_sizes=(),
        )


def poolable(data: Forecasts) -> Forecasts:
    """Match the forecasters' rows to shared questions. Raise if their chances cannot be pooled."""
    if data.questions.height and has_own_outcomes(data):
        raise UsageError(
            "Each forecaster rates their own answer here, so their probabilities are not of the "
            "same event and cannot be pooled. `brierkit compare` and `leaderboard` take them."
        )
    return match_questions(data)


def prepare_members(data: Forecasts, protocol: Protocol) -> Prepared:
    """Prepare the forecasts to pool. Raise unless they are probabilities."""
    members = prepare(data, protocol)
    require_probabilities(members.protocol, "Pooling")
    for name in members.grouping.roster.columns:
        if re.search(r":\s*\d+\s*$", name):  # the pools' own rows would move the edges
            raise UsageError(f"To pool by {quote(name)}, give the bands' edges, as in size:10,100.")
    return members.without_reference()


def with_crowd(data: Forecasts, protocol: Protocol) -> Forecasts:
    """Add the median of all the forecasters, as one more who is called "crowd".

    An input that has a forecaster or a column of that name is left as it is.
    """
    if find_column(CROWD, [*data.forecasters.drop_nulls(), *data.spare_columns]):
        return data
    if len(data.forecasters) < 2:
        raise UsageError(
            "A crowd needs two or more forecasters. Name the column that tells them apart with "
            "--col forecaster=COLUMN."
        )
    data = poolable(data)
    everyone = replace(protocol, forecaster=(), reference="base-rate", before_first="skip")
    pools = Pools.of(prepare_members(as_if_resolved(data), everyone), ["median"], data)
    return replace(pools.added_to(data, {"median": CROWD}), notes=(*data.notes, CROWD_NOTE))


def has_added_crowd(data: Forecasts) -> bool:
    """Test whether `with_crowd` added a forecaster to this input."""
    return any(note.code == CROWD_NOTE.code for note in data.notes)


def _outline(pooled: Pooled) -> Pooled:
    """Keep the counts, and the first row of each record that lapses or does not."""
    kind = pl.struct("record", pl.col("^until$").is_null())
    return Pooled(pooled.table.filter(kind.is_first_distinct()), np.empty(0, int), pooled.excluded)


def _part_with_pools(
    pair: tuple[Forecasts, Pooled], start: int, names: Mapping[str, str]
) -> Forecasts:
    """Add its pools to a part of the input, whose first question is `start` in the whole.

    A row that came into a pool on a resolved question has been used. It is left standing for no
    input rows, as the pools do, so that it cannot be counted as excluded later.
    """
    data, pooled = pair
    own = data.forecasts
    resolved = (data.questions["status"] == "resolved").gather(own["question"])
    used = pl.Series(marked(pooled.used, own.height)) & resolved
    rows = pl.col("rows") if "rows" in own else pl.lit(1)
    own = own.with_columns(rows=pl.when(used).then(0).otherwise(rows).cast(pl.UInt32))
    table = pooled.table.with_columns(pl.col("question") - start)
    return _with_pools(replace(data, forecasts=own), table, names)


def _with_pools(
    data: Forecasts, table: pl.DataFrame, names: Mapping[str, str], rows: bool = True
) -> Forecasts:
    """Add pools to an input or one of its parts. Without `rows`, add only their columns."""
    own, columns = data.forecasts, data.forecast_columns
    if "rows" not in own:
        own = own.with_columns(rows=pl.lit(1, pl.UInt32))
    if "record" not in own and (table["record"] == "answers").all():
        table = table.drop("record")
    elif "record" not in own:
        own = own.with_columns(record=pl.lit("answers", RECORD))
    if "until" in table and not table["until"].count():
        table = table.drop("until")
    if not rows:
        table = table.clear()

    if "time" in own and own["time"].has_nulls():
        # A question whose forecasts have no times has a made-up opening, which must not be shown.
        timed = pl.col("question").is_in(own.drop_nulls("time")["question"].implode())
        table = table.with_columns(time=pl.when(timed).then("time"))
    row, none = own["row"].gather(table["source"]), pl.lit(0, pl.UInt32)
    added = [
        _method_rows(table, method, pl.lit(code)).with_columns(row, rows=none)
        for code, method in enumerate(names, len(data.forecasters))
    ]
    if columns.width:  # so that --by and --reference find a pool's values
        sources = columns.select(pl.all().gather(table["source"]))
        columns = pl.concat([columns, *[sources] * len(names)])
    return replace(
        data,
        forecasts=pl.concat([own, *added], how="diagonal"),
        forecast_columns=columns,
        forecasters=data.forecasters.clone().append(pl.Series(list(names.values()))),
    )


def _question_columns(data: Forecasts, question: pl.Series) -> pl.DataFrame:
    """Carry over the spare columns that describe a question, with a row for each of `question`.

    An export's are left behind, since they would have the new table taken for that export.
    """
    names = data.spare_columns if data.layout is None else []
    found = {name: question_column(data, name, "time" not in data.forecasts) for name in names}
    return pl.DataFrame({name: c.gather(question) for name, c in found.items() if c is not None})


def _method_rows(table: pl.DataFrame, method: str, forecaster: pl.Expr) -> pl.DataFrame:
    """Take one method's forecasts from `Pooled.table`."""
    return table.select(
        pl.col("^(question|record|time|until)$"),
        pl.col(f"^(p|values) {method}$").name.map(lambda name: name.split()[0]),
        forecaster=forecaster.cast(pl.UInt32),
    )
