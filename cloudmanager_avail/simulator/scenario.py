"""A scenario, as a value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

#: Options by section.
Sections = Mapping[str, Mapping[str, str]]
_IMAGE = {"boots_from_volume": False}
#: How each differs from an active server that boots from a volume.
SERVER_KINDS: Mapping[str, Mapping[str, object]] = {
    **{
        state: {"vm_state": state}
        for state in (
            "active",
            "stopped",
            "error",
            "paused",
            "suspended",
            "rescued",
        )
    },
    "local_disk": _IMAGE,
    "rebuildable": _IMAGE
    | {"metadata": {"cloudmanager:allow_rebuild": "true"}},
    "root_volume": _IMAGE | {"root_volume": True},
    "ephemeral": {"ephemeral": True},
    "never": {"metadata": {"cloudmanager:recovery_priority": "0"}},
    "vtpm": {"refusal": "vtpm"},
    "share": {"refusal": "share"},
    "accelerator": {"refusal": "accelerator"},
    "encrypted": {"refusal": "key"},
    # These three take their facts from the host, or from each other.
    "pinned": {},
    "tied": {},
    "grouped": {},
}
#: The controller's calls to Nova that can be an event's cue.
NOVA_CUES = ("force_down", "disable", "evacuate", "put_in_state")
#: And with those, its calls to Ceph.
CUES = (*NOVA_CUES, "disks", "block")


@dataclass(frozen=True)
class Host:
    servers: Sequence[str] = ()
    capacity: int = 1000
    cell: str = "cell1"
    zone: str = "nova"
    aggregate: str = ""
    #: Hosts with the same word share their disks, and `local` ones do not.
    #: Without one, shared_disk_hosts is right.
    disks: str = ""
    #: Any of TRAITS.
    traits: Sequence[str] = ()


TRAITS = (
    *("disabled", "ironic", "long_off", "device_always_off", "no_device"),
    *("no_address", "wrong_address", "second_address", "no_locks"),
    *("swapped", "no_identity", "old_agent", "locks_never_break"),
    "no_resume",
)


@dataclass(frozen=True)
class Happening:
    at: float
    do: str
    target: str = ""
    #: How long it lasts; None is for good.
    lasts: float | None = None
    #: `before` or `after`, and the call that it waits for.
    cue: tuple[str, str] | None = None

    def __str__(self) -> str:
        return f"{self.do} {self.target}".strip()


@dataclass(frozen=True)
class Expectation:
    powered_off: Sequence[str] | None = None
    #: The state of each named host's latest incident, or "none".
    incidents: Mapping[str, str] = field(default_factory=dict)
    moved: int | None = None
    powered_on: Sequence[str] | None = None
    #: How many incidents were opened, and how many evacuations begun.
    opened: int | None = None
    evacuations: int | None = None
    #: The hosts that Ceph refuses at the end, and those that reset themselves.
    blocklisted: Sequence[str] | None = None
    reset: Sequence[str] | None = None
    #: Pieces of the timeline, in their order.
    log: Sequence[str] = ()


@dataclass(frozen=True)
class Scenario:
    hosts: Mapping[str, Host]
    events: Sequence[Happening]
    about: str = ""
    #: The hosts of each storage, as in the option.
    storages: Mapping[str, str] = field(default_factory=lambda: {"nfs1": "*"})
    config: Sections = field(default_factory=dict)
    #: None runs it until nothing more happens.
    until: float | None = None
    expect: Expectation = Expectation()
    #: Whatever waits at all waits for a multiple of this.
    step: float = 0.1
    older_nova: bool = False
    #: A coarser step, for the time in which no recovery is running.
    idle_step: float = 0
    #: And one for the time in which nothing happens at all.
    quiet_step: float = 0
