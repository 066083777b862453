"""The routes. Nothing is kept between requests."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Any

import anyio
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

import brierkit
from brierkit.errors import BrierkitError, quote
from brierkit.web import calculator, uploads
from brierkit.web.calls import MEGABYTE, Call, body, parsed, received, too_large
from brierkit.web.guards import REPORT_HEADERS, Guard
from brierkit.web.pasting import pasted
from brierkit.web.rendering import render

ANALYSES = ("score", "calibration", "leaderboard", "compare", "horizons", "report")
# Further uploads wait unread, so memory is bounded. The calculator never waits for them.
UPLOADS_AT_ONCE = 4
EXAMPLE = files("brierkit") / "demo.csv"
GRID_BYTES = 2 * MEGABYTE

Endpoint = Callable[[Request], Awaitable[Response]]


def create_app(hosts: Collection[str] = (), max_upload: int = 200 * MEGABYTE) -> Starlette:
    """`hosts` are the names that it answers to besides loopback's; `max_upload` is in bytes."""
    turns = anyio.Semaphore(UPLOADS_AT_ONCE)
    page = render(
        "page",
        example=calculator.EXAMPLE,
        fields=uploads.option_fields(),
        max_upload=max_upload,
        too_large=too_large(max_upload),
    )

    def with_files(work: Callable[[Call], Any]) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            async with turns:
                call = await received(request, max_upload)
                return await run_in_threadpool(lambda: _response(work(call())))

        return endpoint

    def with_body(work: Callable[[bytes], Any], limit: int) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            content = await body(request, min(limit, max_upload))
            return await run_in_threadpool(lambda: _response(work(content)))

        return endpoint

    posts = {
        **{f"/api/{name}": with_files(_analysis(name)) for name in ANALYSES},
        "/api/{name}": _unknown,
        "/page/calculate": with_body(lambda sent: calculator.calculate(parsed(sent)), GRID_BYTES),
        "/page/paste": with_body(pasted, max_upload),
        "/page/columns": with_files(uploads.inspected),
        "/page/report": with_files(uploads.reported),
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
        lifespan=_warm,
    )


def _analysis(name: str) -> Callable[[Call], Any]:
    def work(call: Call) -> Any:
        result = call.to(getattr(brierkit, name))
        return result.html if name == "report" else result.to_dict()

    return work


def _response(answer: Any) -> Response:
    if isinstance(answer, str):
        return HTMLResponse(answer, headers=REPORT_HEADERS)
    return JSONResponse(answer)


async def _unknown(request: Request) -> Response:
    name = quote(request.path_params["name"])
    raise HTTPException(404, f"There is no analysis {name}. Choose from {', '.join(ANALYSES)}.")


async def _failure(request: Request, error: Exception) -> Response:
    status, headers = 400, None
    message = str(error)
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif not isinstance(error, BrierkitError | ClientDisconnect):
        status, message = 500, "brierkit failed on this input. The server's terminal has details."
    problems = [vars(problem) for problem in getattr(error, "problems", ())]
    return JSONResponse({"error": message, "problems": problems}, status, headers)


@asynccontextmanager
async def _warm(app: Starlette) -> AsyncIterator[None]:
    """The first score loads libraries, which the first keystroke should not wait for."""
    calculator.calculate({"rows": calculator.EXAMPLE})
    yield
