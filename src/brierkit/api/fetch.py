import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from brierkit.api.intake import takes
from brierkit.errors import UsageError, quote
from brierkit.markets.client import Stopped
from brierkit.markets.run import Fetched, Run
from brierkit.markets.selection import Selection


@takes(Selection)
def fetch(
    venue: str,
    markets: str | int | Iterable[str | int] | None = None,
    *,
    output: str | os.PathLike[str],
    progress: Callable[[Fetched], None] | None = None,
    **options: Any,
) -> Fetched:
    """Save resolved markets and their price histories from Polymarket, Kalshi or Manifold.

    Name markets by id or by the address of their page, or choose them by category and date.
    A run that was cut short goes on from where it stopped. Every analysis reads the folder.
    """
    given = [markets] if isinstance(markets, str | int) else [] if markets is None else markets
    names = [name for market in given if (name := str(market).strip())]
    if markets is not None and not names:
        raise UsageError("The list of markets to fetch is empty.")
    run = Run(venue.lower(), names, Path(output).expanduser(), Selection.take(options))
    fetched = run.complete(progress or (lambda _: None))
    if not fetched.saved and not fetched.already_saved:
        if not fetched.set_aside:
            raise UsageError("No resolved market matches. Check --category and the dates.")
        name, why = min(fetched.set_aside.items())
        raise Stopped(f"No market could be fetched. {quote(name)}: {why}")
    return fetched
