"""Power through any program of the ClusterLabs fence-agents kind."""

import functools
import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.conf import types
from cloudmanager_avail.power import agents, program
from cloudmanager_avail.power.base import PowerDriver
from cloudmanager_avail.power.names import expand

_ON, _OFF = 0, 2
# `option` is the agents' older word for `action`.
_RESERVED = ("action", "option", "password", "passwd")


@functools.cache
def _names(agent: str) -> frozenset[str]:
    """Return the program's name, and that of the file it links to."""
    path = Path(program.find(agent) or agent)
    return frozenset({path.name, path.resolve().name})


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
        for name in values["parameters"]:
            if name.lower() in _RESERVED or not re.fullmatch(r"[\w-]+", name):
                raise ValueError(f"parameters: {name} cannot be set here")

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
        return super().outlet(), frozenset(self._parameters().items())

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
        raise result.failure(self.target.password)

    def switch(self, on: bool, timeout: float) -> None:
        result = self._run("on" if on else "off", timeout)
        if result.status:
            raise result.failure(self.target.password)

    def _parameters(self) -> dict[str, str]:
        return {
            name: expand(value, self.target.host)
            for name, value in self.target.options["parameters"].items()
        }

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
