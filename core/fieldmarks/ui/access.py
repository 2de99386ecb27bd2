"""Who gets in. As middleware it also covers the websocket, uploads, downloads and pictures."""

import asyncio
import hmac
import secrets
from html import escape
from importlib import import_module
from pathlib import Path
from types import ModuleType
from urllib.parse import parse_qs, urlsplit

from itsdangerous import TimestampSigner
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit import get_option

from fieldmarks.sharing import Sharing, is_loopback
from fieldmarks.ui.peers import is_own_account

COOKIE, RETURN_COOKIE = "fieldmarks_access", "fieldmarks_return"
LOGIN_SECONDS = 7 * 24 * 3600
WRONG_PASSWORD_SECONDS = 1.0
MOST_WAITING_GUESSES, LONGEST_FORM = 20, 4096
_LAUNCH_TOKEN = secrets.token_urlsafe(24)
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
_OIDC_START = "auth/start"  # Streamlit's own link expires, so it is made when this one is followed
_NO_STORE = {"Cache-Control": "no-store"}
_PAGE = (Path(__file__).parent / "assets" / "gate.html").read_text(encoding="utf-8")
_FORM = (
    '<form method="post"><input name="password" type="password" aria-label="Password" placeholder="Password" '
    'autocomplete="current-password" autofocus required><button>Enter</button></form>'
)


def launch_link() -> str:
    """It lets in whoever has it, if no password or list of users is set."""
    return f"http://localhost:{get_option('server.port')}{_base()}?token={_LAUNCH_TOKEN}"


def is_local(connection: HTTPConnection) -> bool:
    """From a browser on this machine: no proxy in between, and no other site's page behind it."""
    headers = connection.headers
    try:
        names_us = is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname) and _is_own_page(connection)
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
        self._signer = TimestampSigner(secrets.token_bytes(32))  # a restart logs everyone out
        self._one_guess_at_a_time = asyncio.Lock()
        self._waiting = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        sharing = Sharing.current()
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif _has_launch_token(scope, sharing):
            await self._welcome(HTTPConnection(scope))(scope, receive, send)
        elif scope["type"] == "http" and sharing.users and scope["path"] == _base() + _OIDC_START:
            await RedirectResponse(_oidc().login_address(), 303, _NO_STORE)(scope, receive, send)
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
            has_link = self._is_logged_in(connection) and _is_own_page(connection)
            return sharing.open_to_all or has_link or _is_owner(connection)
        if sharing.users and connection.scope["path"] in [_base() + route for route in _OIDC_ROUTES]:
            return True
        is_listed = bool(sharing.users) and _oidc().verified_email(connection.cookies) in sharing.users
        return is_listed or self._is_logged_in(connection)

    def _is_logged_in(self, connection: HTTPConnection) -> bool:
        return self._signer.validate(connection.cookies.get(_cookie(), ""), max_age=LOGIN_SECONDS)

    def _welcome(self, request: HTTPConnection) -> Response:
        response = RedirectResponse(_own_address(request), 303)
        secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
        signed = self._signer.sign("in").decode()
        response.set_cookie(
            _cookie(), signed, max_age=LOGIN_SECONDS, path=_base(), secure=secure, httponly=True
        )
        return response

    async def _refusal(self, request: Request, sharing: Sharing) -> Response:
        if not (sharing.password or sharing.users):
            return _page(
                403,
                "This dashboard is private to the account that started it. If that is you, or "
                "you were invited, "
                "use the link with a token that it printed when it started.",
            )
        if sharing.password and request.method == "POST":
            return await self._log_in(request, sharing.password)
        text, controls = "Log in to see this dashboard.", _FORM if sharing.password else ""
        if sharing.users:
            if _oidc().user(request.cookies):
                text = "Your account is not on this dashboard's list, or its e-mail address is not verified."
            controls += f'<a href="{escape(_base() + _OIDC_START)}">Log in with your account</a>'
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
        return self._welcome(request)


def _is_own_page(connection: HTTPConnection) -> bool:
    host = connection.headers.get("host", "")
    return connection.headers.get("origin", f"//{host}").partition("//")[2] == host


def _is_owner(connection: HTTPConnection) -> bool:
    return is_local(connection) and is_own_account(connection.scope["client"], connection.scope["server"])


def _has_launch_token(scope: Scope, sharing: Sharing) -> bool:
    if scope["type"] != "http" or sharing.password or sharing.users:
        return False
    return hmac.compare_digest(
        HTTPConnection(scope).query_params.get("token", "").encode(), _LAUNCH_TOKEN.encode()
    )


def _cookie() -> str:
    return f"{COOKIE}_{get_option('server.port')}"  # browsers share a host's cookies among its ports


def _base() -> str:
    return f"/{get_option('server.baseUrlPath').strip('/')}/".replace("//", "/")


def _own_address(request: HTTPConnection) -> str:
    """The page that was asked for, in a form that can't lead to another site."""
    page = request.scope["path"].rpartition("/")[2]
    is_page = page.isalpha() and request.scope["path"] == _base() + page
    return f"{_base()}{page if is_page else ''}?{request.url.remove_query_params('token').query}".rstrip("?")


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


def _oidc() -> ModuleType:
    return import_module("fieldmarks.ui.oidc")


def _page(status: int, text: str, controls: str = "") -> Response:
    return HTMLResponse(
        _PAGE.replace("<!-- content -->", f"<p>{escape(text)}</p>{controls}"),
        status,
        _NO_STORE,
    )
