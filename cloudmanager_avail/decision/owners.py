"""What an owner is told of a server. None of it names or describes a host."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from cloudmanager_avail.decision.eligibility import ALLOW_REBUILD, Obstacle
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.outage import RUNS_IN
from cloudmanager_avail.model.records import Condition

_OF_OBSTACLES = {
    "never": "Its priority is 0, or its metadata says never to recover it.",
    "amphora": "It belongs to a load balancer, which replaces it by itself.",
    "listed": "The cloud's operators have excluded it from recovery.",
    "deleting": "It is being deleted.",
    "shelved": "It is shelved, and so on no host.",
    "migrating": "It is being migrated or resized just now.",
    "state": "It cannot be moved in its present state.",
    "local_disk": "It has a disk that no other host can reach. Boot it from a "
    "volume, with no ephemeral disk. If it may lose that disk's contents "
    f"instead, set its metadata {ALLOW_REBUILD}=true.",
}
# These tell of all its host's servers together.
_OF_SERVERS = ("movable", "disks", "room")


class Prospect(NamedTuple):
    recovered: Literal["yes", "no", "unknown"]
    cause: str = ""
    why_not: str = ""


def prospect(
    server: Server,
    obstacle: Obstacle | None,
    conditions: Sequence[Condition],
    is_down: bool,
) -> Prospect:
    """Would it run again with no operator, if its host died now?"""
    if obstacle:
        text = _OF_OBSTACLES.get(obstacle.cause, f"{server.refusal}.")
        return Prospect("no", obstacle.cause, text[0].upper() + text[1:])
    if is_down:
        text = (
            "It is down now. Its outage tells whether it is being recovered."
        )
        return Prospect("unknown", "down", text)
    statuses = {each["name"]: each["status"] for each in conditions}
    of_host = {x for name, x in statuses.items() if name not in _OF_SERVERS}
    if "false" in of_host:
        text = "At present it would stay down until an operator acts."
        return Prospect("no", "unprotected", text)
    if of_host != {"true"}:
        text = "That has not been found out yet. Look again in a few minutes."
        return Prospect("unknown", "not_known", text)
    if statuses.get("room") != "true":
        text = "It is not certain that another host would have room for it."
        return Prospect("unknown", "room", text)
    return Prospect("yes")


def state(
    server: Server, is_down: bool, host_lives: bool | None
) -> Literal["running", "down", "off", "unknown"]:
    """Nova goes on calling the servers of a dead host active."""
    if is_down:
        return "down"
    if server.vm_state == "error":
        return "unknown"
    if server.vm_state not in RUNS_IN:
        return "off"
    return "running" if host_lives else "unknown"
