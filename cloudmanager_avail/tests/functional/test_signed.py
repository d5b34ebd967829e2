"""A real check, and records that the host's own agent did not just write."""

import itertools
import threading
import time

import pytest

from cloudmanager_avail.check.base import Kind, Suspect
from cloudmanager_avail.check.storage import StorageCheck
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.model.lease import Arming
from cloudmanager_avail.storage import files, key_files, signature
from cloudmanager_avail.storage.keys import new_master
from cloudmanager_avail.storage.record import encode
from cloudmanager_avail.storage.signature import Stamp
from cloudmanager_avail.tests.helpers import CHECK, record, wait_until

MASTER = new_master()
OWN = MASTER.derive("c1")
TOLERANCE = 5
# So short that a proof would follow within the test.
ARMED = {"boot": "b", "watchdog": Arming(0.5, 0.1, 90, ("nfs1",))}


def line(number, key=OWN, host="c1", storage="nfs1", age=0):
    data = encode(record(host, number, interval=0.1, **ARMED))
    at = time.time() - age
    stamp = Stamp(int(at * 1e6), int(at))
    return signature.sign(data, storage, stamp, [key]) if key else data


FORGERIES = {
    "unsigned": lambda n: line(n, key=None),
    "another host's key": lambda n: line(n, MASTER.derive("c2")),
    "another cloud's key": lambda n: line(n, new_master().derive("c1")),
    "from another storage": lambda n: line(n, storage="nfs2"),
}
HELD = FORGERIES | {"of long ago": lambda n: line(n, age=600)}


class Scene:
    """c2 always writes. c1's record is whatever `source` gives."""

    def __init__(self, path, root):
        self.source = lambda _number: None
        self.check = StorageCheck(load([f"--config-file={path}"]))
        self.ended = threading.Event()
        self._root, self._suspects = root, []

    def write(self):
        for number in itertools.count(1):
            own = line(number, MASTER.derive("c2"), "c2")
            files.write(self._root, "c2", own)
            if data := self.source(number):
                files.write(self._root, "c1", data)
            if self.ended.wait(0.1):
                return

    def verdict(self):
        now = time.monotonic()
        self._suspects = self._suspects or [Suspect("c1", now)]
        return self.check.check(self._suspects, {"c2"}, now)["c1"]

    def wait_for(self, kind):
        wait_until(lambda: self.verdict().kind is kind, 30, self.verdict)

    def is_proved(self):
        self.verdict()
        return self.check.lease("c1", 0.1, time.monotonic()).has_reset

    def assert_no_favour(self):
        self.wait_for(Kind.LOST)
        end = time.monotonic() + 2
        while time.monotonic() < end:
            assert self.verdict().kind is Kind.LOST
            assert not self.is_proved()
            time.sleep(0.05)


@pytest.fixture
def scene(config, root, tmp_path, stack, monkeypatch):
    monkeypatch.setattr(signature, "CLOCK_TOLERANCE", TOLERANCE)
    key_files.save(tmp_path / "key", [MASTER], replace=False)
    signing = {
        "master_key_file": tmp_path / "key",
        "required_hosts": "*",
    }
    made = Scene(
        config({"signing": signing, CHECK: {"patrol_interval": 0.2}}), root
    )
    (writer := threading.Thread(target=made.write)).start()
    stack.callback(writer.join)
    stack.callback(made.ended.set)
    return made


def test_its_own_records_keep_it_alive_and_then_prove_its_reset(scene):
    scene.source = line
    scene.wait_for(Kind.ALIVE)
    scene.source = lambda _number: None
    wait_until(scene.is_proved, 30)


@pytest.mark.parametrize("forge", FORGERIES.values(), ids=FORGERIES)
@pytest.mark.parametrize("was_heard", [False, True])
def test_a_forger_keeps_no_dead_host_alive(scene, forge, was_heard):
    if was_heard:
        scene.source = line
        scene.wait_for(Kind.ALIVE)
    scene.source = forge
    scene.assert_no_favour()


@pytest.mark.parametrize("skew", [-60, 60])
def test_a_host_with_a_wrong_clock_is_not_lost_while_it_writes(
    scene, skew, monkeypatch
):
    """Or somebody replays it in order, which shows no life either."""
    scene.source = lambda number: line(number, age=skew)

    def is_told():
        verdict = scene.verdict()
        # Until c2 is seen to write, it is unknown for that reason.
        return verdict.kind is Kind.UNKNOWN and "wrong time" in verdict.detail

    wait_until(is_told, 30, scene.verdict)
    monkeypatch.setattr(signature, "_STILL_AFTER", 1)
    scene.source = lambda _number: None
    scene.assert_no_favour()


def test_records_of_long_ago_keep_no_host_alive_that_was_heard(scene):
    scene.source = line
    scene.wait_for(Kind.ALIVE)
    scene.source = HELD["of long ago"]
    scene.assert_no_favour()


@pytest.mark.parametrize("forge", HELD.values(), ids=HELD)
def test_an_armed_record_that_is_held_in_place_proves_nothing(scene, forge):
    held = forge(1)
    scene.source = lambda _number: held
    scene.assert_no_favour()


def test_a_record_of_a_moment_ago_proves_nothing_either(scene):
    held, scene.source = line(1), line
    scene.wait_for(Kind.ALIVE)
    scene.source = lambda _number: held
    scene.assert_no_favour()
