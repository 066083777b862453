"""Which markets to fetch, and how."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cached_property
from urllib.parse import unquote, urlsplit

from brierkit.errors import UsageError, quote
from brierkit.options import Options, option

FILTERS = ("category", "series", "since", "until", "min_volume", "min_traders")


@dataclass(frozen=True, kw_only=True)
class Selection(Options):
    """The options of `fetch`."""

    category: str | None = option(
        None, "A Polymarket tag, a Kalshi category or a Manifold topic.", metavar="NAME"
    )
    series: str | None = option(None, "Kalshi: only this series.", metavar="TICKER")
    since: str | None = option(None, "Only markets that ended on or after this.", metavar="DATE")
    until: str | None = option(None, "Only markets that ended on or before this.", metavar="DATE")
    min_volume: float | None = option(
        None, "Only markets that traded this much in all.", kind=float, within=(0, 1e15)
    )
    min_traders: int | None = option(
        None, "Manifold: only markets with this many traders.", kind=int, within=(0, 1e9)
    )
    limit: int | None = option(
        None,
        "The most events to fetch: lone markets, or markets that belong together. "
        "Default: 100, or every one that is named.",
        kind=int,
        within=(1, 1e7),
    )
    coarse: bool = option(False, "Ask for one or two prices a day, except in short markets.")
    rate: float | None = option(
        None,
        "Requests a second. Default: just under what the venue allows.",
        kind=float,
        within=(0.01, 1e4),
    )
    retries: int = option(5, "How often to repeat a request that failed.", within=(0, 20))
    timeout: float = option(30.0, "Seconds to wait for a reply.", within=(0.01, 3600))
    base_url: str | None = option(None, "Send every request here instead.", metavar="URL")

    def __post_init__(self) -> None:
        """Check the dates and the base URL."""
        super().__post_init__()
        if self.start and self.end and self.start > self.end:
            raise UsageError("--since comes after --until. Swap them.")
        if self.base_url is not None and not re.fullmatch(
            r"(?i)https?://[^/?#\s]+(/[^?#\s]*)?", self.base_url
        ):
            raise UsageError(
                f"--base-url takes a URL like http://localhost:8000, not {quote(self.base_url)}."
            )

    @cached_property
    def start(self) -> datetime | None:
        """The first moment that --since allows."""
        return _moment(self.since, "--since", time.min)

    @cached_property
    def end(self) -> datetime | None:
        """The last moment that --until allows."""
        return _moment(self.until, "--until", time.max)

    def admits(self, ended: float | None, volume: object, due: float | None = None) -> bool:
        """Tell whether a listed market passes the filters, which a service may have ignored.

        A market that is not `due` by now, or by --until, never passes. Those that resolve early are
        mostly the ones that happened, so listing them would select by the outcome.
        """
        now = datetime.now(UTC)
        if due and due > min(now, self.end or now).timestamp():
            return False
        if self.min_volume and float(str(volume or 0)) < self.min_volume:
            return False
        if ended is None:
            return not (self.start or self.end)
        too_early = self.start and ended < self.start.timestamp()
        return not (too_early or (self.end and ended > self.end.timestamp()))


def _moment(text: str | None, flag: str, of_day: time) -> datetime | None:
    """Parse an ISO date or time as UTC. A bare date takes the time `of_day`."""
    if text is None:
        return None
    try:
        if len(text) <= len("2025-01-31"):
            return datetime.combine(date.fromisoformat(text), of_day, UTC)
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise UsageError(f"{flag} takes a date like 2025-01-31, not {quote(text)}.") from None


def address(name: str, site: str) -> list[str]:
    """Split the URL of a market's page into the parts of its path. An id is a single part.

    The page itself is never requested.
    """
    if "/" not in name:
        return [name]
    try:
        parts = urlsplit(name if "://" in name else f"https://{name}")
        known = f".{parts.hostname}".endswith(f".{site}")
    except ValueError:
        known = False
    if not known or not parts.path.strip("/"):
        raise UsageError(f"{quote(name)} is neither an id nor the address of a page on {site}.")
    return [unquote(part) for part in parts.path.split("/") if part]
