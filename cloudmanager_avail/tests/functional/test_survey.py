"""Who hears each host, from the real driver over real files."""

import collections
import itertools
import threading
import types

import pytest

from cloudmanager_avail.check import runner
from cloudmanager_avail.check.base import CheckDriver, Hearing
from cloudmanager_avail.check.runner import survey
from cloudmanager_avail.check.storage import StorageCheck
from cloudmanager_avail.check.witness_patrol import witness_pool
from cloudmanager_avail.model.cloud import Guest
from cloudmanager_avail.storage import files
from cloudmanager_avail.tests.helpers import (
    CHECK,
    load_config,
    record,
    write_record,
)
from cloudmanager_avail.witness.base import Answer, Witness


class Disks(Witness):
    SEES_GUESTS = True
    name, needs, deadline = "disks", "the disks", 5
    configured = None

    def ask(self, host, guests):
        ids = {guest.id for guest in guests}
        running = dict.fromkeys(ids & {"a", "b"}, host)
        return Answer(False, running, ids & {"c"})


@pytest.fixture
def driver(tmp_path, stack):
    """c1 writes, c2 has stopped, and c3 writes under its long name."""
    files.initialise(tmp_path, "nfs")
    for host in ("c1", "c2", "c3.example.org"):
        write_record(tmp_path, record(host, interval=0.2))
    done = threading.Event()

    def write():
        for number in itertools.count(2):
            states = {"a": "running", "b": "crashed"}
            fresh = record("c1", number, interval=0.2, domains=states)
            write_record(tmp_path, fresh)
            if done.wait(0.02):
                return

    (writer := threading.Thread(target=write)).start()
    stack.callback(writer.join)
    stack.callback(done.set)
    conf = load_config(
        tmp_path, {"storage:nfs": {"controller_path": tmp_path}}
    )
    return StorageCheck(conf, witnesses=[(Disks(), witness_pool(Disks()))])


def test_a_survey_tells_what_each_witness_has_had(driver):
    guests = {"c1": "ab", "c2": "c", "c3": "", "c4": "d"}
    found = survey(driver, {h: list(map(Guest, g)) for h, g in guests.items()})
    assert {
        host: [(x.hears, x.problem, x.running) for x in hearings]
        for host, hearings in found.items()
    } == {
        "c1": [(True, "", 1), (True, "", 2)],
        "c2": [(False, "stopped", 0), (False, "silent", 0)],
        "c3": [(False, "missing", 0), (False, "no_guests", 0)],
        "c4": [(False, "missing", 0), (False, "cannot_tell", 0)],
    }


def test_a_host_with_only_local_disks_is_no_fault_of_the_witness(driver):
    survey(driver, {"c1": [Guest("d")], "c2": [Guest("c")]})
    health = driver.readiness(0).witnesses
    assert [(x.name, x.heard_hosts, x.silent_hosts) for x in health] == [
        ("record", 1, 1),
        ("disks", 0, 1),
    ]


def test_a_record_under_another_name_is_pointed_out(driver):
    (report,) = driver.examine({"c1", "C2", "c3"})
    assert (report.problem, report.strangers) == ("", {"c3": "c3.example.org"})


@pytest.mark.parametrize("others", [{}, {"c2": [Guest("c")]}])
def test_a_witness_that_hears_no_other_host_could_not_condemn(driver, others):
    found = survey(driver, {"c1": [Guest("a")], **others})["c1"]
    assert [each.could_condemn for each in found] == [not others] * 2


def test_crashes_are_told_only_where_they_are_to_be_restarted(
    driver, tmp_path
):
    survey(driver, {"c1": []})
    assert driver.crashed({"c1"}) == {}
    layers = {
        CHECK: {"enabled": True},
        "instance_tasks": {"restart_crashed": True},
    }
    driver.reconfigure(load_config(tmp_path, layers))
    assert list(driver.crashed({"c1"})) == ["b"]


def test_the_first_host_to_be_heard_is_judged_beside_the_last(
    driver, tmp_path
):
    late = threading.Timer(0.5, write_record, [tmp_path, record("c5", 2)])
    write_record(tmp_path, record("c5", 1))
    late.start()
    found = survey(driver, {"c1": [], "c5": []})
    assert [own[0].could_condemn for own in found.values()] == [True, True]


class Writers(CheckDriver):
    """Each host writes every 2 s. It is the survey's clock too."""

    def __init__(self):
        self.now, self.asked = 0, 0
        self.reads = collections.defaultdict(list)

    def sleep(self, seconds):
        self.now += seconds

    def check(self, suspects, up, now):
        return {}

    def look(self, host, since):
        if not self.reads[host] or self.reads[host][-1] < since:
            self.reads[host].append(self.now)

    def heard(self, host, now):
        self.asked += 1
        writes = {at // 2 for at in self.reads[host]}
        hears = len(writes) > 1 or None
        return [Hearing("record", "a", hears=hears, interval=2 * bool(writes))]


@pytest.mark.parametrize(
    ("hosts", "reads", "rounds"),
    [(3, range(240, 260), 260), (10_000, range(2, 3), 8)],
)
def test_few_hosts_are_read_often_and_many_take_turns(
    monkeypatch, hosts, reads, rounds
):
    driver = Writers()
    clock = types.SimpleNamespace(
        monotonic=lambda: driver.now, sleep=driver.sleep
    )
    monkeypatch.setattr(runner, "time", clock)
    found = survey(driver, dict.fromkeys(map(str, range(hosts)), ()), True)
    assert all(own[0].hears for own in found.values())
    assert all(len(each) in reads for each in driver.reads.values())
    assert driver.asked <= rounds * hosts
    assert 5 <= driver.now < 7
