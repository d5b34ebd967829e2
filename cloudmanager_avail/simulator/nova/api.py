"""The model cloud behind as much of Nova's HTTP API as we use."""

import itertools
import json
import threading
import time
import urllib.parse
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cloudmanager_avail.common.background import start_thread
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.nova import views
from cloudmanager_avail.simulator.nova.cloud import Cloud
from cloudmanager_avail.simulator.nova.records import Refusal, Unlisted
from cloudmanager_avail.simulator.nova.views import Json

_PUT_IN_STATE = {
    "os-start": "active",
    "os-stop": "stopped",
    "pause": "paused",
    "suspend": "suspended",
}


class Api:
    """Listens on a free port of the loopback interface until closed."""

    #: The newest microversion on offer, by its minor number.
    newest = 98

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
                asked = self.headers.get("X-OpenStack-Nova-API-Version", "2.1")
                answer: Json = {}
                status = 406
                if int(asked.removeprefix("2.")) <= api.newest:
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
        parts = url.path.strip("/").split("/")[1:]
        path = list(map(urllib.parse.unquote, parts))
        waits: list[float] = []
        try:
            with self.lock:
                self.requests.append((method, url.path))
                self.cloud.spend = waits.append
                self.cloud.catch_up()
                if method == "GET":
                    return 200, self._get(path, query)
                return 200, self._change(method, path, json.loads(sent))
        except Refusal as error:
            fault = {"code": error.status, "message": error.message}
            return error.status, {"error": fault}
        except NovaError as error:
            return 500, {"error": {"code": 500, "message": str(error)}}
        finally:
            # A hung cell delays this answer, and no other.
            if waits:
                time.sleep(sum(waits))

    def _get(self, path: list[str], query: Json) -> Json:
        cloud = self.cloud
        match path:
            case ["os-services"]:
                return {"services": list(map(views.service, cloud.services()))}
            case ["os-hosts", host]:
                return views.usage(cloud.has_servers(host))
            case ["servers", "detail"]:
                return self._list_servers(query)
            case ["servers", server_id, *part] if server := cloud.server(
                server_id
            ):
                return self._show(server, part)
            case ["os-migrations"]:
                return self._list_migrations(query)
            case ["os-server-groups"]:
                return self._list_groups(int(query.get("offset", 0)))
            case ["allocation_candidates"]:
                return {"provider_summaries": self._summaries()}
            case ["os-aggregates"]:
                return self._list_aggregates()
            case ["os-hypervisors", "detail"]:
                return self._list_hypervisors(query.get("marker", ""))
        raise Refusal(404, "not found")

    def _change(self, method: str, path: list[str], body: Json) -> Json:
        match method, path:
            case "PUT", ["os-services", name]:
                return self._update_service(name, body)
            case "POST", ["servers", server_id, "action"]:
                return self._act(server_id, *body.popitem())
            case "POST", ["servers", server_id, "metadata"]:
                self.cloud.set_metadata(server_id, body["metadata"])
                return body
        raise Refusal(404, "not found")

    def _unlisted(self, server: Server) -> Unlisted:
        return self.cloud.unlisted.get(server.id, Unlisted())

    def _show(self, server: Server, part: list[str]) -> Json:
        unlisted = self._unlisted(server)
        match part:
            case []:
                return {"server": views.server(server, unlisted)}
            case ["os-volume_attachments"]:
                found = views.attachments(server, unlisted)
                return {"volumeAttachments": found}
            case ["shares"]:
                shared = unlisted.refusal == "share"
                return {"shares": [{"share_id": "share"}] if shared else []}
            case ["os-instance-actions"]:
                actions = [
                    {
                        "action": each.name,
                        "request_id": each.request_id,
                        "user_id": "user" if each.by_user else None,
                    }
                    for each in self.cloud.actions(server.id)
                ]
                return {"instanceActions": actions[: self.page_size]}
        raise Refusal(404, "not found")

    def _update_service(self, name: str, body: Json) -> Json:
        """`name` is the service's id, or an action for the body's host."""
        cloud = self.cloud
        for host in cloud.hosts.values():
            if host.name == body.get("host") or host.service_id == name:
                break
        else:
            raise Refusal(404, "there is no such service")
        service = cloud.service_of(host)
        if "forced_down" in body:
            cloud.force_down(service, body["forced_down"])
        elif "disabled_reason" in body:
            cloud.disable(service, body["disabled_reason"])
        else:
            cloud.enable(service)
        return {"service": views.service(cloud.service_of(host))}

    def _list_servers(self, query: Json) -> Json:
        cloud, marker = self.cloud, query.get("marker", "")
        size = min(int(query.get("limit", self.page_size)), self.page_size)
        found: Iterable[Server]
        if host := query.get("host"):
            found = (each for each in cloud.servers(host) if each.id > marker)
        else:
            found = cloud.servers_after(marker)
        if project := query.get("project_id"):
            found = (x for x in found if x.details.project == project)
        page = [
            views.server(server, self._unlisted(server))
            for server in itertools.islice(found, size)
        ]
        if query.keys() == {"all_tenants"}:
            # With no filter and no paging, a cell that is down leaves stubs.
            stubs = map(views.stub, cloud.in_broken_cells())
            page[:0] = itertools.islice(stubs, size - len(page))
        links = [{"rel": "next", "href": self.url}]
        return {"servers": page} | (
            {"servers_links": links} if len(page) == size else {}
        )

    def _act(self, server_id: str, action: str, details: Json) -> Json:
        if action == "evacuate":
            shared = details.get("onSharedStorage", False)
            self.cloud.evacuate(server_id, details.get("host"), shared)
        elif action == "os-migrateLive":
            shared = details["block_migration"] is False
            self.cloud.live_migrate(server_id, details["host"], shared)
        elif action == "os-resetState":
            self.cloud.reset_to_error(server_id)
        elif action == "reboot":
            self.cloud.hard_reboot(server_id)
        else:
            self.cloud.put_in_state(server_id, _PUT_IN_STATE[action])
        return {}

    def _list_migrations(self, query: Json) -> Json:
        found = [
            views.migration(each)
            for each in self.cloud.evacuations_from(
                query["source_compute"], query["migration_type"]
            )
            if query.get("instance_uuid") in (None, each.server_id)
            if query.get("status") in (None, each.status)
        ]
        return {"migrations": found[: self.page_size]}

    def _summaries(self) -> Json:
        """Without Keystone, Placement is sought at Nova's address."""
        return {
            self.cloud.hosts[host].service_id: {
                "root_provider_uuid": self.cloud.hosts[host].service_id,
                "traits": [],
                "resources": {
                    name: {"capacity": free, "used": 0}
                    for name, free in each.items()
                },
            }
            for host, each in self.cloud.supply([]).free.items()
            if all(each.values())
        }

    def _list_aggregates(self) -> Json:
        hosts: dict[str, list[str]] = {}
        for host, names in self.cloud.aggregates().items():
            for name in names:
                hosts.setdefault(name, []).append(host)
        found = [{"name": name, "hosts": own} for name, own in hosts.items()]
        return {"aggregates": found}

    def _list_hypervisors(self, marker: str) -> Json:
        hosts = sorted(
            (h for h in self.cloud.hypervisors() if h.service_id > marker),
            key=lambda host: host.service_id,
        )
        page = hosts[: self.page_size]
        found = [
            views.hypervisor(host, self.cloud.count_on(host.name))
            for host in page
        ]
        return {"hypervisors": found}

    def _list_groups(self, offset: int) -> Json:
        members: dict[str, list[str]] = {}
        for server_id, group in self.cloud.server_groups().items():
            members.setdefault(group, []).append(server_id)
        found = [
            {"id": id_, "members": ids, "policies": ["anti-affinity"]}
            for id_, ids in members.items()
        ]
        return {"server_groups": found[offset : offset + self.page_size]}
