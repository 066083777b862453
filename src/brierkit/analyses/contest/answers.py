"""What every entrant said on every question, open ones too, and what each outcome would score."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.combination.pools import CROWD, has_added_crowd
from brierkit.analyses.said import input_order
from brierkit.arrays import Flags, Floats, Ints, marked, ratio
from brierkit.data import Forecasts
from brierkit.engine import BatchScorer, Prepared, Protocol, prepare
from brierkit.engine.losses import on_reported_scale, probability_losses
from brierkit.engine.steps import alone
from brierkit.engine.timing import checkpoint
from brierkit.engine.unresolved import as_if_resolved
from brierkit.engine.windows import microseconds
from brierkit.errors import UsageError

MOST_ANSWERS = 4_000_000  # skips included


@dataclass(frozen=True)
class AnswerSheet:
    """Everyone's answers under a protocol. A yes/no question's options are 0 (no) and 1 (yes)."""

    data: Forecasts  # in memory
    prepared: Prepared  # as if the open questions had resolved
    # A row for each `question`, `entrant` and `option`: its `p`, which is null for a skip, and the
    # `loss` if it happens. `share` is the answer's weight before its question's.
    answers: pl.DataFrame
    # A row for each `question` and `option`, in order: the median `crowd_p`, its `crowd_loss`, and
    # the `crowd_size`.
    crowd: pl.DataFrame
    counted: Flags  # for each of the input's forecasts
    order: Ints  # each question's position in the input

    @classmethod
    def of(cls, data: Forecasts, protocol: Protocol) -> "AnswerSheet":
        """Score every entrant's answers under every outcome."""
        order, data = input_order(data), data.in_memory()
        prepared = prepare(as_if_resolved(data), replace(protocol, forecaster=()))
        size = prepared.pairs
        if protocol.before_first != "skip":
            size = len(prepared.shown) * int(prepared.contents.questions.sum())
        if size > MOST_ANSWERS:
            raise UsageError(
                f"That makes {size:,} answers, skips included, over the limit of "
                f"{MOST_ANSWERS:,}. Narrow it with --where."
            )
        answers, crowd, counted = zip(*prepared.map(_batch_answers), strict=True)
        return cls(
            data,
            prepared,
            pl.concat(answers),
            pl.concat(crowd).sort("question", "option"),
            marked(np.concatenate(counted), data.forecasts.height),
            order,
        )

    @property
    def is_added_crowd(self) -> Flags:
        """For each entrant, whether it is the crowd, which was added because an option named it."""
        named: Flags = self.prepared.grouping.entrants["name"].eq_missing(CROWD).to_numpy()
        return named & has_added_crowd(self.data)

    def by_question(self, entrants: Ints) -> pl.DataFrame:
        """Give these entrants a row for each of their questions, in the questions' own order.

        `p` and `crowd_p` are for `option`: yes, or else the option that won, or else the entrant's
        favourite. `outcome`, `score` and `crowd_score` are null while the question is open.
        """
        questions, protocol = self.data.questions.with_row_index("code"), self.prepared.protocol
        rows = (
            self.answers.filter(pl.col("entrant").is_in(entrants))
            .join(self.crowd, ["question", "option"])
            .join(questions.select("kind", "outcome", question="code"), "question")
        )
        keys = ["entrant", "question"]
        happened = pl.col("option") == pl.col("outcome")
        preference = pl.when(kind="binary").then("option").otherwise(pl.coalesce(happened, "p"))
        said = rows.sort(preference, -pl.col("option")).unique(keys, keep="last")
        scores = rows.filter(happened).select(
            *keys,
            score=on_reported_scale(pl.col("loss"), protocol),
            crowd_score=on_reported_scale(pl.col("crowd_loss"), protocol),
        )
        rows = said.join(scores, keys, "left")
        rows = rows.sort("entrant", pl.Series(self.order[rows["question"].to_numpy()]))
        asked = questions.select("question", "title", "weight")[rows["question"]]
        return pl.DataFrame(
            [
                rows["entrant"],
                *asked.drop("weight"),
                self.option_names(rows["question"], rows["option"]).alias("option"),
                *rows.select("p", "crowd_p", "crowd_size"),
                self.option_names(rows["question"], rows["outcome"]).alias("outcome"),
                *rows.select("score", "crowd_score"),
                asked["weight"] * rows["share"],
            ]
        )

    def option_names(self, question: pl.Series, option: pl.Series) -> pl.Series:
        """Name an option of each of some questions. A null stays null."""
        options = self.data.questions["options"].fill_null(["no", "yes"]).gather(question)
        return options.list.get(option.cast(pl.Int64), null_on_oob=True)

    def uncounted(self) -> pl.DataFrame:
        """List the forecasts that do not count: `question`, `entrant`, `time`, `row`, `reason`."""
        prepared, data = self.prepared, self.data
        table = data.forecasts.with_columns(entrant=prepared.grouping.roster.entrant(data))
        in_contest = marked(self.crowd["question"].to_numpy(), data.questions.height)
        entered = ~self.is_added_crowd[table["entrant"].to_numpy()]
        table = table.filter(~self.counted & entered & in_contest[table["question"].to_numpy()])
        if "time" not in table:
            table = table.with_columns(time=pl.lit(None, pl.Datetime("us", "UTC")))
        end = prepared.windows.end
        if prepared.timing.checkpoint:
            end = np.minimum(end, checkpoint(prepared.timing, prepared.windows) + 1)
        late = microseconds(table["time"], unknown=-(2**62)) >= end[table["question"].to_numpy()]
        return table.select(
            "question",
            "entrant",
            pl.col("time").dt.convert_time_zone(data.timezone),
            "row",
            reason=pl.Series(["replaced", "late"]).gather(late.astype(np.int64)),
        )


def _batch_answers(scorer: BatchScorer) -> tuple[pl.DataFrame, pl.DataFrame, Ints]:
    """Build one batch's part of an answer sheet."""
    batch, own, spans = scorer.batch, scorer.own, scorer.spans
    predictions = batch.prediction
    if samples := scorer.moments.samples:
        predictions = samples.sample_means(predictions)
    stated = np.atleast_2d(predictions).take(spans.forecast, axis=-1)
    said = np.full((len(stated), len(own.question)), np.nan)
    said[:, own.forecast >= 0] = scorer.cell_means((spans, alone(spans, stated))).mean

    by_question = pl.DataFrame(list(said), nan_to_null=True).group_by(
        question=pl.Series(own.question), maintain_order=True
    )
    medians = by_question.agg(pl.all().median(), size=pl.first().count())
    crowd = medians.drop("question", "size").to_numpy().T
    if batch.kind == "binary":
        crowd = np.nan_to_num(crowd, nan=0.5)
        crowd_loss = probability_losses(scorer.protocol, crowd[0])
        said, crowd = np.vstack([1 - said, said]), np.vstack([1 - crowd, crowd])
    else:
        total = crowd.sum(axis=0)
        crowd = np.where(total > 0, ratio(crowd, total), 1 / len(crowd))
        crowd_loss = probability_losses(scorer.protocol, crowd)

    ids = batch.windows.id
    answers = _by_option(
        ids[own.question], entrant=own.entrant, share=own.share, p=said, loss=own.mean
    )
    crowds = _by_option(
        ids[medians["question"].to_numpy()],
        crowd_size=medians["size"].cast(pl.Int64).to_numpy(),
        crowd_p=crowd,
        crowd_loss=crowd_loss,
    )
    return answers, crowds, batch.source[scorer.used(spans)].astype(np.int64)


def _by_option(question: Ints, **columns: Floats | Ints) -> pl.DataFrame:
    """Flatten columns that are shaped (rows,) or (options, rows) to a row for each option."""
    options = max(len(np.atleast_2d(values)) for values in columns.values())
    columns = {"question": question, "option": np.arange(options)[:, None], **columns}
    flat = {
        name: np.broadcast_to(values, (options, len(question))).ravel()
        for name, values in columns.items()
    }
    return pl.DataFrame(flat, nan_to_null=True).cast({"question": pl.UInt32})
