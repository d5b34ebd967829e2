"""What the product asks of Nova. Every call blocks."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from novaclient import exceptions as nova_errors

from cloudmanager_avail.compute import client, supply
from cloudmanager_avail.compute.canary import Canaries
from cloudmanager_avail.compute.client import BASE, Client, Json, asking, path
from cloudmanager_avail.compute.inspection import Inspector, read_server
from cloudmanager_avail.compute.lookups import Lookups
from cloudmanager_avail.conf.nova import NovaSettings
from cloudmanager_avail.errors import NovaError, NovaRefused
from cloudmanager_avail.model import cloud
from cloudmanager_avail.model.capacity import Group, Shape, Supply
from cloudmanager_avail.model.cloud import Migration, Server, Service

Items = dict[str, Json]
_BINARY = "nova-compute"
_PAGE = 1000
_ACTIONS = {
    "active": "os-start",
    "stopped": "os-stop",
    "paused": "pause",
    "suspended": "suspend",
}


def _listing(**filters: object) -> str:
    return path("servers", "detail", all_tenants=True, **filters)


def _all(page_after: Callable[[Items], list[Json]]) -> Items:
    """Nova waits for a cell here with no limit: more time gains nothing."""
    found: Items = {}
    while new := [x for x in page_after(found) if x["id"] not in found]:
        found |= {each["id"]: each for each in new}
    return found


class Nova:
    """Each method raises NovaError when it fails."""

    def __init__(self, settings: NovaSettings) -> None:
        self.timeout = settings.timeout
        self._settings = settings
        self._client = Client(settings)
        lookups = Lookups(settings)
        self._inspector = Inspector(self._client, lookups)
        self.canaries = Canaries(self._client, lookups)

    def endpoint(self) -> str:
        with asking("find Nova in the catalog"):
            return self._client.endpoint()

    def services(self) -> list[Service]:
        """Nova silently leaves out a cell that is down."""
        with asking("list the compute services"):
            url = path("os-services", binary=_BINARY)
            return [
                Service(
                    id=each["id"],
                    host=each["host"],
                    up=each["state"] != "down",
                    enabled=each["status"] == "enabled",
                    disabled_reason=each["disabled_reason"] or "",
                    forced_down=each["forced_down"],
                    updated_at=each["updated_at"],
                    zone=each.get("zone") or "",
                )
                for each in self._client.get_across_cells(url)["services"]
            ]

    def servers(self, host: str) -> list[Server]:
        """Silently empty if the host's cell is down: see `has_servers`."""
        if not host:
            raise ValueError("an empty host would list the whole cloud")
        with asking(f"list the servers of {host}"):
            # Nova silently drops the filter for a user who lacks the right.
            return [s for s in self._servers(host=host) if s.host == host]

    def servers_of(self, project: str) -> list[Server]:
        """A cell that does not answer is silently left out."""
        with asking("list a project's servers"):
            found = self._servers(project_id=project)
            return [each for each in found if each.details.project == project]

    def all_servers(self) -> list[Server]:
        """Each page may silently lack a cell: see `server_counts`."""
        with asking("list all servers"):
            # With no filter and no limit, Nova adds stubs for a dead cell.
            return self._servers(limit=_PAGE)

    def _servers(self, **scope: object) -> list[Server]:
        servers: dict[str, Server] = {}
        while True:
            last = next(reversed(servers), None)
            answer = self._page(_listing(**scope, marker=last))
            known = len(servers)
            for each in answer["servers"]:
                servers[each["id"]] = read_server(each)
            # A needless last page would wait for a hung cell again.
            if len(servers) == known or not answer.get("servers_links"):
                return list(servers.values())

    def _page(self, url: str) -> Any:
        try:
            return self._client.get_newest(url, across_cells=True)
        except nova_errors.ClientException as error:
            if error.code != 500 or self._client.newest < client.PINNED_ZONE:
                raise
        # Nova 29 fails at 2.96 if any of the servers lacks a request spec.
        return self._client.get_across_cells(url)

    def has_servers(self, host: str) -> bool:
        """Ask the host's own cell, which fails loudly when it is down."""
        with asking(f"count the servers of {host}"):
            answer = self._client.get(path("os-hosts", host), client.BY_HOST)
            [memory] = (
                each["resource"]["memory_mb"]
                for each in answer["host"]
                if each["resource"]["project"] == "(used_max)"
            )
            return bool(memory > 0 and memory != self._soft_deleted(host))

    def _soft_deleted(self, host: str) -> int:
        """Return the memory of the servers that only os-hosts counts."""
        url = _listing(host=host, deleted=True, status="SOFT_DELETED")
        try:
            with asking(f"list the soft-deleted servers of {host}"):
                found = self._client.get_briefly(url)["servers"]
                return sum(
                    server.ram
                    for server in map(read_server, found)
                    if (server.host, server.vm_state) == (host, "soft-delete")
                )
        except NovaError:
            # This listing crosses cells. Without it, all servers count.
            return 0

    def server(self, server_id: str) -> Server | None:
        url = path("servers", server_id)
        with asking(f"show server {server_id}"):
            # From 2.69 a cell that is down can give 404 too, so ask again.
            for get in (self._client.get_newest, self._client.get):
                with contextlib.suppress(nova_errors.NotFound):
                    return read_server(get(url)["server"])
        return None

    def inspect(self, server: Server) -> Server:
        """Add `refusal`, the image's properties, and a hidden root volume."""
        return self._inspector.inspect(server)

    def unbound_port(self, server: Server) -> str | None:
        return self._inspector.unbound_port(server)

    def actions(self, server_id: str) -> list[cloud.ServerAction]:
        """Return the first page of the server's actions, newest first."""
        with asking(f"list the actions of server {server_id}"):
            url = path("servers", server_id, "os-instance-actions")
            return [
                cloud.ServerAction(
                    each["action"],
                    each["request_id"],
                    each["user_id"] is not None,
                )
                for each in self._client.get(url)["instanceActions"]
            ]

    def last_evacuation(
        self, server_id: str, source: str, kind: str = "evacuation"
    ) -> Migration | None:
        """Silently None if the server's cell is down."""
        with asking(f"list the migrations of server {server_id}"):
            found = self._evacuations(source, kind, instance_uuid=server_id)
        return max(found, key=lambda each: each.id, default=None)

    def _evacuations(
        self, source: str, kind: str = "evacuation", **filters: str
    ) -> list[Migration]:
        # Nova lists the newest first, so the first page is enough.
        url = path(
            "os-migrations",
            source_compute=source,
            migration_type=kind,
            **filters,
        )
        return [
            Migration(each["id"], each["status"], each["dest_compute"])
            for each in self._client.get_across_cells(url)["migrations"]
        ]

    def server_groups(self) -> dict[str, str]:
        """Return the group of each server that is in one."""
        return {member: group.id for member, group in self._groups().items()}

    def hard_groups(self) -> dict[str, Group]:
        """The same, for the groups whose policy can leave a server no host."""
        groups = self._groups().items()
        return {m: g for m, g in groups if not g.policy.startswith("soft")}

    def _groups(self) -> dict[str, Group]:
        def page_after(seen: Items) -> Any:
            url = path("os-server-groups", all_projects=True, offset=len(seen))
            return self._client.get_newest(url)["server_groups"]

        found: dict[str, Group] = {}
        with asking("list the server groups"):
            for id_, each in _all(page_after).items():
                policy = each.get("policy") or each["policies"][0]
                most = each.get("rules", {}).get("max_server_per_host", 1)
                group = Group(id_, policy, int(most))
                found |= dict.fromkeys(each["members"], group)
        return found

    def _hypervisors(self) -> Items:
        def page_after(seen: Items) -> Any:
            last = next(reversed(seen), None)
            url = path("os-hypervisors", "detail", marker=last)
            return self._client.get(url)["hypervisors"]

        return _all(page_after)

    def server_counts(self) -> dict[str, int]:
        """Return how many servers each host itself counts, in any state."""
        with asking("list the hypervisors"):
            return {
                each["service"]["host"]: each["running_vms"]
                for each in self._hypervisors().values()
            }

    def ironic_hosts(self) -> set[str]:
        """Return the services that manage bare-metal nodes."""
        with asking("list the hypervisors"):
            return {
                each["service"]["host"]
                for each in self._hypervisors().values()
                if each["hypervisor_type"] == "ironic"
            }

    def aggregates(self) -> dict[str, frozenset[str]]:
        """Return the names of the aggregates of each host that is in any."""
        names: dict[str, set[str]] = {}
        with asking("list the aggregates"):
            for each in self._client.get(path("os-aggregates"))["aggregates"]:
                for host in each["hosts"] or ():
                    names.setdefault(host, set()).add(each["name"])
        return {host: frozenset(found) for host, found in names.items()}

    def roles(self) -> list[str] | None:
        """Return our roles, or None if Keystone is not in use."""
        with asking("get a token"):
            access = client.token(self._settings.session)
            return list(access.role_names or ()) if access else None

    def supply(self, shapes: Iterable[Shape]) -> Supply:
        with asking("learn the hosts' free capacity"):
            nodes = self._hypervisors().items()
            hosts = {id_: each["service"]["host"] for id_, each in nodes}
            aggregates = self._client.get(path("os-aggregates"))["aggregates"]
            return supply.ask(self._settings, shapes, hosts, aggregates)

    def force_down(self, service: Service, forced: bool = True) -> None:
        what = f"set forced_down on {service.host}"
        body = {"forced_down": forced}
        if not forced:
            # Only the call by id refuses while evacuations are `done`: the
            # call by host looks for them in the wrong database.
            try:
                with asking(what):
                    url = path("os-services", service.id)
                    self._client.send("PUT", url, BASE, body=body)
                return
            except NovaRefused:
                raise
            except NovaError:
                # Perhaps another cell is down, so make Nova's check here.
                self._require_cleaned_up(service.host)
        with asking(what):
            self._update(service, "force-down", **body)

    def _require_cleaned_up(self, host: str) -> None:
        # An empty list means nothing unless the host's own cell answers.
        self.has_servers(host)
        with asking(f"list the migrations of {host}"):
            if self._evacuations(host, status="done"):
                raise NovaRefused(
                    f"{host} must stay forced down until its nova-compute "
                    "has restarted and completed its evacuations"
                )

    def disable(self, service: Service, reason: str) -> None:
        with asking(f"disable {service.host}"):
            self._update(service, "disable-log-reason", disabled_reason=reason)

    def enable(self, service: Service) -> None:
        with asking(f"enable {service.host}"):
            self._update(service, "enable")

    def _update(self, service: Service, action: str, **fields: object) -> None:
        # Given an id, Nova tries each cell in turn and fails at a dead one.
        body = {"host": service.host, "binary": _BINARY} | fields
        url = path("os-services", action)
        self._client.send("PUT", url, client.BY_HOST, body=body)

    def evacuate(
        self, server_id: str, host: str | None = None, shared: bool = False
    ) -> None:
        """Start an evacuation, to `host` if the scheduler accepts it.

        With `shared`, a destination that does not see the server's disk
        fails, where it would otherwise rebuild the disk from the image.
        """
        if shared and host is not None:
            raise ValueError("a host named with `shared` skips the scheduler")
        body: Json = {} if host is None else {"host": host}
        version = BASE
        if shared:
            body, version = {"onSharedStorage": True}, client.SHARED_STORAGE
        with asking(f"evacuate server {server_id}"):
            self._client.act(server_id, {"evacuate": body}, version)

    def live_migrate(
        self, server_id: str, host: str | None, shared: bool
    ) -> None:
        """Start one, to `host` if the scheduler accepts it.

        With `shared`, Nova refuses a destination that does not see the
        server's disk, to which it would otherwise copy it.
        """
        body = {"host": host, "block_migration": False if shared else "auto"}
        with asking(f"live-migrate server {server_id}"):
            self._client.act(server_id, {"os-migrateLive": body})

    def reset_to_error(self, server_id: str) -> None:
        with asking(f"reset the state of server {server_id}"):
            self._client.act(server_id, {"os-resetState": {"state": "error"}})

    def hard_reboot(self, server_id: str) -> None:
        with asking(f"reboot server {server_id}"):
            self._client.act(server_id, {"reboot": {"type": "HARD"}})

    def set_metadata(self, server_id: str, items: Mapping[str, str]) -> None:
        """Its other metadata stay as they are."""
        with asking(f"set the metadata of server {server_id}"):
            url = path("servers", server_id, "metadata")
            self._client.send("POST", url, body={"metadata": items})

    def put_in_state(self, server_id: str, vm_state: str) -> None:
        """Stop, pause or suspend a running server, or start a stopped one."""
        action = _ACTIONS[vm_state]
        with asking(f"make server {server_id} {vm_state}"):
            self._client.act(server_id, {action: None})
