"""What we assume of Nova. Each test runs on the real one and on the model."""

import secrets
import time

import pytest

from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.conf import nova as nova_conf
from cloudmanager_avail.errors import NovaError, NovaRefused
from cloudmanager_avail.model.capacity import Shape
from cloudmanager_avail.model.cloud import ServerDetails
from cloudmanager_avail.simulator.nova.api import Api
from cloudmanager_avail.simulator.nova.cloud import Cloud
from cloudmanager_avail.tests.helpers import load_config, wait_until
from tools.minicloud import compute
from tools.minicloud.admin import Admin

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

    def evacuate(self, server_id, *where):
        """Return the migration's status and destination, and the server."""
        self.nova.evacuate(server_id, *where)
        server = self.settled(server_id)
        migration = self.nova.last_evacuation(server_id, SOURCE)
        return migration.status, migration.destination, server

    def action_names(self, server_id):
        names = (action.name for action in self.nova.actions(server_id))
        return [name for name in names if name != "create"]


class Real(Side):
    def __init__(self, rig):
        self.rig, self.kill, self.start = (
            rig,
            rig.kill_compute,
            rig.start_computes,
        )
        self.share_disks, self.set_zone = rig.share_disks, rig.set_zone
        self.disk, self.purge = rig.disk, rig.purge_queue
        self.add_far_host, self.stop_cell = rig.add_far_host, rig.stop_cell
        self.start_cell = rig.start_cell
        self.nova = Nova(
            nova_conf.read(load_config(rig.directory, *rig.layers))
        )

    def boot(self, count, host=SOURCE, zone=""):
        fields = {"availability_zone": zone} if zone else {}
        return self.rig.boot(host, count, **fields)

    def boot_for_another_project(self):
        self.rig.admin.new_project(name := f"other-{secrets.token_hex(4)}")
        owner = Admin(self.rig.cloud, project=name)
        return compute.boot_servers(owner, SOURCE, 1)

    def lock(self, server_id):
        path = f"/servers/{server_id}/action"
        self.rig.admin.nova("POST", path, {"lock": None})

    def boot_with_vtpm_and_root_volume(self):
        vtpm, volume = self.boot(2)
        self.rig.give_vtpm(vtpm)
        self.rig.give_root_volume(volume)
        return vtpm, volume

    def wait_for_requests(self, server_id):
        """The host reports before it has worked through its queue."""
        path = f"/servers/{server_id}/os-instance-actions"
        wait_until(
            lambda: any(
                action["message"]
                for action in self.rig.admin.nova("GET", path)[
                    "instanceActions"
                ]
            )
        )

    def runs(self, host, server_id):
        """Whether the host has been told to start it."""
        return ("power_on", server_id) in self.rig.driver_calls(host)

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

    def boot(self, count, host=SOURCE, zone=""):
        add = self.cloud.add_server
        facts = {"pinned_zone": zone, "details": ServerDetails(project="own")}
        return [add(host, **facts) for _ in range(count)]

    def boot_for_another_project(self):
        details = ServerDetails(project="other")
        return [self.cloud.add_server(SOURCE, details=details)]

    def lock(self, server_id):
        self.cloud.update(server_id, details=ServerDetails(locked=True))

    def boot_with_vtpm_and_root_volume(self):
        return (
            self.cloud.add_server(SOURCE, refusal="vtpm"),
            self.cloud.add_server(SOURCE, root_volume=True),
        )

    def share_disks(self, *groups):
        storages = {host: group[0] for group in groups for host in group}
        for name, host in self.cloud.hosts.items():
            host.disks = storages.get(name, "")

    def disk(self, server_id):
        return server_id, self.cloud.guests.erased.count(server_id)

    def set_zone(self, host, zone):
        self.cloud.hosts[host].zone = zone
        self.cloud.hosts[host].aggregates = [zone]

    def wait_for_requests(self, server_id):
        assert not self.cloud.hosts[SOURCE].requests

    def runs(self, host, server_id):
        return host in self.cloud.guests.copies(server_id)

    def purge(self, host):
        self.cloud.purge(host)

    def add_far_host(self):
        self.cloud.add_host("far-1", cell="far")
        return "far-1"

    def stop_cell(self):
        self.cloud.set_cell("far", "down")

    def start_cell(self):
        self.cloud.set_cell("far", "ok")

    def boot_in_groups(self, count):
        self.cloud.groups = {each: f"g{each}" for each in self.boot(count)}
        return self.cloud.groups

    def kill(self, host):
        self.cloud.set_reporting(host, False)

    def start(self, host):
        self.cloud.set_reporting(host, True)


def status_of(call, *arguments):
    """Return the status of a refusal, or None for any other failure."""
    with pytest.raises(NovaError) as raised:
        call(*arguments)
    error = raised.value
    return error.status if isinstance(error, NovaRefused) else None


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


def test_the_whole_cloud_is_paged_and_each_host_counts_its_servers(side):
    own, other = side.boot(PAGE + 1), side.boot(1, "compute-2")
    side.put(own[0], "stopped")
    listed = {each.id: each.host for each in side.nova.all_servers()}
    assert listed == dict.fromkeys(own, SOURCE) | {other[0]: "compute-2"}
    counts = side.nova.server_counts()
    assert (counts[SOURCE], counts["compute-2"]) == (PAGE + 1, 1)


def test_a_projects_servers_are_paged_and_their_metadata_merged(side):
    own = side.boot(PAGE + 1)
    [other] = side.boot_for_another_project()
    project = side.nova.server(own[0]).details.project
    assert {each.id for each in side.nova.servers_of(project)} == set(own)
    for items in ({"a": "1", "b": "2"}, {"a": "3"}):
        side.nova.set_metadata(other, items)
    assert side.nova.server(other).metadata == {"a": "3", "b": "2"}
    # Nova lets an administrator past a lock, so we must see it ourselves.
    side.lock(other)
    assert side.nova.server(other).details.locked
    side.nova.set_metadata(other, {"a": "4"})
    side.nova.reset_to_error(other)
    assert status_of(side.nova.set_metadata, other, {"a": "5"}) == 409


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


def test_only_the_shared_flag_keeps_a_disk_from_being_rebuilt(side):
    nova = side.nova
    side.share_disks([SOURCE, "compute-2"])
    guarded, kept, rebuilt = ids = side.boot(3)
    disks = {each: side.disk(each) for each in ids}
    for host in ("compute-2", "compute-4"):
        nova.disable(side.service(host), "not yet")
    side.fence()

    status, destination, server = side.evacuate(guarded, None, True)
    assert (status, destination) == ("failed", "compute-3")
    assert (server.host, server.vm_state) == (SOURCE, "error")
    assert "shared storage" in server.fault
    assert side.evacuate(rebuilt, "compute-3")[:2] == ("done", "compute-3")

    nova.enable(side.service("compute-2"))
    assert side.evacuate(kept, "compute-2")[:2] == ("done", "compute-2")
    nova.disable(side.service("compute-3"), "no more")
    assert side.evacuate(guarded, None, True)[:2] == ("done", "compute-2")
    assert [each for each in ids if side.disk(each) != disks[each]] == [
        rebuilt
    ]


def test_the_scheduler_checks_a_named_host_and_keeps_a_pinned_zone(side):
    nova = side.nova
    zones = {SOURCE: "east", "compute-2": "east", "compute-3": "west"}
    for host, zone in zones.items():
        side.set_zone(host, zone)
    [pinned], [free] = side.boot(1, zone="east"), side.boot(1)
    assert {s.host: s.zone for s in nova.services()} == zones | {
        "compute-4": "nova"
    }
    assert nova.aggregates() == {h: {zone} for h, zone in zones.items()}
    assert {s.id: s.pinned_zone for s in nova.servers(SOURCE)} == {
        pinned: "east",
        free: "",
    }
    assert nova.server(pinned).pinned_zone == "east"
    nova.disable(side.service("compute-4"), "full")
    side.fence()

    assert status_of(nova.evacuate, free, "nowhere") == 404
    assert status_of(nova.evacuate, free, SOURCE) == 400
    assert side.evacuate(free, "compute-4")[:2] == ("error", "compute-4")
    assert side.evacuate(pinned, "compute-3")[:2] == ("error", "compute-3")
    assert side.evacuate(pinned)[:2] == ("done", "compute-2")
    nova.evacuate(free, "compute-3")
    assert nova.last_evacuation(free, SOURCE).destination == "compute-3"
    assert side.settled(free).host == "compute-3"


def test_a_live_migration_that_fails_leaves_its_server_running(side):
    nova = side.nova
    server_id, stopped = side.boot(2)
    side.put(stopped, "stopped")
    assert status_of(nova.live_migrate, stopped, None, False) == 409
    for host in (SOURCE, "compute-2"):
        nova.disable(side.service(host), "not now")

    def migrate(host):
        nova.live_migrate(server_id, host, False)
        wait_until(lambda: not nova.server(server_id).task_state)
        return (server := nova.server(server_id)).host, server.vm_state

    assert migrate("compute-2") == (SOURCE, "active")
    last = nova.last_evacuation(server_id, SOURCE, "live-migration")
    assert (last.status, last.destination) == ("error", None)
    assert migrate("compute-3") == ("compute-3", "active")


def test_a_queued_start_runs_on_the_old_host_unless_it_is_purged(side):
    nova = side.nova
    purged, queued = ids = side.boot(2)
    for each in ids:
        side.put(each, "stopped")
    assert status_of(nova.put_in_state, queued, "paused") == 409
    side.fence()
    nova.put_in_state(purged, "active")
    side.purge(SOURCE)
    nova.put_in_state(queued, "active")
    for each in ids:
        assert nova.server(each).task_state == "powering-on"
        status, _, server = side.evacuate(each)
        assert (status, server.vm_state) == ("done", "stopped")
    assert side.action_names(queued) == ["evacuate", "start", "stop"]
    requests = [action.request_id for action in nova.actions(queued)]
    assert len(set(requests)) == len(requests)

    side.start(SOURCE)
    side.wait_for_requests(queued)
    assert side.runs(SOURCE, queued)
    assert not side.runs(SOURCE, purged)
    # Nothing in Nova's record shows the guest on the old host.
    for server in map(nova.server, ids):
        assert server.vm_state == "stopped"
        assert server.host != SOURCE


def test_inspection_foresees_a_refusal_and_finds_a_root_volume(side):
    nova = side.nova
    assert not nova.has_servers(SOURCE)
    assert status_of(nova.has_servers, "nowhere") == 404
    vtpm, volume = side.boot_with_vtpm_and_root_volume()
    assert nova.has_servers(SOURCE)
    listed = nova.servers(SOURCE)
    assert not any(each.refusal or each.boots_from_volume for each in listed)
    found = {each.id: nova.inspect(each) for each in listed}
    assert "vTPM" in found[vtpm].refusal
    assert not found[vtpm].boots_from_volume
    assert (found[volume].boots_from_volume, found[volume].refusal) == (
        True,
        "",
    )
    # The refusal comes before Nova asks whether the host is down.
    with pytest.raises(NovaRefused, match="vTPM") as raised:
        nova.evacuate(vtpm)
    assert raised.value.status == 400
    assert nova.last_evacuation(vtpm, SOURCE) is None
    assert side.action_names(vtpm) == []


@pytest.mark.slow
def test_a_down_cell_is_left_out_of_listings_and_stops_no_other(side):
    nova = side.nova
    far = side.add_far_host()
    [near_id], [far_id] = side.boot(1), side.boot(1, far)
    far_service = side.service(far)
    assert nova.ironic_hosts() == set()
    side.fence()
    assert status_of(nova.evacuate, near_id, far) is None
    assert nova.last_evacuation(near_id, SOURCE) is None
    side.stop_cell()

    assert far not in {each.host for each in nova.services()}
    assert nova.servers(far) == []
    assert nova.last_evacuation(far_id, far) is None
    assert status_of(nova.has_servers, far) is None
    assert status_of(nova.server, far_id) is None
    assert status_of(nova.actions, far_id) is None
    assert status_of(nova.force_down, far_service) is None
    assert status_of(nova.ironic_hosts) is None
    assert nova.aggregates() == {}

    assert nova.has_servers(SOURCE)
    assert [nova.inspect(each).id for each in nova.servers(SOURCE)] == [
        near_id
    ]
    service = side.service()
    nova.force_down(service, False)
    nova.force_down(service)
    nova.disable(service, "why")
    assert side.evacuate(near_id)[0] == "done"
    assert not nova.has_servers(SOURCE)
    nova.enable(service)
    assert status_of(nova.force_down, service, False) == 400

    side.start_cell()
    assert [each.id for each in nova.servers(far)] == [far_id]


def test_wrong_credentials_are_named_as_the_cause(rig):
    wrong = {"nova": {"password": "wrong"}}
    nova = Nova(nova_conf.read(load_config(rig.directory, *rig.layers, wrong)))
    with pytest.raises(NovaError, match="refuses the credentials"):
        nova.services()


def test_placement_offers_each_host_and_tells_what_it_has_free(side):
    shape = Shape((("MEMORY_MB", 1),))
    before = side.nova.supply([shape])
    [server_id] = side.boot_in_groups(1)
    after = side.nova.supply([shape])
    assert after.candidates[shape] == {f"compute-{n}" for n in range(1, 5)}
    taken = {
        h: before.free[h]["MEMORY_MB"] - x["MEMORY_MB"]
        for h, x in after.free.items()
    }
    assert [host for host in taken if taken[host]] == [SOURCE]
    assert side.nova.hard_groups()[server_id].policy == "anti-affinity"
    side.nova.hard_reboot(server_id)
    last = side.nova.actions(server_id)[0]
    assert (last.name, last.by_user) == ("reboot", True)
    wait_until(lambda: not side.nova.server(server_id).task_state)
