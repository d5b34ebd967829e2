"""The judge, on the real guest under plain QEMUs. It must be able to fail."""

import signal

import pytest

from cloudmanager_avail.tests.helpers import Daemon, wait_until
from cloudmanager_avail.tests.labs import guest_judge as judge
from cloudmanager_avail.tests.labs.guest_disks import in_file
from tools.minicompute import guest

pytestmark = pytest.mark.slow


class Machine:
    """One disk, on which any number of QEMUs can be started."""

    def __init__(self, directory, stack):
        self.disk, self.stack, self.qemus = directory / "disk", stack, []
        self.rebuild()

    def rebuild(self):
        self.disk.write_bytes(guest.image().ljust(guest.DISK_SIZE, b"\0"))

    def start(self):
        argv = [
            *("qemu-system-x86_64", "-nodefaults", "-accel", "tcg", "-m", 16),
            *("-display", "none", "-serial", "stdio", "-drive"),
            f"file={self.disk},format=raw,if=virtio,file.locking=off",
        ]
        console = self.disk.with_name(f"console-{len(self.qemus)}")
        self.qemus.append(self.stack.enter_context(Daemon(argv, console)))
        return self.qemus[-1]

    def run(self):
        qemu = self.start()
        qemu.wait_for_log("\n", times=3)
        return qemu

    def log(self):
        return judge.read_log(in_file(self.disk))

    def faults(self):
        witnessed = judge.synced("".join(qemu.log for qemu in self.qemus))
        return judge.faults(self.log(), witnessed)

    def put(self, place, data):
        with self.disk.open("r+b") as file:
            file.seek((guest.ALARM + place) * guest.SECTOR)
            file.write(data)


@pytest.fixture
def machine(tmp_path, stack):
    return Machine(tmp_path, stack)


def test_boots_that_take_turns_pass(machine):
    for _ in range(3):
        machine.run().kill()
    assert machine.faults() == {}
    runs = judge.boots(machine.log())
    assert len(runs) == 3
    for run, qemu in zip(runs, machine.qemus, strict=True):
        assert judge.synced(qemu.log)[0] == run[0][:2]


@pytest.mark.parametrize("first", ["running", "starting", "frozen"])
def test_two_qemus_on_one_disk_are_caught(machine, first):
    old = machine.start() if first == "starting" else machine.run()
    if first == "frozen":
        old.process.send_signal(signal.SIGSTOP)
        machine.run()
        old.process.send_signal(signal.SIGCONT)
    else:
        machine.start()
    wait_until(lambda: "two writers" in machine.faults())


def test_a_disk_rebuilt_from_the_image_is_caught(machine):
    machine.run().kill()
    machine.rebuild()
    machine.run().kill()
    assert machine.faults().keys() == {"lost"}


def test_the_loss_of_only_the_last_synced_record_is_caught(machine):
    old = machine.run()
    old.kill()
    _, last = judge.synced(old.log)[-1]
    machine.put(last, bytes(2 * guest.SECTOR))
    machine.run().kill()
    assert machine.faults().keys() == {"lost"}


def test_a_late_write_of_the_old_boot_is_caught_with_no_alarm(machine):
    machine.run().kill()
    machine.run().kill()
    place = judge.boots(machine.log())[1][1].number
    oldest = in_file(machine.disk)((guest.ALARM + 1) * guest.SECTOR, 20)
    machine.put(place, oldest)
    assert 0 not in machine.log()
    assert {"two writers", "not resumed", "gap"} <= machine.faults().keys()
