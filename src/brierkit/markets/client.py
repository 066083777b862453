"""HTTP requests with a rate limit, retries, paging and a cache on disk."""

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


class RequestFailed(Exception):
    """A request failed. That costs one market at most."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class TransientFailure(RequestFailed):
    """A failure that may not recur if the request is repeated."""


class VenueConnection:
    """One run's rate-limited connection to a venue, shared by its threads."""

    def __init__(self, selection: Selection, rate: float, on_request: Callable[[], None]) -> None:
        """Set up the HTTP client, for `rate` requests a second. `on_request` counts them."""
        self.selection, self.gap, self.on_request = selection, 1 / rate, on_request
        self.failures = 0
        self.began = time.time()
        self.stopped = threading.Event()
        self._turn = threading.Lock()
        self._next = 0.0  # when the rate limit allows the next request
        self._resume = 0.0  # when a pause that the service asked for ends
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
        """Request a JSON reply, retrying transient failures with exponential backoff.

        Raise `Stopped` once `FAILURES` requests in a row have failed or been refused.
        """
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientFailure),
            stop=tenacity.stop_after_attempt(self.selection.retries + 1),
            wait=tenacity.wait_exponential(FIRST_PAUSE, max=30) + tenacity.wait_random(0, self.gap),
            sleep=self._sleep,
            reraise=True,
        )
        try:
            reply = retrying(self._request_once, url, query)
        except RequestFailed as failure:
            if isinstance(failure, TransientFailure) or failure.status in (401, 403, 451):
                self.failures += 1
            if self.failures >= FAILURES:
                raise Stopped(f"{FAILURES} requests in a row failed. The last: {failure}") from None
            raise
        self.failures = 0
        return reply

    def _sleep(self, seconds: float) -> None:
        """Wait, raising `Stopped` as soon as the run is stopped."""
        if self.stopped.wait(max(seconds, 0)):
            raise Stopped("The run was stopped.")

    def _wait_for_turn(self) -> None:
        """Wait until the rate limit, and any pause that the service asked for, allow a request."""
        with self._turn:
            self._sleep(self._next - time.monotonic())
            while (pause := self._resume - time.monotonic()) > 0:
                self._sleep(pause)
            # Waking a little late is made up for, but idle time is never saved for a burst.
            self._next = max(self._next, time.monotonic() - self.gap / 2) + self.gap
        self.on_request()

    def _request_once(self, url: str, query: Mapping[str, Any]) -> Any:
        """Make one request and parse its reply, or raise the kind of failure that it was."""
        self._wait_for_turn()
        path, body = httpx.URL(url).path, bytearray()
        try:
            with self.http.stream("GET", url, params=query) as reply:
                deadline = time.monotonic() + 10 * self.selection.timeout
                for chunk in reply.iter_bytes():
                    body += chunk
                    if len(body) > REPLY_BYTES:
                        raise RequestFailed(f"{path} sent over {REPLY_BYTES:,} bytes.")
                    if time.monotonic() > deadline or self.stopped.is_set():
                        raise httpx.ReadTimeout("the reply is too slow")
        except httpx.RequestError as error:
            raise TransientFailure(
                f"{path} gave no whole reply ({error or 'timed out'})."
            ) from None
        status = reply.status_code
        if status == 200:
            try:
                return json.loads(body)
            except (ValueError, RecursionError):
                raise TransientFailure(f"{path} sent something other than JSON.") from None
        message = f"{path} answered {status} {reply.reason_phrase}{_service_message(body)}."
        if status not in (408, 425, 429) and status < 500:
            raise RequestFailed(message, status)
        pause = _retry_after(reply.headers)
        if status == 429 and not pause:
            pause = FIRST_PAUSE
        if pause > LONGEST_PAUSE:
            raise Stopped(f"{message} It asks for a pause of {pause / 60:,.0f} minutes.")
        self._resume = max(self._resume, time.monotonic() + pause)  # for every thread
        raise TransientFailure(message, status)


def _retry_after(headers: httpx.Headers) -> float:
    """Return the seconds that a Retry-After header asks for, as a number or a date, or 0."""
    text = headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0, float(text))
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(text).timestamp() - time.time())
    return 0


def _service_message(body: bytearray) -> str:
    """Return the error message in a JSON reply as ": 'message'", or an empty text."""
    with suppress(*MALFORMED, RecursionError):
        said = json.loads(body)
        said = said.get("error") or said
        return f": {quote(said if isinstance(said, str) else said['message'])}"
    return ""


@dataclass(frozen=True)
class Client:
    """The requests of one event, or of one listing. Each reply is on disk before it is used."""

    connection: VenueConnection
    folder: Path
    threads: Executor
    earlier: Mapping[str, Any]  # histories that need no request
    only_due: bool = False  # whether to leave out the markets whose scheduled end is to come

    def get(
        self, base: str, path: str, trim: Callable[[Any], Any] | None = None, **query: Any
    ) -> Any:
        """Return a reply from the cache on disk, or else request and save it.

        `trim` cuts a bulky reply down before it is saved. A parameter that is None is not sent.
        """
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
        """Return the reply as `get` does, or None if the service answers 404."""
        try:
            return self.get(base, path, **query)
        except RequestFailed as failure:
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
        """Yield the list under the key `items` of each page.

        `cursor` finds the next page's cursor in a reply, and `parameter` is the name to send it
        under.
        """
        seen, empty = set(), 0
        while True:
            reply = self.get(base, path, **query)
            yield (page := listed(reply[items]))
            if not (following := cursor(reply)):
                return
            empty = 0 if page else empty + 1
            if following in seen or empty >= EMPTY_PAGES:
                why = "repeats its cursor" if following in seen else "sends only empty pages"
                raise RequestFailed(f"{path} {why}, so its list would never end.")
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

    def fetch_histories(
        self, work: Callable[[Any], Any], items: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Run `work` on each market in parallel, and return the `histories` and those `failed`.

        A history that an earlier run saved is reused.
        """
        histories, failed = {}, {}
        jobs = {n: self.threads.submit(work, items[n]) for n in items if n not in self.earlier}
        for name in items:
            try:
                histories[name] = jobs[name].result() if name in jobs else self.earlier[name]
            except BrierkitError:
                raise
            except (RequestFailed, *MALFORMED) as error:
                failed[name] = reason(error)
        return {"histories": histories, "failed": failed}


def listed(items: Any) -> list[Any]:
    """Return a reply's list, with None as empty. Raise if it is anything else."""
    if not isinstance(items, list | None):
        raise ShapeError("a list is missing")
    return items or []


def flat(pages: Iterable[list[Any]]) -> list[Any]:
    """Join pages into one list."""
    return [item for page in pages for item in page]


def segment(name: object) -> str:
    """Escape an id as one segment of a URL's path, refusing any that could lead out of it."""
    if not (text := str(name)).strip(".") or len(text) > 300 or not text.isprintable():
        raise RequestFailed(f"{quote(text)} is no id.")
    return escaped(text, safe="")


def reason(error: Exception) -> str:
    """Say in a sentence why a request or the parsing of its reply failed."""
    if isinstance(error, RequestFailed):
        return str(error)
    return f"The reply is not in the documented form: {explain(error)}."
