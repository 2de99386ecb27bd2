"""An OpenID Connect provider that logs in whoever `claims` describes."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey


@contextmanager
def provider(claims: dict[str, object]) -> Iterator[str]:
    key, asked = RSAKey.generate_key(auto_kid=True), {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            if url.path == "/authorize":
                asked.update(parse_qsl(url.query))
                self.send_response(302)
                self.send_header(
                    "Location", f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}"
                )
                self.end_headers()
            else:
                routes = {
                    "authorization_endpoint": "/authorize",
                    "token_endpoint": "/token",
                    "jwks_uri": "/keys",
                }
                self.answer(
                    {
                        "issuer": address,
                        "keys": [key.as_dict(private=False)],
                        **{name: address + path for name, path in routes.items()},
                    }
                )

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            now = int(time.time())
            identity = {
                "iss": address,
                "sub": "1",
                "aud": asked["client_id"],
                "iat": now,
                "exp": now + 600,
                "nonce": asked["nonce"],
            }
            token = jwt.encode({"alg": "RS256", "kid": key.kid}, identity | claims, key)
            self.answer({"access_token": "a", "token_type": "Bearer", "id_token": token})

        def answer(self, content):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://localhost:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield address
        finally:
            server.shutdown()
