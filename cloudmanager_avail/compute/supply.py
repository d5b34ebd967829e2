"""Asking Placement, which alone knows the ratios, limits and traits."""

from collections.abc import Iterable, Mapping

from keystoneauth1 import adapter
from keystoneauth1 import exceptions as keystone_errors

from cloudmanager_avail.compute.client import path
from cloudmanager_avail.compute.records import Json
from cloudmanager_avail.conf.nova import NovaSettings
from cloudmanager_avail.model.capacity import Shape, Supply


def ask(
    settings: NovaSettings,
    shapes: Iterable[Shape],
    hosts: Mapping[str, str],
    aggregates: Iterable[Json],
) -> Supply:
    """`hosts` are by their provider's id. This belongs inside `asking`."""
    placement = adapter.Adapter(
        settings.session,
        service_type="placement",
        interface=settings.adapter["endpoint_type"],
        region_name=settings.adapter.get("region_name"),
        # The first to sum up all of a provider's resources.
        default_microversion="1.27",
    )
    candidates, free = {}, {}
    for shape in shapes:
        summaries = _summaries(placement, shape)
        found = {hosts[id_]: s for id_, s in summaries.items() if id_ in hosts}
        candidates[shape] = {
            host
            for host, each in found.items()
            if all(name in each["resources"] for name, _ in shape.resources)
        }
        for host, each in found.items():
            free[host] = {
                name: amounts["capacity"] - amounts["used"]
                for name, amounts in each["resources"].items()
            }
    return Supply(candidates, free, _metadata(aggregates))


def _summaries(placement: adapter.Adapter, shape: Shape) -> Json:
    url = path(
        "allocation_candidates",
        resources=",".join(f"{name}:{n}" for name, n in shape.resources),
        required=",".join(shape.traits) or None,
    )
    try:
        return dict(placement.get(url).json()["provider_summaries"])
    except keystone_errors.BadRequest:
        # No such trait or resource class: the scheduler finds no host either.
        return {}


def _metadata(aggregates: Iterable[Json]) -> dict[str, dict[str, set[str]]]:
    found: dict[str, dict[str, set[str]]] = {}
    for each in aggregates:
        for key, text in each.get("metadata", {}).items():
            values = {value.strip() for value in text.split(",")}
            for host in each["hosts"] or ():
                found.setdefault(host, {}).setdefault(key, set()).update(
                    values
                )
    return found
