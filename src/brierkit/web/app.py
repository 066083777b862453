"""The routes. Nothing is kept between requests."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from functools import partial
from importlib.resources import files
from typing import Any, TypeVar

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from brierkit.api.analyses import ANALYSES
from brierkit.api.report import Report, report
from brierkit.api.wording import keeping_flags, reword_error
from brierkit.errors import AmbiguousInputError, BrierkitError, quote
from brierkit.views.spelling import in_python
from brierkit.web import calculator, controls, uploads
from brierkit.web.calls import MEGABYTE, Call, body, parsed, received, too_large
from brierkit.web.guards import REPORT_HEADERS, Guard
from brierkit.web.pasting import pasted
from brierkit.web.rendering import render
from brierkit.web.workers import Workers

# The functions behind POST /api/NAME.
API_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: analysis.run for name, analysis in ANALYSES.items()},
    "report": report,
}
EXAMPLE = files("brierkit") / "demo.csv"
GRID_BYTES = 2 * MEGABYTE

Sent = TypeVar("Sent")
Endpoint = Callable[[Request], Awaitable[Response]]


def create_app(hosts: Collection[str] = (), max_upload: int = 200 * MEGABYTE) -> Starlette:
    """Build the web app. It answers to loopback and `hosts`; `max_upload` is in bytes."""
    workers = Workers()
    page = render(
        "page",
        grid=calculator.LAYOUT,
        fields=controls.option_fields(),
        roles=controls.ROLES,
        max_upload=max_upload,
        too_large=too_large(max_upload),
    )

    def with_files(work: Callable[[Call], Any]) -> Endpoint:
        """Make an endpoint that hands uploaded files to a worker process."""

        async def endpoint(request: Request) -> Response:
            async with workers.turns:  # other uploads wait unread, which bounds memory
                return await workers.run(_answer, work, await received(request, max_upload))

        return endpoint

    def with_body(work: Callable[[bytes], Any], limit: int) -> Endpoint:
        """Make an endpoint that hands a body of up to `limit` bytes to a thread."""

        async def endpoint(request: Request) -> Response:
            content = await body(request, min(limit, max_upload))
            return await run_in_threadpool(_answer, work, lambda: content)

        return endpoint

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        """Warm up the server and one worker, and stop the workers at the end."""
        # A process's first score loads libraries, which the user should not wait for.
        warm_up = partial(calculator.calculate, {"rows": calculator.EXAMPLE})
        warm_up()
        first_worker = asyncio.create_task(workers.run(warm_up))
        yield
        await asyncio.gather(first_worker, return_exceptions=True)
        workers.close()

    posts = {
        **{f"/api/{name}": with_files(partial(_analysis, name)) for name in API_FUNCTIONS},
        "/api/{name}": _unknown,
        "/page/calculate": with_body(lambda sent: calculator.calculate(parsed(sent)), GRID_BYTES),
        "/page/paste": with_body(pasted, max_upload),
        "/page/columns": with_files(uploads.inspected),
        "/page/report": with_files(uploads.report_reply),
        "/page/recalibrated": with_files(uploads.recalibrated),
    }
    routes = [
        Route("/", lambda _: HTMLResponse(page)),
        Route("/frame", lambda _: HTMLResponse(render("frame"), headers=REPORT_HEADERS)),
        Route("/example.csv", lambda _: Response(EXAMPLE.read_bytes(), media_type="text/csv")),
        Mount("/static", StaticFiles(packages=[("brierkit.web", "static")])),
        *(Route(path, endpoint, methods=["POST"]) for path, endpoint in posts.items()),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(Guard, hosts)],
        exception_handlers=dict.fromkeys(
            [BrierkitError, HTTPException, ClientDisconnect, Exception], _failure
        ),
        lifespan=lifespan,
    )


def _analysis(name: str, call: Call) -> Any:
    """Run an analysis and return the command's JSON, or a report's HTML.

    An error names options as a request sends them.
    """
    try:
        result = call.to(API_FUNCTIONS[name])
    except BrierkitError as error:
        reword_error(error, in_python)
        raise
    return result.html if isinstance(result, Report) else result.to_dict()


def _answer(work: Callable[[Sent], Any], sent: Callable[[], Sent]) -> Response:
    """Parse the request, do the work, and send text as HTML and anything else as JSON."""
    with keeping_flags():
        answer = work(sent())
    if isinstance(answer, str):
        return HTMLResponse(answer, headers=REPORT_HEADERS)
    return JSONResponse(answer)


async def _unknown(request: Request) -> Response:
    """Answer a request for an analysis that does not exist."""
    name = quote(request.path_params["name"])
    choices = ", ".join(API_FUNCTIONS)
    raise HTTPException(404, f"There is no analysis {name}. Choose from {choices}.")


async def _failure(request: Request, error: Exception) -> Response:
    """Answer any error as JSON. The details of an internal one stay on the server."""
    status, headers = 400, None
    message = str(error)
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif not isinstance(error, BrierkitError | ClientDisconnect):
        status, message = 500, "brierkit failed on this input. The server's terminal has details."
    problems = [vars(problem) for problem in getattr(error, "problems", ())]
    answer: dict[str, Any] = {"error": message, "problems": problems}
    if isinstance(error, AmbiguousInputError):
        answer["readings"] = [controls.offered(reading) for reading in error.readings]
    return JSONResponse(answer, status, headers)
