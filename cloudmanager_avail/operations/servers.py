"""Whether each server would be recovered, and its owner's say in that."""

import dataclasses
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from cloudmanager_avail.common.text import natural, one_line
from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.db import outages, published
from cloudmanager_avail.decision import eligibility, owners
from cloudmanager_avail.errors import Error, NotFound, NovaRefused
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.hosts import HostGroups, HostSet
from cloudmanager_avail.operations import host_view, region
from cloudmanager_avail.operations.site import Site

_NOVA_AT_ONCE = 4
_ID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SHARING = {True: HostGroups((HostSet(["*"]),)), False: HostGroups()}


def list_servers(site: Site, asked: service.ListServers) -> records.Servers:
    if asked.host:
        known = list(published.segments_by_host(site.database))
        found = servers_on(site.nova, site.host(asked.host, known=known))
    elif asked.project:
        found = site.nova.servers_of(asked.project)
    else:
        raise Error("name a project or a host")
    text = (asked.search or "").lower()
    found = [
        each
        for each in sorted(found, key=lambda s: (natural(s.name), s.id))
        if asked.project in (None, each.details.project)
        if text in each.name.lower() or text == each.id
    ]
    ids = [None, *(each.id for each in found)]
    if asked.marker not in ids:
        raise NotFound("the marker's server has gone: list them anew")
    page = found[ids.index(asked.marker) :][asked.offset :][: asked.limit]
    return {"servers": _judged(site, page), "total": len(found)}


def _judged(site: Site, servers: Sequence[Server]) -> list[records.Server]:
    """The leader has published all that is to be known of their hosts."""
    tasks, ids = region.running(site).tasks, [each.id for each in servers]
    names = {each.host for each in servers if each.host}
    hosts = host_view.rows_of(site, names)
    down = site.database.run(lambda db: outages.lasting_among(db, ids))

    def judge(server: Server) -> records.Server:
        host = hosts.get(server.host or "", {})
        disks = _SHARING[host.get("shares_disks", True)]
        own = dataclasses.replace(tasks, shared_disk_hosts=disks)
        found = eligibility.obstacle(server, own)
        if found in (None, eligibility.LOCAL_DISK):
            server = site.nova.inspect(server)
            found = eligibility.obstacle(server, own)
        is_down = server.id in down
        told = owners.prospect(
            server, found, host.get("conditions", ()), is_down
        )
        return records.fill(
            records.Server,
            server,
            project=server.details.project or None,
            state=owners.state(server, is_down, host.get("lives")),
            priority=eligibility.priority(server),
            **told._asdict(),
        )

    with ThreadPoolExecutor(_NOVA_AT_ONCE) as pool:
        return list(pool.map(judge, servers))


def set_priority(
    site: Site, asked: service.SetPriority
) -> list[records.ServerChange]:
    """Nova would let our administrator past an owner's lock, so we do not."""
    changes: list[records.ServerChange] = []
    for server in _find(site, asked.servers, asked.project):
        if news := eligibility.metadata_for(server, asked.priority):
            if server.details.locked:
                raise Error(f"server {server.name} is locked")
            site.confirm()
            try:
                site.nova.set_metadata(server.id, news)
            except NovaRefused:
                raise Error(
                    f"Nova refuses to change the metadata of {server.name}: "
                    "it is busy or in error, or has too many entries"
                ) from None
        named = {"id": server.id, "name": server.name}
        changes.append(
            records.fill(
                records.ServerChange, asked, **named, changed=bool(news)
            )
        )
    return changes


def _find(
    site: Site, typed: Sequence[str], project: str | None
) -> list[Server]:
    """Another project's server is told of as one that does not exist."""
    by_name = project and not all(map(_ID.fullmatch, typed))
    listed = site.nova.servers_of(project) if project and by_name else []
    found = {}
    for name in typed:
        own = [each for each in listed if each.name == name]
        if _ID.fullmatch(name) and (server := site.nova.server(name)):
            own = [server] * (project in (None, server.details.project))
        if not own:
            hint = "" if project else "; give its id, or its project"
            raise NotFound(f"there is no server {one_line(name)}{hint}")
        if own[1:]:
            raise Error(f"several servers are named {own[0].name}: give an id")
        found[own[0].id] = own[0]
    return list(found.values())
