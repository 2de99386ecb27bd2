"""Streamlit's login, read outside a script. It has no public way to do that, so only a server with a list of
users loads this file, and the `oidc` extra pins the releases that it was tested with.
"""

import json
from typing import Any

from fieldmarks.errors import FieldmarksError

try:
    from streamlit.user_info import generate_login_redirect_url
    from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME
    from streamlit.web.server.starlette.starlette_websocket import _get_signed_cookie_with_chunks
except ImportError as error:
    raise FieldmarksError(
        "This release of Streamlit can't log users in here. Install the oidc extra, which picks one that can."
    ) from error


def login_address() -> str:
    """It holds for two minutes."""
    return generate_login_redirect_url("default")


def user(cookies: dict[str, str]) -> dict[str, Any]:
    return json.loads(_get_signed_cookie_with_chunks(cookies, USER_COOKIE_NAME) or "{}")


def verified_email(cookies: dict[str, str]) -> str | None:
    found = user(cookies)
    is_verified = str(found.get("email_verified", True)).lower() == "true"
    return str(found.get("email", "")).lower() if found.get("is_logged_in") and is_verified else None
