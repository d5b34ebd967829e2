"""What a host has been shown to be: where its disks are, and which machine.

A *store* is one word for the place of the disks that servers have apart from
volumes. Hosts that show the same store share those disks.
"""

import contextlib
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

#: These two are shared with nobody, whatever another host says of itself.
UNSHARED = LOCAL, MIXED = "local", "mixed"
#: Before a store: all that is known is that the disks are not there.
NOT_IN = "not in "
LONGEST_STORE = 200
_LONGEST_ID = 64
MOST_IDS = 3


class Shown(NamedTuple):
    """What is empty is not known."""

    store: str = ""
    #: Its UUIDs and its serial number, from `identity`.
    machine: tuple[str, ...] = ()

    def then(self, later: "Shown") -> "Shown":
        """A host that is empty, or off, is still what it was."""
        adds_nothing = not later.store or (
            later.store.startswith(NOT_IN)
            and agreed([self.store, later.store]) == self.store
        )
        return Shown(
            self.store if adds_nothing else later.store,
            later.machine or self.machine,
        )


NOTHING = Shown()


def rbd_store(cluster: str, pool: str) -> str:
    return f"pool {pool} of Ceph {cluster.lower()}"


def is_shown(store: str) -> bool:
    return bool(store) and not store.startswith(NOT_IN)


def described(store: str) -> str:
    """Complete the words "its disks are"."""
    if not is_shown(store):
        return store or "not shown"
    return {LOCAL: LOCAL, MIXED: "in several places"}.get(store, f"in {store}")


def agreed(stores: Iterable[str]) -> str:
    """Return the one store on which all these signs of a host agree."""
    signs = set(filter(None, stores))
    found = set(filter(is_shown, signs))
    if len(found) > 1 or any(NOT_IN + each in signs for each in found):
        return MIXED
    return min(found or signs, default="")


def identity(words: Iterable[object]) -> tuple[str, ...]:
    """Return UUIDs and serial numbers in the one spelling that is compared."""
    texts = (each.lower() for each in words if isinstance(each, str))
    bare = ("".join(filter(str.isalnum, each)) for each in texts)
    # Firmware that has none gives one character, over and over.
    telling = (x for x in bare if len(set(x)) > 1 and len(x) <= _LONGEST_ID)
    return tuple(dict.fromkeys(telling))[:MOST_IDS]


class Machines:
    """Tells which host a power device's identity belongs to."""

    def __init__(self, shown: Mapping[str, Shown]) -> None:
        self._shown = shown
        self._hosts: dict[str, list[str]] = defaultdict(list)
        for host, each in shown.items():
            for word in each.machine:
                self._hosts[word].append(host)

    def owner(self, host: str, told: Iterable[str]) -> str:
        """Return `host`, another host, or nothing if that is not known.

        Some boards all give the same word, so only one that a single host
        shows counts, and only if this host has told its own.
        """
        if not self._shown.get(host.lower(), NOTHING).machine:
            return ""
        words = (each for word in told for each in _byte_orders(word))
        claims = (self._hosts.get(each, ()) for each in words)
        # The first is the UUID, which outranks a serial number.
        found = next((hosts[0] for hosts in claims if len(hosts) == 1), "")
        return host if found == host.lower() else found


NO_MACHINES = Machines({})


def _byte_orders(word: str) -> Iterator[str]:
    """RFC 4122, SMBIOS and IPMI each have their own, and firmware errs."""
    yield word
    with contextlib.suppress(ValueError):
        told = uuid.UUID(word)
        for each in (told.bytes, told.bytes_le):
            yield from (each.hex(), each[::-1].hex())
        yield uuid.UUID(bytes=told.bytes[::-1]).bytes_le.hex()
