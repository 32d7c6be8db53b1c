"""Who may call: the holder of an API key, or, where there are no keys, only this machine."""

import ipaddress
import secrets
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from service.problems import Forbidden, Unauthorized, problem_of, problem_response
from workers.settings import SHARED, Settings, owner_of

_bearer = HTTPBearer(auto_error=False, description="One of FEWSIGHT_API_KEYS, when that is set.")


async def _settings(request: Request) -> Settings:
    settings: Settings = request.app.state.settings
    return settings


AppSettings = Annotated[Settings, Depends(_settings)]


async def _owner(
    settings: AppSettings, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> str:
    if not settings.api_keys:
        return SHARED
    for key in settings.api_keys:
        if given and secrets.compare_digest(given.credentials.encode("latin-1"), key.encode()):
            return owner_of(key)
    raise Unauthorized("The API key is missing or wrong. Send it as `Authorization: Bearer KEY`.")


Owner = Annotated[str, Depends(_owner)]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class LocalOnly:
    """Keeps web pages from reaching a server without keys, by DNS rebinding or by posting across sites."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = _refusal(scope["method"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (problem_response(problem_of(refusal)) if refusal else self._app)(scope, receive, send)


def _refusal(method: str, headers: Headers) -> Forbidden | None:
    host = headers.get("host", "")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        local = False
    if not local:
        return Forbidden(
            "The Host header is not this machine. Use localhost, or set FEWSIGHT_API_KEYS to serve others.",
            code="foreign_host",
        )
    own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
    own_site = headers.get("sec-fetch-site") in (None, "same-origin", "none")
    if method not in ("GET", "HEAD") and not (own_origin and own_site):
        return Forbidden(
            "Pages of other sites may not call this server. Call it from a program.", code="cross_site"
        )
    return None
