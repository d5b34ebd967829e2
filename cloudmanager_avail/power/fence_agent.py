"""Power through any program of the ClusterLabs fence-agents kind."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.conf import types
from cloudmanager_avail.power import program
from cloudmanager_avail.power.base import PowerDriver
from cloudmanager_avail.power.names import expand

_ON, _OFF = 0, 2
# `option` is the agents' older word for `action`.
_RESERVED = ("action", "option", "password", "passwd")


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
