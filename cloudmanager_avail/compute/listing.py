"""Listing a host's servers, without taking a silent cell for an empty host."""

from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.errors import NovaError, NovaRefused
from cloudmanager_avail.model.cloud import Server


def servers_on(nova: Nova, host: str) -> list[Server]:
    """Nova leaves a cell that does not answer out of a listing, silently."""
    if servers := nova.servers(host):
        return servers
    try:
        if not nova.has_servers(host):
            return []
    except NovaRefused:
        # The next best sign that its cell answers.
        if any(service.host == host for service in nova.services()):
            return nova.servers(host)
    if servers := nova.servers(host):
        return servers
    raise NovaError(
        f"Nova leaves the servers of {host} out of its listing: their cell "
        "does not answer"
    )
