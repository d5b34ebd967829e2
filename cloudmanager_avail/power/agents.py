"""What is known of the fence-agents package, from its source."""

import re

#: One program under several names. It runs ipmitool.
IPMI = frozenset(
    f"fence_{name}"
    for name in (
        *("ipmilan", "ipmilanplus", "idrac", "imm"),
        *("ilo3", "ilo4", "ilo5"),
    )
)
#: These run snmpget and snmpset.
SNMP = frozenset(
    f"fence_{name}"
    for name in (
        *("apc_snmp", "cisco_mds", "eaton_snmp", "emerson", "ibmblade"),
        *("ifmib", "intelmodular", "ipdu", "lindypdu", "tripplite_snmp"),
    )
)
#: These accept a plug and do nothing with it.
IGNORE_PLUG = IPMI | {
    f"fence_{name}"
    for name in (
        *("alom", "amt", "amt_ws", "drac", "redfish", "rsa", "rsb"),
        *("ilo", "ilo2", "ilo_mp", "ilo_ssh"),
        *("ilo3_ssh", "ilo4_ssh", "ilo5_ssh"),
    )
}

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


def usual_name(parameter: str) -> str:
    name = parameter.replace("-", "_")
    return _OLDER_NAMES.get(name, name)


def may_pick_machine(parameter: str) -> bool:
    """False for what only says how to log in, talk or wait."""
    name = usual_name(parameter)
    return not (_SECRET.fullmatch(name) or _MANNER.fullmatch(name))


def may_be_secret(parameter: str) -> bool:
    """True for every unknown name: it may be a misspelt password."""
    name = usual_name(parameter)
    public = name in _PLACE or _MANNER.fullmatch(name)
    return bool(_SECRET.fullmatch(name) or not public)
