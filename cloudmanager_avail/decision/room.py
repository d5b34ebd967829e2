"""Whether some servers are sure to fit on some hosts, or can at all."""

import bisect
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from cloudmanager_avail.model.capacity import Demand

Free = Mapping[str, Mapping[str, int]]
#: Gives the hosts that could take one such server now, the emptiest first,
#: each with how many more of its group it may hold.
Options = Callable[[Demand], Iterable[tuple[str, float]]]


class Crowd:
    """The servers that must move together."""

    def __init__(self, servers: Mapping[Demand, int], free: Free) -> None:
        self._servers, self._free = servers, free
        self._count = sum(servers.values())
        sizes: defaultdict[str, list[int]] = defaultdict(list)
        self._groups: Counter[object] = Counter()
        for demand, count in servers.items():
            self._groups[demand.group] += count
            for name, amount in demand.shape.resources:
                sizes[name] += [amount] * count
        #: By resource, what the largest 1, 2, 3, ... servers take together.
        self._largest = {
            name: list(itertools.accumulate(sorted(each, reverse=True)))
            for name, each in sizes.items()
        }

    def surely_fits(self, demand: Demand, options: Options) -> bool:
        """Whether the others are too few to fill every host before it."""
        others = self._count - 1
        siblings = self._groups[demand.group] - 1 if demand.group else 0
        needed, savings = 0.0, []
        for host, places in options(demand):
            by_size = min(self._to_fill(host, demand), self._count)
            needed += by_size
            if places <= siblings:
                savings.append(max(by_size - places, 0))
            # Each sibling can close one host at most.
            if needed - sum(sorted(savings)[::-1][:siblings]) > others:
                return True
        return False

    def homeless(self, options: Options) -> Counter[Demand]:
        """Place them with care, and return those that are left."""
        hosts = {
            demand: list(itertools.islice(options(demand), self._count))
            for demand in self._servers
        }
        used: Counter[tuple[str, object]] = Counter()
        left: Counter[Demand] = Counter()
        for demand in sorted(hosts, key=lambda d: (len(hosts[d]), _size(d))):
            waiting = self._servers[demand]
            for host, places in hosts[demand]:
                room = [waiting, places - used[host, demand.group]]
                room += [
                    (self._free[host][name] - used[host, name]) // amount
                    for name, amount in demand.shape.resources
                ]
                waiting -= (taken := int(min(room)))
                used[host, demand.group] += taken
                for name, amount in demand.shape.resources:
                    used[host, name] += taken * amount
            left[demand] = waiting
        return +left

    def shortages(self, options: Options) -> Iterator[Demand]:
        """Yield kinds of server for which the hosts are surely too small."""
        hosts = {
            d: list(itertools.islice(options(d), self._count))
            for d in self._servers
        }
        for demand, count in self._servers.items():
            most = sum(
                min(
                    places,
                    *(
                        self._free[host][n] // a
                        for n, a in demand.shape.resources
                    ),
                )
                for host, places in hosts[demand]
            )
            if most < count:
                yield demand
        everywhere = {host for each in hosts.values() for host, _ in each}
        for name, sums in self._largest.items():
            free = sum(self._free[host].get(name, 0) for host in everywhere)
            if free < sums[-1]:
                yield max(
                    self._servers,
                    key=lambda d: dict(d.shape.resources).get(name, 0),
                )

    def _to_fill(self, host: str, demand: Demand) -> float:
        """Return how many servers it takes, at least, to leave too little."""
        fewest = math.inf
        for name, amount in demand.shape.resources:
            sums, spare = self._largest[name], self._free[host][name] - amount
            if sums[-1] - amount > spare:
                fewest = min(fewest, bisect.bisect_right(sums, spare) + 1)
        return fewest


def _size(demand: Demand) -> int:
    return -dict(demand.shape.resources).get("MEMORY_MB", 0)
