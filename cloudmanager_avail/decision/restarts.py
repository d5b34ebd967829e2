"""Whether a server whose VM has crashed may be restarted, and what follows."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from cloudmanager_avail.decision import entries, protection
from cloudmanager_avail.decision.eligibility import exemption, priority
from cloudmanager_avail.model.cloud import (
    VTPM_PROPERTY,
    WATCHDOG_PROPERTY,
    Server,
    ServerAction,
    Service,
)
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.incident import Entry, Incident, State
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.model.settings import Policy

#: A server is given up after so many restarts, with no such calm between.
LIMIT, CALM_AFTER = 3, 600
_TOO_LATE = "its host's record no longer shows that it is owed a start"
_POWER_ACTIONS = ("stop", "start", "reboot")
_PLANNED = (
    FlagKind.MAINTENANCE,
    FlagKind.DOWN_EXPECTED,
    FlagKind.DOWN_EXPLAINED,
    FlagKind.IN_REPAIR,
)


def is_allowed_on(
    service: Service, policy: Policy, flags: HostFlags, rebooted: bool
) -> bool:
    """After a reboot, it is allowed wherever a recovery would start."""
    host, wanted = service.host, policy.instances.restart_crashed
    if rebooted:
        exempt = protection.exemption(service, policy, flags)
        wanted = not (exempt or protection.standstill(policy, flags))
    return (
        wanted
        and policy.may_evacuate(host)
        and host not in policy.unsure
        and host not in policy.tasks.deny_evacuate
        and not flags.by(FlagKind.MAINTENANCE, host)
        and not flags.paused_by(policy.segment(host).name)
    )


def never(
    server: Server,
    actions: Sequence[ServerAction],
    service: Service,
    policy: Policy,
    flags: HostFlags,
) -> str | None:
    """Return why one that a reboot has stopped waits for a start in vain."""
    if found := exemption(server, policy.tasks):
        return found.text
    if not is_meant_to_run(server, actions):
        return f"it is {server.vm_state}, and not meant to run"
    paused = flags.paused_by(policy.segment(service.host).name)
    if paused or is_allowed_on(service, policy, flags, rebooted=True):
        return None
    return "recovery is off for its host"


def planned(flags: HostFlags) -> set[str]:
    """Return the hosts whose reboot, now, would be an operator's own."""
    return {host for kind, host in flags.actors if kind in _PLANNED}


def harm(server: Server, rebooted: bool = False) -> str | None:
    """Return why a hard reboot of an inspected server would be wrong."""
    specs = dict(server.details.specs)
    image = dict(server.details.properties or ())
    if server.details.vtpm or VTPM_PROPERTY in image:
        return "it has a vTPM, whose key Nova may get only from its owner"
    # As in Nova, the image overrides the flavor.
    action = image.get(WATCHDOG_PROPERTY, specs.get("hw:watchdog_action"))
    if action in ("pause", "poweroff") and not rebooted:
        return f"its owner has chosen the watchdog action {action}"
    return None


def is_wanted(
    server: Server, actions: Sequence[ServerAction], policy: Policy
) -> bool:
    """`actions` are its own, the newest first."""
    if server.task_state or exemption(server, policy.tasks):
        return False
    return is_meant_to_run(server, actions)


def is_meant_to_run(server: Server, actions: Sequence[ServerAction]) -> bool:
    """For one whose VM is known to have been lost, and not shut down."""
    return server.vm_state == "active" or nova_has_stopped(server, actions)


def is_owed(move: Move) -> bool:
    """Whether it ran until its host was lost, and no other copy can run."""
    stayed = move.outcome in (Outcome.LEFT, Outcome.FAILED)
    ran = (move.wanted_state or move.state_before) == "active"
    return stayed and ran and move.cause not in ("migrating", "stuck")


def may_start_again(
    server: Server, actions: Sequence[ServerAction], seen_off: bool
) -> bool:
    """For one that is owed. `seen_off`: a record shows it off."""
    if server.task_state or harm(server, rebooted=True):
        return False
    if server.vm_state == "active":
        return seen_off or server.shut_down
    # A failed evacuation leaves it in error, and nothing starts it then.
    failed = server.vm_state == "error" and any(
        each.name == "evacuate" for each in actions[:1]
    )
    return failed or nova_has_stopped(server, actions)


def last_power_action(actions: Sequence[ServerAction]) -> ServerAction | None:
    return next((a for a in actions if a.name in _POWER_ACTIONS), None)


def nova_has_stopped(server: Server, actions: Sequence[ServerAction]) -> bool:
    """It does so by itself, soon after it finds the VM gone."""
    last = last_power_action(actions)
    by_nova = last is not None and last.name == "stop" and not last.by_user
    return server.vm_state == "stopped" and by_nova


def of_crash(
    incident: Incident, server: Server, moves: Sequence[Move]
) -> Entry:
    """Return the next restart, whose move is SENT, or the end of them."""
    move = moves[0] if moves else Move.of(server, priority(server), "")
    if move.tries >= LIMIT:
        text = f"it has crashed again after restart {move.tries}"
        return _given_up(incident, move, "crash_loop", text)
    lost = incident.reason == entries.REBOOTED and not move.tries
    why = "its host has rebooted" if lost else "its VM has crashed"
    text = f"{why}: restart {move.tries + 1}"
    move = replace(move, tries=move.tries + 1, cause="")
    return _entry(incident, move, Outcome.SENT, "restarting", text)


def sequel(
    incident: Incident,
    server: Server | None,
    moves: Sequence[Move],
    crashed: bool,
    calm_for: float,
    why_never: str | None,
) -> Entry | None:
    """Return what is to be journalled of a server that has crashed before."""
    if server is None or server.host != incident.host:
        return entries.closing(incident.host, "gone", "it has left its host")
    if server.task_state:
        return None
    restarting = incident.cause == "restarting"
    runs = server.vm_state == "active"
    if restarting and server.vm_state == "error":
        return _given_up(incident, moves[0], "error", server.fault)
    if restarting and runs and not crashed:
        text = "restarted"
        return _entry(incident, moves[0], Outcome.MOVED, text, text)
    if runs and not (moves or crashed):
        text = "Nova shows it active, and it needed no restart"
        return entries.closing(incident.host, "returned", text)
    if why_never and not (runs and moves):
        return entries.leaving_alone(server, why_never)
    given_up = incident.state is State.INCOMPLETE
    if calm_for >= CALM_AFTER and (runs or not given_up):
        if not moves:
            return entries.leaving_alone(server, _TOO_LATE)
        text = f"it has not crashed for {CALM_AFTER} s"
        return entries.closing(incident.host, "calm", text)
    return None


def _given_up(incident: Incident, move: Move, cause: str, why: str) -> Entry:
    text = f"given up: {why}. `incident retry {incident.id}` starts anew"
    move = replace(move, cause=cause)
    return _entry(incident, move, Outcome.FAILED, cause, text)


def _entry(
    incident: Incident, move: Move, outcome: Outcome, cause: str, text: str
) -> Entry:
    failed = outcome is Outcome.FAILED
    move = replace(move, outcome=outcome, detail=text)
    entry = Entry.of_move(incident.host, move, logging.WARNING)
    state = State.INCOMPLETE if failed else State.WATCHING
    changes = {"state": state, "cause": cause, "detail": entry.text}
    return replace(entry, kind="restart", changes=changes)
