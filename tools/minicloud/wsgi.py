"""Serving the APIs, and the stubs of Glance and Neutron."""

from __future__ import annotations

import importlib
import json
import socketserver
import sys
from collections.abc import Callable, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any
from wsgiref import simple_server

from tools.minicloud.places import HERE, IMAGE_ID, LOOPBACK, VENV
from tools.minicloud.processes import Command, spawn


class ThreadingServer(socketserver.ThreadingMixIn, simple_server.WSGIServer):
    daemon_threads = True
    request_queue_size = 128


def stub_reply(root: str, path: str) -> object | None:
    """Answer the few Glance and Neutron reads that Nova makes."""
    image = {
        "id": IMAGE_ID,
        "name": "blank",
        "status": "active",
        "visibility": "public",
        "container_format": "bare",
        "disk_format": "raw",
        "size": 1024,
        "min_disk": 0,
        "min_ram": 0,
        "tags": [],
        "created_at": "2020-01-01T00:00:00Z",
        "updated_at": "2020-01-01T00:00:00Z",
    }
    replies: dict[str, object] = {
        "/image/v2/images": {"images": [image]},
        f"/image/v2/images/{IMAGE_ID}": image,
        "/image/v2/schemas/image": {
            "name": "image",
            "properties": {key: {} for key in image},
            "additionalProperties": {"type": "string"},
        },
    }
    for service, version in (("image", "v2"), ("network", "v2.0")):
        link = {"rel": "self", "href": f"{root}/{service}/{version}/"}
        entry = {"id": "v2.0", "status": "CURRENT", "links": [link]}
        replies[f"/{service}"] = {"versions": [entry]}
    for name in (
        "extensions",
        "floatingips",
        "networks",
        "ports",
        "security-groups",
        "subnets",
    ):
        replies[f"/network/v2.0/{name}"] = {name.replace("-", "_"): []}
    return replies.get(path.rstrip("/"))


def stub_app(
    environ: dict[str, Any], start_response: Callable[..., object]
) -> list[bytes]:
    body = None
    if environ["REQUEST_METHOD"] == "GET":
        root = f"http://{LOOPBACK}:{environ['SERVER_PORT']}"
        body = stub_reply(root, environ["PATH_INFO"])
    status = HTTPStatus.NOT_FOUND if body is None else HTTPStatus.OK
    start_response(
        f"{status.value} {status.phrase}",
        [("Content-Type", "application/json")],
    )
    return [json.dumps(body or {"message": "not in the stub"}).encode()]


def serve(module: str, port: int) -> None:
    """Serve a module's WSGI application. The port opens once it loads."""
    app: Any = stub_app
    if module != "stubs":
        app = importlib.import_module(module).application
    server = simple_server.make_server(LOOPBACK, port, app, ThreadingServer)
    server.serve_forever()


def spawn_wsgi(
    name: str,
    module: str,
    port: int,
    *arguments: str,
    venv: Path = VENV,
    env: Mapping[str, str] | None = None,
) -> None:
    python = venv / "bin" / "python"
    command: Command = [python, "-m", __name__, module, str(port), *arguments]
    spawn(name, command, PYTHONPATH=str(HERE.parents[1]), **(env or {}))


if __name__ == "__main__":
    # The services parse the rest of the command line themselves.
    serve(sys.argv.pop(1), int(sys.argv.pop(1)))
