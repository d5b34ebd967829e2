"""One check for the task: a question on standard input, and the answer."""

import json
import sys
from collections.abc import Mapping, Sequence

from cloudmanager_avail.check.base import Guest, Kind, Reason, Verdict
from cloudmanager_avail.check.runner import check_host, load_driver
from cloudmanager_avail.check.storage import load_witnesses
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf.load import load_foreign
from cloudmanager_avail.errors import Error


def surely_dead(verdict: Verdict) -> bool:
    """Masakari does not fence, so being `lost` is not enough."""
    silent = verdict.reason in (Reason.STALE, Reason.SILENT)
    return verdict.kind is Kind.LOST and silent and verdict.testified


def opinion(
    config: Sequence[str],
    host: str,
    hosts: Sequence[str],
    servers: Mapping[str, Mapping[str, Sequence[str]]] | None = None,
) -> tuple[bool | None, str]:
    """`servers` gives, for some hosts, each active server's volumes.

    The answer is None if a witness needs them, and they are not given.
    """
    conf = load_foreign(config)
    driver = load_driver(conf)
    if servers is None and any(w.SEES_GUESTS for w in load_witnesses(conf)):
        return None, "a witness needs the hosts' servers"
    guests = {
        name: [Guest(id_, tuple(volumes)) for id_, volumes in own.items()]
        for name, own in (servers or {}).items()
    }
    # Hosts that are down count too: in a bus outage all of them are, and a
    # storage on which none is expected to write needs no witness.
    verdict = check_host(driver, host, up=frozenset(hosts), guests=guests.get)
    why = f"{verdict.kind} ({verdict.reason}): {verdict.detail}"
    return surely_dead(verdict), one_line(why, 1000)


if __name__ == "__main__":
    try:
        print(json.dumps(opinion(**json.load(sys.stdin))))
    except Error as error:
        sys.exit(one_line(error))
