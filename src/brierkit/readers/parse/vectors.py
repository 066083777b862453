"""Forecasts of several numbers: gathered from their rows, checked, and laid out as lists."""

import numpy as np
import polars as pl

from brierkit.arrays import Flags, run_starts, stable_order
from brierkit.data import CountedNote, Note
from brierkit.readers.codes import distinct
from brierkit.readers.options import ODDS_UNITS, ReadOptions
from brierkit.readers.parse.choices import Choices, Vectors, option_vectors
from brierkit.readers.parse.questions import BINARY, CDF, OPTIONS, QUANTILE, SAMPLE, Facts
from brierkit.readers.parse.ragged import Ragged, interleaved
from brierkit.readers.parse.rows import Ledger, Rows
from brierkit.readers.tables import Positions, identify

_NAMES = ("a yes/no", "an options", "a quantile", "a sample", "a distribution")


def assemble(ledger: Ledger, rows: Rows, facts: Facts, reading: ReadOptions) -> Vectors:
    declared = facts.columns["kind"].to_physical() if "kind" in facts.columns else None
    kinds = np.zeros(facts.size, np.int8)
    if declared is not None:
        kinds[:] = declared.fill_null(BINARY).to_numpy()
    options = facts.columns.get("options", pl.Series(dtype=pl.List(pl.String)).clear(facts.size))
    stated = options.is_not_null().to_numpy()
    found = Vectors(kinds, options, stated, stated)
    if not (rows.lists or "option" in ledger or "value" in ledger or kinds.any()):
        _note_single_odds(ledger, rows)
        return _finished(found, facts)

    option = Choices.of(ledger, rows)
    kind, gathered = _row_kinds(ledger, rows, option.each(option.pairs["key"].is_not_null()), kinds)
    live = np.flatnonzero(ledger.live)[::-1]
    if len(live) and (kind[live] == kind[live[0]]).all():
        kinds[:] = kind[live[0]]  # questions with no forecast are taken to be like the rest
    kinds[rows.question[live]] = kind[live]
    if declared is not None:
        kinds[:] = declared.fill_null(pl.Series(kinds)).to_numpy()
    ledger.reject(
        kind != kinds.take(rows.question),
        "question",
        lambda row: (
            f"is {_NAMES[kinds[rows.question[row]]]} question, "
            f"but this is {_NAMES[kind[row]]} forecast"
        ),
        "Forecast a question in one form throughout.",
    )
    leader: Positions = np.arange(len(ledger))
    if gathered.any():
        found.leader = leader = _gather(ledger, rows, gathered, kind, option)
    pieces = [
        option_vectors(ledger, rows, found, reading, option, leader, kind == OPTIONS, gathered),
        *numeric_vectors(ledger, rows, leader, kind, gathered),
    ]
    found.values = interleaved([piece for piece in pieces[:-1] if piece.sizes.any()])
    found.levels = pieces[-1] if pieces[-1].sizes.any() else None
    if (kind == BINARY).all():
        _note_single_odds(ledger, rows)
    ledger.spread(leader)
    return _finished(found, facts)


def _finished(found: Vectors, facts: Facts) -> Vectors:
    found.by_position = found.ordered
    if "ordered" in facts.columns:
        found.ordered = facts.columns["ordered"].fill_null(pl.Series(found.ordered)).to_numpy()
    chosen = found.kinds == OPTIONS
    if found.options.null_count() < facts.size and not chosen.all():
        found.options = pl.select(pl.when(pl.Series(chosen)).then(found.options)).to_series()
    found.ordered = found.ordered & chosen
    return found


def _row_kinds(
    ledger: Ledger, rows: Rows, has_option: Flags, declared: Positions
) -> tuple[Positions, Flags]:
    """Each row's kind, and whether it is only a part of a forecast."""
    kind = np.full(len(ledger), BINARY, np.int8)
    is_cdf = declared.take(rows.question) == CDF
    drawn = ledger.column("sample").is_not_null().to_numpy()
    single = ~(rows.has("probabilities") | rows.has("values"))
    numeric = single & ~rows.has("p") & (rows.has("value") | rows.has("quantile") | drawn)
    kind[has_option | rows.has("probabilities")] = OPTIONS
    kind[rows.has("values") | numeric] = SAMPLE
    kind[(kind == SAMPLE) & (rows.has("levels") | rows.has("quantile"))] = QUANTILE
    kind[(kind == QUANTILE) & is_cdf] = CDF
    kind[(kind == SAMPLE) & (declared.take(rows.question) == OPTIONS)] = OPTIONS
    ledger.reject(
        numeric & ~rows.has("quantile") & ~drawn,
        "value",
        "has no quantile level or sample number",
        "Fill one in, or name its column with --col quantile= or --col sample=.",
    )
    return kind, numeric | (single & has_option)


def _gather(
    ledger: Ledger, rows: Rows, gathered: Flags, kind: Positions, option: Choices
) -> Positions:
    """Rows of one forecaster, question and time are one forecast, until a part comes again."""
    keys = [rows.question, rows.forecaster]
    if "time" in rows.times:
        keys.append(rows.times["time"].to_physical().fill_null(2**60).to_numpy())
    parts: dict[str, Positions] = {}
    if "option" in ledger:
        parts["option"] = option.each(distinct(option.pairs["key"])[0])
    if "quantile" in rows.numbers:
        levels = np.nan_to_num(rows.numbers["quantile"], nan=-1.0)
        parts["quantile"] = (levels * 1e10).round().astype(np.int64)
    if "sample" in ledger:
        parts["sample"] = identify(ledger.column("sample"))[0]
    members = np.flatnonzero(gathered)
    chosen = slice(None) if len(members) == len(ledger) else members
    order = stable_order(*(key[chosen] for key in (*keys, *parts.values())))
    members = members.take(order)
    changes = [run_starts(key.take(members)) for key in (*keys, *parts.values())]
    starts = np.flatnonzero(np.logical_or.reduce(changes[: len(keys)]))
    leader, sizes = np.arange(len(ledger)), np.diff(starts, append=len(members))
    leader[members] = np.repeat(np.minimum.reduceat(members, starts), sizes)
    if not np.logical_or.reduce(changes).all():
        frame = pl.DataFrame({"index": np.arange(len(ledger)), "leader": leader, **parts}).filter(
            gathered
        )
        turn = pl.int_range(pl.len()).over("leader", *parts)
        frame = frame.with_columns(turn=turn, start="leader")
        frame = frame.with_columns(leader=pl.col("index").min().over("start", "turn"))
        frame = frame.with_columns(size=pl.len().over("leader"))
        partial = frame.filter(pl.col("size") != pl.col("size").max().over("start"))["index"]
        marked = np.zeros(len(ledger), bool)
        marked[partial.to_numpy()] = True
        ledger.reject(
            marked,
            next(iter(parts)),
            "comes again in the same forecast",
            "Remove the repeat, or tell the forecasts apart: --col question=A+B, or a time.",
        )
        leader[gathered] = frame["leader"].to_numpy()
    ledger.spread(leader)
    if not ledger.reasons.any():
        return leader
    # A forecast is led by the first of its rows that still counts.
    live = np.flatnonzero(ledger.live)[::-1]
    first_live = np.arange(len(ledger))
    first_live[leader[live]] = live
    return first_live.take(leader)


def _note_single_odds(ledger: Ledger, rows: Rows) -> None:
    if any(how.unit in ODDS_UNITS and "p" in table for table, how in ledger.parts):
        text = "Odds on one side alone keep the bookmaker's margin. Give every side to remove it."
        rows.notes.append(Note("margin_kept", text))


def numeric_vectors(
    ledger: Ledger, rows: Rows, leader: Positions, kind: Positions, gathered: Flags
) -> tuple[Ragged, Ragged]:
    """The values of quantile, sample and distribution forecasts, and their ascending levels."""
    nothing = Ragged.empty(len(ledger))
    if not (kind >= QUANTILE).any():
        return nothing, nothing
    values, levels = rows.lists.get("values", nothing), rows.lists.get("levels", nothing)
    levelled = (kind == QUANTILE) | (kind == CDF)
    uneven = levelled & (values.sizes != levels.sizes)
    ledger.reject(uneven, "levels", "differs in length from the values", "Give each a level.")
    listed = (kind >= QUANTILE) & ~gathered & ledger.live
    single = (kind >= QUANTILE) & gathered & ledger.live
    absent = np.full(len(ledger), np.nan)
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
    sizes = np.bincount(owner, minlength=len(ledger))
    return Ragged(value, sizes), Ragged(level[levelled[owner]], sizes * levelled)
