"""A live migration in the modelled Nova."""

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.nova import scheduler
from cloudmanager_avail.simulator.nova.guests import LIVE, Guests
from cloudmanager_avail.simulator.nova.records import (
    Evacuation,
    Host,
    Records,
    Refusal,
)

_TAKES = 4


def begin(
    records: Records,
    guests: Guests,
    server: Server,
    named: str | None,
    shared: bool,
) -> None:
    source = records.hosts[server.host or ""]
    if server.task_state or server.vm_state not in ("active", "paused"):
        state = server.task_state or server.vm_state
        raise Refusal(409, f"cannot migrate it while it is {state}")
    if not records.is_up(source):
        raise Refusal(400, f"the service of {source.name} is unavailable")
    migration = Evacuation(next(records.numbers), server.id, source.name)
    records.live_migrations.append(migration)
    records.note_action(server.id, "live-migration")
    records.update(server.id, task_state="migrating")

    def end() -> None:
        found = records.instances.get(server.id)
        if not found or (found.host, found.task_state) != (
            source.name,
            "migrating",
        ):
            return
        host = scheduler.choose(records, found, named)
        state = guests.on[source.name].get(server.id, "")
        migration.status = "error"
        records.update(server.id, task_state=None)
        if host and state in LIVE and _can_reach(records, found, host, shared):
            migration.status, migration.destination = "completed", host.name
            guests.remove(server.id, source.name)
            guests.put(server.id, host.name, state)
            records.update(server.id, host=host.name)

    records.later(_TAKES, end)


def _can_reach(
    records: Records, server: Server, host: Host, shared: bool
) -> bool:
    source = records.hosts[server.host or ""]
    sees = host.sees_disks_of(source) or not shared
    return sees and records.answers(source) and records.answers(host)
