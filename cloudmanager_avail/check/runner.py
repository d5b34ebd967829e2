"""Running the configured check driver, whatever it does."""

import asyncio
import contextlib
import dataclasses
import logging
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence, Set
from fractions import Fraction
from math import inf
from typing import TypeVar

from oslo_config import cfg

from cloudmanager_avail.check.base import CheckDriver, Guest, Suspect
from cloudmanager_avail.check.pool import told
from cloudmanager_avail.check.vigil import Vigil
from cloudmanager_avail.common import background, drivers
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.conf import check
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.model.hearing import Hearing, Impairment
from cloudmanager_avail.model.move import NO_SIGHT, Sight
from cloudmanager_avail.model.shown import Shown
from cloudmanager_avail.model.verdict import PENDING, Kind, Reason, Verdict

LOG = logging.getLogger(__name__)
T = TypeVar("T")
#: How often the controller asks the driver.
TICK = 0.1
_WAITERS_TICK = 0.02
# Two agents that write almost in step show only to a fast and patient reader.
_WRITES_WATCHED = 2.5
# Many hosts take turns in a survey, so that it leaves the processor to others.
_SURVEYED_AT_ONCE = 200
_REREADS_A_SECOND = 500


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
            f"{option}: cannot start {name}: {told(error)}"
        ) from None
    return driver


class Unchecked(CheckDriver):
    """Stands in while the check is disabled."""

    def check(
        self, suspects: Sequence[Suspect], up: Set[str], now: float
    ) -> Mapping[str, Verdict]:
        lost = Verdict(Kind.LOST, Reason.UNCHECKED, "the check is disabled")
        return {suspect.host: lost for suspect in suspects}


class Checker:
    """Gives each suspect a verdict. A driver's failure is `unknown`."""

    def __init__(self, driver: CheckDriver, timeout: float) -> None:
        self.driver = driver
        #: How long the driver may take for any answer.
        self.timeout = timeout
        self.verdicts: dict[str, Verdict] = {}
        self._fault = Fault(LOG, "The check driver")
        self._pending_since: dict[str, float] = {}
        self._vigil = Vigil()
        self._asked_anew: dict[str, float] = {}

    def check(
        self, suspects: Sequence[Suspect], up: Set[str], now: float
    ) -> dict[str, Verdict]:
        if self._asked_anew:
            suspects = self._restarted(suspects)
        try:
            answers = self.driver.check(suspects, up, now)
            verdicts = {s.host: answers.get(s.host, PENDING) for s in suspects}
            if not all(isinstance(v.kind, Kind) for v in verdicts.values()):
                raise Error("a verdict's kind must be a Kind")
            self._fault.end()
        except Exception as error:
            self._fault.start(told(error))
            text = f"the check driver failed: {told(error)}"
            failed = Verdict(Kind.UNKNOWN, Reason.DRIVER_ERROR, text)
            verdicts = {suspect.host: failed for suspect in suspects}
        self.verdicts = verdicts | self._overdue(verdicts, now)
        return self.verdicts

    def fallen_silent(self) -> Mapping[str, float]:
        return self._ask({}, self.driver.fallen_silent)

    def impaired(self, now: float) -> Mapping[str, Impairment]:
        return self._ask({}, self.driver.impaired, now)

    def heard(self, host: str, now: float) -> Sequence[Hearing]:
        return self._ask((), self.driver.heard, host, now)

    def look(self, host: str, since: float) -> None:
        self._ask(None, self.driver.look, host, since)

    def sight(self, guest: Guest, host: str) -> Sight:
        asked = guest, host, background.now()
        return self._ask(NO_SIGHT, self.driver.sight, *asked)

    def take_shown(self) -> Mapping[str, Shown]:
        return self._ask({}, self.driver.take_shown)

    def take_guests(
        self, host: str, guests: Sequence[Guest], asked_at: float
    ) -> None:
        self._ask(None, self.driver.take_guests, host, guests, asked_at)

    def _ask(self, failed: T, method: Callable[..., T], *given: object) -> T:
        try:
            return method(*given)
        except Exception as error:
            self._fault.start(told(error))
            return failed

    async def look_again(self, host: str) -> bool:
        """Return whether its verdict now rests on a look after this call."""
        since, driver = background.now(), self.driver

        def has_looked() -> bool | None:
            driver.look(host, since)
            return driver.has_looked(host, since) or None

        with contextlib.suppress(NotImplementedError):
            return bool(await self._poll(has_looked))
        return (await self._new_verdict(host)).kind is not Kind.PENDING

    async def hears(self, host: str, again: bool) -> bool | None:
        """Return whether it gives signs of life after this call, if known.

        `again` spares a new verdict, which can take minutes.
        """
        since, driver = background.now(), self.driver

        def writes() -> bool | None:
            driver.look(host, since)
            return driver.writes_after(host, since)

        with contextlib.suppress(NotImplementedError):
            return await self._poll(writes)
        verdict = await (self.verdict if again else self._new_verdict)(host)
        if verdict.kind not in (Kind.ALIVE, Kind.LOST):
            return None
        return (
            verdict.kind is Kind.ALIVE or verdict.reason == Reason.BELOW_RATE
        )

    async def _new_verdict(self, host: str) -> Verdict:
        self._asked_anew[host] = background.now()
        self._pending_since.pop(host, None)
        self.verdicts[host] = PENDING
        return await self.verdict(host)

    async def verdict(self, host: str) -> Verdict:
        """Wait until it is no longer pending."""

        def given() -> Verdict | None:
            verdict = self.verdicts.get(host, PENDING)
            return None if verdict.kind is Kind.PENDING else verdict

        return await self._poll(given) or PENDING

    async def _poll(self, question: Callable[[], T | None]) -> T | None:
        deadline = background.now() + self.timeout
        try:
            while (answer := question()) is None:
                if background.now() > deadline:
                    break
                await asyncio.sleep(_WAITERS_TICK)
        except NotImplementedError:
            raise
        except Exception as error:
            self._fault.start(told(error))
            return None
        return answer

    def _restarted(self, suspects: Sequence[Suspect]) -> list[Suspect]:
        asked = self._asked_anew
        self._asked_anew = {
            each.host: asked[each.host]
            for each in suspects
            if asked.get(each.host, -inf) >= each.since
        }
        return [
            dataclasses.replace(s, since=self._asked_anew.get(s.host, s.since))
            for s in suspects
        ]

    def _overdue(
        self, verdicts: Mapping[str, Verdict], now: float
    ) -> dict[str, Verdict]:
        self._vigil.tick(now)
        self._pending_since = {
            host: self._pending_since.get(host, now)
            for host, verdict in verdicts.items()
            if verdict.kind is Kind.PENDING
        }
        text = f"the check driver gave no verdict in {self.timeout:g} s"
        return {
            host: Verdict(Kind.UNKNOWN, Reason.NO_ANSWER, text)
            for host, since in self._pending_since.items()
            if self._vigil.since(since, now) > self.timeout
        }


def check_host(
    driver: CheckDriver,
    host: str,
    expected: Set[str] | None = None,
    up: Set[str] = frozenset(),
    timeout: float = 3600,
    guests: Callable[[str], Sequence[Guest] | None] | None = None,
    instance_rate: Fraction | None = None,
) -> Verdict:
    """Block until the driver decides, taking now as the transition.

    After `timeout` seconds the verdict is `unknown`. `guests` gives the VMs
    that a host should run, or None if that is not known. A witness that asks
    about VMs needs them, for this host and for some others.
    """
    checker = Checker(driver, timeout)
    suspect = Suspect(host, time.monotonic(), expected, False, instance_rate)
    others = frozenset(up) - {host}
    while True:
        verdict = checker.check([suspect], others, time.monotonic())[host]
        if verdict.kind is not Kind.PENDING:
            return verdict
        asked_at = time.monotonic()
        if wanted := driver.wants_listed(asked_at):
            found = guests(wanted) if guests else None
            if found is None and wanted == host:
                found = [Guest(each) for each in expected or ()]
            if found is not None:
                driver.take_guests(wanted, found, asked_at)
        time.sleep(_WAITERS_TICK)


def survey(
    driver: CheckDriver,
    guests: Mapping[str, Sequence[Guest]],
    thorough: bool = False,
    timeout: float = 3600,
) -> dict[str, Sequence[Hearing]]:
    """Block until it is known who hears each host, and return that by host.

    `guests` are the VMs that each host should run. `thorough` watches each
    record for long enough to see a second writer.
    """
    began, hosts = time.monotonic(), frozenset(guests)
    for host, listed in guests.items():
        # Nothing is decided here, so whichever process answers will do.
        driver.take_guests(host, listed, inf)
    found: dict[str, Sequence[Hearing]] = dict.fromkeys(guests, ())
    waiting, now = deque(guests), began
    while waiting and (now := time.monotonic()) < began + timeout:
        driver.check((), hosts, now)
        turn = len(waiting) / _REREADS_A_SECOND
        for _ in range(min(len(waiting), _SURVEYED_AT_ONCE)):
            host = waiting.popleft()
            # A later question may be about only one of its VMs.
            first = {
                h.witness: h for h in found[host] if h.hears and not h.storage
            }
            found[host] = own = [
                first.get(h.witness, h) for h in driver.heard(host, now)
            ]
            watched = now - began if thorough else inf
            if pauses := [
                # Its next write decides, so that must not wait for its turn.
                turn if each.hears else min(turn, each.interval)
                for each in own
                if not _is_enough(each, watched)
            ]:
                driver.look(host, now - min(pauses))
                waiting.append(host)
        time.sleep(_WAITERS_TICK)
    # The first host to be heard had no other beside it then.
    for host, hearings in found.items():
        for early, late in zip(
            hearings, driver.heard(host, now), strict=False
        ):
            early.could_condemn = late.could_condemn
    return found


def _is_enough(hearing: Hearing, watched: float) -> bool:
    if hearing.hears:
        return watched >= _WRITES_WATCHED * hearing.interval
    return hearing.hears is False
