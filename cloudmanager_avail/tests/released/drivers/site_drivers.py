"""A site's own drivers, on the public modules of the first release."""

import sys
from pathlib import Path

from oslo_config import cfg

from cloudmanager_avail.agent.hypervisor import DomainState, Hypervisor
from cloudmanager_avail.check.base import (
    PENDING,
    CheckDriver,
    Evidence,
    Kind,
    Readiness,
    Reason,
    StorageHealth,
    Verdict,
)
from cloudmanager_avail.check.runner import check_host, load_driver
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.errors import ConfigError, NovaRefused
from cloudmanager_avail.power.base import PowerDriver, PowerError


class PulseCheck(CheckDriver):
    """A host is alive while a file of its name exists."""

    def __init__(self, conf):
        super().__init__(conf)
        conf.register_opt(cfg.StrOpt("folder"), "pulse")
        if not conf.pulse.folder:
            raise ConfigError("[pulse] folder: must be set")

    def check(self, suspects, up, now):
        return {
            each.host: self._verdict(each.host)
            if now > each.since
            else PENDING
            for each in suspects
        }

    def readiness(self, now):
        return Readiness({}, [StorageHealth("pulse", True, 0, 0, 0)])

    def _verdict(self, host):
        if Path(self.conf.pulse.folder, host).exists():
            return Verdict(Kind.ALIVE, Reason.RUNNING)
        evidence = (Evidence(0, "pulse", "missing", "no file"),)
        return Verdict(Kind.LOST, "no_pulse", "silent", evidence=evidence)


class Relay(PowerDriver):
    OPTS = (cfg.StrOpt("folder"),)

    def is_off(self, timeout):
        try:
            return self._file().read_text() == "off"
        except OSError as error:
            raise PowerError(error.strerror) from None

    def switch(self, on, timeout):
        self._file().write_text("on" if on else "off")

    def _file(self):
        return Path(self.target.options["folder"], self.target.address)


class Listed(Hypervisor):
    def domains(self):
        return {"6695eb01-f6a4-8304-79aa-97f2502e193f": DomainState.RUNNING}


if __name__ == "__main__":
    driver = load_driver(load(sys.argv[2:]))
    print(check_host(driver, sys.argv[1], None, frozenset()).kind)
    print(NovaRefused("still takes a message"))
