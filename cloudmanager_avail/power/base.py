"""The interface of a power driver."""

import abc
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from oslo_config import cfg

from cloudmanager_avail.errors import PowerError
from cloudmanager_avail.power import outlets

__all__ = ["PowerDriver", "PowerError", "Target"]


@dataclass(frozen=True)
class Target:
    """One host's outlet on one device, from a [power:NAME] section."""

    host: str
    address: str | None = None
    plug: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    #: The values of the driver's own OPTS.
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    #: What the driver's `share` has returned for the section.
    shared: Any = field(default=None, repr=False)


class PowerDriver(abc.ABC):
    """Loaded from the entry point namespace cloudmanager.power.

    An object serves one operation. Its methods may block, for `timeout`
    seconds at most, and raise PowerError when they fail.
    """

    #: Options beyond the common ones of a [power:NAME] section.
    OPTS: ClassVar[Sequence[cfg.Opt]] = ()
    #: Set it if `is_off` gives a state that was noted earlier. Its "off" then
    #: proves nothing, and `switch` must return only once the device itself
    #: has shown the new state.
    ONLY_REMEMBERS: ClassVar[bool] = False

    def __init__(self, target: Target) -> None:
        """Do no I/O here."""
        self.target = target

    @classmethod
    def validate(cls, values: Mapping[str, Any]) -> None:
        """Raise ValueError("option: what is wrong") for a bad section."""
        if not (values["address"] or values["address_file"]):
            raise ValueError("address: must be set, or address_file")

    @classmethod  # noqa: B027
    def validate_outlet(
        cls, values: Mapping[str, Any], address: str, plug: str
    ) -> None:
        """Like `validate`, for the section and each line of its table."""

    @classmethod
    def share(cls, conf: cfg.ConfigOpts, values: Mapping[str, Any]) -> Any:
        """Return what outlasts an operation, such as a session. Do no I/O."""
        return None

    @classmethod
    def cautions_about(
        cls, values: Mapping[str, Any]
    ) -> list[tuple[str, str]]:
        """Return each risk of a valid section, with its remedy."""
        return []

    @classmethod
    def public_options(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values of OPTS that hold no secret."""
        return {o.dest: values[o.dest] for o in cls.OPTS if not o.secret}

    def outlet(self) -> Hashable:
        """Return what two hosts would share if one switch served both.

        The default is the address, in any spelling, and the plug. A driver
        that ignores the plug must refuse one in `validate_outlet`.
        """
        address, plug = self.target.address or "", self.target.plug
        picks = outlets.split(address).path, outlets.number(plug or "")
        return outlets.at(address, [picks] if any(picks) else [])

    @abc.abstractmethod
    def is_off(self, timeout: float) -> bool:
        """Return True only if the device says that the power is gone."""

    @abc.abstractmethod
    def switch(self, on: bool, timeout: float) -> None:
        """Ask for power on, or for a hard power-off; never for a cycle."""

    def identity(self, timeout: float) -> Sequence[object]:
        """Return its machine's UUID and serial number, if it tells them.

        It is called after `is_off`.
        """
        return ()

    def close(self) -> None:  # noqa: B027
        """Give back what the operation held, such as a session.

        After a time-out, another method may still be running.
        """
