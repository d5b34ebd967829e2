"""What an operator is told after `host restore`."""

from collections.abc import Iterator

from cloudmanager_avail.model.cloud import Server, Service


def notes(service: Service, servers: list[Server]) -> Iterator[str]:
    host = service.host
    if service.enabled and not service.forced_down:
        yield f"{host} is back in service."
    else:
        state = "forced down" if service.forced_down else "disabled"
        yield f"{host} is restored, but an operator has it {state}."
    for server in servers:
        named = f"{server.name} ({server.id})"
        if server.vm_state == "active" and not server.shut_down:
            yield (
                f"Perhaps not running: {named} was on {host} when it lost "
                "power. Nova may show its old state for some minutes; a hard "
                "reboot starts it."
            )
        else:
            active = server.vm_state == "active"
            state = "shut down" if active else server.vm_state
            yield f"Not running: {named}, {state} on {server.host}"
