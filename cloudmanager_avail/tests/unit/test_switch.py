"""What a switch sends, and what it takes as proof, in virtual time."""

from dataclasses import dataclass, field

import pytest

from cloudmanager_avail.errors import NotLeader, PowerError
from cloudmanager_avail.model.flags import HostFlags
from cloudmanager_avail.power.base import PowerDriver
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.power.switch import Switch
from cloudmanager_avail.simulator.clock import VirtualLoop
from cloudmanager_avail.tests.helpers import load_config


@dataclass
class Model:
    off: bool = False
    refusals: int = 0
    commands: list = field(default_factory=list)
    closed: int = 0


class Bench:
    """One host, on the devices a and b."""

    def __init__(self, directory, loop):
        self.loop = loop
        self.a, self.b = Model(), Model()
        bench = self

        class Driver(PowerDriver):
            @property
            def model(self):
                return getattr(bench, self.target.address)

            def is_off(self, timeout):
                return self.model.off

            def switch(self, on, timeout):
                self.model.commands.append("on" if on else "off")
                if self.model.refusals:
                    self.model.refusals -= 1
                    raise PowerError("not now")
                self.model.off = not on

            def close(self):
                self.model.closed += 1

        sections = {f"power:{name}": {"address": name} for name in "ab"}
        self.devices = Devices(load_config(directory, sections), Driver)

    def turn(self, on, permit=lambda: None, distrusted=None, **more):
        given = [HostFlags(devices={"c1": distrusted})] if distrusted else []
        self.switch = Switch(self.devices, "c1", ["c1"], *given)
        work = self.switch.turn(on, permit, **more)
        return self.loop.run_until_complete(work)


@pytest.fixture
def bench(tmp_path, stack):
    stack.callback((loop := VirtualLoop()).close)
    return Bench(tmp_path, loop)


def test_an_off_is_sent_to_a_device_that_reads_off(bench):
    bench.a.off = True
    assert bench.turn(False) == "a"
    assert (bench.a.commands, bench.b.commands) == (["off"], [])
    # No reading can show when it took effect, so it is given time.
    assert bench.loop.time() >= 5


def test_an_on_is_not_sent_to_a_device_that_reads_on(bench):
    assert (bench.turn(True), bench.a.commands) == ("a", [])


def test_a_refused_off_is_sent_again(bench):
    bench.a.refusals = 1
    assert (bench.turn(False), bench.a.commands) == ("a", ["off", "off"])


def test_a_device_may_refuse_to_switch_off_what_is_off(bench):
    bench.a.off, bench.a.refusals = True, 99
    assert (bench.turn(False), bench.a.commands) == ("a", ["off", "off"])


def test_a_device_that_keeps_refusing_gives_way_and_is_closed(bench):
    bench.a.refusals = 99
    assert bench.turn(False) == "b"
    assert bench.switch.failures == ["a: not now"]
    assert (bench.a.closed, bench.b.closed) == (1, 1)


def test_a_refused_on_is_sent_until_it_is_taken(bench):
    bench.a.off, bench.a.refusals = True, 10
    assert (bench.turn(True), bench.a.commands) == ("a", ["on"] * 11)


def test_a_refused_on_is_given_up_within_the_timeout(bench):
    bench.a.off, bench.a.refusals = True, 999
    assert bench.turn(True) == "b"
    assert 50 < bench.loop.time() <= 60


def test_each_repeated_command_needs_its_own_permit(bench):
    def permit():
        if bench.a.commands:
            raise NotLeader

    bench.a.refusals = 1
    with pytest.raises(NotLeader):
        bench.turn(False, permit)
    assert (bench.a.commands, bench.b.commands) == (["off"], [])


def test_a_distrusted_device_that_reads_off_proves_nothing(bench):
    bench.a.off = True
    assert bench.turn(False, distrusted=["a"]) == "b"
    assert "read off while the host was up" in bench.switch.failures[0]


def test_a_distrusted_device_that_reads_on_can_confirm(bench):
    assert bench.turn(False, distrusted=["a"]) == "a"


def test_a_device_can_be_put_last(bench):
    assert (bench.turn(False, last=["a"]), bench.a.commands) == ("b", [])
    bench.b = Model(refusals=99)
    assert bench.turn(False, last=["a"]) == "a"


def test_one_device_can_be_read_alone(bench):
    bench.b.off = True
    read, run = (
        Switch(bench.devices, "c1", []).read,
        bench.loop.run_until_complete,
    )
    assert (run(read()), run(read(only="b"))) == (("a", False), ("b", True))
