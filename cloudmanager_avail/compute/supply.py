"""Asking Placement, which alone knows the ratios, limits and traits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from keystoneauth1 import adapter
from keystoneauth1 import exceptions as keystone_errors

from cloudmanager_avail.compute.client import Json, path
from cloudmanager_avail.conf.nova import NovaSettings
from cloudmanager_avail.model.capacity import Shape, Supply

# What a host has free of a resource that it takes from a shared provider.
_PLENTY = 10**12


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
        # The first to offer a host together with its devices.
        default_microversion="1.29",
    )
    candidates, free, inexact = {}, {}, set()
    shared: dict[str, int] = {}
    for shape in {x for each in shapes for x in (each, each.least or each)}:
        trees: defaultdict[str, list[Json]] = defaultdict(list)
        for each in _summaries(placement, shape).values():
            trees[each["root_provider_uuid"]].append(each["resources"])
            if "MISC_SHARES_VIA_AGGREGATE" in each["traits"]:
                shared |= dict.fromkeys(each["resources"], _PLENTY)
                inexact.add(shape)
        found = {hosts[id_]: t for id_, t in trees.items() if id_ in hosts}
        candidates[shape] = set(found)
        for host, tree in found.items():
            free[host] = _free(tree)
            if any(
                amount > 1 and sum(name in each for each in tree) > 1
                for name, amount in shape.resources
            ):
                inexact.add(shape)
    free = {host: own | shared for host, own in free.items()}
    return Supply(candidates, free, _metadata(aggregates), inexact)


def _free(providers: Iterable[Json]) -> dict[str, int]:
    free: Counter[str] = Counter()
    for each in providers:
        for name, amounts in each.items():
            free[name] += max(amounts["capacity"] - amounts["used"], 0)
    return dict(free)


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
    found: defaultdict[str, dict[str, set[str]]] = defaultdict(dict)
    for each in aggregates:
        for key, text in each.get("metadata", {}).items():
            values = {value.strip() for value in text.split(",")}
            for host in each["hosts"] or ():
                found[host].setdefault(key, set()).update(values)
    return dict(found)
