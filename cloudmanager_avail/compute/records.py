"""Nova's and Placement's JSON, read into typed values."""

import math
from typing import Any

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.model.capacity import Group
from cloudmanager_avail.model.cloud import Server, ServerDetails, Service

Json = dict[str, Any]
#: The image property that gives a server a vTPM.
VTPM_PROPERTY = "hw_tpm_version"
_SHUTDOWN = 4


def service(fields: Json) -> Service:
    return Service(
        id=fields["id"],
        host=fields["host"],
        up=fields["state"] != "down",
        enabled=fields["status"] == "enabled",
        disabled_reason=fields["disabled_reason"] or "",
        forced_down=fields["forced_down"],
        updated_at=fields["updated_at"],
        zone=fields.get("zone") or "",
    )


def server(fields: Json) -> Server:
    # From 2.69 Nova answers 200 with a partial record for a cell that is down.
    if fields.get("status") == "UNKNOWN" and "name" not in fields:
        raise NovaError(
            f"Nova cannot reach the cell of server {one_line(fields['id'])}"
        )
    flavor, zone = fields["flavor"], "pinned_availability_zone"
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
        vcpus=flavor.get("vcpus", 0),
        ram=flavor.get("ram", 0),
        ephemeral=bool(flavor.get("ephemeral")),
        pinned_zone=(fields[zone] or "") if zone in fields else None,
        details=_details(fields),
    )


def _details(fields: Json) -> ServerDetails:
    image = fields["image"] or {}
    volumes = fields.get("os-extended-volumes:volumes_attached", ())
    flavor, vtpm = fields["flavor"], None
    swap = flavor.get("swap") or 0
    if flavor.get("extra_specs", {}).get("hw:tpm_version"):
        vtpm = True
    elif "properties" in image:
        vtpm = bool(image["properties"].get(VTPM_PROPERTY))
    return ServerDetails(
        created=fields.get("created", ""),
        image=image.get("id", ""),
        root_device=fields.get("OS-EXT-SRV-ATTR:root_device_name") or "",
        volumes=tuple(volume["id"] for volume in volumes),
        vtpm=vtpm,
        swap=bool(swap),
        project=one_line(fields.get("tenant_id", ""), 64),
        root_gb=flavor.get("disk", 0),
        other_gb=flavor.get("ephemeral", 0) + math.ceil(swap / 1024),
        specs=tuple(sorted(flavor.get("extra_specs", {}).items())),
    )


def root_volume(answer: Json, root_device: str) -> str | None:
    """Return the attached volume that is the root device, if any is."""
    wanted = root_device.removeprefix("/dev/")
    for each in answer["volumeAttachments"]:
        if (each.get("device") or "").removeprefix("/dev/") == wanted:
            return str(each["volumeId"])
    return None


def group(fields: Json) -> Group:
    most = fields.get("rules", {}).get("max_server_per_host", 1)
    policy = fields.get("policy") or fields["policies"][0]
    return Group(fields["id"], policy, int(most))
