"""Who may ask, and what a browser may do with the answer."""

import ipaddress
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from brierkit.errors import quote

LOOPBACK = ("localhost", "127.0.0.1", "::1")
EVERY_ADDRESS = ("0.0.0.0", "::")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# A report runs its own inline scripts, so it gets no network and no share in the page's origin.
# Printing counts as a modal.
REPORT_HEADERS = {
    "Content-Security-Policy": (
        "sandbox allow-scripts allow-modals; default-src 'none'; "
        "script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
        "img-src data: blob:; font-src data:; frame-ancestors 'self'"
    )
}


@dataclass
class Guard:
    """Refuses other sites: by Origin if they call us, by Host if they point a name at us."""

    app: ASGIApp
    hosts: Collection[str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Refuse the request or pass it on, and add the security headers to the reply."""

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        app = JSONResponse({"error": refusal, "problems": []}, 403) if refusal else self.app
        await app(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers) -> str | None:
        """Say why a request is refused, or return None if it is allowed."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._is_ours(host):
            return (
                f"This server does not answer to {quote(host)}. Use the address that it printed, "
                "or start it with --allow-host NAME."
            )
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return f"Requests from another site ({quote(origin)}) are refused."
        return None

    def _is_ours(self, host: str) -> bool:
        """Tell whether a Host header names this server."""
        known = {*LOOPBACK, *(name.lower() for name in self.hosts)}
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name in known:
                return True
            ipaddress.ip_address(name)
        except ValueError:
            return False
        # No other site can own a numeric address that reaches us.
        return not known.isdisjoint(EVERY_ADDRESS)
