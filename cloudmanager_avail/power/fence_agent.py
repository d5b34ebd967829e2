"""Power through any program of the ClusterLabs fence-agents kind."""

import functools
import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from cloudmanager_avail.conf import power
from cloudmanager_avail.power import outlets, program
from cloudmanager_avail.power.base import PowerDriver, PowerError
from cloudmanager_avail.power.outlets import expand

_ON, _OFF = 0, 2
# `option` is the agents' older word for `action`.
_RESERVED = ("action", "option", "password", "passwd")
# All that an agent does about a parameter that it does not have.
_IGNORED = re.compile(r"Ignoring unknown option '(ip|ipport|plug|port)=")


def _agents(names: str) -> set[str]:
    return {f"fence_{name}" for name in names.split()}


# What follows is known from the source of fence-agents.
#: One program under several names. It runs ipmitool.
_IPMI = _agents("ipmilan ipmilanplus idrac imm ilo3 ilo4 ilo5")
#: These run snmpget and snmpset.
_SNMP = _agents(
    "apc_snmp cisco_mds eaton_snmp emerson ibmblade ifmib intelmodular ipdu "
    "lindypdu tripplite_snmp"
)
#: These accept a plug and do nothing with it.
_IGNORE_PLUG = _IPMI | _agents(
    "alom amt amt_ws drac redfish rsa rsb ilo ilo2 ilo_mp ilo_ssh ilo3_ssh "
    "ilo4_ssh ilo5_ssh"
)
_OLDER_NAMES = {"ipaddr": "ip", "port": "plug", "login": "username"}
_SECRET = re.compile(
    r".*(pass|secret|token|community).*|(access_|api)key|hexadecimal_kg"
)
_MANNER = re.compile(
    r".*(timeout|_wait|_sleep|_prot|_only|_version)"
    r"|(ipmitool|snmp(get|set|walk)|ssh|sudo|telnet)_path"
    r"|(ssl|tls|verbose|debug|retry).*|(use_)?sudo|snmp_sec_level"
    r"|auth|cipher|delay|identity_file|lanplus|method|missing_as_off|notls"
    r"|plug_separator|port_as_ip|privlvl|quiet|redfish_uri|secure|ssh"
    r"|username"
)
_PLACE = ("ip", "ipport", "plug", "switch", "systems_uri", "target")


def _usual_name(parameter: str) -> str:
    name = parameter.replace("-", "_")
    return _OLDER_NAMES.get(name, name)


def _may_pick_machine(parameter: str) -> bool:
    """False for what only says how to log in, talk or wait."""
    name = _usual_name(parameter)
    return not (_SECRET.fullmatch(name) or _MANNER.fullmatch(name))


def _may_be_secret(parameter: str) -> bool:
    """True for every unknown name: it may be a misspelt password."""
    name = _usual_name(parameter)
    public = name in _PLACE or _MANNER.fullmatch(name)
    return bool(_SECRET.fullmatch(name) or not public)


@functools.cache
def _names(agent: str) -> frozenset[str]:
    """Return the program's name, and that of the file it links to."""
    path = Path(program.find(agent) or agent)
    return frozenset({path.name, path.resolve().name})


def _as_read(values: Mapping[str, str | None]) -> dict[str, str]:
    """Return the input as an agent understands it."""
    given = {_usual_name(k): v for k, v in values.items() if v}
    if "port_as_ip" in given and "plug" in given:
        given["ip"] = given.pop("plug")
    return given


def _refuse_ignored(
    agent: str, address: str, plug: str, parameters: Mapping[str, str]
) -> None:
    """Raise ValueError if a part of the address would be lost or misread."""
    pairs = [("ip", address), ("plug", plug), *parameters.items()]
    written = [_usual_name(name) for name, value in pairs if value]
    for name, option in (("ip", "address"), ("plug", "plug")):
        if written.count(name) > 1:
            raise ValueError(f"{option}: parameters sets it too; keep one")
    if {"ip", "plug", "port_as_ip"} <= set(written):
        raise ValueError("address: with port_as_ip the plug replaces it")
    given, names = _as_read(dict(pairs)), _names(agent)
    address, port = given.get("ip", ""), given.get("ipport", "")
    if "@" in address:
        raise ValueError("address: use username and password instead")
    outlets.refuse_ambiguous(address)
    outlets.refuse_bad_port(expand(port, "1"))
    if "plug" in given and names & _IGNORE_PLUG:
        raise ValueError(
            f"plug: {agent} ignores it; give each host its own address"
        )
    if port and outlets.split(address).port:
        raise ValueError("address: it has a port, and so has parameters")
    if address and names & (_IGNORE_PLUG | _SNMP):
        parts = outlets.checked(address)
        if parts.scheme or parts.path or parts.query:
            raise ValueError(
                f"address: {agent} takes no URL; use driver = redfish or ipmi"
            )
        if parts.port and names & (_IPMI | _SNMP):
            raise ValueError(
                f"address: {agent} takes a port only as parameters = "
                "ipport:PORT"
            )


class FenceAgent(PowerDriver):
    OPTS = power.FENCE_AGENT_OPTS

    @classmethod
    def validate(cls, values: Mapping[str, Any]) -> None:
        if not (agent := values["agent"]):
            raise ValueError("agent: must be set, or driver = redfish or ipmi")
        if not program.find(agent):
            usual = "fence_" + re.sub("^fence.", "", agent.lower())
            guess = f"; did you mean {usual}?" if program.find(usual) else ""
            raise ValueError(f"agent: there is no program {agent}{guess}")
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
        _refuse_ignored(values["agent"], address, plug, values["parameters"])

    @classmethod
    def cautions_about(
        cls, values: Mapping[str, Any]
    ) -> list[tuple[str, str]]:
        names = _names(values["agent"])
        remedy = "Mount /proc with hidepid=2 on the controllers."
        if names & _IPMI:
            tool, remedy = "ipmitool", "Use driver = ipmi, which does not."
        elif names & _SNMP:
            tool = "snmpget and snmpset"
        elif "fence_vmware" in names:
            tool = "its helper"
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
            name: None if _may_be_secret(name) else value
            for name, value in values["parameters"].items()
        }
        return super().public_options(values) | {"parameters": parameters}

    def outlet(self) -> Hashable:
        target, names = self.target, _names(self.target.options["agent"])
        given = _as_read(
            {"ip": target.address, "plug": target.plug, **self._parameters()}
        )
        address, port = given.pop("ip", ""), given.pop("ipport", "")
        if names & _IGNORE_PLUG:
            system = given.get("systems_uri", "").strip("/").lower()
            systems = [system] if system and "fence_redfish" in names else []
            outlet = outlets.at(address, systems, port)
            if names & _IPMI and "target" in given:
                # Another controller, which this one passes commands on to.
                bridged = outlet.port, given["target"].lower()
                return outlet._replace(port=bridged)
            return outlet
        plugs = given.pop("plug", "").split(given.get("plug_separator", ","))
        rest = frozenset(
            each for each in given.items() if _may_pick_machine(each[0])
        )
        path = outlets.split(address).path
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
        hidden = (value for name, value in given if _may_be_secret(name))
        return [self.target.password, *hidden]

    def _run(self, action: str, timeout: float) -> program.Result:
        target, parameters = self.target, self._parameters()
        agent, password = target.options["agent"], target.password
        try:
            # The host's name is filled in by now.
            place = target.address or "", target.plug or ""
            _refuse_ignored(agent, *place, parameters)
        except ValueError as error:
            raise PowerError(str(error)) from None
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
            **parameters,
        }
        lines = "".join(f"{k}={v}\n" for k, v in values.items() if v)
        result = program.run([agent], timeout, lines)
        if ignored := _IGNORED.search(result.errors):
            raise PowerError(f"{agent} ignores its parameter {ignored[1]}")
        return result
