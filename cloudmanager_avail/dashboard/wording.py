"""The pages' words, for what the API says in codes or in a shell's terms."""

import re
from typing import NamedTuple

from cloudmanager_avail.model import records
from cloudmanager_avail.model.incident import State


class Word(NamedTuple):
    text: str
    #: The name of one of Bootstrap's colours.
    tone: str = "default"
    #: It tells the same to one who does not see the colour.
    sign: str = ""


def _bad(text: str, sign: str = "✕") -> Word:
    return Word(text, "danger", sign)


def _doubtful(text: str, sign: str = "?") -> Word:
    return Word(text, "warning", sign)


def _good(text: str) -> Word:
    return Word(text, "success", "✓")


_BUSY = "→"
OF_HOSTS = {
    "down": _bad("Down"),
    "unprotected": _bad("Not protected", "!"),
    "unmanaged": _doubtful("Alive, but silent to Nova", "≈"),
    "out_of_service": _doubtful("Out of service", "■"),
    "unknown": _doubtful("Not known"),
    "maintenance": Word("In maintenance", sign="◆"),
    "left_alone": Word("Left alone", sign="○"),
    "on_hold": _doubtful("Would be held", "‖"),
    "protected": _good("Protected"),
}
OF_INCIDENTS = {
    "watching": Word("Watched", sign="○"),
    "held": _bad("Held", "‖"),
    "fencing": _doubtful("Being fenced", _BUSY),
    "waiting": _bad("Waits for a proof", "‖"),
    "halted": _bad("Halted"),
    "evacuating": _doubtful("Being evacuated", _BUSY),
    "recovered": _good("Recovered"),
    "incomplete": _bad("Incomplete", "!"),
    "closed": Word("Closed", sign="■"),
}
RETRIED = _doubtful("To be tried again", _BUSY)
_OTHERS = {
    "true": _good("Yes"),
    "yes": _good("Yes"),
    "false": _bad("No"),
    "no": _bad("No"),
    "unknown": _doubtful("Not known"),
    "running": _good("Running"),
    "down": _bad("Down"),
    "off": Word("Not started", sign="■"),
    "queued": _doubtful("Waits its turn", _BUSY),
    "sent": _doubtful("Being moved", _BUSY),
    "moved": _good("Moved"),
    "gone": Word("Deleted", sign="■"),
    "skipped": Word("Passed over", sign="○"),
    "left": _bad("Not moved"),
    "failed": _bad("Failed"),
    "incomplete": _bad("Incomplete", "!"),
    "done": _good("Done"),
    "passed": _good("Passed"),
    "silent": _bad("Silent"),
    "below_rate": _bad("Too few VMs run"),
    "host_answers": _good("The host answers"),
    "hears": _good("Hears it"),
    "under_way": _doubtful("Under way", _BUSY),
    "overdue": _doubtful("Overdue", "!"),
    "blind": _doubtful("Cannot tell"),
}
_LASTING = {
    "queued": _doubtful("Down, and being recovered", _BUSY),
    "sent": _doubtful("Down, and being recovered", _BUSY),
    "moved": _doubtful("Moved, but not yet seen to work", _BUSY),
    "skipped": _bad("Down, and excluded from recovery"),
}
_ENDED = {
    "moved": _good("Recovered on another host"),
    "restarted": _good("Started again"),
    "returned": _good("Came back with its host"),
    "stopped": Word("Stopped by its owner", sign="■"),
    "deleted": Word("Deleted", sign="■"),
}
CONDITIONS = {
    "acting": "Recoveries may start",
    "watched": "It is up, and watched",
    "heard": "A witness hears it",
    "fenceable": "It can be fenced",
    "wiring": "Its power device is its own",
    "disks": "Its servers' disks are in one place",
    "movable": "All its servers may move",
    "room": "Other hosts have room",
    "within_limit": "Its loss is within the limit",
}
#: By order, its button.
LABELS = {
    "approve": "Approve recovery",
    "confirm-off": "Confirm that it is off",
    "retry": "Retry",
    "close": "Give up",
    "restore": "Return to service",
    "start-restore": "Return to service",
    "set-maintenance": "Begin maintenance",
    "unset-maintenance": "End maintenance",
    "start-drain": "Drain",
    "stop-drain": "Stop the migrations",
    "start-drill": "Drill",
    "stop-drill": "Stop the drill",
    "recover": "Power off and evacuate",
    "power-on": "Power on",
    "power-off": "Power off",
    "power-status": "Read its power",
}


def _button(order: str) -> str:
    return f"“{LABELS[order]}”"


#: The journal adds it to each user's name.
USER_ID = r" \([0-9a-f]{32,64}\)"
# The journal's messages name commands, for the log and the terminal. Those
# that must be typed on some machine, such as `virsh`, stay as they are.
_IN_PAGE_TERMS = {
    r"^held: ": "",
    USER_ID: "",
    r" \([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\)": "",
    r"^(alive|lost) \(\w+\):": r"found \1:",
    r"^unknown \(\w+\):": "the check cannot tell:",
    r"`incident approve ?\d*`": _button("approve"),
    r"`incident confirm-off ?\d*`( it)?": f"choose {_button('confirm-off')}",
    r"then `incident retry ?\d*`( it)?": f"then choose {_button('retry')}",
    r"`incident retry \d+`": _button("retry"),
    r"`incident close` gives them up": f"{_button('close')} ends them",
    r"`incident show (\d+)`": r"the page of incident \1",
    r"; see `incident list`": "",
    r"`incident list`": "its incident",
    r"run `host restore`|`host restore` it": "return it to service",
    r"until `host restore`": "until it is returned to service",
    r"`host recover` it": f"choose {_button('recover')}",
    r"`host show`": "the host's page",
    r"`host drain \S+ --stop`": f"choose {_button('stop-drain')}",
    r"`drill` it": "drill it",
    r"you `maintenance unset` it": "you end its maintenance",
    r"Run `cloudmanager-avail resume[^`]*`": "Resume on the Overview",
    r"See `capacity --lose HOST`; enable": "Enable",
    r"; see `capacity`": "",
    r"See what `capacity` does not model, and": "The forecast models only "
    "the usual filters of the scheduler, so",
    r"give --(requests-cleared|rebooted)": "tick the box that says so",
}


def in_page_terms(message: str) -> str:
    for command, words in _IN_PAGE_TERMS.items():
        message = re.sub(command, words, message)
    return message


def word(code: str) -> Word:
    """A later API may have words that these pages do not know."""
    return _OTHERS.get(code) or Word(code.replace("_", " ").capitalize())


def of_host(standing: str) -> Word:
    return OF_HOSTS.get(standing) or word(standing)


def of_incident(incident: records.Incident) -> Word:
    state, decides = incident["state"], incident["needs_decision"]
    if incident["due_at"]:
        return _doubtful("Waits to be sure", "‖")
    if state == State.WATCHING and decides:
        return _bad("Needs a decision", "!")
    if state == State.WAITING and not decides:
        return RETRIED
    return OF_INCIDENTS.get(state) or word(state)


def of_outage(outage: records.Outage) -> Word:
    if not outage["up_at"]:
        waits = _bad("Down, and not being recovered")
        return _LASTING.get(outage["outcome"], waits)
    unrecorded = Word("Its end was not recorded", sign="?")
    return _ENDED.get(outage["ended_by"] or "", unrecorded)


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
