"""Lets only the holder of a secret link into MuJoCo Studio's web server, which asks for nothing."""

import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from threading import Event
from typing import Any
from unittest import mock

from mujoco.studio.web import web_server
from websockets.asyncio.server import ServerConnection, serve
from websockets.http11 import Request, Response

REFUSAL = "Open the link that `pgrobot replay` printed.\n"
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # a tunnel has its own port

Responder = Callable[[ServerConnection, Request], Response | None]


class Admission:
    """Token authentication: the link's token opens the page, and a cookie carries it after that."""

    def __init__(self) -> None:
        self._token = secrets.token_hex(16)
        self._cookie_name = f"pgrobot-{secrets.token_hex(4)}"  # viewers share the host's cookies
        self.in_force = Event()

    def link(self, host: str, port: int) -> str:
        """The address to open, for a server that listens on that loopback host and port."""
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/?token={self._token}"

    @contextmanager
    def guarding_studio(self) -> Iterator[None]:
        """A server that Studio starts meanwhile checks every request, and sets `in_force`."""

        def guarded_serve(handler: Any, *, process_request: Responder, **options: Any) -> Any:
            self.in_force.set()
            return serve(handler, process_request=self._guarded(process_request), **options)

        with mock.patch.object(web_server, "serve", guarded_serve):
            yield

    def _guarded(self, respond: Responder) -> Responder:
        def respond_if_admitted(connection: ServerConnection, request: Request) -> Response | None:
            if not self._admits(request):
                return connection.respond(HTTPStatus.FORBIDDEN, REFUSAL)
            response = respond(connection, request)
            if response is not None and self._is_link(request):
                cookie = f"{self._cookie_name}={self._token}; Path=/; HttpOnly; SameSite=Strict"
                response.headers["Set-Cookie"] = cookie
            return response

        return respond_if_admitted

    def _admits(self, request: Request) -> bool:
        host, origin, site, cookies = (
            ";".join(request.headers.get_all(name))
            for name in ("Host", "Origin", "Sec-Fetch-Site", "Cookie")
        )
        if not _LOOPBACK_HOST.fullmatch(host) or origin not in ("", f"http://{host}"):
            return False
        # A browser sends the cookie for a page on any port of this host, but says that it did.
        return self._is_link(request) or (
            site in ("", "none", "same-origin")
            and any(
                _same(cookie.strip(), f"{self._cookie_name}={self._token}")
                for cookie in cookies.split(";")
            )
        )

    def _is_link(self, request: Request) -> bool:
        return _same(request.path, f"/?token={self._token}")


def _same(given: str, secret: str) -> bool:
    return given.isascii() and secrets.compare_digest(given, secret)
