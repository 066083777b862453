"""Forecasts of a number: quantiles, samples and distributions."""

import numpy as np
import polars as pl

from brierkit.arrays import Flags
from brierkit.data import CountedNote
from brierkit.readers.parse.ledger import Ledger
from brierkit.readers.parse.questions import CDF, QUANTILE
from brierkit.readers.parse.ragged import Ragged
from brierkit.readers.parse.rows import Rows
from brierkit.readers.tables import Positions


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
