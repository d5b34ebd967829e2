"""The modelled nova-computes: power actions, and a host's return."""

from typing import NamedTuple

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.nova.guests import Guests
from cloudmanager_avail.simulator.nova.records import Host, Records, Refusal


class Action(NamedTuple):
    allowed_in: tuple[str, ...]
    task_state: str
    leads_to: str


ACTIONS = {
    "start": Action(("stopped",), "powering-on", "active"),
    "stop": Action(("active", "error"), "powering-off", "stopped"),
    "pause": Action(("active",), "pausing", "paused"),
    "unpause": Action(("paused",), "unpausing", "active"),
    "suspend": Action(("active",), "suspending", "suspended"),
    "resume": Action(("suspended",), "resuming", "active"),
    "reboot": Action(
        ("active", "stopped", "paused", "suspended", "error"),
        "rebooting_hard",
        "active",
    ),
    "shelve": Action(
        ("active", "stopped", "paused", "suspended"),
        "shelving",
        "shelved_offloaded",
    ),
    "delete": Action((), "deleting", "deleted"),
}
_SYNC_TAKES = 3
_OPEN = ("accepted", "pre-migrating", "done")
_GUEST_STATES = {"active": "running", "rescued": "running", "paused": "paused"}


def guest_state(vm_state: str) -> str:
    return _GUEST_STATES.get(vm_state, "stopped")


class Computes:
    def __init__(self, records: Records, guests: Guests) -> None:
        self._records = records
        self._guests = guests

    def request(self, server: Server, name: str) -> None:
        """Accept an action. For a silent host it waits on the bus."""
        records, action = self._records, ACTIONS[name]
        if name != "delete" and (
            server.task_state or server.vm_state not in action.allowed_in
        ):
            state = server.task_state or server.vm_state
            raise Refusal(409, f"cannot {name} it while it is {state}")
        records.note_action(server.id, name)
        host = records.hosts.get(server.host or "")
        if host is None or (name == "delete" and not records.is_up(host)):
            # The API does not wait for a host that it knows to be down.
            del records.instances[server.id]
        elif records.answers(host):
            self._carry_out(host, server.id, name)
        else:
            records.update(server.id, task_state=action.task_state)
            host.requests.append((server.id, name))

    def come_back(self, host: Host) -> None:
        """Clean up, resume the guests after a boot, then read the queue."""
        records, guests = self._records, self._guests
        for each in records.evacuations:
            if each.source == host.name and each.status in _OPEN:
                guests.remove(each.server_id, host.name)
                each.status = "completed"
        for server_id, state in list(guests.on[host.name].items()):
            server = records.instances.get(server_id)
            if server is None:
                guests.remove(server_id, host.name)
            elif state == "off" and server.host == host.name:
                self._after_boot(server, host)
        while host.requests:
            self._carry_out(host, *host.requests.pop(0))

    def _after_boot(self, server: Server, host: Host) -> None:
        records, guests = self._records, self._guests.on[host.name]

        def sync() -> None:
            found = records.instances.get(server.id)
            idle = found and found.host == host.name and not found.task_state
            off = guests.get(server.id) == "off" and records.answers(host)
            if (
                found
                and idle
                and off
                and found.vm_state in ("active", "paused")
            ):
                records.note_action(server.id, "stop", by_user=False)
                records.update(server.id, vm_state="stopped", shut_down=True)

        if host.resumes:
            self._guests.put(
                server.id, host.name, guest_state(server.vm_state)
            )
        else:
            records.found_off.add(server.id)
            records.later(_SYNC_TAKES, sync)

    def _carry_out(self, host: Host, server_id: str, name: str) -> None:
        """nova-compute does not ask whether the server is still its own."""
        records, state = self._records, ACTIONS[name].leads_to
        server = records.instances.get(server_id)
        if server is None:
            return
        makes_a_guest = name in ("start", "resume")
        if name == "delete":
            self._guests.remove(server_id, host.name)
            del records.instances[server_id]
        elif name == "shelve":
            self._guests.remove(server_id, host.name)
            records.update(
                server_id, vm_state=state, task_state=None, host=None
            )
        elif makes_a_guest or server_id in self._guests.on[host.name]:
            self._guests.put(server_id, host.name, guest_state(state))
            # The record is saved only if it still has the request's task, so
            # it hides what the old host has done to a server that has moved.
            if server.host == host.name:
                records.update(
                    server_id,
                    vm_state=state,
                    task_state=None,
                    shut_down=state == "stopped",
                )
