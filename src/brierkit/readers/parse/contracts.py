"""What a bet on each outcome cost, which a midpoint or a fair probability no longer shows."""

import numpy as np

from brierkit.arrays import Flags, Floats
from brierkit.data.forecasts import NOT_ON_SALE
from brierkit.readers.options import ODDS_UNITS
from brierkit.readers.parse.choices import Vectors
from brierkit.readers.parse.questions import BINARY, OPTIONS
from brierkit.readers.parse.ragged import Ragged, interleaved
from brierkit.readers.parse.rows import ForecastRows, RowStatus


def contract_prices(row_status: RowStatus, rows: ForecastRows, vectors: Vectors) -> Ragged | None:
    """List each forecast's contract prices: as given, or from its quotes or odds. None if none."""
    found = [rows.lists["contract_prices"]] if "contract_prices" in rows.lists else []
    has_odds = any(dialect.unit in ODDS_UNITS for _, dialect in row_status.tables)
    if not (has_odds or "ask" in rows.numbers):
        return interleaved(found)

    wanted = row_status.live & ~rows.has("contract_prices")
    odds = wanted & row_status.per_row(
        lambda table, dialect: dialect.unit in ODDS_UNITS and "side" not in table
    )
    kind = vectors.kinds.take(rows.question)
    bid, ask, p = (
        rows.numbers.get(role, np.full(len(row_status), np.nan)) for role in ("bid", "ask", "p")
    )
    # Odds on one outcome are its ask, and there is no bid.
    ask = np.where(odds & np.isnan(ask), p, ask)
    quoted = wanted & ~(np.isnan(bid) & np.isnan(ask))

    yes_no = quoted & (kind == BINARY)
    found.append(Ragged(np.column_stack([1 - bid[yes_no], ask[yes_no]]).ravel(), 2 * yes_no))
    if "probabilities" in rows.lists:
        found.append(rows.lists["probabilities"].filter(odds, blank=True))
    if (entries := quoted & (kind == OPTIONS) & ~rows.has("probabilities")).any():
        found.append(_from_entries(vectors, entries, ask))
    prices = interleaved([lists for lists in found if lists.sizes.any()])
    return prices and Ragged(np.nan_to_num(prices.values, nan=NOT_ON_SALE), prices.sizes)


def _from_entries(vectors: Vectors, entries: Flags, ask: Floats) -> Ragged:
    """Gather beside each forecast's first row the asks that come in a row for each option."""
    assert vectors.values is not None
    assert vectors.leader is not None
    assert vectors.position is not None
    leader, sizes = vectors.leader[entries], np.zeros(len(ask), np.int64)
    sizes[leader] = vectors.values.sizes[leader]
    prices = np.full(sizes.sum(), np.nan)
    prices[(np.cumsum(sizes) - sizes)[leader] + vectors.position[entries]] = ask[entries]
    return Ragged(prices, sizes)
