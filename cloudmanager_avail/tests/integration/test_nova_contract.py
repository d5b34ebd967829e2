"""What we assume of Nova. Each test runs on the real one and on the model."""

import time

import pytest

from cloudmanager_avail.conf import nova as nova_conf
from cloudmanager_avail.errors import NovaError, NovaRefused
from cloudmanager_avail.nova import Nova
from cloudmanager_avail.sandbox.api import Api
from cloudmanager_avail.sandbox.cloud import Cloud
from cloudmanager_avail.tests.helpers import load_config, wait_until

SOURCE = "compute-1"
# Nova runs with this as its max_limit.
PAGE = 5


class Side:
    def service(self, host=SOURCE):
        return next(s for s in self.nova.services() if s.host == host)

    def settled(self, server_id):
        wait_until(
            lambda: not self.nova.last_evacuation(server_id, SOURCE).in_flight
        )
        wait_until(lambda: not self.nova.server(server_id).task_state)
        return self.nova.server(server_id)

    def put(self, server_id, state):
        self.nova.put_in_state(server_id, state)
        wait_until(lambda: self.nova.server(server_id).vm_state == state)

    def fence(self):
        self.kill(SOURCE)
        self.nova.force_down(self.service())


class Real(Side):
    def __init__(self, rig):
        self.rig, self.kill, self.start = (
            rig,
            rig.kill_compute,
            rig.start_computes,
        )
        self.nova = Nova(
            nova_conf.read(load_config(rig.directory, *rig.layers))
        )

    def boot(self, count):
        return self.rig.boot(SOURCE, count)

    def boot_in_groups(self, count):
        groups = {}
        for _ in range(count):
            body = {"server_group": {"name": "g", "policy": "anti-affinity"}}
            made = self.rig.admin.nova("POST", "/os-server-groups", body)
            group = made["server_group"]["id"]
            [server_id] = self.rig.boot(SOURCE, 1, group=group)
            groups[server_id] = group
        return groups


class Model(Side):
    def __init__(self, directory, stack):
        self.cloud = Cloud(time.monotonic, 0.2, 1, 0.2)
        for number in range(1, 5):
            self.cloud.add_host(f"compute-{number}")
        stack.callback((api := Api(self.cloud, PAGE)).close)
        section = {"nova": {"auth_type": "none", "endpoint": api.url}}
        self.nova = Nova(nova_conf.read(load_config(directory, section)))

    def boot(self, count):
        return [self.cloud.add_server(SOURCE) for _ in range(count)]

    def boot_in_groups(self, count):
        self.cloud.groups = {each: f"g{each}" for each in self.boot(count)}
        return self.cloud.groups

    def kill(self, host):
        self.cloud.set_reporting(host, False)

    def start(self, host):
        self.cloud.set_reporting(host, True)


@pytest.fixture(params=["real", "model"])
def side(request, tmp_path, stack):
    if request.param == "real":
        return Real(request.getfixturevalue("rig"))
    return Model(tmp_path, stack)


def test_listings_are_whole_though_paged_and_hosts_match_exactly(side):
    groups = side.boot_in_groups(PAGE + 1)
    servers = side.nova.servers(SOURCE)
    assert sorted(server.id for server in servers) == sorted(groups)
    assert {
        (s.vm_state, s.task_state, s.boots_from_volume) for s in servers
    } == {("active", None, False)}
    assert side.nova.server_groups() == groups
    assert side.nova.servers("compute") == []
    assert side.nova.server("00000000-0000-4000-8000-00000000dead") is None


def test_evacuation_from_down_to_return(side):
    nova = side.nova
    active, stopped, paused = side.boot(3)
    side.put(stopped, "stopped")
    side.put(paused, "paused")
    with pytest.raises(NovaRefused, match="400"):
        nova.evacuate(active)
    side.kill(SOURCE)
    silent = wait_until(lambda: not side.service().up and side.service())
    nova.force_down(silent)
    nova.disable(silent, "why")
    after = side.service()
    assert (after.up, after.forced_down, after.disabled_reason) == (
        False,
        True,
        "why",
    )
    assert after.updated_at != silent.updated_at

    with pytest.raises(NovaRefused, match="409"):
        nova.evacuate(paused)
    assert nova.last_evacuation(paused, SOURCE) is None
    nova.reset_to_error(paused)
    for server_id, state in (
        (active, "active"),
        (stopped, "stopped"),
        (paused, "active"),
    ):
        nova.evacuate(server_id)
        server = side.settled(server_id)
        migration = nova.last_evacuation(server_id, SOURCE)
        assert (server.vm_state, migration.status) == (state, "done")
        assert migration.destination == server.host != SOURCE
    assert nova.last_evacuation(active, "compute-2") is None

    with pytest.raises(NovaRefused, match="400"):
        nova.force_down(after, False)
    side.start(SOURCE)
    nova.force_down(after, False)
    assert side.service().up


def test_no_room_is_an_error_with_no_destination_and_a_retry_works(side):
    nova = side.nova
    [server_id] = side.boot(1)
    side.put(server_id, "stopped")
    others = [each for each in nova.services() if each.host != SOURCE]
    for service in others:
        nova.disable(service, "full")
    side.fence()
    for _ in range(PAGE + 1):
        nova.evacuate(server_id)
        server = side.settled(server_id)
    failed = nova.last_evacuation(server_id, SOURCE)
    assert (failed.status, failed.destination) == ("error", None)
    assert (server.vm_state, server.host) == ("error", SOURCE)
    assert "No valid host" in server.fault
    nova.enable(others[0])
    nova.evacuate(server_id)
    assert nova.last_evacuation(server_id, SOURCE).id > failed.id
    assert side.settled(server_id).vm_state == "active"


def test_a_dead_destination_takes_its_server_when_it_returns(side):
    [server_id] = side.boot(1)
    for host in ("compute-3", "compute-4"):
        side.nova.disable(side.service(host), "full")
    side.fence()
    side.kill("compute-2")
    side.nova.evacuate(server_id)
    wait_until(lambda: not side.service("compute-2").up)
    assert side.nova.last_evacuation(server_id, SOURCE).unplaced
    assert side.nova.server(server_id).task_state == "rebuilding"
    # This is why a hung evacuation is never sent again.
    side.start("compute-2")
    assert side.settled(server_id).host == "compute-2"


def test_wrong_credentials_are_named_as_the_cause(rig):
    wrong = {"nova": {"password": "wrong"}}
    nova = Nova(nova_conf.read(load_config(rig.directory, *rig.layers, wrong)))
    with pytest.raises(NovaError, match="refuses the credentials"):
        nova.services()
