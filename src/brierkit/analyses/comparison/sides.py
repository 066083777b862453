"""Whom a comparison is between: forecasters, and perhaps a column such as a market's price."""

from dataclasses import dataclass, replace

import polars as pl

from brierkit.analyses.matching import has_own_outcomes, match_questions
from brierkit.data import Forecasts, plural
from brierkit.engine import Prepared, Protocol, prepare
from brierkit.engine.books import Book, price_columns
from brierkit.engine.references import Reference, column_reference
from brierkit.errors import UsageError, listing, quote
from brierkit.readers import find_column

MOST_SIDES = 20  # which make 190 pairs


@dataclass(frozen=True)
class Sides:
    """The names to compare, and the data in which they are found."""

    names: tuple[str, ...]
    column: str | None  # the one of `names` that is a column, if any
    data: Forecasts
    matched: Forecasts  # the data, with the questions that are really one merged

    @classmethod
    def choose(cls, data: Forecasts, pair: tuple[str, ...], shown: tuple[str, ...]) -> "Sides":
        """Take the sides from `--pair`, from `--forecaster`, or else as everyone in the input."""
        if pair and shown:
            raise UsageError("--pair already says whom to compare. Leave out --forecaster.")
        flag = "--forecaster" if shown else "--pair"
        if pair or shown:
            data = _name_lone_forecaster(data, pair or shown)
        known = data.forecasters.drop_nulls().to_list()
        names = tuple(_find_side(data, name, flag) for name in pair or shown) or tuple(known)
        _check_count(names, known, flag)
        columns = [name for name in names if name not in known]
        if len(columns) > 1:
            raise UsageError(
                f"{listing(columns)} are columns, and only one side can be. Read them as "
                "forecasters with --col p=A,B --wide forecasters."
            )
        return cls(names, columns[0] if columns else None, data, match_questions(data))

    def prepare(self, pair: tuple[str, ...], protocol: Protocol) -> Prepared:
        """Prepare the input for a comparison of two of the sides."""
        protocol = replace(protocol, forecaster=pair)
        if self.column is None or self.column not in pair:
            return prepare(self.matched, protocol, pair=True)
        (other,) = set(pair) - {self.column}
        # A column speaks of the question in its own row, which matching by case would turn.
        source = self.data if has_own_outcomes(self.data) else self.matched
        data = _with_column_as_forecaster(source, self.column, other, protocol.price_of)
        return prepare(data, protocol, pair=True).with_follower(self.column)


def _find_side(data: Forecasts, name: str, flag: str) -> str:
    """Return the forecaster, or failing that the spare column or columns, that a name means."""
    known = data.forecasters.drop_nulls().to_list()
    of_chances = data.questions["kind"].is_in(["binary", "options"]).all()
    # Reading a column for each forecaster adds the column "forecaster", which the input lacks.
    columns = [name for name in data.spare_columns if of_chances and name != "forecaster"]
    found = find_column(name, known) or find_column(name, columns)
    if found is None and of_chances and Book.find(data, name):
        return name
    if found is None:
        columns = price_columns(data) if of_chances else []
        others = f", or a column of probabilities among {listing(columns)}" if columns else ""
        raise UsageError(
            f"{flag} {quote(name)} is not a forecaster here. Choose from {listing(known)}{others}."
        )
    return found


def _check_count(names: tuple[str, ...], known: list[str], flag: str) -> None:
    """Raise unless there are from two to `MOST_SIDES` different names."""
    if len(names) < 2 and len(known) < 2:
        raise UsageError(
            "There is only one forecaster here. Give two files, or name the column that tells "
            "forecasters apart with --col forecaster=COLUMN. If two files use one name, "
            "--col forecaster= calls each by its file. To compare with a column, such as a "
            "market's price, name both columns with --pair A B."
        )
    if not 2 <= len(names) <= MOST_SIDES:
        raise UsageError(
            f"Choose two of the {plural(len(known), 'forecaster')} with --pair A B, or up to "
            f"{MOST_SIDES} with --forecaster: {listing(known)}. `brierkit leaderboard` ranks "
            "them all."
        )
    for name in names:
        if names.count(name) > 1:
            raise UsageError(f"{flag} names {quote(name)} twice. Name each forecaster once.")


def _name_lone_forecaster(data: Forecasts, wanted: tuple[str, ...]) -> Forecasts:
    """Call an input's only forecaster after their column, if nameless or asked for that way."""
    if len(data.forecasters) != 1:
        return data
    column = data.roles.get("p") or data.roles.get("probabilities", "forecast")
    if data.forecasters[0] is not None and find_column(column, wanted) is None:
        return data
    return replace(data.in_memory(), forecasters=pl.Series("forecaster", [column]))


def _with_column_as_forecaster(
    data: Forecasts, column: str, beside: str, price_of: str | None
) -> Forecasts:
    """Add a forecaster who says what a column does, in each row of the forecaster `beside`.

    The two then forecast at the same moments, as they do under `--reference COLUMN`. A column with
    one value for each question also answers the questions that `beside` skipped. The new rows
    stand for no rows of the input, so the counts do not change.
    """
    data = data.in_memory()
    reference = column_reference(Protocol(reference=f"column:{column}", price_of=price_of), data)
    assert reference is not None
    forecasts = data.forecasts
    theirs = pl.col("forecaster") == data.forecasters.index_of(beside)
    added = forecasts.drop("p", "values", strict=False).hstack(_chances(reference, data))
    added = added.with_row_index("source").filter(theirs)
    if reference.source == "question":
        added = pl.concat([added, _on_skipped(reference, data, added)], how="diagonal")
    given = pl.any_horizontal(pl.col("^(p|values)$").is_not_null())
    if "time" in added:
        added = _ended_by_gaps(added, given)
    added = added.filter(given).with_columns(
        forecaster=pl.lit(len(data.forecasters), pl.UInt32), rows=pl.lit(0, pl.UInt32)
    )
    if added.is_empty():
        raise UsageError(f"The column {quote(column)} has no forecast that fits these questions.")

    if "rows" not in forecasts:
        forecasts = forecasts.with_columns(rows=pl.lit(1, pl.UInt32))
    own = data.forecast_columns
    if own.width:
        own = pl.concat([own, own.select(pl.all().gather(added["source"]))])
    empty = [
        name for name in added.columns if name not in forecasts and added[name].is_null().all()
    ]
    return replace(
        data,
        forecasts=pl.concat(
            [forecasts, added.drop("source", *empty, strict=False)], how="diagonal"
        ),
        forecast_columns=own,
        forecasters=data.forecasters.clone().append(pl.Series([column])),
    )


def _chances(reference: Reference, data: Forecasts) -> pl.DataFrame:
    """Return the column's `p` or `values` beside each forecast."""
    if reference.source == "question":
        return reference.forecasts[data.forecasts["question"]]
    return pl.DataFrame(reference.by_row(data)).rename(lambda name: name.removeprefix("reference_"))


def _on_skipped(reference: Reference, data: Forecasts, answered: pl.DataFrame) -> pl.DataFrame:
    """Make a forecast, from the opening, on each question that has no row in `answered`."""
    rows = reference.forecasts.with_row_index("question").with_columns(row=pl.lit(0, pl.UInt32))
    if "time" in answered:
        rows = rows.with_columns(time=data.questions["opens"])
    if "record" in answered:
        rows = rows.with_columns(record=pl.lit("answers", answered["record"].dtype))
    return rows.join(answered, "question", how="anti")


def _ended_by_gaps(rows: pl.DataFrame, given: pl.Expr) -> pl.DataFrame:
    """End each value when the next row has none, so that a stale price does not stand on."""
    gap = pl.when(~given).then("time").shift(-1).over("question", order_by="time")
    return rows.with_columns(until=pl.min_horizontal(gap, "until") if "until" in rows else gap)
