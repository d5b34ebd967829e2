"""Which hosts share their servers' disks: as shown, or else as declared."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set

from cloudmanager_avail.model.hosts import HostGroups, HostSet
from cloudmanager_avail.model.shown import (
    NOTHING,
    UNSHARED,
    Shown,
    agreed,
    is_shown,
)


def groups(
    declared: HostGroups, hosts: Iterable[str], shown: Mapping[str, Shown]
) -> tuple[HostGroups, Set[str]]:
    """Return the disk groups, and the hosts that are declared in vain.

    A host of which too little is known goes with the others of its declared
    group. If those contradict the declaration, it stands for nobody.
    """
    stores = {host: shown.get(host.lower(), NOTHING).store for host in hosts}
    if not any(stores.values()):
        return declared, frozenset()
    members = defaultdict[object, list[str]](list)
    listed = defaultdict[HostSet, list[str]](list)
    for host in sorted(stores):
        if is_shown(stores[host]) and stores[host] not in UNSHARED:
            members[stores[host]].append(host)
        if group := declared.of(host):
            listed[group].append(host)
    refuted = set[str]()
    for group, some in listed.items():
        store = agreed(stores[host] for host in some)
        if store in UNSHARED:
            refuted.update(some)
        else:
            unshown = (host for host in some if not is_shown(stores[host]))
            members[store if is_shown(store) else group] += unshown
    shared = (HostSet(each) for each in members.values() if len(each) > 1)
    return HostGroups(tuple(shared)), refuted
