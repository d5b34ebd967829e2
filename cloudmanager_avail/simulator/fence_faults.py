"""What can happen to the blocklist, the watchdog and a crash dump."""

from cloudmanager_avail.simulator.ceph import MonitorState
from cloudmanager_avail.simulator.faults import End, Fault, sets
from cloudmanager_avail.simulator.world import World

# systemd starts a killed agent again after this long.
_RESTART_TAKES = 5


def _monitors(state: MonitorState) -> Fault:
    def begin(world: World, _target: str) -> End:
        ceph = world.datacenter.ceph
        ceph.monitors = state
        return lambda: setattr(ceph, "monitors", MonitorState.OK)

    return Fault("", begin)


def _backup_runs(world: World, host: str) -> End:
    backed_up, first = world.datacenter.ceph.backed_up, world.placed[host][:1]
    backed_up.update(first)
    return lambda: backed_up.difference_update(first)


def _entry_lifted(world: World, host: str) -> End:
    ceph = world.datacenter.ceph
    if ceph.refuses(host):
        world.datacenter.set_blocklist(ceph.blocklist - {ceph.address(host)})
        world.referee.lifted_by_hand(host)
    return None


def _watchdog_dead(world: World, host: str) -> End:
    watchdog = world.datacenter.machines[host].watchdog
    if watchdog is None:
        return None
    watchdog.fires = False
    return lambda: setattr(watchdog, "fires", True)


def _agent_killed(world: World, host: str) -> End:
    datacenter = world.datacenter
    if datacenter.machines[host].agent:
        datacenter.change(host, agent=False)
        world.loop.call_later(_RESTART_TAKES, datacenter.start_agent, host)
    return None


def _agent_stops(world: World, host: str) -> End:
    world.datacenter.stop_agent(host)
    return lambda: world.datacenter.start_agent(host)


def _agent_vanishes(world: World, host: str) -> End:
    """Its last record says armed, though somebody has released the device."""
    datacenter = world.datacenter
    datacenter.change(host, agent=False)
    if watchdog := datacenter.machines[host].watchdog:
        watchdog.armed, watchdog.has_failed = False, True
    return lambda: datacenter.start_agent(host)


def _host_dumps(world: World, host: str) -> End:
    """Its kernel crashes, announces a dump, and reboots when that is done."""
    datacenter = world.datacenter
    machine = datacenter.machines[host]
    if not machine.running:
        return None
    datacenter.crash(host)
    datacenter.change(host, dumps_since=world.loop.time())

    def reboot() -> None:
        if machine.dumps_since is not None:
            datacenter.switch(host, True)

    return reboot


FENCE_FAULTS: dict[str, Fault] = {
    **{f"ceph_{state}": _monitors(state) for state in list(MonitorState)[1:]},
    "backup_runs": Fault("host", _backup_runs),
    "entry_lifted": Fault("host", _entry_lifted),
    "watchdog_dead": Fault("host", _watchdog_dead),
    "one_storage_cut": sets("misses_first_storage", True, False),
    "agent_killed": Fault("host", _agent_killed),
    "agent_stops": Fault("host", _agent_stops),
    "agent_vanishes": Fault("host", _agent_vanishes),
    "host_dumps": Fault("host", _host_dumps),
}
