"""[power:NAME]"""

from collections.abc import Mapping
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.conf import types
from cloudmanager_avail.conf.types import Option

FAMILY = "power"
OWN_DRIVERS = ("fence_agent", "ipmi", "ironic", "redfish")
#: What to write for an option of another driver, of Ironic or of Pacemaker.
HINTS = {
    name: hint
    for hint, names in {
        "it needs driver = fence_agent": "agent parameters",
        "it needs driver = ipmi": "cipher_suite",
        "it needs driver = redfish": "ca_file ciphers insecure",
        "write address": "host ip ipaddr url ipmi_address redfish_address",
        "write address = HOST:PORT, or plug for an outlet": "port ipmi_port",
        "write plug": "node outlet system system_id redfish_system_id",
        "write username": "login user",
        "write ca_file, or insecure = True": "verify_ca redfish_verify_ca",
    }.items()
    for name in names.split()
}
REMOVED = {
    "check_interval": "delete it: each device is read every 15 minutes",
    "privilege": "delete it: ipmi now logs in as an operator, who may switch "
    "the power; or end the address in ?privilegelevel=ADMINISTRATOR",
}
DRIVER = Option("driver", types.Name(), default="fence_agent").means(
    "fence_agent, redfish, ipmi, ironic, or another name in the entry point "
    "namespace cloudmanager.power."
)
OPTS = [
    DRIVER,
    Option("hosts", types.Hosts(), default="*").means(
        "The hosts that this section can switch. The sections that match a "
        "host are tried in the order of their names, until one confirms."
    ),
    Option("address", types.Name()).means(
        "The device's address, which may be written as for Ironic or Metal3. "
        "{host} stands for Nova's name of the host, and {short_host} for that "
        "name up to its first dot. For the driver ironic, it is the URL of a "
        "standalone Ironic; without it, [nova]'s user asks the catalog's."
    ),
    Option("address_file", types.AbsolutePath()).means(
        "In place of address: a file with a line 'HOST ADDRESS' or 'HOST "
        "ADDRESS PLUG' for each host, or the same as CSV. Names match whole. "
        "Under a header that names them, a user and a password may follow."
    ),
    Option("plug", types.Name()).means(
        "Which machine, where one address serves several: a fence agent's "
        "plug, the id or path of a Redfish system, or the name of Ironic's "
        "node. Takes {host} and {short_host}. It is refused where it would be "
        "ignored, as by IPMI."
    ),
    Option("username", types.Name()).means("The device's user."),
    cfg.StrOpt(
        "password",
        secret=True,
        help="The user's password. Write $$ for a dollar sign.",
    ),
    Option("password_file", types.AbsolutePath()).means(
        "In place of password: a file that holds it on one line. Spaces "
        "around it are ignored."
    ),
    Option("timeout", types.Seconds(most=3600), default=60).means(
        "How long the device may take to switch a host and read back the new "
        "state. Too low, and a slow device never confirms. Too high, and a "
        "dead one delays the next device by as much."
    ),
]
FENCE_AGENT_OPTS = [
    Option("agent", types.Name()).means(
        "fence_agent only: the program, as a name on PATH or a path."
    ),
    cfg.DictOpt(
        "parameters",
        default={},
        secret=True,
        help="fence_agent only: the agent's further parameters, such as "
        "lanplus:1, cipher:3. Values take {host} and {short_host}.",
    ),
]
IPMI_OPTS = [
    Option("cipher_suite", types.Count(1, 17)).means(
        "ipmi only: the cipher suite, usually 17 or 3. When unset ipmitool "
        "asks the device, which is slow with older ones."
    ),
]
TLS_OPTS = [
    Option("ca_file", types.AbsolutePath()).means(
        "redfish and ironic: the certificates that vouch for the devices. "
        "When unset, the usual public ones."
    ),
    Option("insecure", types.Flag(), default=False).means(
        "redfish and ironic: accept any certificate. Whoever is on the "
        "network can then take the password, and feign a power-off."
    ),
]
REDFISH_OPTS = [
    *TLS_OPTS,
    Option("ciphers", types.Name()).means(
        "redfish only: the TLS 1.2 ciphers to offer, in OpenSSL's notation, "
        "for a device that has only old ones. DEFAULT adds the common ones. "
        "When unset, only strong ones are offered."
    ),
]


def require_ca_file(values: Mapping[str, Any]) -> None:
    if values["ca_file"] and not values["ca_file"].is_file():
        raise ValueError(f"ca_file: there is no file {values['ca_file']}")
