"""Assemble forecasts of several numbers: options, quantiles, samples and distributions.

Such a forecast comes as a list in one row, or as *entries*, a row for each number. The first row
of a forecast is its *leader*, and the assembled list is stored beside it.
"""

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Ints, dense, run_starts, stable_order
from brierkit.data import CountedNote, Note
from brierkit.readers.codes import distinct
from brierkit.readers.options import ODDS_UNITS, ReadOptions
from brierkit.readers.parse.choices import Vectors, option_vectors
from brierkit.readers.parse.labels import OptionLabels, OptionLists
from brierkit.readers.parse.questions import BINARY, CDF, OPTIONS, QUANTILE, SAMPLE, QuestionData
from brierkit.readers.parse.ragged import Ragged, interleaved
from brierkit.readers.parse.rows import ForecastRows, RowStatus
from brierkit.readers.tables import Positions, identify

_NAMES = ("a yes/no", "an options", "a quantile", "a sample", "a distribution")


def assemble(
    row_status: RowStatus, rows: ForecastRows, questions: QuestionData, read_options: ReadOptions
) -> Vectors:
    """Find each question's kind, group entries into forecasts, and check and list them."""
    declared = questions.columns["kind"].to_physical() if "kind" in questions.columns else None
    kinds = np.zeros(questions.size, np.int8)
    if declared is not None:
        kinds[:] = declared.fill_null(BINARY).to_numpy()
    labels = OptionLists.none(questions.size)
    if "options" in questions.columns:
        lists = questions.columns["options"]
        stated = np.flatnonzero(lists.is_not_null())
        labels = labels.filled(stated, lists, stated)
    vectors = Vectors(kinds, labels, labels.known, labels.known)
    if not (rows.lists or "option" in row_status or "value" in row_status or kinds.any()):
        _note_single_odds(row_status, rows)
        return _apply_ordered_column(vectors, questions)

    option = OptionLabels.of(row_status, rows)
    kind, is_entry = _row_kinds(row_status, rows, option.each(option.named), kinds)
    live = np.flatnonzero(row_status.live)[::-1]
    if len(live) and (kind[live] == kind[live[0]]).all():
        kinds[:] = kind[live[0]]  # questions with no forecast are taken to be like the rest
    kinds[rows.question[live]] = kind[live]
    if declared is not None:
        kinds[:] = declared.fill_null(pl.Series(kinds)).to_numpy()
    row_status.reject(
        kind != kinds.take(rows.question),
        "question",
        lambda row: (
            f"is {_NAMES[kinds[rows.question[row]]]} question, "
            f"but this is {_NAMES[kind[row]]} forecast"
        ),
        "Forecast a question in one form throughout.",
    )
    leader: Positions = np.arange(len(row_status))
    if is_entry.any():
        vectors.leader = leader = _find_leaders(row_status, rows, is_entry, kind, option)
    chances = option_vectors(
        row_status, rows, vectors, read_options, option, leader, kind == OPTIONS, is_entry
    )
    values, levels = _numeric_vectors(row_status, rows, leader, kind, is_entry)
    vectors.values = interleaved([lists for lists in (chances, values) if lists.sizes.any()])
    vectors.levels = levels if levels.sizes.any() else None
    if (kind == BINARY).all():
        _note_single_odds(row_status, rows)
    row_status.exclude_incomplete(leader)
    return _apply_ordered_column(vectors, questions)


def _apply_ordered_column(vectors: Vectors, questions: QuestionData) -> Vectors:
    """Apply the `ordered` column, and clear the options of questions of other kinds."""
    vectors.by_position = vectors.ordered
    if "ordered" in questions.columns:
        vectors.ordered = (
            questions.columns["ordered"].fill_null(pl.Series(vectors.ordered)).to_numpy()
        )
    chosen = vectors.kinds == OPTIONS
    vectors.labels = vectors.labels.only(chosen)
    vectors.ordered = vectors.ordered & chosen
    return vectors


def _row_kinds(
    row_status: RowStatus, rows: ForecastRows, has_option: Flags, declared: Positions
) -> tuple[Positions, Flags]:
    """Return each row's kind of forecast, and whether the row is one entry of a forecast."""
    kind = np.full(len(row_status), BINARY, np.int8)
    is_cdf = declared.take(rows.question) == CDF
    drawn = row_status.column("sample").is_not_null().to_numpy()
    single = ~(rows.has("probabilities") | rows.has("values"))
    numeric = single & ~rows.has("p") & (rows.has("value") | rows.has("quantile") | drawn)
    kind[has_option | rows.has("probabilities")] = OPTIONS
    kind[rows.has("values") | numeric] = SAMPLE
    kind[(kind == SAMPLE) & (rows.has("levels") | rows.has("quantile"))] = QUANTILE
    kind[(kind == QUANTILE) & is_cdf] = CDF
    kind[(kind == SAMPLE) & (declared.take(rows.question) == OPTIONS)] = OPTIONS
    row_status.reject(
        numeric & ~rows.has("quantile") & ~drawn,
        "value",
        "has no quantile level or sample number",
        "Fill one in, or name its column with --col quantile= or --col sample=.",
    )
    return kind, numeric | (single & has_option)


def _find_leaders(
    row_status: RowStatus,
    rows: ForecastRows,
    is_entry: Flags,
    kind: Positions,
    option: OptionLabels,
) -> Positions:
    """Group entries into forecasts, and return each row's leader.

    Rows of one forecaster, question and time are one forecast. If an option, level or sample comes
    again, it starts another forecast, which is rejected unless it is whole.
    """
    keys = [rows.question, rows.forecaster]
    if "time" in rows.times:
        keys.append(rows.times["time"].to_physical().fill_null(2**60).to_numpy())
    item_keys: dict[str, Positions] = {}
    if "option" in row_status:
        item_keys["option"] = option.each(option.key)
    if "quantile" in rows.numbers:
        item_keys["quantile"] = distinct(pl.Series(rows.numbers["quantile"] + 0.0))[0]
    if "sample" in row_status:
        item_keys["sample"] = identify(row_status.column("sample"))[0]
    members = np.flatnonzero(is_entry)
    chosen = slice(None) if len(members) == len(row_status) else members
    members = members.take(stable_order(*(key[chosen] for key in keys)))
    is_first = np.logical_or.reduce([run_starts(key.take(members)) for key in keys])
    starts = np.flatnonzero(is_first)
    leader, sizes = np.arange(len(row_status)), np.diff(starts, append=len(members))
    leader[members] = np.repeat(members.take(starts), sizes)
    if _has_repeats(np.cumsum(is_first), [key.take(members) for key in item_keys.values()]):
        frame = pl.DataFrame(
            {"index": np.arange(len(row_status)), "leader": leader, **item_keys}
        ).filter(is_entry)
        turn = pl.int_range(pl.len()).over("leader", *item_keys)
        frame = frame.with_columns(turn=turn, start="leader")
        frame = frame.with_columns(leader=pl.col("index").min().over("start", "turn"))
        frame = frame.with_columns(size=pl.len().over("leader"))
        partial = frame.filter(pl.col("size") != pl.col("size").max().over("start"))["index"]
        marked = np.zeros(len(row_status), bool)
        marked[partial.to_numpy()] = True
        row_status.reject(
            marked,
            next(iter(item_keys)),
            "comes again in the same forecast",
            "Remove the repeat, or tell the forecasts apart: --col question=A+B, or a time.",
        )
        leader[is_entry] = frame["leader"].to_numpy()
    row_status.exclude_incomplete(leader)
    if not row_status.reasons.any():
        return leader
    # A forecast is led by the first of its rows that still counts.
    live = np.flatnonzero(row_status.live)[::-1]
    first_live = np.arange(len(row_status))
    first_live[leader[live]] = live
    return first_live.take(leader)


def _has_repeats(forecast: Ints, items: list[Positions]) -> bool:
    """Say whether two entries of one forecast agree in all of these codes."""
    for item in items:
        kinds, forecast = dense(forecast * (int(item.max()) + 1) + item)
        if len(kinds) == len(item):
            return False
    return True


def _note_single_odds(row_status: RowStatus, rows: ForecastRows) -> None:
    """Add a note if odds on one side alone were read, since they keep the margin."""
    if any(dialect.unit in ODDS_UNITS and "p" in table for table, dialect in row_status.tables):
        text = "Odds on one side alone keep the bookmaker's margin. Give every side to remove it."
        rows.notes.append(Note("margin_kept", text))


def _numeric_vectors(
    row_status: RowStatus, rows: ForecastRows, leader: Positions, kind: Positions, is_entry: Flags
) -> tuple[Ragged, Ragged]:
    """Return the values of forecasts of a number, and their levels. Quantiles are sorted."""
    nothing = Ragged.empty(len(row_status))
    if not (kind >= QUANTILE).any():
        return nothing, nothing
    values, levels = rows.lists.get("values", nothing), rows.lists.get("levels", nothing)
    levelled = (kind == QUANTILE) | (kind == CDF)
    uneven = levelled & (values.sizes != levels.sizes)
    row_status.reject(uneven, "levels", "differs in length from the values", "Give each a level.")
    listed = (kind >= QUANTILE) & ~is_entry & row_status.live
    single = (kind >= QUANTILE) & is_entry & row_status.live
    absent = np.full(len(row_status), np.nan)
    kept = listed[values.owner]
    level = np.full(int(kept.sum()), np.nan)
    level[levelled[values.owner[kept]]] = levels.values[(listed & levelled)[levels.owner]]
    owner = np.concatenate([values.owner[kept], leader[single]])
    value = np.concatenate([values.values[kept], rows.numbers.get("value", absent)[single]])
    level = np.concatenate([level, rows.numbers.get("quantile", absent)[single]])
    follows = owner[1:] == owner[:-1]
    quantiles = kind.take(owner) == QUANTILE
    if (owner[1:] < owner[:-1]).any() or (follows & quantiles[1:] & (level[1:] < level[:-1])).any():
        keys = pl.DataFrame({"owner": owner, "level": np.where(quantiles, level, 0)})
        order = (
            keys.select(pl.arg_sort_by("owner", "level", maintain_order=True))
            .to_series()
            .to_numpy()
        )
        owner, value, level, quantiles = owner[order], value[order], level[order], quantiles[order]
        follows = owner[1:] == owner[:-1]
    if crossed := len(np.unique(owner[1:][follows & quantiles[1:] & (value[1:] < value[:-1])])):
        text = "Quantiles cross in {}; they are scored as given."
        rows.notes.append(CountedNote.of("crossing_quantiles", crossed, "forecast", text))
    sizes = np.bincount(owner, minlength=len(row_status))
    return Ragged(value, sizes), Ragged(level[levelled[owner]], np.where(levelled, sizes, 0))
