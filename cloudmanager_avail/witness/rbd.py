"""The rbd witness: a QEMU that lives answers on the header of its disk."""

import logging
import time
from collections import deque
from collections.abc import Sequence
from concurrent import futures
from pathlib import Path
from typing import Self

from oslo_config import cfg

from cloudmanager_avail.common.background import EXECUTOR
from cloudmanager_avail.conf import ceph
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.storage.ceph import client_name
from cloudmanager_avail.witness.base import Answer, Guest, Witness
from cloudmanager_avail.witness.rbd_image import (
    MOST_REMEMBERED,
    Image,
    Images,
    Seen,
    State,
)

LOG = logging.getLogger(__name__)
#: For each call of `ask`. A VM has at most two requests in flight.
GUESTS_AT_ONCE = 64
# After this many time-outs, the VMs that still wait are left out.
_TURNS = 4
_WARN_EVERY = 600


class Rbd(Witness):
    SEES_GUESTS = True
    name = "rbd"

    def __init__(
        self,
        timeout: float,
        ceph_conf: Path,
        user: str,
        vms_pool: Sequence[str],
        volume_pools: Sequence[str],
    ) -> None:
        pools = dict.fromkeys([*vms_pool, *volume_pools])
        self._vms_pool, self._volume_pools = vms_pool, volume_pools
        self._images = Images(ceph_conf, user, pools, timeout)
        self._asking_time = _TURNS * self._images.timeout
        self.deadline = self._asking_time + self._images.failure_time + 1
        self.needs = (
            f"a way to Ceph from the host, and from {client_name(user)} to "
            f"the VMs' disks in {' and '.join(pools)}"
        )
        #: The image on which each VM answered last.
        self._known: dict[str, Image] = {}
        self._warn_at = 0.0

    @classmethod
    def configured(
        cls, conf: cfg.ConfigOpts, timeout: float
    ) -> Sequence[Self]:
        values = ceph.read(conf)
        if values["user"] is None:
            raise ConfigError("[ceph] user: must be set for the rbd witness")
        names = ("ceph_conf", "user", "vms_pool", "volume_pools")
        return [cls(timeout, **{name: values[name] for name in names})]

    def ask(self, host: str, guests: Sequence[Guest]) -> Answer:
        """Raise Error only if Ceph's failure leaves nothing to tell."""
        if len(self._known) > MOST_REMEMBERED:
            self._known.clear()
        seen, failures = self._ask_all(guests)

        def ids(state: State) -> set[str]:
            return {key for key, each in seen.items() if each.state is state}

        answer = Answer(
            running={
                key: f"client.{seen[key].holder}" for key in ids(State.RUNNING)
            },
            silent=ids(State.SILENT),
            stopped=ids(State.CLOSED),
        )
        if failures:
            if not (answer.running or answer.silent or answer.stopped):
                raise Error(failures[0])
            if (now := time.monotonic()) >= self._warn_at:
                self._warn_at = now + _WARN_EVERY
                LOG.warning("Some disks cannot be asked: %s", failures[0])
        return answer

    def _ask_all(
        self, guests: Sequence[Guest]
    ) -> tuple[dict[str, Seen], list[str]]:
        waiting, ends = deque(guests), time.monotonic() + self._asking_time
        seen: dict[str, Seen] = {}
        failures: list[str] = []

        def work() -> None:
            while time.monotonic() < ends:
                try:
                    guest = waiting.popleft()
                except IndexError:
                    return
                try:
                    seen[guest.id] = self._ask_guest(guest, ends, failures)
                except Error as error:
                    failures.append(str(error))

        workers = [
            EXECUTOR.submit(work) for _ in range(GUESTS_AT_ONCE) if waiting
        ]
        left = ends + self._images.failure_time - time.monotonic()
        done, stuck = futures.wait(workers, left)
        for each in done:
            each.result()
        if stuck:
            failures.append("Ceph gave no answer in time")
        return dict(seen), list(failures)

    def _ask_guest(
        self, guest: Guest, ends: float, failures: list[str]
    ) -> Seen:
        places = [(pool, f"{guest.id}_disk") for pool in self._vms_pool] + [
            (pool, f"volume-{volume}")
            for volume in sorted(guest.volumes)
            for pool in self._volume_pools
        ]
        known, earlier = self._known.get(guest.id), None
        if known and (known.pool, known.name) in places:
            earlier = self._images.ask(known)
            if earlier.state is State.RUNNING:
                return earlier
            # It counts below, if the name still leads to the same image.
        self._known.pop(guest.id, None)
        states = set()
        for place in places:
            if time.monotonic() > ends:
                return Seen(State.UNCLEAR)
            try:
                image = self._images.find(*place)
            except Error as error:
                failures.append(str(error))
                continue
            if image is None:
                continue
            seen = (image == known and earlier) or self._images.ask(image)
            if seen.state is State.RUNNING:
                self._known[guest.id] = image
            if seen.state in (State.RUNNING, State.SILENT):
                return seen
            states.add(seen.state)
        # Only now: a QEMU leaves its dead forerunner's lock on each disk that
        # it has not yet written to.
        if State.HOLDER_SILENT in states:
            return Seen(State.SILENT)
        return Seen(states.pop() if len(states) == 1 else State.UNCLEAR)
