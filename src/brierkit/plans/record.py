"""What a plan records of each question. Users store these digests, so their form is fixed.

docs/plans.md specifies it.
"""

import hashlib
from dataclasses import replace
from datetime import datetime

import polars as pl

from brierkit.data import TIME, Forecasts
from brierkit.engine import Protocol
from brierkit.engine.books import Book
from brierkit.engine.references import KEYWORDS, row_chances
from brierkit.engine.variables import Variable
from brierkit.readers import find_column, parse_probabilities
from brierkit.readers.tables import FILE_NAME

DIGEST_LENGTH = 24
DIGITS = 10  # significant; saving a file in another format may move the later ones
OPTIONAL_COLUMNS = {
    "time": TIME,
    "until": TIME,
    "p": pl.Float64(),
    "values": pl.List(pl.Float64),
    "levels": pl.List(pl.Float64),
}


def record(data: Forecasts, as_of: datetime | None, protocol: Protocol) -> pl.DataFrame:
    """Tabulate each question's facts, with the count and digest of its forecasts up to `as_of`."""
    name = protocol.reference.removeprefix("column:")
    is_column = protocol.reference.lower() not in KEYWORDS and not find_column(
        name, data.forecasters.drop_nulls()
    )
    # Some analyses call a lone forecaster after their file and others do not, so that is no name.
    nameless = len(data.forecasters) == 1 and data.roles.get("forecaster") == FILE_NAME
    return pl.concat(data.parts.gather(_record, as_of, name if is_column else None, nameless))


def latest_time(data: Forecasts) -> datetime | None:
    """Return the time of the latest forecast, or None if there are no times."""
    return max(filter(None, data.parts.gather(_latest_time)), default=None)


def _latest_time(data: Forecasts) -> datetime | None:
    return data.forecasts.select(pl.col("time").max()).item() if "time" in data.forecasts else None


def _record(
    data: Forecasts, as_of: datetime | None, reference: str | None, nameless: bool
) -> pl.DataFrame:
    """Compute `record` for one partition of the data.

    `reference` names a column to seal beside each forecast. `nameless` leaves the forecaster's name
    out of the digest.
    """
    if nameless:
        data = replace(data, forecasters=data.forecasters.clear(1))
    options = pl.col("options").list.get(
        pl.col("outcome").cast(pl.Int64, strict=False), null_on_oob=True
    )
    outcome = (
        pl.when(pl.col("kind") == "options")
        .then(options)
        .otherwise(_number_text(pl.col("outcome")))
    )
    resolved = pl.col("status") == "resolved"
    questions = data.questions.with_row_index("code").select(
        "code",
        pl.col("question").alias("id"),
        "weight",
        "cluster",
        "opens",
        "closes",
        options=pl.when("ordered").then("options"),
        resolves=pl.when(resolved).then("resolves"),
        status=pl.col("status").cast(pl.String),
        outcome=outcome,
    )
    joined = questions.join(
        _digests(data, as_of, reference), on="code", how="left", maintain_order="left"
    )
    return joined.drop("code").with_columns(pl.col("forecasts").fill_null(0))


def _digests(data: Forecasts, as_of: datetime | None, reference: str | None) -> pl.DataFrame:
    """Give each question's `code`, number of sealed `forecasts`, `latest` time and `digest`.

    The digest is a hash of sorted lines, so the file's order is ignored.
    """
    references = _reference_text(data, reference) if reference else None
    fields = [
        pl.col("forecaster"),
        pl.col("time").to_physical(),
        pl.col("until").to_physical(),
        pl.col("turn"),
        pl.col("label"),
        _number_text(pl.col("values")),
    ]
    if references is not None:
        fields.append(pl.col("reference"))
    escaped = [
        field.cast(pl.String).str.replace_all(r"[\\|\n]", r"\$0").fill_null("") for field in fields
    ]
    lines = _sealed_values(data, as_of, references).select(
        "position", "time", code="question", line=pl.concat_str(escaped, separator="|")
    )
    texts = lines.group_by("code").agg(
        forecasts=pl.col("position").n_unique().cast(pl.Int64),
        latest=pl.col("time").max(),
        text=pl.col("line").sort().str.join("\n"),
    )
    digests = [hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH] for text in texts["text"]]
    return texts.select("code", "forecasts", "latest", digest=pl.Series(digests, dtype=pl.String))


def _sealed_values(
    data: Forecasts, as_of: datetime | None, references: pl.Series | None
) -> pl.DataFrame:
    """List the forecasts up to `as_of`, with a row for each probability or value.

    `position` identifies the forecast, `turn` orders a forecaster's rows at one time, and `label`
    is the value's option or quantile level.
    """
    table = data.forecasts
    table = table.with_columns(
        pl.lit(None, dtype).alias(name)
        for name, dtype in OPTIONAL_COLUMNS.items()
        if name not in table
    )
    if references is not None:
        table = table.with_columns(reference=references)
    cutoff = pl.lit(as_of, TIME)
    sealed = (pl.col("time") <= cutoff).fill_null(True) if as_of else pl.col("time").is_null()
    return (
        table.with_row_index("position")
        .with_columns(
            forecaster=data.forecasters.gather(table["forecaster"]),
            options=data.questions["options"].gather(table["question"]),
            # A withdrawal after the freeze is a later act, not an edit.
            until=pl.when(pl.col("until") <= cutoff).then("until"),
            values=pl.coalesce("values", pl.concat_list("p")),
        )
        .filter(sealed)
        .with_columns(
            turn=pl.int_range(pl.len()).over("question", "forecaster", "time"),
            slot=pl.int_ranges(pl.col("values").list.len()),
        )
        .explode("values", "slot")
        .with_columns(
            label=pl.coalesce(
                pl.col("options").list.get("slot", null_on_oob=True),
                _number_text(pl.col("levels").list.get("slot", null_on_oob=True)),
            )
        )
        # An option that appears later gives earlier forecasts a zero that they did not have.
        .filter((pl.col("values") != 0) | pl.col("options").is_null())
    )


def _reference_text(data: Forecasts, name: str) -> pl.Series | None:
    """Format the reference's value beside each forecast, if it comes from the input's columns."""
    if (column := Book.find(data, name) or Variable.find(data, name)) is None:
        return None
    if isinstance(column, Variable) and column.of_questions:
        chances = parse_probabilities(column.values(data), data)
        chances = chances.gather(data.forecasts["question"])
    else:
        chances = row_chances(column, data)
    listed = pl.first().list.eval(_number_text(pl.element().sort())).list.join(",")
    text = listed if chances.dtype.is_nested() else _number_text(pl.first())
    return chances.to_frame().select(reference=text).to_series()


def _number_text(value: pl.Expr) -> pl.Expr:
    """Format numbers to `DIGITS` significant digits.

    Python does the formatting rather than Polars, because its output is the same in every version.
    """

    def spelled(values: pl.Series) -> pl.Series:
        """Format each distinct value once. Adding 0.0 turns -0.0 into 0.0."""
        distinct = values.drop_nulls().unique()
        texts = pl.Series([f"{x + 0.0:.{DIGITS}g}" for x in distinct], dtype=pl.String)
        return values.replace_strict(distinct, texts, default=None, return_dtype=pl.String)

    return value.map_batches(spelled, pl.String)
