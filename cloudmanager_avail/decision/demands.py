"""What a server asks of a host, as Nova's scheduler would see it."""

import functools

from cloudmanager_avail.decision import eligibility, placement
from cloudmanager_avail.model.capacity import Demand, Group, Shape
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.hosts import HostGroups

Specs = tuple[tuple[str, str], ...]
_METADATA = "aggregate_instance_extra_specs:"
_UNMODELLED = (
    *("hw:numa_", "hw:mem_page_size", "hw:cpu_policy", "hw:mem_encryption"),
    *("hw:pmem", "pci_passthrough:", "accel:", "capabilities:"),
)


def demand(
    server: Server, zone: str, shared_disks: HostGroups, group: Group | None
) -> Demand:
    """`zone` is its host's, to which it is pinned if Nova does not say."""
    details = server.details
    root = 0 if server.boots_from_volume else details.root_gb
    shape, metadata, unmodelled = _of_flavor(
        server.vcpus, server.ram, root + details.other_gb, details.specs
    )
    may_erase = eligibility.allows_rebuild(server)
    return Demand(
        shape,
        zone if server.pinned_zone is None else server.pinned_zone,
        None if may_erase else placement.disk_group(server, shared_disks),
        group,
        details.project,
        metadata,
        unmodelled,
    )


@functools.lru_cache(4096)
def _of_flavor(
    vcpus: int, ram: int, disk: int, specs: Specs
) -> tuple[Shape, Specs, bool]:
    resources = {"VCPU": vcpus, "MEMORY_MB": ram or 1, "DISK_GB": disk}
    traits, metadata, unmodelled = [], [], False
    for key, value in specs:
        kind, _, name = key.partition(":")
        if kind == "resources" and value.isdecimal():
            resources[name] = int(value)
        elif kind == "trait":
            traits.append(f"!{name}" if value == "forbidden" else name)
        elif key.startswith(_METADATA):
            metadata.append((name, value))
            # Nova also takes comparisons, such as `<in> ssd` or `>= 2`.
            unmodelled |= " " in value.strip()
        elif key.startswith(("resources", "trait", *_UNMODELLED)):
            unmodelled |= (key, value) != ("hw:cpu_policy", "shared")
    asked = tuple((name, n) for name, n in sorted(resources.items()) if n)
    return Shape(asked, tuple(traits)), tuple(metadata), unmodelled
