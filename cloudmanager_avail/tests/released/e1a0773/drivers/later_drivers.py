"""A site's own drivers, which use each method that the manual shows."""

import sys
from fractions import Fraction
from pathlib import Path

from oslo_config import cfg

from cloudmanager_avail.agent.hypervisor import DomainState, Hypervisor
from cloudmanager_avail.check.base import (
    CheckDriver,
    Evidence,
    Kind,
    Readiness,
    Reason,
    Saw,
    StorageHealth,
    Testimony,
    Verdict,
    WitnessHealth,
)
from cloudmanager_avail.check.runner import check_host, load_driver
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.power.base import PowerDriver, Target
from cloudmanager_avail.storage.base import Problem, StorageDriver, Unreadable
from cloudmanager_avail.witness.base import Answer, Guest, Witness


def pulses(conf):
    """A host is alive while a file of its name is in this folder."""
    conf.register_opt(cfg.StrOpt("folder"), "pulse")
    return Path(conf.pulse.folder)


class PulseCheck(CheckDriver):
    def check(self, suspects, up, now):
        self._up = frozenset(up)
        return {each.host: self._verdict(each) for each in suspects}

    def has_looked(self, host, since):
        return True

    def writes_after(self, host, since):
        return (pulses(self.conf) / host).exists()

    def fallen_silent(self):
        return {}

    def wants_listed(self, now):
        return None

    def take_guests(self, host, guests, asked_at):
        self.guests = [each.id for each in guests]

    def readiness(self, now):
        return Readiness(
            unheard={},
            storages=[StorageHealth("pulse", True, 0, 0, 0)],
            heard=getattr(self, "_up", frozenset()),
            witnesses=[WitnessHealth("pulse", True, 1, 0)],
        )

    def reconfigure(self, conf):
        super().reconfigure(conf)

    def _verdict(self, suspect):
        if self.writes_after(suspect.host, suspect.since):
            return Verdict(Kind.ALIVE, Reason.RUNNING)
        return Verdict(
            Kind.LOST,
            Reason.SILENT,
            "no pulse",
            evidence=(Evidence(0, "pulse", "missing", "no file"),),
            witnesses=(Testimony("pulse", Saw.SILENT, "no file"),),
        )


class PulseWitness(Witness):
    SEES_GUESTS, AT_ONCE = True, 2
    name, needs = "pulse", "the folder of pulses"

    def __init__(self, folder, timeout):
        self._folder, self.deadline = folder, timeout + 5

    @classmethod
    def configured(cls, conf, timeout):
        return [cls(pulses(conf), timeout)]

    def covers(self, host):
        return True

    def ask(self, host, guests):
        ids = {guest.id for guest in guests}
        if (self._folder / host).exists():
            return Answer(host=True, running=dict.fromkeys(ids, host))
        return Answer(silent=ids, stopped=frozenset())


class Folder(StorageDriver):
    OPTS = (cfg.StrOpt("folder"),)
    READS_AT_ONCE, NO_ANSWER = 2, Problem.UNREACHABLE
    location = "a folder"
    how_to_read = how_to_write = "Create the folder."

    @classmethod
    def validate(cls, section):
        if not section.options["folder"]:
            raise ValueError("folder: must be set")

    def initialise(self):
        new = not self._file("marker").exists()
        self._file("marker").touch()
        return new

    def check_marker(self):
        if not self._file("marker").exists():
            raise Unreadable(Problem.UNMOUNTED, "no marker")

    def hosts(self):
        return [each.stem for each in self._file("").glob("*.record")]

    def read(self, host):
        self.check_marker()
        try:
            return self._file(f"{host}.record").read_bytes()
        except FileNotFoundError:
            raise Unreadable(Problem.MISSING, "no record") from None

    def write(self, host, data):
        self.check_marker()
        self._file("draft").write_bytes(data)
        self._file("draft").replace(self._file(f"{host}.record"))

    def why_unwritable(self, host):
        return None

    def complaints(self):
        return ""

    def _file(self, name):
        return Path(self.section.options["folder"], name.lower())


class Relay(PowerDriver):
    OPTS = (cfg.StrOpt("folder"), cfg.StrOpt("token", secret=True))

    def __init__(self, target: Target):
        super().__init__(target)
        self._file = Path(target.options["folder"], target.address)

    @classmethod
    def validate(cls, values):
        super().validate(values)

    @classmethod
    def validate_outlet(cls, values, address, plug):
        if plug:
            raise ValueError("plug: a relay has none")

    @classmethod
    def cautions_about(cls, values):
        return [("a relay is only a file", "Use a BMC.")]

    @classmethod
    def public_options(cls, values):
        return super().public_options(values)

    def outlet(self):
        return self._file

    def is_off(self, timeout):
        return self._file.read_text() == "off"

    def switch(self, on, timeout):
        self._file.write_text("on" if on else "off")

    def close(self):
        self._file.with_suffix(".closed").touch()


class Listed(Hypervisor):
    def domains(self):
        return {"vm": DomainState.RUNNING}


if __name__ == "__main__":
    conf = load(sys.argv[2:], "asker", cfg.ConfigOpts(), use_env=False)
    verdict = check_host(
        load_driver(conf),
        sys.argv[1],
        expected={"vm"},
        up=frozenset(),
        timeout=60,
        guests=lambda host: [Guest("vm")],
        instance_rate=Fraction(50),
    )
    print(verdict.kind, verdict.running, verdict.expected)
