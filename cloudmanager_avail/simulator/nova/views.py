"""The model's values, in the JSON that Nova gives them."""

from typing import Any

from cloudmanager_avail.model.cloud import Server, Service
from cloudmanager_avail.simulator.nova.records import (
    Evacuation,
    Host,
    Unlisted,
)

Json = dict[str, Any]
_ROOT_DEVICE = "/dev/vda"


def service(service: Service) -> Json:
    return {
        "id": service.id,
        "binary": "nova-compute",
        "host": service.host,
        "zone": service.zone,
        "state": "up" if service.up else "down",
        "status": "enabled" if service.enabled else "disabled",
        "disabled_reason": service.disabled_reason or None,
        "forced_down": service.forced_down,
        "updated_at": service.updated_at,
    }


def server(server: Server, unlisted: Unlisted) -> Json:
    specs = {"hw:tpm_version": "2.0"} if unlisted.refusal == "vtpm" else {}
    return {
        "id": server.id,
        "name": server.name,
        "tenant_id": server.details.project,
        "image": "" if server.boots_from_volume else {"id": "image"},
        "flavor": {
            "vcpus": server.vcpus,
            "ram": server.ram,
            "ephemeral": int(server.ephemeral),
            "extra_specs": specs,
        },
        "metadata": server.metadata,
        "locked": server.details.locked,
        "pinned_availability_zone": server.pinned_zone or None,
        "os-extended-volumes:volumes_attached": [
            {"id": each["volumeId"]} for each in attachments(server, unlisted)
        ],
        "OS-EXT-SRV-ATTR:host": server.host,
        "OS-EXT-SRV-ATTR:root_device_name": _ROOT_DEVICE,
        "OS-EXT-STS:vm_state": server.vm_state,
        "OS-EXT-STS:task_state": server.task_state,
        "OS-EXT-STS:power_state": 4 if server.shut_down else 1,
    } | ({"fault": {"message": server.fault}} if server.fault else {})


def stub(server: Server) -> Json:
    project = server.details.project
    return {"id": server.id, "status": "UNKNOWN", "tenant_id": project}


def attachments(server: Server, unlisted: Unlisted) -> list[Json]:
    if server.boots_from_volume or unlisted.root_volume:
        return [{"volumeId": f"root-of-{server.id}", "device": _ROOT_DEVICE}]
    return []


def migration(evacuation: Evacuation) -> Json:
    return {
        "id": evacuation.id,
        "status": evacuation.status,
        "dest_compute": evacuation.destination,
    }


def hypervisor(host: Host, servers: int) -> Json:
    return {
        "id": host.service_id,
        "hypervisor_type": "ironic" if host.ironic else "QEMU",
        "service": {"host": host.name},
        "running_vms": servers,
    }


def usage(has_servers: bool) -> Json:
    resource = {"project": "(used_max)", "memory_mb": int(has_servers)}
    return {"host": [{"resource": resource}]}
