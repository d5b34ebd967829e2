"""The one user of python-novaclient. Every call blocks."""

import contextlib
from collections.abc import Iterator
from typing import Any

from keystoneauth1 import adapter
from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1.identity import BaseIdentityPlugin
from novaclient import base, client
from novaclient import exceptions as nova_errors

from cloudmanager_avail.cloud import Migration, Room, Server, Service
from cloudmanager_avail.conf.nova import NovaSettings
from cloudmanager_avail.errors import NovaError, NovaRefused
from cloudmanager_avail.text import one_line

# The first to page migrations. From 2.95 evacuated servers stay stopped.
MICROVERSION = "2.59"
_SHUTDOWN = 4


@contextlib.contextmanager
def _asking(what: str) -> Iterator[None]:
    try:
        yield
    except nova_errors.ClientException as error:
        if error.code == 406:
            raise NovaRefused(
                f"Nova is too old: it lacks microversion {MICROVERSION}"
            ) from None
        refused = isinstance(error.code, int) and 400 <= error.code < 500
        raise (NovaRefused if refused else NovaError)(
            f"Nova could not {what}: {one_line(error)}"
        ) from None
    except keystone_errors.ClientException as error:
        raise NovaError(f"could not {what}: {_cause(error)}") from None
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise NovaError(
            f"could not {what}: the answer is not Nova's ({one_line(error)})"
        ) from None


def _cause(error: Exception) -> str:
    if isinstance(error, keystone_errors.Unauthorized):
        return "Keystone refuses the credentials in [nova]"
    if isinstance(error, keystone_errors.DiscoveryFailure):
        return "Keystone does not answer at [nova] auth_url"
    return one_line(str(error).partition(": HTTP")[0])


def _client(settings: NovaSettings, **overrides: object) -> Any:
    nova = client.Client(
        MICROVERSION, session=settings.session, **settings.adapter | overrides
    )
    for manager in vars(nova).values():
        if isinstance(manager, base.Manager):
            # Otherwise each listing writes files under the home directory.
            manager.completion_cache = lambda *_, **__: (
                contextlib.nullcontext()
            )
    return nova


def _service(fields: dict[str, Any]) -> Service:
    return Service(
        id=fields["id"],
        host=fields["host"],
        up=fields["state"] != "down",
        enabled=fields["status"] == "enabled",
        disabled_reason=fields["disabled_reason"] or "",
        forced_down=fields["forced_down"],
        updated_at=fields["updated_at"],
    )


def _server(fields: dict[str, Any]) -> Server:
    return Server(
        id=fields["id"],
        name=one_line(fields["name"], 255),
        host=fields["OS-EXT-SRV-ATTR:host"],
        vm_state=fields["OS-EXT-STS:vm_state"],
        task_state=fields["OS-EXT-STS:task_state"],
        shut_down=fields["OS-EXT-STS:power_state"] == _SHUTDOWN,
        boots_from_volume=not fields["image"],
        metadata=fields["metadata"],
        fault=one_line(fields.get("fault", {}).get("message", "")),
        vcpus=fields["flavor"].get("vcpus", 0),
        ram=fields["flavor"].get("ram", 0),
    )


def _room(resources: dict[str, dict[str, int]]) -> Room:
    free = {name: r["capacity"] - r["used"] for name, r in resources.items()}
    return Room(free.get("VCPU", 0) + free.get("PCPU", 0), free["MEMORY_MB"])


class Nova:
    """Each method raises NovaError when it fails."""

    def __init__(self, settings: NovaSettings) -> None:
        self.timeout = settings.timeout
        self._settings = settings
        self._nova = _client(settings)
        # A repeated evacuate answers 200 and damages the server.
        self._once = _client(
            settings, connect_retries=0, status_code_retries=0
        )

    def services(self) -> list[Service]:
        with _asking("list the compute services"):
            found = self._nova.services.list(binary="nova-compute")
            return [_service(each._info) for each in found]

    def servers(self, host: str) -> list[Server]:
        if not host:
            raise ValueError("an empty host would list the whole cloud")
        with _asking(f"list the servers of {host}"):
            found = self._nova.servers.list(
                search_opts={"host": host, "all_tenants": True}, limit=-1
            )
            servers = [_server(each._info) for each in found]
        # Nova silently drops the filter for a user who lacks the right.
        return [server for server in servers if server.host == host]

    def server(self, server_id: str) -> Server | None:
        with _asking(f"show server {server_id}"):
            try:
                return _server(self._nova.servers.get(server_id)._info)
            except nova_errors.NotFound:
                return None

    def last_evacuation(self, server_id: str, source: str) -> Migration | None:
        # Nova lists the newest first, so the first page is enough.
        with _asking(f"list the migrations of server {server_id}"):
            found = self._nova.migrations.list(
                instance_uuid=server_id,
                source_compute=source,
                migration_type="evacuation",
            )
            migrations = [
                Migration(each.id, each.status, each.dest_compute)
                for each in found
            ]
        return max(migrations, key=lambda each: each.id, default=None)

    def server_groups(self) -> dict[str, str]:
        """Return the group of each server that is in one."""
        groups: dict[str, str] = {}
        seen: set[str] = set()
        with _asking("list the server groups"):
            while page := [
                group
                for group in self._nova.server_groups.list(
                    all_projects=True, offset=len(seen)
                )
                if group.id not in seen
            ]:
                for group in page:
                    seen.add(group.id)
                    groups.update(dict.fromkeys(group.members, group.id))
        return groups

    def roles(self) -> list[str] | None:
        """Return our roles, or None if Keystone is not in use."""
        session = self._settings.session
        if not isinstance(session.auth, BaseIdentityPlugin):
            return None
        with _asking("get a token"):
            return list(session.auth.get_access(session).role_names or ())

    def room(self) -> dict[str, Room]:
        """Ask Placement, which alone knows the overcommit ratios."""
        options = self._settings.adapter
        placement = adapter.Adapter(
            self._settings.session,
            service_type="placement",
            interface=options["endpoint_type"],
            region_name=options.get("region_name"),
            # The first to sum up all of a provider's resources.
            default_microversion="1.27",
        )
        hosts: dict[str, str] = {}
        with _asking("learn the hosts' free capacity"):
            while page := self._nova.hypervisors.list(
                marker=next(reversed(hosts), None)
            ):
                hosts |= {each.id: each.service["host"] for each in page}
            answer = placement.get(
                "/allocation_candidates?resources=MEMORY_MB:1"
            )
            return {
                hosts[provider]: _room(summary["resources"])
                for provider, summary in answer.json()[
                    "provider_summaries"
                ].items()
                if provider in hosts
            }

    def force_down(self, service: Service, forced: bool = True) -> None:
        with _asking(f"set forced_down on {service.host}"):
            self._nova.services.force_down(service.id, forced)

    def disable(self, service: Service, reason: str) -> None:
        with _asking(f"disable {service.host}"):
            self._nova.services.disable_log_reason(service.id, reason)

    def enable(self, service: Service) -> None:
        with _asking(f"enable {service.host}"):
            self._nova.services.enable(service.id)

    def evacuate(self, server_id: str) -> None:
        with _asking(f"evacuate server {server_id}"):
            self._once.servers.evacuate(server_id)

    def reset_to_error(self, server_id: str) -> None:
        with _asking(f"reset the state of server {server_id}"):
            self._once.servers.reset_state(server_id, "error")

    def put_in_state(self, server_id: str, vm_state: str) -> None:
        """Stop, pause or suspend a running server."""
        servers = self._once.servers
        action = {
            "stopped": servers.stop,
            "paused": servers.pause,
            "suspended": servers.suspend,
        }[vm_state]
        with _asking(f"make server {server_id} {vm_state}"):
            action(server_id)
