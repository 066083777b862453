"""Asking once: where an input is ambiguous, try each way to read it and offer those that work."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from brierkit.data import Forecasts
from brierkit.errors import (
    AmbiguousInputError,
    BrierkitError,
    InputError,
    InvalidRowsError,
    OfferedReading,
    OpenChoiceError,
)
from brierkit.readers.options import AmbiguityError, ReadOptions
from brierkit.readers.parse.rows import too_many_invalid

MOST_OFFERS = 3
MOST_TRIES = 12

Keywords = Mapping[str, Any]
Reader = Callable[[ReadOptions], Forecasts]
Check = Callable[[Forecasts], object]


def read_or_offer(read: Reader, options: ReadOptions, check: Check | None = None) -> Forecasts:
    """Return `read(options)`, or raise `AmbiguousInputError` if that leaves something in doubt.

    `check` raises if a reading cannot be scored as the caller means to.
    """
    try:
        return read(options)
    except AmbiguityError as doubt:
        offers, failure = _working(read, options, doubt.alternatives, check)
        if not offers and isinstance(failure, InvalidRowsError) and not failure.mostly:
            lenient = [{**added, "skip_invalid": True} for added in doubt.alternatives]
            offers, _ = _working(read, options, lenient, check)
        if offers:
            raise AmbiguousInputError(str(doubt), offers) from None
        if failure is None:
            raise InputError(str(doubt)) from None
        raise InputError(f"{doubt}\nRead in the likeliest way, it fails: {failure}") from None


def _working(
    read: Reader, options: ReadOptions, alternatives: Sequence[Keywords], check: Check | None
) -> tuple[list[OfferedReading], BrierkitError | None]:
    """Return the alternatives that work, and the first error of one that does not.

    An alternative that meets a second doubt is tried with each answer to that, so that every
    offer is a whole one. If all that can be read fail the `check`, the fault lies elsewhere than
    in the choice of reading, and they are returned.
    """
    waiting: deque[Keywords] = deque(alternatives)
    offers: list[OfferedReading] = []
    unscorable: list[OfferedReading] = []
    failure = None
    seen: list[Mapping[str, str]] = []
    for _ in range(MOST_TRIES):
        if not waiting or len(offers) == MOST_OFFERS:
            break
        added = waiting.popleft()
        try:
            data = read(replace(options, **_merged({"columns": options.columns}, added)))
        except AmbiguityError as further:
            longer = [_merged(added, more) for more in further.alternatives]
            waiting.extendleft(longer[:1])
            waiting.extend(longer[1:])
        except BrierkitError as error:
            failure = failure or error
        else:
            invalid = data.counts.excluded.get("invalid", 0)
            # Two alternatives may come to the same columns.
            is_new = added.keys() != {"columns"} or data.roles not in seen
            if is_new and not too_many_invalid(invalid, data.counts.rows_used):
                seen.append(data.roles)
                offer = OfferedReading(added, data.example, _resolved_forecasts(data))
                (offers if _passes(data, check) else unscorable).append(offer)
    return offers or unscorable[:MOST_OFFERS], failure


def _passes(data: Forecasts, check: Check | None) -> bool:
    try:
        if check is not None:
            check(data)
    except OpenChoiceError:
        return True
    except BrierkitError:
        return False
    return True


def _merged(first: Keywords, second: Keywords) -> dict[str, Any]:
    """Return both sets of options. The second's --col comes after the first's, and so wins."""
    columns = (*first.get("columns", ()), *second.get("columns", ()))
    merged = {**first, **second, "columns": columns}
    return {name: value for name, value in merged.items() if value != ()}


def _resolved_forecasts(data: Forecasts) -> int:
    return sum(data.parts.gather(_count_resolved))


def _count_resolved(part: Forecasts) -> int:
    resolved = part.questions["status"] == "resolved"
    return int(resolved.gather(part.forecasts["question"]).sum())
