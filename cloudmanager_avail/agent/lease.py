"""When the gate opens, and the watchdog is started, fed and released.

Nothing here does I/O or reads a clock. The caller reports each write, one at
a time on each storage, and about once a second carries out `step`.
"""

import dataclasses
import enum
import math
from dataclasses import dataclass

from cloudmanager_avail.model.lease import Arming

#: A write that was given up may still land until its storage has answered
#: again for this long, or for a whole lease if that is shorter.
LATE_WRITES = 30


class Step(enum.Enum):
    WAIT = enum.auto()
    #: Let VMs start, then call `gate_opened`.
    OPEN_GATE = enum.auto()
    #: Open the device and set its time-out, then call `started`.
    START = enum.auto()
    #: Open the device that an earlier run left running, then call `adopted`.
    ADOPT = enum.auto()
    FEED = enum.auto()
    #: Stop the device, then call `released`.
    RELEASE = enum.auto()


@dataclass(frozen=True, slots=True)
class Write:
    storage: str
    began: float
    #: What its record must say.
    arming: Arming | None


@dataclass
class _Storage:
    #: When the last write that succeeded began.
    began: float = -math.inf
    #: Since when it has answered, after the last write that was given up. An
    #: earlier run may have given one up.
    answers_since: float = math.inf
    #: Its record says "not armed", and no late write can undo that.
    disarmed: bool = False


class Lease:
    """One run of the agent."""

    def __init__(
        self,
        wanted: Arming | None,
        gate_open: bool = False,
        inherited: Arming | None = None,
    ) -> None:
        """`wanted` is the configuration, with the time-out to ask for.

        `inherited` is the `promise` that an earlier run left behind: in this
        boot if the gate is open, and otherwise in an earlier boot.
        """
        self._wanted = wanted
        self._gate_open = gate_open
        #: What the storages may say of this host. It must outlive the agent.
        self.promise = inherited
        #: What records say now.
        self.arming: Arming | None = None
        self._held = False
        self.stopping = False
        self._storages: dict[str, _Storage] = {}
        self._heard_since = math.inf

    @property
    def may_exit(self) -> bool:
        """Whether the host outlives an exit of the agent."""
        return not (self._gate_open and self.promise)

    def begin(self, storage: str, now: float) -> Write:
        state = self._storages.setdefault(storage, _Storage())
        if self.arming:
            state.disarmed = False
        return Write(storage, now, self.arming)

    def succeeded(self, write: Write, now: float) -> None:
        terms = self._terms
        if terms is None:
            return
        if write.storage in terms.storages and not self._valid(terms, now):
            self._heard_since = now
        state = self._storages[write.storage]
        state.began = write.began
        state.answers_since = min(state.answers_since, now)
        answered = write.began - state.answers_since
        if not write.arming and answered >= min(LATE_WRITES, terms.lease):
            state.disarmed = True

    def failed(self, write: Write) -> None:
        self._storages[write.storage].answers_since = math.inf

    def stop(self) -> None:
        """Disarm. Go on writing and stepping until `may_exit`."""
        self.stopping = True
        self.arming = None

    def step(self, now: float) -> Step:
        terms = self._terms
        if terms is None:
            return Step.WAIT
        # A proof needs an armed record on each storage, so one will do.
        disarmed = any(each.disarmed for each in self._named(terms))
        if self._held and not self.arming and disarmed:
            return Step.RELEASE
        if not self._valid(terms, now):
            return Step.WAIT
        if not self._gate_open:
            heard = self._last_began(terms) - self._heard_since
            return Step.OPEN_GATE if heard >= terms.gate else Step.WAIT
        if self.promise:
            return Step.FEED if self._held else Step.ADOPT
        # Only what can be taken back at once is promised.
        return Step.START if disarmed and not self.stopping else Step.WAIT

    def gate_opened(self) -> None:
        if not self._gate_open:
            self._gate_open, self.promise = True, None

    def started(self, timeout: float) -> None:
        """`timeout` is what the device reported back."""
        assert self._wanted
        self._held = True
        self.promise = dataclasses.replace(self._wanted, timeout=timeout)
        if not self.stopping:
            self.arming = self.promise

    def adopted(self) -> None:
        """It is fed on the old terms, released, and started on the new."""
        self._held = True

    def released(self) -> None:
        self._held, self.promise = False, None

    @property
    def _terms(self) -> Arming | None:
        return self.promise or self._wanted

    def _named(self, terms: Arming) -> list[_Storage]:
        return [s for n, s in self._storages.items() if n in terms.storages]

    def _last_began(self, terms: Arming) -> float:
        return max((s.began for s in self._named(terms)), default=-math.inf)

    def _valid(self, terms: Arming, now: float) -> bool:
        return now - self._last_began(terms) < terms.feeds_for
