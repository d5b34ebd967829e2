"""Running the configured check driver, whatever it does."""

import logging
import time
from collections.abc import Mapping, Sequence, Set

from oslo_config import cfg

from cloudmanager_avail import drivers
from cloudmanager_avail.check.base import (
    PENDING,
    CheckDriver,
    Kind,
    Reason,
    Suspect,
    Verdict,
)
from cloudmanager_avail.conf import check
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.log import Fault
from cloudmanager_avail.text import one_line

LOG = logging.getLogger(__name__)
_TICK = 0.02


def load_driver(conf: cfg.ConfigOpts) -> CheckDriver:
    """Return the configured driver, whatever `enabled` says."""
    option = f"[{check.GROUP}] driver"
    name = check.read(conf).driver
    driver_class = drivers.load(drivers.CHECK, name, option)
    try:
        driver: CheckDriver = driver_class(conf)
    except Error:
        raise
    except Exception as error:
        raise ConfigError(
            f"{option}: cannot start {name}: {one_line(error)}"
        ) from error
    return driver


class Unchecked(CheckDriver):
    """Stands in while the check is disabled."""

    def check(
        self, suspects: Sequence[Suspect], up: Set[str], now: float
    ) -> Mapping[str, Verdict]:
        lost = Verdict(Kind.LOST, Reason.UNCHECKED, "the check is disabled")
        return {suspect.host: lost for suspect in suspects}


class Checker:
    """Gives each suspect a verdict; a driver's error is `unknown`."""

    def __init__(self, driver: CheckDriver) -> None:
        self.driver = driver
        self._fault = Fault(LOG, "The check driver")

    def check(
        self, suspects: Sequence[Suspect], up: Set[str], now: float
    ) -> dict[str, Verdict]:
        try:
            answers = self.driver.check(suspects, up, now)
            verdicts = {s.host: answers.get(s.host, PENDING) for s in suspects}
            if not all(isinstance(v.kind, Kind) for v in verdicts.values()):
                raise TypeError("a verdict's kind must be a Kind")
        except Exception as error:
            self._fault.start(error, traceback=True)
            failed = Verdict(
                Kind.UNKNOWN,
                Reason.DRIVER_ERROR,
                f"the check driver failed: {one_line(error)}",
            )
            return {suspect.host: failed for suspect in suspects}
        self._fault.end()
        return verdicts


def check_host(
    driver: CheckDriver,
    host: str,
    expected: Set[str] | None = None,
    up: Set[str] = frozenset(),
) -> Verdict:
    """Block until the driver decides, taking now as the transition."""
    checker = Checker(driver)
    suspects = [Suspect(host, time.monotonic(), expected)]
    others = frozenset(up) - {host}
    while True:
        verdict = checker.check(suspects, others, time.monotonic())[host]
        if verdict.kind is not Kind.PENDING:
            return verdict
        time.sleep(_TICK)
