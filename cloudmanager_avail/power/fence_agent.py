"""Power through any program of the ClusterLabs fence-agents kind."""

import functools
import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.conf import types
from cloudmanager_avail.power import agents, outlets, program
from cloudmanager_avail.power.base import PowerDriver
from cloudmanager_avail.power.outlets import expand

_ON, _OFF = 0, 2
# `option` is the agents' older word for `action`.
_RESERVED = ("action", "option", "password", "passwd")


@functools.cache
def _names(agent: str) -> frozenset[str]:
    """Return the program's name, and that of the file it links to."""
    path = Path(program.find(agent) or agent)
    return frozenset({path.name, path.resolve().name})


def _as_read(values: Mapping[str, str | None]) -> dict[str, str]:
    """Return the input as an agent understands it."""
    given = {agents.usual_name(k): v for k, v in values.items() if v}
    if "port_as_ip" in given and "plug" in given:
        given["ip"] = given.pop("plug")
    return given


class FenceAgent(PowerDriver):
    OPTS = (
        cfg.Opt(
            "agent",
            types.Name(),
            help="fence_agent only: the program, as a name on PATH or a path.",
        ),
        cfg.DictOpt(
            "parameters",
            default={},
            secret=True,
            help="fence_agent only: the agent's further parameters, such as "
            "lanplus:1, cipher:3. Values take {host} and {short_host}.",
        ),
    )

    @classmethod
    def validate(cls, values: Mapping[str, Any]) -> None:
        if not values["agent"]:
            raise ValueError("agent: must be set")
        if not program.find(values["agent"]):
            raise ValueError(f"agent: there is no program {values['agent']}")
        for place, name in enumerate(values["parameters"], 1):
            if name.lower() in _RESERVED:
                raise ValueError(f"parameters: {name} cannot be set here")
            if not re.fullmatch(r"[\w-]+", name):
                # Not quoted: it may be a piece of a password.
                raise ValueError(
                    f"parameters: item {place} cannot be set here; write "
                    "NAME:VALUE, with commas between"
                )

    @classmethod
    def validate_outlet(
        cls, values: Mapping[str, Any], address: str, plug: str
    ) -> None:
        given = _as_read({"ip": address, "plug": plug, **values["parameters"]})
        if "@" in address + given.get("ip", ""):
            raise ValueError("address: use username and password instead")
        if "plug" in given and _names(values["agent"]) & agents.IGNORE_PLUG:
            raise ValueError(
                f"plug: {values['agent']} ignores it; give each host its own "
                "address"
            )

    @classmethod
    def cautions_about(
        cls, values: Mapping[str, Any]
    ) -> list[tuple[str, str]]:
        hidden = "Mount /proc with hidepid=2 on the controllers."
        if _names(values["agent"]) & agents.IPMI:
            tool, remedy = "ipmitool", "Use driver = ipmi, which does not."
        elif _names(values["agent"]) & agents.SNMP:
            tool, remedy = "snmpget and snmpset", hidden
        elif "fence_vmware" in _names(values["agent"]):
            tool, remedy = "its helper", hidden
        else:
            return []
        text = (
            f"{values['agent']} hands the password to {tool} as an argument, "
            "which other users of this machine can read"
        )
        return [(text, remedy)]

    @classmethod
    def public_options(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        parameters = {
            name: None if agents.may_be_secret(name) else value
            for name, value in values["parameters"].items()
        }
        return super().public_options(values) | {"parameters": parameters}

    def outlet(self) -> Hashable:
        target, names = self.target, _names(self.target.options["agent"])
        given = _as_read(
            {"ip": target.address, "plug": target.plug, **self._parameters()}
        )
        address, port = given.pop("ip", ""), given.pop("ipport", "")
        if names & agents.IGNORE_PLUG:
            system = given.get("systems_uri", "").strip("/").lower()
            systems = [system] if system and "fence_redfish" in names else []
            outlet = outlets.at(address, systems, port)
            if names & agents.IPMI and "target" in given:
                # Another controller, which this one passes commands on to.
                bridged = outlet.port, given["target"].lower()
                return outlet._replace(port=bridged)
            return outlet
        plugs = given.pop("plug", "").split(given.get("plug_separator", ","))
        rest = frozenset(
            each for each in given.items() if agents.may_pick_machine(each[0])
        )
        path = outlets.split(address)[2]
        picks = [(path, outlets.number(plug), rest) for plug in plugs]
        # Without an address there is no whole device to speak of.
        picks = [each for each in picks if any(each) or not address]
        return outlets.at(address, picks, port)

    def is_off(self, timeout: float) -> bool:
        result = self._run("status", timeout)
        # Agents also exit 2 for bad arguments, which must not read as off.
        complained = (
            result.errors.strip() and "Status: OFF" not in result.output
        )
        if result.status == _OFF and not complained:
            return True
        if result.status == _ON:
            return False
        raise result.failure(*self._secrets())

    def switch(self, on: bool, timeout: float) -> None:
        result = self._run("on" if on else "off", timeout)
        if result.status:
            raise result.failure(*self._secrets())

    def _parameters(self) -> dict[str, str]:
        return {
            name: expand(value, self.target.host)
            for name, value in self.target.options["parameters"].items()
        }

    def _secrets(self) -> list[str | None]:
        given = self._parameters().items()
        hidden = (value for name, value in given if agents.may_be_secret(name))
        return [self.target.password, *hidden]

    def _run(self, action: str, timeout: float) -> program.Result:
        target = self.target
        password = target.password
        if password and password[0] == password[-1] == '"':
            # The agent strips one pair of quotes.
            password = f'"{password}"'
        # The action comes first: input that was cut short would mean reboot.
        values = {
            "action": action,
            "ip": target.address,
            "plug": target.plug,
            "username": target.username,
            "password": password,
            **self._parameters(),
        }
        lines = "".join(f"{k}={v}\n" for k, v in values.items() if v)
        return program.run([target.options["agent"]], timeout, lines)
