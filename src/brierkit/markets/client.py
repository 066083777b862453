"""Requests that keep to a rate, outlast hiccups, and are never made twice."""

import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote as escaped

import httpx
import tenacity

from brierkit.errors import BrierkitError, UsageError, quote
from brierkit.markets.selection import Selection
from brierkit.markets.store import file_name, write
from brierkit.readers.layouts._shapes import MALFORMED, ShapeError, explain

FIRST_PAUSE = 0.5  # seconds; each further one is twice as long
LONGEST_PAUSE = 600
REPLY_BYTES = 256 * 2**20
EMPTY_PAGES = 100  # in a row
FAILURES = 20  # requests in a row that used up their retries: the service itself is down


class Stopped(BrierkitError):
    """The run cannot go on. What it saved is kept."""


class Failed(Exception):
    """One request cannot be had. That costs one market at most."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Passing(Failed):
    """A failure that another try may mend."""


class Connection:
    """One run's link to a venue, shared by its threads."""

    def __init__(self, selection: Selection, rate: float, on_request: Callable[[], None]) -> None:
        self.selection, self.gap, self.on_request = selection, 1 / rate, on_request
        self.failures = 0
        self.began = time.time()
        self.stopped = threading.Event()
        self._turn = threading.Lock()
        self._next = self._resume = 0.0
        try:
            host = httpx.URL(selection.base_url or "").host
        except (httpx.InvalidURL, ValueError) as error:
            raise UsageError(f"--base-url is no valid address: {error}.") from None
        self.http = httpx.Client(
            headers={"User-Agent": f"brierkit/{version('brierkit')}", "Accept": "application/json"},
            timeout=selection.timeout,
            limits=httpx.Limits(max_connections=None),
            trust_env=host not in ("localhost", "127.0.0.1", "::1"),  # no proxy for this machine
        )

    def get(self, url: str, query: Mapping[str, Any]) -> Any:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Passing),
            stop=tenacity.stop_after_attempt(self.selection.retries + 1),
            wait=tenacity.wait_exponential(FIRST_PAUSE, max=30) + tenacity.wait_random(0, self.gap),
            sleep=self._sleep,
            reraise=True,
        )
        try:
            reply = retrying(self._once, url, query)
        except Failed as failure:
            self.failures += isinstance(failure, Passing) or failure.status in (401, 403, 451)
            if self.failures >= FAILURES:
                raise Stopped(f"{FAILURES} requests in a row failed. The last: {failure}") from None
            raise
        self.failures = 0
        return reply

    def _sleep(self, seconds: float) -> None:
        if self.stopped.wait(max(seconds, 0)):
            raise Stopped("The run was stopped.")

    def _take_turn(self) -> None:
        with self._turn:
            self._sleep(self._next - time.monotonic())
            while (pause := self._resume - time.monotonic()) > 0:
                self._sleep(pause)
            # Waking a little late is made up for, but idle time is never saved for a burst.
            self._next = max(self._next, time.monotonic() - self.gap / 2) + self.gap
        self.on_request()

    def _once(self, url: str, query: Mapping[str, Any]) -> Any:
        self._take_turn()
        path, body = httpx.URL(url).path, bytearray()
        try:
            with self.http.stream("GET", url, params=query) as reply:
                deadline = time.monotonic() + 10 * self.selection.timeout
                for chunk in reply.iter_bytes():
                    body += chunk
                    if len(body) > REPLY_BYTES:
                        raise Failed(f"{path} sent over {REPLY_BYTES:,} bytes.")
                    if time.monotonic() > deadline or self.stopped.is_set():
                        raise httpx.ReadTimeout("the reply is too slow")
        except httpx.RequestError as error:
            raise Passing(f"{path} gave no whole reply ({error or 'timed out'}).") from None
        status = reply.status_code
        if status == 200:
            try:
                return json.loads(body)
            except (ValueError, RecursionError):
                raise Passing(f"{path} sent something other than JSON.") from None
        message = f"{path} answered {status} {reply.reason_phrase}{_complaint(body)}."
        if status not in (408, 425, 429) and status < 500:
            raise Failed(message, status)
        pause = _retry_after(reply.headers) or FIRST_PAUSE * (status == 429)
        if pause > LONGEST_PAUSE:
            raise Stopped(f"{message} It asks for a pause of {pause / 60:,.0f} minutes.")
        self._resume = max(self._resume, time.monotonic() + pause)  # for every thread
        raise Passing(message, status)


def _retry_after(headers: httpx.Headers) -> float:
    text = headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0, float(text))
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(text).timestamp() - time.time())
    return 0


def _complaint(body: bytearray) -> str:
    """The service's own words, if it sent any as JSON."""
    with suppress(*MALFORMED, RecursionError):
        said = json.loads(body)
        said = said.get("error") or said
        return f": {quote(said if isinstance(said, str) else said['message'])}"
    return ""


@dataclass(frozen=True)
class Client:
    """The requests of one event, or of one listing. Each reply is on disk before it is used."""

    connection: Connection
    folder: Path
    threads: Executor
    earlier: Mapping[str, Any]  # histories that need no request
    only_due: bool = False  # whether to leave out the markets whose scheduled end is to come

    def get(
        self, base: str, path: str, trim: Callable[[Any], Any] | None = None, **query: Any
    ) -> Any:
        """`trim` cuts a bulky reply down to what is needed of it. None is left out of the query."""
        url = (self.connection.selection.base_url or base).rstrip("/") + path
        query = {key: value for key, value in query.items() if value is not None}
        saved = self.folder / file_name(json.dumps([path, query, url]))
        with suppress(OSError, ValueError):
            return json.loads(saved.read_bytes())
        reply = self.connection.get(url, query)
        reply = trim(reply) if trim else reply
        write(saved, json.dumps(reply).encode())
        return reply

    def find(self, base: str, path: str, **query: Any) -> Any:
        """The reply, or None if there is no such thing."""
        try:
            return self.get(base, path, **query)
        except Failed as failure:
            if failure.status != 404:
                raise
        return None

    def pages(
        self,
        base: str,
        path: str,
        items: str,
        cursor: Callable[[Any], Any],
        parameter: str = "cursor",
        **query: Any,
    ) -> Iterator[list[Any]]:
        """The items of each page, while `cursor` finds the next one's in a reply."""
        seen, empty = set(), 0
        while True:
            reply = self.get(base, path, **query)
            yield (page := listed(reply[items]))
            if not (following := cursor(reply)):
                return
            empty = 0 if page else empty + 1
            if following in seen or empty >= EMPTY_PAGES:
                why = "repeats its cursor" if following in seen else "sends only empty pages"
                raise Failed(f"{path} {why}, so its list would never end.")
            seen.add(following)
            query[parameter] = following

    def not_due(self, scheduled_ends: Mapping[str, float | None]) -> list[str]:
        """Return the markets to leave out: see `Selection.admits`."""
        if not self.only_due:
            return []
        return [
            name
            for name, end in scheduled_ends.items()
            if end and end > self.connection.began and name not in self.earlier
        ]

    def each(self, work: Callable[[Any], Any], items: Mapping[str, Any]) -> dict[str, Any]:
        """The histories of an event's markets, fetched side by side, and why any one failed."""
        histories, failed = {}, {}
        jobs = {n: self.threads.submit(work, items[n]) for n in items if n not in self.earlier}
        for name in items:
            try:
                histories[name] = jobs[name].result() if name in jobs else self.earlier[name]
            except BrierkitError:
                raise
            except (Failed, *MALFORMED) as error:
                failed[name] = reason(error)
        return {"histories": histories, "failed": failed}


def listed(items: Any) -> list[Any]:
    if not isinstance(items, list | None):
        raise ShapeError("a list is missing")
    return items or []


def flat(pages: Iterable[list[Any]]) -> list[Any]:
    return [item for page in pages for item in page]


def segment(name: object) -> str:
    """An id as one part of an address, which it cannot lead out of."""
    if not (text := str(name)).strip(".") or len(text) > 300 or not text.isprintable():
        raise Failed(f"{quote(text)} is no id.")
    return escaped(text, safe="")


def reason(error: Exception) -> str:
    if isinstance(error, Failed):
        return str(error)
    return f"The reply is not in the documented form: {explain(error)}."
