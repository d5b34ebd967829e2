"""The rbd witness on a real Ceph with real QEMUs, and the manual's key."""

import asyncio
import contextlib
import dataclasses
import os
import signal
import threading
import time

import pytest

from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.cloud import Guest
from cloudmanager_avail.tests.helpers import wait_until
from cloudmanager_avail.tests.labs import rbd_rig
from cloudmanager_avail.tests.labs.rbd_rig import Rig, disk, new_guest
from cloudmanager_avail.tests.labs.test_ceph import down, paused, without_osd
from cloudmanager_avail.witness.base import Answer
from cloudmanager_avail.witness.librados import Notifier
from cloudmanager_avail.witness.rbd import GUESTS_AT_ONCE, SETTLING_TIME

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with rbd_rig.cluster_in(tmp_path_factory.mktemp("rbd"), 26460) as made:
        yield made


@pytest.fixture
def rig(cluster, tmp_path, stack):
    return Rig(cluster, tmp_path, stack)


@pytest.fixture
def witness(rig):
    return rig.witness()


@pytest.fixture
def vm():
    return new_guest()


def ask(witness, *guests, within=None):
    began = time.monotonic()
    try:
        return dataclasses.replace(witness.ask("c1", guests), stores={})
    finally:
        assert time.monotonic() - began < (within or witness.deadline)


def running(rig, vm, volume=None):
    return Answer(running={vm.id: rig.holder(disk(vm, volume))})


def silent(*guests):
    return Answer(silent={each.id for each in guests})


@contextlib.contextmanager
def frozen_osd(cluster):
    cluster.daemons.send("osd", signal.SIGSTOP)
    try:
        yield
    finally:
        cluster.daemons.send("osd", signal.SIGCONT)


def test_a_qemu_is_followed_through_its_life(rig, vm):
    # Given 500 ms as they are, Ceph would wait for 30 s.
    witness, qemu = rig.witness(0.5), rig.boot(disk(vm))
    first = running(rig, vm)
    assert ask(witness, vm) == first
    qemu.freeze()
    assert ask(witness, vm, within=1.9) == silent(vm)
    qemu.thaw()
    qemu.wait_writing()
    assert ask(witness, vm, within=0.9) == first
    qemu.stop()
    assert ask(witness, vm) == Answer(stopped={vm.id})
    qemu = rig.start(disk(vm))
    assert ask(witness, vm) == running(rig, vm) != first
    qemu.kill()
    assert ask(witness, vm, within=1.9) == silent(vm)


def test_only_an_image_in_use_shows_where_a_disk_is(rig, witness, vm):
    def store(guest):
        return witness.ask("c1", [guest]).stores.get(guest.id)

    ours = f"pool vms of Ceph {rig.cluster.ceph('fsid')['fsid']}"
    own = dataclasses.replace(vm, own_disk=True)
    assert (store(vm), store(own)) == (None, f"not in {ours}")
    qemu = rig.boot(disk(vm))
    assert store(own) == ours
    qemu.stop()
    assert store(own) is None


def test_a_live_backup_does_not_answer_for_a_dead_qemu(rig, witness, vm):
    qemu = rig.boot(disk(vm))
    rig.open(disk(vm))
    assert ask(witness, vm) == running(rig, vm)
    qemu.kill()
    assert ask(witness, vm) == silent(vm)


@pytest.mark.parametrize("fate", ["kill", "freeze"])
def test_a_dead_backup_does_not_silence_a_live_qemu(rig, witness, vm, fate):
    rig.boot(disk(vm))
    getattr(rig.open(disk(vm)), fate)()
    assert len(rig.watchers(disk(vm))) == 2
    assert ask(witness, vm) == running(rig, vm)


def test_what_cannot_be_told_is_left_out(rig, witness):
    guests = _, unlocked, by_hand, read, lost = [new_guest() for _ in range(5)]
    rig.boot(disk(unlocked), features=1).kill()
    rig.create(disk(by_hand), features=1)
    with rig.image(disk(by_hand)) as image:
        image.lock_exclusive("maintenance")
    for each in (read, lost):
        rig.create(disk(each), b"x")
    rig.open(disk(read))
    rig.open(disk(lost)).kill()
    assert ask(witness, *guests) == Answer()


def test_the_volume_that_answers_counts(rig, witness):
    vm = new_guest(volumes=4)
    _elsewhere, closed, stale, root = (disk(vm, n) for n in range(4))
    rig.create(closed, b"x")
    rig.create(stale)
    # As after an evacuation: a dead QEMU still has the lock of an idle disk.
    rig.open(stale, job="write").kill()
    rig.boot(root).stop()
    qemu = rig.start(root, stale)
    assert ask(witness, vm) == running(rig, vm, 3)
    assert ask(witness, vm, within=0.9) == running(rig, vm, 3)
    qemu.kill()
    assert ask(witness, vm) == silent(vm)


def test_an_image_that_was_replaced_is_found_again(rig, witness, vm):
    name, call = "/".join(disk(vm)), rig.cluster.call
    qemu = rig.boot(disk(vm))
    assert ask(witness, vm).running
    qemu.stop()
    call("rbd", "mv", name, f"{name}.old")
    qemu = rig.boot(disk(vm))
    assert ask(witness, vm) == running(rig, vm)
    qemu.stop()
    call("rbd", "rm", name)
    assert ask(witness, vm) == Answer()


def test_asking_changes_nothing_and_the_key_can_do_no_more(rig, witness, vm):
    import rados

    qemu, place = rig.boot(disk(vm)), disk(vm)
    with rig.image(place, read_only=True) as image:
        header, data = f"rbd_header.{image.id()}", image.block_name_prefix()
    conf = str(rig.cluster.conf)
    with (
        rados.Rados(conffile=conf, rados_id="avail-witness") as client,
        client.open_ioctx("vms") as io,
    ):

        def state():
            io.stat(header)
            version = io.get_last_version()
            return version, rig.holder(place), rig.watchers(place)

        before = state()
        for _ in range(20):
            assert ask(witness, vm).running
        assert state() == before
        qemu.wait_writing()
        for forbidden in (
            lambda: io.read(f"{data}.{0:016x}"),
            lambda: io.set_xattr(header, "note", b"x"),
            lambda: io.lock_exclusive(header, "other", "cookie"),
            lambda: io.watch(header, print),
        ):
            with pytest.raises(rados.PermissionError):
                forbidden()


@slow
def test_a_slip_is_named_and_spoils_only_its_own_vms(rig, vm, caplog):
    cluster, other = rig.cluster, new_guest(volumes=1)
    rig.boot(disk(vm))
    rig.boot(disk(other, 0))
    both = running(rig, vm).running | running(rig, other, 0).running
    witness = rig.witness(volume_pools="gone, volumes")
    assert ask(witness, vm, other) == Answer(running=both)
    assert "Ceph has no pool gone" in caplog.text
    cluster.add_key("client.narrow", mon="allow r", osd="allow rx pool=vms")
    assert ask(rig.witness(user="narrow"), other, vm) == running(rig, vm)
    for changes, message in [
        ({"user": "narrow"}, "pool volumes: the capabilities of client.n"),
        ({"volume_pools": "gone"}, "Ceph has no pool gone"),
    ]:
        with pytest.raises(Error, match=message):
            ask(rig.witness(**changes), other)


def test_a_refused_key_is_not_silence(rig, vm):
    rig.cluster.add_key("client.gone", mon="allow r")
    rig.cluster.ceph("auth", "rm", "client.gone")
    with pytest.raises(Error, match=r"Ceph refuses the key of client\.gone"):
        ask(rig.witness(user="gone"), vm)


def test_many_vms_are_asked_at_once(rig, witness):
    guests, qemus = rig.crowd(50)
    assert len(ask(witness, *guests).running) == 50
    qemus.kill()

    def all_are_silent():
        # On a busy machine, the witness rightly finds Ceph too slow.
        with contextlib.suppress(Error):
            return ask(witness, *guests, within=2.5) == silent(*guests)

    wait_until(all_are_silent, 20)


@slow
def test_vms_for_which_no_time_is_left_are_left_out(rig, witness):
    one = new_guest(volumes=1)
    qemu = rig.boot(disk(one, 0))
    thousand = [Guest(str(number), one.volumes) for number in range(1000)]
    assert len(ask(witness, *thousand).running) > 4 * GUESTS_AT_ONCE
    qemu.kill()
    answer = ask(witness, *thousand)
    assert GUESTS_AT_ONCE < len(answer.silent) <= 4 * GUESTS_AT_ONCE
    assert answer == Answer(silent=answer.silent)


def test_a_frozen_osd_is_not_silence(rig, witness, vm):
    rig.boot(disk(vm))
    assert ask(witness, vm).running
    notifier = Notifier(rig.cluster.conf, "avail-witness", 1)
    asyncio.run(notifier.prepare("vms"))
    with frozen_osd(rig.cluster):
        with pytest.raises(Error, match="Ceph gave no answer within 2 s"):
            ask(witness, vm)
        with pytest.raises(Error, match="timed out"):
            asyncio.run(notifier.notify("vms", "rbd_header.any", b"", 1))
    assert ask(witness, vm).running


@pytest.mark.parametrize("stall", [0.8, 1.5])
def test_an_osd_that_stalls_on_the_answer_is_not_silence(
    rig, witness, vm, stall
):
    """The notify times out, and an answer may be waiting in the OSD."""
    qemu = rig.boot(disk(vm))
    assert ask(witness, vm).running
    qemu.freeze()

    def interfere():
        with frozen_osd(rig.cluster):
            time.sleep(stall)

    timer = threading.Timer(0.3, interfere)
    timer.start()
    with pytest.raises(Error, match="too slow"):
        ask(witness, vm)
    timer.join()


@slow
def test_a_dead_qemu_stays_silent_once_its_watch_has_lapsed(rig, witness, vm):
    frozen = new_guest()
    rig.boot(disk(vm)).kill()
    qemu = rig.boot(disk(frozen))
    before = running(rig, frozen)
    qemu.freeze()
    wait_until(lambda: not rig.watchers(disk(vm)) + rig.watchers(disk(frozen)))
    assert ask(witness, vm, frozen, within=0.9) == silent(vm, frozen)
    rig.open(disk(vm))
    assert ask(witness, vm) == silent(vm)
    qemu.thaw()
    wait_until(lambda: ask(witness, frozen) == before)


@contextlib.contextmanager
def sluggish(cluster):
    option = "osd_debug_inject_dispatch_delay"
    tell = "tell", "osd.0", "config", "set"
    cluster.ceph(*tell, f"{option}_duration", "0.3")
    cluster.ceph(*tell, f"{option}_probability", "1")
    yield
    cluster.ceph(*tell, f"{option}_probability", "0")


@slow
@pytest.mark.parametrize("trouble", [paused, without_osd, down, sluggish])
def test_trouble_in_ceph_is_never_silence_and_piles_up_nothing(
    rig, witness, vm, trouble
):
    def outcome():
        try:
            answer = ask(witness, vm)
        except Error as error:
            return str(error)
        assert not answer.silent
        return answer

    def used():
        return [len(os.listdir(f"/proc/self/{n}")) for n in ("task", "fd")]

    qemu = rig.boot(disk(vm))
    before = outcome()
    assert before.running
    usual = used()
    with trouble(rig.cluster):
        outcomes = [outcome() for _ in range(4)]
        for now, earlier in zip(used(), usual, strict=True):
            assert now < earlier + 30
    if trouble is not sluggish:
        assert isinstance(outcomes[-1], str)
    wait_until(lambda: outcome() == before)
    qemu.wait_writing()


@slow
def test_silence_counts_again_some_time_after_an_outage(rig, witness, vm):
    qemu = rig.boot(disk(vm))
    with frozen_osd(rig.cluster), pytest.raises(Error):
        ask(witness, vm)
    qemu.kill()
    with pytest.raises(Error, match="VMs may still reconnect"):
        ask(witness, vm)
    time.sleep(SETTLING_TIME)
    assert ask(witness, vm) == silent(vm)
