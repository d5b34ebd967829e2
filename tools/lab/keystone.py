"""As much of Keystone as the API needs to take a token for an administrator's.

The API asks once, and keeps the answer for five minutes.
"""

import contextlib
import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_DOMAIN = {"id": "default", "name": "Default"}
_TOKEN = {
    "methods": ["password"],
    "expires_at": "2100-01-01T00:00:00.000000Z",
    "user": {"id": "admin", "name": "admin", "domain": _DOMAIN},
    "project": {"id": "admin", "name": "admin", "domain": _DOMAIN},
    "roles": [{"id": "admin", "name": "admin"}],
}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = f"http://{self.headers['Host']}/v3"
        links = [{"rel": "self", "href": url}]
        version = {"id": "v3.14", "status": "stable", "links": links}
        asks_token = self.path.startswith("/v3/auth/tokens")
        answer = {"token": _TOKEN} if asks_token else {"version": version}
        data = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: object) -> None:
        """Keep the output clean."""


@contextlib.contextmanager
def serving() -> Iterator[dict[str, str]]:
    """Give the options of [keystone_authtoken]."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v3"
        try:
            yield {
                "auth_type": "admin_token",
                "endpoint": url,
                "token": "service",
                "www_authenticate_uri": url,
            }
        finally:
            server.shutdown()
