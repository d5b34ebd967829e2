"""What a server's owner has asked for while we were moving it."""

import itertools
from collections.abc import Sequence

from cloudmanager_avail.model.cloud import ServerAction

EVACUATE = "evacuate"
#: The actions that Nova passes on to the server's host, and where they lead.
_LEADS_TO = {
    "start": "active",
    "resume": "active",
    "unpause": "active",
    "unrescue": "active",
    "reboot": "active",
    "stop": "stopped",
    "shelve": "stopped",
    "pause": "paused",
    "suspend": "suspended",
    "rebuild": None,
    "rescue": None,
}


def newest(actions: Sequence[ServerAction] | None) -> str | None:
    """Return the value for `since` that leaves all of these out."""
    if actions is None:
        return None
    return actions[0].request_id if actions else ""


def since(
    actions: Sequence[ServerAction] | None, request_id: str | None
) -> list[str] | None:
    """Return the names of the later actions, the newest first, if known."""
    if actions is None or request_id is None:
        return None
    later = itertools.takewhile(lambda a: a.request_id != request_id, actions)
    return [action.name for action in later]


def last_wish(names: Sequence[str]) -> str | None:
    return next(filter(None, map(_LEADS_TO.get, names)), None)


def sent_to_source(names: Sequence[str], arrived: bool) -> str | None:
    """Return a request that went to the dead host, and so waits for it."""
    if arrived:
        names = list(itertools.dropwhile(lambda n: n != EVACUATE, names))
    return next((name for name in names if name in _LEADS_TO), None)
