"""Each guard, on a server on this machine's loopback."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest
from starlette.requests import HTTPConnection as Connection

from fieldmarks.ui import peers
from fieldmarks.ui.access import is_local
from support import oidc
from support.servers import dashboard, free_port, listens, until
from support.small import FIRST, QUICK

PASSWORD = "correct horse é"
ROUTES = [
    "/",
    "/concepts?study=1",
    "/media/picture.jpg",
    "/_stcore/health",
    "/_stcore/upload_file/a/b",
    "/static/js/a.js",
]
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


def ask(port, path, headers=None, method="GET", body=None):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(method, path, body, headers or {})
    response = connection.getresponse()
    connection.close()
    return response


def refused(port, headers):
    statuses = {ask(port, path, headers, "PUT" if "upload" in path else "GET").status for path in ROUTES}
    return statuses | {ask(port, "/_stcore/stream", headers | UPGRADE).status} <= {401, 403}


def test_without_a_setting_only_local_use_gets_in():
    with dashboard() as (port, _):
        assert ask(port, "/").status == 200 and ask(port, "/_stcore/stream", UPGRADE).status == 101
        for headers in (
            {"Host": "lab.example"},
            {"Host": "localhost.example"},
            {"X-Forwarded-For": "127.0.0.1"},
            {"Forwarded": "for=192.0.2.1"},
            {"Origin": "http://site.example"},
        ):
            assert refused(port, headers), headers


@pytest.mark.parametrize(
    ("client", "version", "local"),
    [
        ("127.0.0.1", "1.1", True),
        ("::1", "1.1", True),
        ("192.0.2.1", "1.1", False),
        ("127.0.0.1", "1.0", False),
    ],
)
def test_local_use_comes_from_loopback_and_not_from_a_silent_proxy(client, version, local):
    scope = {
        "type": "http",
        "http_version": version,
        "client": (client, 1),
        "headers": [(b"host", b"localhost:8501")],
    }
    assert is_local(Connection(scope)) == local


def as_another_account(work):
    """Sockets belong to the account that a process has when it makes them."""
    if sys.platform != "linux" or os.geteuid() != 0:
        pytest.skip("only root can act as another account")
    os.seteuid(65534)
    try:
        return work()
    finally:
        os.seteuid(0)


def test_another_account_on_this_machine_needs_the_printed_link(tmp_path):
    with (log := tmp_path / "log").open("w") as file, dashboard(log=file) as (port, _):
        assert ask(port, "/").status == 200 and ask(port, "/").getheader("Set-Cookie") is None
        token = until(lambda: re.search(rf"localhost:{port}/\?token=(\S+)", log.read_text()))[1]
        assert as_another_account(lambda: refused(port, {}) and ask(port, "/?token=guess").status == 403)
        response = as_another_account(lambda: ask(port, f"/concepts?study=1&token={token}"))
        assert response.getheader("Location") == "/concepts?study=1"
        cookie = {"Cookie": response.getheader("Set-Cookie").partition(";")[0]}
        assert as_another_account(lambda: ask(port, "/_stcore/stream", cookie | UPGRADE).status) == 101
        assert as_another_account(lambda: refused(port, cookie | {"Origin": "http://localhost:1"}))


@pytest.mark.parametrize("is_own", [peers.is_own_account, peers._among_own_processes])
def test_a_connection_is_the_owners_only_while_it_is_open(is_own):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            ends = (client.getsockname(), server.getsockname())
            assert is_own(*ends)
        assert not is_own(*ends)


def test_the_store_and_the_data_are_private(small, own_folders):
    assert {(own_folders / name).stat().st_mode & 0o077 for name in ("home", "cache")} == {0}


def test_opening_to_all_is_explicit():
    with dashboard("--open-to-all") as (port, _):
        assert ask(port, "/", {"Host": "lab.example"}).status == 200


def test_a_password_covers_everything_and_wrong_ones_are_slowed():
    with dashboard(FIELDMARKS_PASSWORD="secret") as (port, _):
        assert refused(port, {}) and refused(port, {"Cookie": f"fieldmarks_access_{port}=in.99999999999.00"})
        started = time.monotonic()
        with ThreadPoolExecutor(3) as pool:
            assert {
                response.status
                for response in pool.map(lambda n: ask(port, "/", None, "POST", f"password={n}"), range(3))
            } == {401}
        assert time.monotonic() - started >= 3
        response = ask(port, "//site.example/a", None, "POST", "password=secret")
        assert response.getheader("Location") == "/"
        cookie = {"Cookie": response.getheader("Set-Cookie").partition(";")[0]}
        assert (
            ask(port, "/", cookie).status == 200
            and ask(port, "/_stcore/stream", cookie | UPGRADE).status == 101
        )


@contextmanager
def nginx(folder, port, upstream):
    """With the `location` block that the docs give."""
    if not (program := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("there is no nginx")
    docs = (Path(__file__).parents[2] / "docs" / "sharing.md").read_text()
    location = re.search(r"```nginx\n(.*?)```", docs, re.DOTALL)[1].replace("8501", str(upstream))
    temporary = " ".join(
        f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    server = f"access_log off; {temporary} server {{ listen 127.0.0.1:{port}; {location} }}"
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ {server} }}"
    )
    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"]) as proxy:
        try:
            until(lambda: listens(port), 10)
            yield
        finally:
            proxy.kill()


def test_a_colleagues_link_through_nginx_under_a_sub_path(small, photos, visit, tmp_path):
    small.discover(FIRST, **QUICK)
    options, outer = ("--base-path", "fieldmarks", "--folder", str(photos)), free_port()
    with dashboard(*options, FIELDMARKS_PASSWORD=PASSWORD) as (port, _), nginx(tmp_path, outer, port):
        user = visit(f"http://localhost:{outer}/fieldmarks/concepts?study={small.study.id}")
        user.types("Password", PASSWORD)
        user.clicks("Enter")
        user.tiles.first.click()
        user.sees("The model predicts")
        user.clicks("Classes")
        user.clicks("Export")
        assert user.downloads("Download").stat().st_size > 1000
        user.closes_dialog()

        user.clicks("Studies")
        user.types("Folder of photos", str(tmp_path))
        user.clicks("Open the study")
        user.sees("This server may not read")
        user.page.get_by_role("combobox", name="Pretrained model").fill("os:getcwd")
        user.page.keyboard.press("Enter")
        user.clicks("Open the study")
        user.sees("Your own class is named when the dashboard starts")


def test_oidc_lets_in_only_the_listed_users(small, photos, visit, tmp_path):
    claims = {}
    small.discover(FIRST, **QUICK)
    with oidc.provider(claims) as provider:
        port = free_port()
        (settings := tmp_path / ".streamlit").mkdir()
        (settings / "secrets.toml").write_text(
            f'[auth]\nredirect_uri = "http://localhost:{port}/oauth2callback"\ncookie_secret = "{"s" * 40}"\n'
            'client_id = "fieldmarks"\nclient_secret = "secret"\n'
            f'server_metadata_url = "{provider}/.well-known/openid-configuration"\n'
        )
        with dashboard("--user", "Listed@lab.example", "--folder", str(photos), port=port, cwd=tmp_path):
            assert refused(port, {})
            for email, verified, outcome in (
                ("other@lab.example", True, "not on this dashboard's list"),
                ("listed@lab.example", False, "not on this dashboard's list"),
                ("listed@lab.example", True, "Concept 1"),
            ):
                claims.update(email=email, email_verified=verified)
                user = visit(f"http://localhost:{port}/concepts?study={small.study.id}")
                user.clicks("Log in with your account")
                user.sees(outcome)
