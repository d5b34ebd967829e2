"""Making a scenario's events happen, each at its time or on its cue."""

import functools
import heapq
import itertools
import math
from collections.abc import Callable, Iterable

from cloudmanager_avail.simulator.happenings import ALL_FAULTS, HAPPENINGS
from cloudmanager_avail.simulator.scenario import Happening
from cloudmanager_avail.simulator.world import World

#: An event whose cue has not come in this many seconds does not happen.
CUE_WAIT = 200
# A controller has done all that it will do this long after the last event.
_LULL = 1200
Work = Callable[[], object]


class Agenda:
    """Its times count from the moment that it is made."""

    def __init__(
        self, world: World, events: Iterable[Happening], on_lull: Work
    ) -> None:
        """`on_lull` is called amid long faults that let recovery work."""
        self._on_lull = on_lull
        self._active: list[Happening] = []
        self.start = world.loop.time()
        self._world = world
        self._due: list[tuple[float, int, Work]] = []
        self._numbers = itertools.count()
        self._cued: list[Happening] = []
        self._lasting: list[tuple[Happening, Work]] = []
        world.on_call = self._give_cue
        for event in events:
            work = self._cued.append if event.cue else self._begin
            self._add(event.at, functools.partial(work, event))

    def run(self, until: float | None) -> None:
        end = math.inf if until is None else until
        while True:
            now = self._now()
            self._cued[:] = [e for e in self._cued if now < e.at + CUE_WAIT]
            due = self._due[0][0] if self._due else math.inf
            self._world.next_event_at = self.start + due
            if self._cued and now + 1 < min(due, end):
                # A cue may put something earlier on the agenda.
                self._world.run(1)
            elif self._due and due <= end:
                if due - now > 2 * _LULL:
                    self._world.run(_LULL)
                    if not any(map(self._disables, self._active)):
                        self._on_lull()
                self._world.run(max(due - self._now(), 0))
                heapq.heappop(self._due)[2]()
            else:
                break
        if until is not None:
            self._world.run(max(until - self._now(), 0))

    def end_faults(self, only_disabling: bool = False) -> bool:
        """End those that would last for good; return whether any did."""
        chosen = [
            (event, end)
            for event, end in self._lasting
            if self._disables(event) or not only_disabling
        ]
        for each in chosen:
            self._lasting.remove(each)
            self._end(*each)
        return bool(chosen)

    def _disables(self, event: Happening) -> bool:
        if event.do == "cell_down":
            hosts = self._world.cloud.hosts.values()
            return any(
                host.cell == event.target and not host.reporting
                for host in hosts
            )
        return HAPPENINGS[event.do].disabling

    def _now(self) -> float:
        return self._world.loop.time() - self.start

    def _add(self, at: float, work: Work) -> None:
        heapq.heappush(self._due, (at, next(self._numbers), work))

    def _give_cue(self, cue: tuple[str, str]) -> None:
        for event in [each for each in self._cued if each.cue == cue]:
            self._cued.remove(event)
            self._begin(event)
            self._world.observe()

    def _begin(self, event: Happening) -> None:
        self._tell(str(event))
        end = HAPPENINGS[event.do].begin(self._world, event.target)
        if end:
            self._active.append(event)
        if end and event.lasts is not None:
            began = self._now() if event.cue else event.at
            ending = functools.partial(self._end, event, end)
            self._add(began + event.lasts, ending)
        elif end and event.do in ALL_FAULTS:
            self._lasting.append((event, end))

    def _end(self, event: Happening, end: Work) -> None:
        self._tell(f"end of {event}")
        self._active.remove(event)
        end()

    def _tell(self, text: str) -> None:
        self._world.timeline.append((self._world.loop.time(), f">>> {text}"))
