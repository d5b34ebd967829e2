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

    def _to_fill(self, host: str, demand: Demand) -> float:
        """Return how many servers it takes, at least, to leave too little."""
        fewest = math.inf
        for name, amount in demand.shape.resources:
            sums, spare = self._largest[name], self._free[host][name] - amount
            if sums[-1] - amount > spare:
                fewest = min(fewest, bisect.bisect_right(sums, spare) + 1)
        return fewest


def surely_left(
    servers: Mapping[Demand, int],
    needs: Mapping[Demand, Mapping[str, int]],
    free: Free,
    options: Options,
) -> Counter[Demand]:
    """Return no more servers than every way of placing them leaves out.

    Where several kinds compete for the room, the earlier ones are counted.
    """
    total = sum(servers.values())
    hosts = {d: dict(itertools.islice(options(d), total)) for d in servers}
    alone: Counter[Demand] = Counter()
    for demand, count in servers.items():
        most = sum(
            min(places, *(free[h][n] // a for n, a in needs[demand].items()))
            for h, places in hosts[demand].items()
        )
        alone[demand] = int(max(count - most, 0))

    def beyond_alone(rivals: list[Demand], most: float) -> Counter[Demand]:
        more = sum(servers[d] - alone[d] for d in rivals) - most
        found: Counter[Demand] = Counter()
        for demand in rivals:
            rest = servers[demand] - alone[demand]
            found[demand] = int(max(min(more - found.total(), rest), 0))
        return found

    # Two shortages may be of the same servers, so only the worst counts.
    shortages = itertools.starmap(
        beyond_alone, _rivalries(servers, needs, free, hosts)
    )
    return alone + max(shortages, key=Counter.total, default=Counter())


def _rivalries(
    servers: Mapping[Demand, int],
    needs: Mapping[Demand, Mapping[str, int]],
    free: Free,
    hosts: Mapping[Demand, Mapping[str, float]],
) -> Iterator[tuple[list[Demand], float]]:
    """Yield kinds of server, and how many of them together fit at most."""
    for group in dict.fromkeys(d.group for d in servers if d.group):
        rivals = [d for d in servers if d.group == group]
        places = {h: n for d in rivals for h, n in hosts[d].items()}
        yield rivals, sum(places.values())
    for name, least in sorted({x for d in servers for x in needs[d].items()}):
        rivals = [d for d in servers if needs[d].get(name, 0) >= least]
        room = [free[h][name] for h in {h for d in rivals for h in hosts[d]}]
        sizes = sorted(
            needs[d][name] for d in rivals for _ in range(servers[d])
        )
        smallest = list(itertools.accumulate(sizes))
        by_host = sum(bisect.bisect_right(smallest, each) for each in room)
        yield rivals, min(by_host, bisect.bisect_right(smallest, sum(room)))


def _size(demand: Demand) -> int:
    return -dict(demand.shape.resources).get("MEMORY_MB", 0)
