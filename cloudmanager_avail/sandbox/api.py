"""The model cloud behind as much of Nova's HTTP API as we use."""

import json
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from cloudmanager_avail.background import start_thread
from cloudmanager_avail.cloud import Server, Service
from cloudmanager_avail.sandbox.cloud import Cloud
from cloudmanager_avail.sandbox.records import Refusal

Json = dict[str, Any]
_PUT_IN_STATE = {
    "os-stop": "stopped",
    "pause": "paused",
    "suspend": "suspended",
}


def _service(service: Service) -> Json:
    return {
        "id": service.id,
        "binary": "nova-compute",
        "host": service.host,
        "state": "up" if service.up else "down",
        "status": "enabled" if service.enabled else "disabled",
        "disabled_reason": service.disabled_reason or None,
        "forced_down": service.forced_down,
        "updated_at": service.updated_at,
    }


def _server(server: Server) -> Json:
    return {
        "id": server.id,
        "name": server.name,
        "image": "" if server.boots_from_volume else {"id": "image"},
        "flavor": {"vcpus": server.vcpus, "ram": server.ram},
        "metadata": server.metadata,
        "OS-EXT-SRV-ATTR:host": server.host,
        "OS-EXT-STS:vm_state": server.vm_state,
        "OS-EXT-STS:task_state": server.task_state,
        "OS-EXT-STS:power_state": 4 if server.shut_down else 1,
    } | ({"fault": {"message": server.fault}} if server.fault else {})


class Api:
    """Listens on a free port of the loopback interface until closed."""

    def __init__(self, cloud: Cloud, page_size: int = 1000) -> None:
        self.cloud = cloud
        #: Hold it to touch the cloud.
        self.lock = threading.RLock()
        self.page_size = page_size
        #: Each request's method and path.
        self.requests: list[tuple[str, str]] = []
        api = self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self) -> None:
                sent = self.rfile.read(
                    int(self.headers["Content-Length"] or 0)
                )
                status, answer = api.answer(self.command, self.path, sent)
                data = json.dumps(answer).encode() if answer else b""
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_PUT = do_POST = handle_any

            def log_message(self, format: str, *args: object) -> None:
                """Keep the demo's timeline clean."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v2.1"
        start_thread(self._server.serve_forever, 0.05)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def answer(
        self, method: str, target: str, sent: bytes
    ) -> tuple[int, Json]:
        url = urllib.parse.urlsplit(target)
        query = dict(urllib.parse.parse_qsl(url.query))
        path = url.path.strip("/").split("/")[1:]
        with self.lock:
            self.requests.append((method, url.path))
            self.cloud.catch_up()
            try:
                return 200, self._route(
                    method, path, query, json.loads(sent or "{}")
                )
            except Refusal as error:
                fault = {"code": error.status, "message": error.message}
                return error.status, {"error": fault}

    def _route(
        self, method: str, path: list[str], query: Json, body: Json
    ) -> Json:
        cloud = self.cloud
        match method, path:
            case "GET", ["os-services"]:
                return {"services": [_service(s) for s in cloud.services()]}
            case "PUT", ["os-services", service_id]:
                return self._update_service(service_id, body)
            case "GET", ["servers", "detail"]:
                return self._list_servers(query)
            case "GET", ["servers", server_id] if server := cloud.server(
                server_id
            ):
                return {"server": _server(server)}
            case "POST", ["servers", server_id, "action"]:
                return self._act(server_id, *body)
            case "GET", ["os-migrations"]:
                return self._list_migrations(query)
            case "GET", ["os-server-groups"]:
                return self._list_groups(int(query.get("offset", 0)))
        raise Refusal(404, "not found")

    def _update_service(self, service_id: str, body: Json) -> Json:
        service = next(s for s in self.cloud.services() if s.id == service_id)
        if "forced_down" in body:
            self.cloud.force_down(service, body["forced_down"])
        elif body["status"] == "enabled":
            self.cloud.enable(service)
        else:
            self.cloud.disable(service, body["disabled_reason"])
        return {"service": _service(service)}

    def _list_servers(self, query: Json) -> Json:
        servers = [
            server
            for server in self.cloud.servers(query["host"])
            if server.id > query.get("marker", "")
        ]
        page = servers[: self.page_size]
        links = [{"rel": "next", "href": self.url}]
        return {"servers": [_server(server) for server in page]} | (
            {"servers_links": links} if len(page) == self.page_size else {}
        )

    def _act(self, server_id: str, action: str) -> Json:
        if action == "evacuate":
            self.cloud.evacuate(server_id)
        elif action == "os-resetState":
            self.cloud.reset_to_error(server_id)
        else:
            self.cloud.put_in_state(server_id, _PUT_IN_STATE[action])
        return {}

    def _list_migrations(self, query: Json) -> Json:
        wanted = query["instance_uuid"], query["source_compute"]
        found = [
            {"id": e.id, "status": e.status, "dest_compute": e.destination}
            for e in reversed(self.cloud.evacuations)
            if (e.server_id, e.source) == wanted
        ]
        return {"migrations": found[: self.page_size]}

    def _list_groups(self, offset: int) -> Json:
        members: dict[str, list[str]] = {}
        for server_id, group in self.cloud.groups.items():
            members.setdefault(group, []).append(server_id)
        found = [{"id": id_, "members": ids} for id_, ids in members.items()]
        return {"server_groups": found[offset : offset + self.page_size]}
