"""Where the modelled Nova may put a server."""

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.nova.records import Host, Records, Unlisted


def occupants(records: Records, host: Host) -> set[str]:
    return {server.id for server in records.on_host(host.name)} | {
        each.server_id
        for each in records.evacuations
        if each.destination == host.name and each.status == "pre-migrating"
    }


def has_place(records: Records, server: Server, host: Host) -> bool:
    """All groups are for anti-affinity."""
    others = occupants(records, host) - {server.id}
    group = records.groups.get(server.id, "no group")
    crowded = group in map(records.groups.get, others)
    return len(others) < host.capacity and not crowded


def fits(records: Records, server: Server, host: Host) -> bool:
    """Disks are no concern of Nova's."""
    source = records.hosts[server.host or ""]
    aggregate = records.unlisted.get(server.id, Unlisted()).aggregate
    return (
        host is not source
        and not host.ironic
        and host.cell == source.cell
        and (server.pinned_zone or host.zone) == host.zone
        and (not aggregate or aggregate in host.aggregates)
        and has_place(records, server, host)
    )


def choose(records: Records, server: Server, named: str | None) -> Host | None:
    """Return the emptiest host that can take it."""
    return min(
        (
            host
            for host in records.hosts.values()
            if named in (None, host.name)
            if host.enabled and records.is_up(host)
            if fits(records, server, host)
        ),
        key=lambda host: (len(occupants(records, host)), host.name),
        default=None,
    )
