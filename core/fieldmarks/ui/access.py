"""Who gets in. As middleware it also covers the websocket, uploads, downloads and pictures."""

import asyncio
import hmac
import json
import secrets
import time
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit import config
from streamlit.user_info import generate_login_redirect_url
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME
from streamlit.web.server.starlette.starlette_websocket import _get_signed_cookie_with_chunks

from fieldmarks.sharing import Sharing, is_loopback

COOKIE, RETURN_COOKIE = "fieldmarks_access", "fieldmarks_return"
LOGIN_SECONDS = 7 * 24 * 3600
WRONG_PASSWORD_SECONDS = 1.0
MOST_WAITING_GUESSES, LONGEST_FORM = 20, 4096
_FORWARDING = (
    "forwarded",
    "x-forwarded",
    "via",
    "x-real-ip",
    "x-original",
    "x-client-ip",
    "true-client-ip",
    "cf-",
)
_OIDC_ROUTES = ("auth/login", "auth/logout", "oauth2callback")
_PAGE = (Path(__file__).parent / "assets" / "gate.html").read_text(encoding="utf-8")
_FORM = (
    '<form method="post"><input name="password" type="password" aria-label="Password" placeholder="Password" '
    'autocomplete="current-password" autofocus required><button>Enter</button></form>'
)


def is_local(connection: HTTPConnection) -> bool:
    """From this machine's own browser: no proxy in between, and no other site's page behind it."""
    headers = connection.headers
    host = headers.get("host", "")
    try:
        names_us = (
            is_loopback(urlsplit(f"//{host}").hostname)
            and urlsplit(headers.get("origin", f"//{host}")).netloc == host
        )
    except ValueError:
        return False
    # A proxy that adds no header, as nginx by default, still gives itself away by speaking HTTP/1.0.
    is_forwarded = (
        any(name.startswith(_FORWARDING) for name in headers) or connection.scope.get("http_version") == "1.0"
    )
    return (
        names_us
        and not is_forwarded
        and connection.client is not None
        and is_loopback(connection.client.host)
    )


class AccessCheck:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._secret = secrets.token_bytes(32)  # a restart logs everyone out
        self._one_guess_at_a_time = asyncio.Lock()
        self._waiting = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        sharing = Sharing.current()
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif self._admits(connection := HTTPConnection(scope), sharing):
            await (_back_to_link(connection) or self.app)(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            response = await self._refusal(Request(scope, receive), sharing)
            await response(scope, receive, send)

    def _admits(self, connection: HTTPConnection, sharing: Sharing) -> bool:
        # With a check set up, local requests face it too: a proxy on this machine can look like one.
        if not (sharing.password or sharing.users):
            return sharing.open_to_all or is_local(connection)
        if sharing.users and connection.scope["path"] in [_base() + route for route in _OIDC_ROUTES]:
            return True
        expiry = connection.cookies.get(COOKIE, "").partition(".")[0]
        has_token = hmac.compare_digest(
            connection.cookies.get(COOKIE, "").encode(), self._token(expiry).encode()
        )
        return (has_token and time.time() < int(expiry)) or _email(connection) in sharing.users

    def _token(self, expiry: str) -> str:
        return f"{expiry}.{hmac.new(self._secret, expiry.encode(), 'sha256').hexdigest()}"

    async def _refusal(self, request: Request, sharing: Sharing) -> Response:
        if not (sharing.password or sharing.users):
            return _page(
                403,
                "This dashboard is for use on its own machine. To share it, its operator sets a "
                "password or a list of users.",
            )
        if sharing.password and request.method == "POST":
            return await self._log_in(request, sharing.password)
        text, controls = "Log in to see this dashboard.", _FORM if sharing.password else ""
        if sharing.users:
            if _user(request):
                text = "Your account is not on this dashboard's list, or its e-mail address is not verified."
            controls += (
                f'<a href="{escape(generate_login_redirect_url("default"))}">Log in with your account</a>'
            )
        response = _page(401, text, controls)
        if sharing.users and "study" in request.query_params:
            response.set_cookie(
                RETURN_COOKIE, _own_address(request), max_age=600, path=_base(), httponly=True
            )
        return response

    async def _log_in(self, request: Request, password: str) -> Response:
        form = b""
        async for chunk in request.stream():
            if len(form := form + chunk) > LONGEST_FORM:
                return _page(401, "Log in to see this dashboard.", _FORM)
        if self._waiting >= MOST_WAITING_GUESSES:
            return _page(429, "There are too many attempts to log in. Try again in a minute.", _FORM)
        guess = parse_qs(form.decode(errors="replace")).get("password", [""])[0]
        self._waiting += 1
        try:
            # One queue for all clients, so that guessing in parallel or from many addresses gains nothing.
            async with self._one_guess_at_a_time:
                if not hmac.compare_digest(guess.encode(), password.encode()):
                    await asyncio.sleep(WRONG_PASSWORD_SECONDS)
                    return _page(401, "That is not the password.", _FORM)
        finally:
            self._waiting -= 1
        response = RedirectResponse(_own_address(request), 303)
        secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
        token = self._token(str(int(time.time()) + LOGIN_SECONDS))
        response.set_cookie(COOKIE, token, max_age=LOGIN_SECONDS, path=_base(), secure=secure, httponly=True)
        return response


def _base() -> str:
    return f"/{config.get_option('server.baseUrlPath').strip('/')}/".replace("//", "/")


def _own_address(request: Request) -> str:
    """The page that was asked for, in a form that can't lead to another site."""
    page = request.scope["path"].rpartition("/")[2]
    is_page = page.isalpha() and request.scope["path"] == _base() + page
    return f"{_base()}{page if is_page else ''}?{request.scope['query_string'].decode('latin-1')}".rstrip("?")


def _back_to_link(connection: HTTPConnection) -> Response | None:
    """Streamlit's login ends on the first page; a colleague's link should end where it points."""
    address = connection.cookies.get(RETURN_COOKIE, "")
    if connection.scope["path"].rstrip("/") != _base().rstrip("/") or not address.startswith(_base()):
        return None
    if not address.removeprefix(_base()).partition("?")[0].isalpha():
        return None
    response = RedirectResponse(address, 303)
    response.delete_cookie(RETURN_COOKIE, path=_base())
    return response


def _user(connection: HTTPConnection) -> dict[str, Any]:
    """Streamlit has no public way to read its login outside a script."""
    return json.loads(_get_signed_cookie_with_chunks(connection.cookies, USER_COOKIE_NAME) or "{}")


def _email(connection: HTTPConnection) -> str | None:
    user = _user(connection)
    is_verified = str(user.get("email_verified", True)).lower() == "true"
    return str(user.get("email", "")).lower() if user.get("is_logged_in") and is_verified else None


def _page(status: int, text: str, controls: str = "") -> Response:
    return HTMLResponse(
        _PAGE.replace("<!-- content -->", f"<p>{escape(text)}</p>{controls}"),
        status,
        {"Cache-Control": "no-store"},
    )
