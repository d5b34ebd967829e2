"""What is known of the power devices, and how many are asked at once."""

import pytest

from cloudmanager_avail.power import switch
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.tests.helpers import CHECK


def patrol_of(world):
    return world.processes[0].controller.patrol


def test_a_device_that_has_failed_is_read_again_in_a_minute(make_world):
    world = make_world(start=False)
    world.datacenter.change("c1", device=DeviceState.DEAD)
    world.start_controller()
    assert patrol_of(world).readings("c2") == {"bmc": None}
    world.run(30)
    assert patrol_of(world).readings("c2") == {"bmc": "on"}
    assert patrol_of(world).readings("c1")["bmc"] not in ("on", "off", None)
    world.datacenter.change("c1", device=DeviceState.OK)
    world.run(70)
    assert patrol_of(world).readings("c1") == {"bmc": "on"}


def test_an_outlet_that_two_hosts_share_is_no_reading(make_world):
    world = make_world({"power:bmc": {"address": "c1"}}, servers=(1, 1))
    world.run(30)
    assert patrol_of(world).readings("c2") == {
        "bmc": "c1 has the same address"
    }


@pytest.mark.parametrize(("limit", "state"), [(1, "held"), (43, "waiting")])
def test_few_devices_are_asked_at_once_though_many_hang(
    make_world, monkeypatch, limit, state
):
    asked, counts = set(), []

    async def counting(self, work, real=switch._Operation._call):
        asked.add(self)
        counts.append(len(asked))
        try:
            return await real(self, work)
        finally:
            asked.remove(self)

    monkeypatch.setattr(switch._Operation, "_call", counting)
    world = make_world({CHECK: {"max_down_hosts": limit}}, servers=(1,) * 45)
    for host in list(world.cloud.hosts)[2:]:
        world.datacenter.crash(host)
        world.datacenter.change(host, device=DeviceState.HUNG)
    world.run(400)
    assert [each.state for each in world.operator.incidents()] == [state] * 43
    assert max(counts) <= 16 + 12  # Power-offs, and reads of suspects.
