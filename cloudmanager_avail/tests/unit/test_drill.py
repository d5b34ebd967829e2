"""Drills in virtual time. tests/labs/test_guests_evidence.py has real ones."""

from types import SimpleNamespace

import pytest

from cloudmanager_avail.controller import drill
from cloudmanager_avail.db.jobs import DRILLS
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model import service
from cloudmanager_avail.model.cloud import CANARY, DRAINED
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.operations import journal
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.tests.unit.queries import add, powered_off, run_until


class Canaries:
    def __init__(self, cloud):
        self._cloud, self.writes_elsewhere = cloud, True

    def boot(self, host, image, flavor, network):
        made = self._cloud.add_server(host, CANARY)
        if not self.writes_elsewhere:
            self._cloud.guests.bound_to[made] = host

    def find(self):
        self._cloud.catch_up()
        return [x for x in self._cloud.instances.values() if x.name == CANARY]

    def note(self, server_id, key, value):
        self._cloud.update(server_id, metadata={key: value})

    def delete(self, server_id):
        self._cloud.owner.ask(server_id, "delete")


class Bench:
    def __init__(self, world):
        self.world, self.cloud = world, world.cloud
        self.machines = world.datacenter.machines
        self.cloud.canaries = Canaries(self.cloud)
        for host in self.cloud.hosts.values():
            host.disks = "nfs"
        world.beside = lambda process: drill.run_forever(
            process.controller.means, world.database
        )
        self.site = SimpleNamespace(
            database=world.database,
            journal=world.operator,
            user="ann",
            host=lambda typed, known: typed,
        )

    def start(self, host="c1"):
        if not self.world.processes:
            self.world.start_controller()
            self.world.run(30)
            self.before = set(self.cloud.instances)
        asked = service.StartDrill(host=host, image="cirros")
        return journal.start_drill(self.site, asked)[0]["changed"]

    @property
    def drill(self):
        return self.world.database.run(lambda db: DRILLS.latest(db, "c1"))

    def run_to(self, text):
        run_until(self.world, lambda: text in str(self.drill["steps"]))

    def end(self):
        """Return its result and cause, once it has left nothing behind."""
        while not self.drill["ended_at"]:
            self.world.run(10)
        self.world.run(10)
        host = self.cloud.hosts["c1"]
        assert self.drill["left"] == []
        assert set(self.cloud.instances) == self.before
        assert (host.enabled, self.cloud.is_up(host)) == (True, True)
        assert not self.world.operator.incidents(host="c1")
        assert not self.world.operator.flags().explain_down("c1")
        # The referee knows nothing of drills, and objects to their cut.
        breaches = self.world.referee.breaches
        breaches[:] = [x for x in breaches if "c1 was powered off" not in x[1]]
        return self.drill["result"], self.drill["cause"]

    def marked(self, kind, host="c1"):
        return bool(self.world.operator.flags().outlet(kind, host))


@pytest.fixture
def bench(make_world):
    return Bench(make_world(servers=(0, 1, 1), start=False))


def test_a_sound_host_passes_and_its_device_is_remembered(bench):
    assert (bench.start(), bench.start()) == (True, False)
    with pytest.raises(Error, match="the drill of c1 must end first"):
        bench.start("c2")
    assert bench.end() == ("passed", "")
    assert "[verified: it runs, and has written" in bench.drill["detail"]
    assert bench.marked(FlagKind.DRILLED)
    assert not bench.cloud.guests.erased
    assert bench.start()
    assert bench.end() == ("passed", "")


def test_on_local_disks_it_says_that_the_canary_was_rebuilt(bench):
    bench.cloud.hosts["c1"].disks = ""
    bench.start()
    assert bench.end() == ("passed", "")
    assert "allowed to be rebuilt" in str(bench.drill["steps"])


@pytest.mark.parametrize("bar", ["servers", "pause", "maintenance", "lost"])
def test_it_refuses_and_changes_nothing(bench, bar):
    world = bench.world
    if bar == "servers":
        add(world, "web")
    world.start_controller()
    world.run(30)
    if bar == "lost":
        world.datacenter.lose_power("c3")
        world.run(100)
    elif bar != "servers":
        world.operator.set_flag(FlagKind(bar), "c1" * (bar != "pause"), True)
    bench.before = set(bench.cloud.instances)
    bench.start()
    assert bench.end() == ("failed", "refused")
    assert (bench.cloud.changes, world.power_calls) == ([], [])


def test_a_server_that_lands_there_meanwhile_is_not_cut(bench):
    bench.start()
    bench.run_to("booting")
    bench.before.add(add(bench.world, "web"))
    assert bench.end() == ("failed", "refused")
    assert powered_off(bench.world) == []


def test_a_pause_up_to_the_last_moment_prevents_the_cut(bench):
    bench.start()
    bench.run_to("cutting")
    bench.machines["c1"].device_takes = 3
    bench.world.operator.set_flag(FlagKind.PAUSE, "", True)
    assert bench.end() == ("failed", "refused")
    assert powered_off(bench.world) == []


def test_with_no_room_it_fails_before_the_cut(bench):
    for host in ("c2", "c3"):
        bench.cloud.hosts[host].capacity = 1
    bench.start()
    assert bench.end() == ("failed", "no_room")
    assert powered_off(bench.world) == []


def test_a_canary_that_cannot_write_afterwards_fails_it(bench):
    bench.cloud.canaries.writes_elsewhere = False
    bench.start()
    assert bench.end() == ("failed", "not_writing")


@pytest.mark.parametrize("identified", [False, True])
def test_swapped_devices_fail_it(bench, identified):
    bench.machines["c1"].wired_to, bench.machines["c2"].wired_to = "c2", "c1"
    for each in bench.machines.values():
        each.has_identity = identified
    bench.start()
    result, cause = bench.end()
    assert (result, bench.marked(FlagKind.DRILLED)) == ("failed", False)
    if identified:
        assert "it shows the identity of c2" in bench.drill["detail"]
        assert bench.world.power_calls == []
        return
    assert (cause, bench.machines["c2"].powered) == ("wrong_device", True)
    assert "c1 runs on; c2 FELL SILENT" in bench.drill["detail"]
    assert all(bench.marked(FlagKind.MISWIRED, h) for h in ("c1", "c2"))

    bench.machines["c1"].wired_to = bench.machines["c2"].wired_to = ""
    bench.world.run(300)
    bench.start()
    assert bench.end() == ("passed", "")
    assert not bench.marked(FlagKind.MISWIRED)


def test_a_device_that_only_pretends_fails_it(bench):
    bench.machines["c1"].device = DeviceState.PRETENDS
    bench.start()
    assert bench.end() == ("failed", "wrong_device")


def test_a_dead_device_fails_it_and_needs_no_undoing(bench):
    bench.machines["c1"].device = DeviceState.DEAD
    bench.start()
    assert bench.end() == ("failed", "device")


STEPS = ["booting", "cutting", "reads off", "is fencing", "is evacuating"]


@pytest.mark.parametrize("step", STEPS)
def test_it_can_be_stopped_at_any_step_and_run_again(bench, step):
    bench.start()
    bench.run_to(step)
    journal.stop_drill(bench.site, service.StopDrill(host="c1"))
    assert bench.end() in [("failed", "stopped"), ("failed", "refused")]
    bench.start()
    assert bench.end() == ("passed", "")


@pytest.mark.parametrize("step", [None, "enabling it", "is evacuating"])
def test_a_drained_host_is_drained_again_afterwards(bench, step):
    world, host = bench.world, bench.cloud.hosts["c1"]
    world.start_controller()
    world.run(30)
    bench.before = set(bench.cloud.instances)
    world.operator.begin_maintenance("c1", "new fans", None)
    world.operator.begin_drain("c1")
    world.run(10)
    bench.start()
    if step:
        bench.run_to(step)
        journal.stop_drill(bench.site, service.StopDrill(host="c1"))
    run_until(world, lambda: bench.drill["ended_at"])
    assert bench.drill["result"] == ("failed" if step else "passed")
    assert (host.enabled, host.disabled_reason) == (False, DRAINED)
    assert world.operator.flags().notes["c1"].reason == "new fans"
    assert (host.forced_down, bench.drill["left"]) == (False, [])
    # The referee knows nothing of drills, and objects to their cut.
    world.referee.breaches.clear()


def test_a_host_that_was_back_before_nova_noticed_is_protected_again(bench):
    switch = bench.world.datacenter.switch
    bench.world.datacenter.switch = lambda host, on: switch(host, on, 5)
    bench.start()
    bench.run_to("reads off")
    journal.stop_drill(bench.site, service.StopDrill(host="c1"))
    assert bench.end() == ("failed", "stopped")


@pytest.mark.parametrize("step", [*STEPS, "switched on", "restored"])
def test_a_successor_cleans_up(bench, step):
    bench.start()
    bench.run_to(step)
    bench.world.processes[0].kill()
    bench.world.start_controller()
    wanted = ("failed", "interrupted") if step in STEPS else ("passed", "")
    assert bench.end() == wanted
