"""Forecasts of several numbers: gathered from their rows, checked, and laid out as lists."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.data import Note, plural
from brierkit.errors import listing
from brierkit.readers import limits
from brierkit.readers.ledger import INVALID, REASONS, Ledger
from brierkit.readers.odds import remove_margin
from brierkit.readers.questions import BINARY, CDF, OPTIONS, QUANTILE, SAMPLE, Facts
from brierkit.readers.reading import ODDS_UNITS, Reading
from brierkit.readers.rows import Ragged, Rows
from brierkit.readers.tables import Mask, Positions, identify, tidy_text

_LABELS = pl.List(pl.String)
_NAMES = ("a yes/no", "an options", "a quantile", "a sample", "a distribution")


@dataclass
class Vectors:
    kinds: Positions  # of each question, with its options and whether their order is known
    options: pl.Series
    ordered: Mask
    by_position: Mask  # an outcome may be a position, because the options came in an order
    position: Positions | None = None  # of each row's option
    leader: Positions | None = None  # each row's forecast, as its first row; None if all are alone
    values: Ragged | None = None  # beside the leaders
    levels: Ragged | None = None


def assemble(ledger: Ledger, rows: Rows, facts: Facts, reading: Reading) -> Vectors:
    declared = facts.columns["kind"].to_physical() if "kind" in facts.columns else None
    kinds = np.zeros(facts.size, np.int8)
    if declared is not None:
        kinds[:] = declared.fill_null(BINARY).to_numpy()
    options = facts.columns.get("options", pl.Series(dtype=_LABELS).clear(facts.size))
    stated = options.is_not_null().to_numpy()
    found = Vectors(kinds, options, stated, stated)
    if not (rows.lists or "option" in ledger or "value" in ledger or kinds.any()):
        _note_single_odds(ledger, rows)
        return _finished(found, facts)

    option = ledger.column("option", tidy_text)
    kind, gathered = _row_kinds(ledger, rows, option.is_not_null().to_numpy(), kinds)
    live = np.flatnonzero(ledger.live)[::-1]
    kinds[rows.question[live]] = kind[live]
    if declared is not None:
        kinds[:] = declared.fill_null(pl.Series(kinds)).to_numpy()
    ledger.reject(
        kind != kinds.take(rows.question),
        "question",
        lambda row: (
            f"is {_NAMES[kinds[rows.question[row]]]} question, but this is {_NAMES[kind[row]]} forecast"
        ),
        "Forecast a question in one form throughout.",
    )
    leader = np.arange(len(ledger))
    if gathered.any():
        found.leader = leader = _gather(ledger, rows, gathered, kind, option)
    pieces = [
        _options(ledger, rows, found, reading, option, leader, kind == OPTIONS, gathered),
        *_numeric(ledger, rows, leader, kind, gathered),
    ]
    found.values = _interleaved([piece for piece in pieces[:-1] if piece.sizes.any()])
    found.levels = pieces[-1] if pieces[-1].sizes.any() else None
    if (kind == BINARY).all():
        _note_single_odds(ledger, rows)
    _spread_invalid(ledger, leader)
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
    ledger: Ledger, rows: Rows, has_option: Mask, declared: Positions
) -> tuple[Positions, Mask]:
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
    ledger: Ledger, rows: Rows, gathered: Mask, kind: Positions, option: pl.Series
) -> Positions:
    """Rows of one forecaster, question and time are one forecast, until a part comes again."""
    keys = {"question": rows.question, "forecaster": rows.forecaster}
    parts = {"option": option.str.to_lowercase()} if "option" in ledger else {}
    if "quantile" in rows.numbers:
        parts["quantile"] = pl.Series(rows.numbers["quantile"])
    if "sample" in ledger:
        parts["sample"] = pl.Series(identify(ledger.column("sample"))[0])
    frame = pl.DataFrame({**keys, "index": np.arange(len(ledger))}).with_columns(**parts)
    if "time" in rows.times:
        frame = frame.with_columns(time=rows.times["time"])
    whole = [name for name in ("question", "forecaster", "time") if name in frame]
    frame = frame.filter(gathered).with_columns(leader=pl.col("index").min().over(whole))
    leader = np.arange(len(ledger))
    if not frame.select(pl.struct("leader", *parts).is_unique().all()).item():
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
    _spread_invalid(ledger, leader)
    # A forecast is led by the first of its rows that still counts.
    live = np.flatnonzero(ledger.live)[::-1]
    first_live = np.arange(len(ledger))
    first_live[leader[live]] = live
    return first_live.take(leader)


def _spread_invalid(ledger: Ledger, leader: Positions) -> None:
    """What is left of a forecast that lost a row would be another forecast."""
    if ledger.reasons.any():
        for code in (INVALID, REASONS.index("thin")):
            spoiled = np.zeros(len(ledger), bool)
            spoiled[leader[ledger.reasons == code]] = True
            ledger.exclude(spoiled.take(leader), REASONS[code])


def _options(
    ledger: Ledger,
    rows: Rows,
    found: Vectors,
    reading: Reading,
    option: pl.Series,
    leader: Positions,
    chosen: Mask,
    gathered: Mask,
) -> Ragged:
    nothing = Ragged(np.empty(0), np.zeros(len(ledger), np.int64))
    if not (chosen := chosen & ledger.live).any():
        return nothing
    given = (
        _interleaved([rows.lists[r] for r in ("probabilities", "values") if r in rows.lists])
        or nothing
    )
    listed, single = chosen & ~gathered, chosen & gathered
    _label(ledger, rows, found, reading, option, given.sizes * listed, single)
    widths = found.options.list.len().fill_null(0).to_numpy().astype(np.int64)
    what, remedy = "options in a question", "Check which column holds the options."
    limits.check(ledger.parts[0][0].name, int(widths.max()), limits.OPTIONS, what, remedy)
    width = widths.take(rows.question)
    role = "probabilities" if "probabilities" in ledger else "values"
    ledger.reject(
        listed & (given.sizes != width),
        role,
        lambda row: f"has {given.sizes[row]} probabilities for {plural(width[row], 'option')}",
        "Give each option one probability.",
    )
    found.position = position = _option_positions(ledger, rows, found.options, option, single)
    ledger.reject(
        chosen & (width < 2),
        "option" if single.any() else role,
        "is its question's only option",
        "Add the other options, or give the chance of yes as p alone.",
    )
    _spread_invalid(ledger, leader)

    leads = chosen & ledger.live & (leader == np.arange(len(ledger)))
    vectors = Ragged(np.zeros(int(width[leads].sum())), width * leads)
    owner = vectors.owner
    if (listed := listed & ledger.live).any():
        vectors.values[listed[owner]] = given.values[listed[given.owner]]
    if (single := single & ledger.live).any():
        starts = np.cumsum(vectors.sizes) - vectors.sizes
        vectors.values[starts[leader[single]] + position[single]] = rows.numbers["p"][single]
    _rescale(ledger, rows, vectors, role, gathered)
    return vectors


def _label(
    ledger: Ledger,
    rows: Rows,
    found: Vectors,
    reading: Reading,
    option: pl.Series,
    sizes: Positions,
    single: Mask,
) -> None:
    """Options for the questions that state none: --options, headers, positions, or their rows'."""

    def fill(questions: Positions, labels: pl.Series, ordered: bool) -> None:
        source = np.full(len(found.kinds), -1)
        source[questions] = np.arange(len(questions)) if len(labels) > 1 else 0
        if (lacking := (source >= 0) & found.options.is_null().to_numpy()).any():
            labels = labels.gather(np.maximum(source, 0))
            found.options = labels.zip_with(pl.Series(lacking), found.options)
            found.ordered = np.where(lacking, ordered, found.ordered)

    if reading.labels:
        fill(np.flatnonzero(found.kinds == OPTIONS), pl.Series([list(reading.labels)]), True)
    for (table, _), start in zip(ledger.parts, ledger.starts, strict=False):
        if table.headers:
            these = slice(start, start + len(table))
            fill(rows.question[these][sizes[these] > 0], pl.Series([list(table.headers)]), True)
    if single.any():
        frame = pl.DataFrame({"question": rows.question, "option": option}).filter(single).unique()
        frame = frame.sort("option").with_columns(key=pl.col("option").str.to_lowercase())
        frame = frame.unique(["question", "key"], keep="first").sort("key")
        named = frame.group_by("question").agg("option")
        fill(named["question"].to_numpy(), named["option"], False)
    if len(listed := np.flatnonzero(sizes)[::-1]):
        first = np.zeros(len(found.kinds), np.int64)
        first[rows.question[listed]] = np.minimum(sizes[listed], limits.OPTIONS + 1)
        counts = np.unique(first)
        labels = pl.select(pl.int_ranges(0, pl.Series(counts)).cast(_LABELS)).to_series()
        fill(np.flatnonzero(first), labels.gather(np.searchsorted(counts, first[first > 0])), True)


def _option_positions(
    ledger: Ledger, rows: Rows, options: pl.Series, option: pl.Series, single: Mask
) -> Positions:
    if not single.any():
        return np.zeros(len(ledger), np.int64)
    known = options.rename("option").to_frame().with_row_index("question")
    known = (
        known.explode("option")
        .with_columns(
            pl.col("option").str.to_lowercase(), position=pl.int_range(pl.len()).over("question")
        )
        .unique(["question", "option"])
    )
    asked = pl.DataFrame({"question": rows.question, "option": option.str.to_lowercase()})
    found = asked.join(known, ["question", "option"], "left", maintain_order="left")["position"]
    ledger.reject(
        single & found.is_null().to_numpy(),
        "option",
        lambda row: f"is not one of {listing(options[int(rows.question[row])].to_list())}",
        "Correct it, or add it to the question's options.",
    )
    return found.fill_null(0).to_numpy()


def _rescale(ledger: Ledger, rows: Rows, vectors: Ragged, role: str, gathered: Mask) -> None:
    """Check each forecast's sum, and bring it to 1."""
    owner, present = vectors.owner, vectors.sizes > 0
    sums = np.bincount(owner, vectors.values, len(ledger))
    odds = ledger.per_row(lambda _, how: how.unit in ODDS_UNITS) & present
    free = ledger.per_row(lambda _, how: how.reading.normalize)
    tolerance = np.minimum(0.005 * vectors.sizes, 0.03) + 1e-9
    off = present & ((sums <= 0) | (~odds & ~free & (np.abs(sums - 1) > tolerance)))
    for these, column, verb in (
        (~gathered, role, "sums"),
        (gathered, "p", "starts a forecast whose options sum"),
    ):
        ledger.reject(
            off & these,
            column,
            lambda row, verb=verb: f"{verb} to {sums[row]:.4g}, not 1",  # type: ignore[misc]
            "Correct it, or rescale every forecast with --normalize.",
        )
    if odds.any():
        unpriced = odds & vectors.any(vectors.values == 0)
        ledger.reject(unpriced, "question", "lacks odds for an option", "A margin needs them all.")
        odds &= ledger.live
    fair = vectors.values / np.where(sums > 0, sums, 1).take(owner)
    if odds.any():
        method = ledger.parts[0][1].reading.margin
        market = (np.cumsum(odds) - 1).take(owner[odds[owner]])
        fair[odds[owner]] = remove_margin(vectors.values[odds[owner]], market, method)
        text = f"The odds held a mean margin of {sums[odds].mean() - 1:.2%}, removed by the {method} method."
        if method == "shin" and (under := int((sums[odds] < 1).sum())):
            text += f" It has no solution for the {plural(under, 'forecast')} summing to under 1, which were rescaled."
        rows.notes.append(Note("margin", text))
    vectors.values = fair


def _note_single_odds(ledger: Ledger, rows: Rows) -> None:
    if any(how.unit in ODDS_UNITS and "p" in table for table, how in ledger.parts):
        text = "Odds on one side alone keep the bookmaker's margin. Give every side to remove it."
        rows.notes.append(Note("margin_kept", text))


def _numeric(
    ledger: Ledger, rows: Rows, leader: Positions, kind: Positions, gathered: Mask
) -> tuple[Ragged, Ragged]:
    """The values of quantile, sample and distribution forecasts, and their ascending levels."""
    nothing = Ragged(np.empty(0), np.zeros(len(ledger), np.int64))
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
        text = f"Quantiles cross in {plural(crossed, 'forecast')}; they are scored as given."
        rows.notes.append(Note("crossing_quantiles", text))
    sizes = np.bincount(owner, minlength=len(ledger))
    return Ragged(value, sizes), Ragged(level[levelled[owner]], sizes * levelled)


def _interleaved(pieces: list[Ragged]) -> Ragged | None:
    """Lists that belong to different rows, as one."""
    if len(pieces) < 2:
        return pieces[0] if pieces else None
    order = np.argsort(np.concatenate([piece.owner for piece in pieces]), kind="stable")
    values = np.concatenate([piece.values for piece in pieces])
    return Ragged(values[order], np.sum([piece.sizes for piece in pieces], axis=0))
