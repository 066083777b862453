"""One run of `fetch`: list the events, fetch those that are missing, and account for each."""

import importlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from brierkit.data import plural
from brierkit.errors import BrierkitError, UsageError, quote
from brierkit.markets.client import Client, RequestFailed, Stopped, VenueConnection, reason
from brierkit.markets.selection import FILTERS, Selection
from brierkit.markets.store import Saved, Store
from brierkit.readers.layouts._shapes import MALFORMED

VENUES = ("polymarket", "kalshi", "manifold")
DEFAULT_LIMIT = 100
THREADS = 16
RESUME = "What was fetched is saved: run the same command again to go on."


@dataclass
class Fetched:
    """What a run did. It stands for its folder wherever a path is taken."""

    folder: Path
    saved: int = 0  # events
    already_saved: int = 0
    unresolved: int = 0  # of those saved; the next run asks for them again
    set_aside: dict[str, str] = field(default_factory=dict)  # market or event: why
    requests: int = 0
    not_due: int = 0  # markets of the saved events that were left out

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        """Summarise the run in one sentence."""
        parts = [f"Saved {plural(self.saved, 'event')}"]
        if self.unresolved:
            parts.append(f"{self.unresolved:,} of them not yet resolved")
        if self.already_saved:
            parts.append(f"{self.already_saved:,} were there already")
        if self.not_due:
            parts.append(f"{plural(self.not_due, 'market')} left out as not yet due")
        if self.set_aside:
            parts.append(f"{plural(len(self.set_aside), 'market')} set aside")
        return f"{'; '.join(parts)}; {plural(self.requests, 'request')}."


class Run:
    """One run of `fetch`, with its connection, folder and counts.

    Each venue's module has `RATE` and `MOST_RATE` (requests a second), the `FILTERS` that it
    supports, and four functions:

    - `name(text)` converts an id or a page's address to the name that `event` takes;
    - `listing(client, selection)` yields each event's name, and what is already known of it;
    - `event(client, selection, name, known)` fetches its replies and histories;
    - `has_finer(history, selection)` tells whether this run would improve on a saved history.
    """

    def __init__(
        self, venue: str, names: Sequence[str], folder: Path, selection: Selection
    ) -> None:
        """Check the venue and options, and set up the connection. Nothing is requested yet."""
        if venue not in VENUES:
            raise UsageError(f"There is no venue {quote(venue)}. Choose from {', '.join(VENUES)}.")
        self.venue = importlib.import_module(f"brierkit.markets.{venue}")
        for option in selection.changed().keys() & FILTERS:
            if names:
                raise UsageError(f"Name markets or give {selection.flag(option)}, not both.")
            if option not in self.venue.FILTERS:
                raise UsageError(f"{selection.flag(option)} does not apply to {venue}.")
        rate = selection.rate or self.venue.RATE
        if rate > self.venue.MOST_RATE and not selection.base_url:
            raise UsageError(f"{venue} allows a --rate of {self.venue.MOST_RATE:.3g} at most.")
        self.names = list(dict.fromkeys(self.venue.name(name) for name in names))
        self.limit = selection.limit or len(self.names) or DEFAULT_LIMIT
        self.selection, self.store = selection, Store(folder, venue)
        self.listing = self.store.unfinished / "listing"
        self.fetched = Fetched(folder)
        self.connection = VenueConnection(selection, rate, lambda: self._count(requests=1))
        self.counting = threading.Lock()
        self.histories = ThreadPoolExecutor(THREADS)

    def complete(self, progress: Callable[[Fetched], None]) -> Fetched:
        """Fetch every selected event, calling `progress` whenever a count changes."""
        self.progress = progress
        events = ThreadPoolExecutor(THREADS)
        try:
            self.store.unfinished.mkdir(parents=True, exist_ok=True)
            self._fetch_all(events)
            self.store.forget(self.listing)
            self.store.tidy()
        except Stopped as error:
            raise Stopped(f"{error} {RESUME}") from None
        except OSError as error:
            raise UsageError(
                f"Cannot write in {quote(self.store.root)}: {error.strerror}. Choose another path."
            ) from None
        finally:
            self.connection.stopped.set()
            events.shutdown(cancel_futures=True)
            self.histories.shutdown(cancel_futures=True)
            self.connection.http.close()
        return self.fetched

    def _fetch_all(self, events: ThreadPoolExecutor) -> None:
        """Hand each event that is not yet saved in full to a thread, and wait for them all."""
        running: set[Future[None]] = set()

        def wait_until_at_most(most: int) -> None:
            """Wait until no more than `most` events are running, and raise any that failed."""
            while len(running) > most:
                # Windows notices Ctrl-C only between waits.
                for job in wait(running, 0.25, FIRST_COMPLETED).done:
                    running.remove(job)
                    job.result()

        try:
            for name, known in self._selected_events():
                saved = self.store.load(name)
                if saved.final and len(self._reusable(saved)) == len(saved.histories):
                    self._count(already_saved=1)
                    self.store.forget(self.store.replies(name))
                else:
                    running.add(events.submit(self._fetch_event, name, known, saved))
                    wait_until_at_most(4 * THREADS)
        except BrierkitError:
            raise
        except (RequestFailed, *MALFORMED) as error:
            wait_until_at_most(0)
            if not isinstance(error, RequestFailed) or error.status is None:
                self.store.forget(self.listing)  # its saved pages would fail the same way again
            raise Stopped(f"The list of markets could not be read. {reason(error)}") from None
        wait_until_at_most(0)

    def _count(self, set_aside: dict[str, str] | None = None, **more: int) -> None:
        """Add to the run's counts, and report the progress."""
        with self.counting:
            self.fetched.set_aside |= set_aside or {}
            for name, number in more.items():
                setattr(self.fetched, name, getattr(self.fetched, name) + number)
            self.progress(self.fetched)

    def _selected_events(self) -> Iterator[tuple[str, Any]]:
        """Yield the named or listed events once each, up to the limit."""
        client = Client(self.connection, self.listing, self.histories, {})
        named = ((name, None) for name in self.names)
        seen: set[str] = set()
        for name, known in named if self.names else self.venue.listing(client, self.selection):
            if name not in seen:
                seen.add(name)
                yield name, known
            if len(seen) == self.limit:
                return

    def _reusable(self, saved: Saved) -> dict[str, Any]:
        """Return the saved histories that are as fine as this run would fetch them."""
        return {
            market: history
            for market, history in saved.histories.items()
            if not self.venue.has_finer(history, self.selection)
        }

    def _fetch_event(self, name: str, known: Any, saved: Saved) -> None:
        """Fetch and save one event, or record why it was set aside."""
        named = bool(self.names) or saved.named
        client = Client(
            self.connection,
            self.store.replies(name),
            self.histories,
            self._reusable(saved),
            only_due=not named,
        )
        try:
            event = self.venue.event(client, self.selection, name, known)
        except BrierkitError:
            raise
        except (RequestFailed, *MALFORMED) as error:
            failed = {name: reason(error)}
            if not self.store.event(name).exists():
                self.store.save(name, False, failed=failed)
            if not isinstance(error, RequestFailed) or error.status == 404:
                self.store.forget(client.folder)
            self._count(failed)
            return
        resolved, failed = bool(event.pop("resolved")), event.get("failed", {})
        not_due = event.get("not_due", [])
        # Coarse prices stay until finer ones have come.
        for market in saved.histories.keys() - event["histories"].keys():
            event["histories"][market] = saved.histories[market]
        event["failed"] = {n: why for n, why in failed.items() if n not in saved.histories}
        final, asked = resolved and not failed and not not_due, self.selection.category
        self.store.save(name, final, resolved=resolved, named=named, category=asked, **event)
        self.store.forget(client.folder)
        self._count(failed, saved=1, unresolved=0 if resolved else 1, not_due=len(not_due))
