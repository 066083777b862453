"""Saving a prediction market's resolved markets and prices to a folder."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Unpack

from brierkit.api.keywords import FetchKeywords
from brierkit.api.registry import accepts, all_keywords
from brierkit.errors import UsageError, quote
from brierkit.markets.client import Stopped
from brierkit.markets.run import Fetched, Run
from brierkit.markets.selection import Selection
from brierkit.options import Text


@accepts(Selection)
def fetch(
    venue: str,
    markets: str | int | Iterable[str | int] | None = None,
    *,
    output: str | os.PathLike[str],
    progress: Callable[[Fetched], None] | None = None,
    category: str | None = None,
    series: str | None = None,
    since: Text | None = None,
    until: Text | None = None,
    min_volume: float | None = None,
    limit: int | None = None,
    **options: Unpack[FetchKeywords],
) -> Fetched:
    """Save resolved markets and their price histories from Polymarket, Kalshi or Manifold.

    A run that was cut short goes on from where it stopped. Every analysis reads the folder.

    Parameters
    ----------
    venue
        "polymarket", "kalshi" or "manifold".
    markets
        Ids, or the addresses of the markets' pages. Without them, the keywords below choose.
    output
        The folder to fill.
    progress
        A function to call with the counts so far.
    category, series
        A Polymarket tag, a Kalshi category or a Manifold topic; and a Kalshi series.
    since, until
        Keep only the markets that ended within these dates.
    min_volume
        Keep only the markets that traded this much in all.
    limit
        The most events to fetch. The default is 100, or every one that is named.
    **options
        Any other option of `brierkit fetch --help-all`, with underscores for dashes.

    Returns
    -------
    Fetched
        The events `saved` and `already_saved`, and the markets `set_aside`, with reasons. It
        stands for its `folder` wherever a path is taken.

    Examples
    --------
    >>> import brierkit as bk
    >>> saved = bk.fetch("manifold", output="markets", limit=20)  # doctest: +SKIP
    >>> bk.horizons(saved)  # doctest: +SKIP
    """
    keywords = all_keywords(locals())
    names = _market_names(markets)
    run = Run(venue.lower(), names, Path(output).expanduser(), Selection.from_keywords(keywords))
    fetched = run.complete(progress or (lambda _: None))
    if not fetched.saved and not fetched.already_saved:
        if not fetched.set_aside:
            raise UsageError("No resolved market matches. Check --category and the dates.")
        name, why = min(fetched.set_aside.items())
        raise Stopped(f"No market could be fetched. {quote(name)}: {why}")
    return fetched


def _market_names(markets: str | int | Iterable[str | int] | None) -> list[str]:
    """List the markets that were named, as text. Raise if a list was given but names none."""
    if markets is None:
        return []
    given = [markets] if isinstance(markets, str | int) else markets
    names = [name for market in given if (name := str(market).strip())]
    if not names:
        raise UsageError("The list of markets to fetch is empty.")
    return names
