"""From a request to a library call. Data only ever arrives as bytes: never as a path or a URL."""

import json
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from typing import Any, TypeVar

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from brierkit.api.loading import ExecutionOptions
from brierkit.api.registry import option_groups
from brierkit.errors import InputError, UsageError, quote
from brierkit.options import Options, Spec
from brierkit.readers import Upload

Output = TypeVar("Output")

MEGABYTE = 1_000_000
MOST_FILES = 50_000  # in one request: a fetched folder has one for each market
DATA_FIELDS = ("forecasts", "questions")
PLACES = {"FILE", "FOLDER", "DIR", "PATH", "URL", "ADDRESS"}
SWITCHES = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}

Fields = list[tuple[str, Any]]


def settable(function: Callable[..., object]) -> Iterator[tuple[type[Options], str, Spec]]:
    """Yield the options that a request may set: none about the server's disk or network."""
    for group in option_groups(function):
        for name, spec in group.specs().items():
            if (
                group is not ExecutionOptions
                and spec.kind is not object
                and spec.metavar not in PLACES
            ):
                yield group, name, spec


@dataclass
class Call:
    """A request's files, and its other fields as they were sent."""

    forecasts: list[Upload] = field(default_factory=list)
    questions: list[Upload] = field(default_factory=list)
    fields: dict[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, fields: Iterable[tuple[str, Any]]) -> "Call":
        """Sort a request's fields into files and options. Raise if data came as anything else."""
        call = cls()
        for name, value in fields:
            if (name in DATA_FIELDS) != isinstance(value, Upload):
                raise UsageError(
                    f"{quote(name)} cannot be sent that way. Send data as 'forecasts' and "
                    "'questions', each an uploaded file or a JSON list of rows. The server opens "
                    "no path or address."
                )
            if name in DATA_FIELDS:
                getattr(call, name).append(value)
            elif value not in (None, ""):
                call.fields.setdefault(name, []).append(value)
        if not call.forecasts:
            raise UsageError("There are no forecasts. Send a file or a list named 'forecasts'.")
        return call

    def to(self, function: Callable[..., Output]) -> Output:
        """Call a public function with these files and options."""
        return function(self.forecasts, **self.options(function))

    def options(self, function: Callable[..., object]) -> dict[str, Any]:
        """Convert the fields to keywords of a function. Raise on one that a request may not set."""
        specs = {name: spec for _, name, spec in settable(function)}
        for name in self.fields.keys() - specs.keys():
            close = get_close_matches(name, specs, 1, 0.5)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise UsageError(f"A request to {function.__name__} cannot set {quote(name)}.{hint}")
        options = {name: _value(name, specs[name], sent) for name, sent in self.fields.items()}
        return options | ({"questions": self.questions} if self.questions else {})


def _value(name: str, spec: Spec, sent: list[Any]) -> Any:
    """Convert what was sent for an option to the library's value."""
    if len(sent) > 1 and not spec.repeat:
        raise UsageError(f"{quote(name)} is given twice. Give it once.")
    value = sent if len(sent) > 1 else sent[0]
    if spec.kind is bool and isinstance(value, str):
        return SWITCHES.get(value.lower(), value)
    return value


async def received(request: Request, limit: int) -> Callable[[], Call]:
    """Read the body, and return a function that parses it, for a worker to call."""
    query: Fields = list(request.query_params.multi_items())
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "multipart/form-data":
        return partial(Call.of, query + await _form_fields(request, limit))
    if kind == "application/json":
        return partial(_json_call, query, await body(request, limit))
    raise HTTPException(415, "Send multipart/form-data or application/json.")


async def body(request: Request, limit: int) -> bytes:
    """Read the whole body, up to `limit` bytes."""
    return b"".join([chunk async for chunk in _chunks(request, limit)])


def parsed(content: bytes) -> dict[str, Any]:
    """Parse a body that must be a JSON object."""
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The request cannot be read as JSON: {error}.") from None
    if not isinstance(document, dict):
        raise InputError('The request must be a JSON object, such as {"forecasts": [...]}.')
    return document


def too_large(limit: int) -> str:
    """Word the refusal of a request that is over `limit` bytes."""
    return (
        f"That is more than this server's limit of {limit / MEGABYTE:,g} MB. Zip the file, restart "
        "with a larger --max-upload, or run brierkit report on it."
    )


async def _chunks(request: Request, limit: int) -> AsyncGenerator[bytes, None]:
    """Yield the body as it arrives, and raise once it passes `limit` bytes."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise HTTPException(413, too_large(limit))
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise HTTPException(413, too_large(limit))
        yield chunk


async def _form_fields(request: Request, limit: int) -> Fields:
    """Parse a multipart form in memory, with each file as an `Upload`."""
    parser = MultiPartParser(request.headers, _chunks(request, limit), max_files=MOST_FILES)
    parser.spool_max_size = limit  # so that nothing spills to disk
    try:
        form = await parser.parse()
    except MultiPartException as error:
        if error.message.startswith("Too many files"):
            message = f"That is more than the limit of {MOST_FILES:,} files. Zip their folder."
            raise HTTPException(413, message) from None
        raise InputError(f"The upload cannot be read. {error.message}") from None
    fields: Fields = []
    for name, part in form.multi_items():
        if isinstance(part, UploadFile):
            fields.append((name, Upload(part.filename or name, await part.read())))
            await part.close()
        else:
            fields.append((name, part))
    return fields


def _json_call(query: Fields, content: bytes) -> Call:
    """Make a call from a JSON body and the fields of the query string."""
    # Rows become a file again, so that no text among them can be taken for a path.
    fields = [
        (name, Upload(f"{name}.json", json.dumps(value).encode()))
        if name in DATA_FIELDS and isinstance(value, list | dict)
        else (name, value)
        for name, value in parsed(content).items()
        if value is not None
    ]
    return Call.of(query + fields)
