"""[nova]: keystoneauth's options, and the message bus."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from keystoneauth1 import exceptions, loading
from keystoneauth1.session import Session
from oslo_config import cfg

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import group, types
from cloudmanager_avail.errors import ConfigError

GROUP = "nova"
DEFAULT_TIMEOUT = 30
_LOOKUP_TIMEOUT = 3
_ADAPTER_ARGUMENTS = (
    "connect_retries",
    "connect_retry_delay",
    "endpoint_override",
    "region_name",
    "retriable_status_codes",
    "service_name",
    "status_code_retries",
    "status_code_retry_delay",
)
#: For what other services' files call these options.
_HINTS = {
    name: f"write {ours}, with the same value"
    for ours, names in {
        "bus_url": "transport_url",
        "region_name": "os_region_name region",
        "valid_interfaces": "endpoint_type interface os_endpoint_type "
        "os_interface",
    }.items()
    for name in names.split()
}
BUS_URL = cfg.StrOpt(
    "bus_url",
    secret=True,
    help="The transport_url of the compute hosts' nova.conf. With several "
    "cells, give each cell's URL, with spaces between them. The controller "
    "then drops the requests that wait for a fenced host, which could start "
    "a second copy of a server that has moved. Without it, a host that comes "
    "back while such a request may wait is powered off again. For TLS, end "
    "the URL with ?ssl=true, and add &ssl_ca_file=, &ssl_cert_file= and "
    "&ssl_key_file= as needed.",
)
_TLS_FILES = ("ssl_ca_file", "ssl_cert_file", "ssl_key_file")


@dataclass(frozen=True)
class Broker:
    """One node of a cell's RabbitMQ."""

    host: str
    port: int
    user: str
    password: str = field(repr=False)
    virtual_host: str
    #: None without TLS, and otherwise those of _TLS_FILES that are given.
    tls: dict[str, str] | None


@dataclass(frozen=True)
class NovaSettings:
    session: Session
    adapter: dict[str, Any]
    timeout: float
    #: The same credentials with a short time-out, for optional look-ups.
    lookup_session: Session


def common_opts() -> list[cfg.Opt]:
    opts = [
        *loading.get_auth_common_conf_options(),
        *loading.get_session_conf_options(),
        *loading.get_adapter_conf_options(include_deprecated=False),
        BUS_URL,
    ]
    cfg.set_defaults(
        opts,
        timeout=DEFAULT_TIMEOUT,
        service_type="compute",
        valid_interfaces=["internal", "public"],
    )
    return opts


def is_configured(conf: cfg.ConfigOpts) -> bool:
    return bool(group.written(conf, GROUP))


def read(conf: cfg.ConfigOpts) -> NovaSettings:
    opts = common_opts()
    values = {opt.dest: group.value(conf, GROUP, opt) for opt in opts}
    if not values["timeout"] or not 0 < values["timeout"] <= 3600:
        raise ConfigError(f"[{GROUP}] timeout: must be from 1 to 3600")
    read_buses(conf)
    auth_group = values["auth_section"] or GROUP
    auth_opts = _auth_opts(conf, auth_group)
    group.refuse_unknown(conf, GROUP, [*opts, *auth_opts], _HINTS)
    for opt in auth_opts:
        group.value(conf, auth_group, opt)
    try:
        auth = loading.load_auth_from_conf_options(conf, GROUP)
    except (exceptions.ClientException, TypeError) as error:
        raise ConfigError(f"[{auth_group}]: {one_line(error)}") from None
    adapter = {
        name: values[name]
        for name in _ADAPTER_ARGUMENTS
        if values.get(name) is not None
    }
    adapter["service_type"] = values["service_type"]
    adapter["endpoint_type"] = values["valid_interfaces"]
    timeout = values["timeout"]
    session = partial(loading.load_session_from_conf_options, conf, GROUP)
    hasty = session(auth=auth, timeout=min(timeout, _LOOKUP_TIMEOUT))
    return NovaSettings(session(auth=auth), adapter, timeout, hasty)


def read_buses(conf: cfg.ConfigOpts) -> list[list[Broker]]:
    """Return the nodes of each cell's bus."""
    urls = (group.value(conf, GROUP, BUS_URL) or "").split()
    try:
        return [_brokers(url) for url in urls]
    except ValueError:
        # No part is quoted: in a malformed URL, any may be the password.
        raise ConfigError(
            f"[{GROUP}] bus_url: write rabbit://USER:PASSWORD@HOST:PORT/VHOST "
            "for each cell, with spaces between them. Repeat "
            "USER:PASSWORD@HOST:PORT after a comma for each further node, and "
            "percent-encode , / ? # [ ] in a password. Only ssl=true, "
            f"{', '.join(_TLS_FILES)} may follow a ?"
        ) from None


def _brokers(url: str) -> list[Broker]:
    """Read a URL as oslo.messaging does, but with no default account."""
    parts = re.fullmatch(r"rabbit://([^/?#]+)/?([^?#,@]*)\??([^#@]*)", url)
    if not parts:
        raise ValueError
    query = dict(parse_qsl(parts[3], keep_blank_values=True))
    # OpenStack-Ansible writes it. TLS agrees on a version by itself.
    query.pop("ssl_version", None)
    secure = types.Flag()(query.pop("ssl", bool(query)))
    if query.keys() - _TLS_FILES:
        raise ValueError
    files = {name: path for name, path in query.items() if path}
    brokers = []
    for node in (urlsplit(f"//{each}") for each in parts[1].split(",")):
        if not (node.hostname and node.username and node.password):
            raise ValueError
        brokers.append(
            Broker(
                node.hostname,
                node.port or 5672,
                unquote(node.username),
                unquote(node.password),
                unquote(parts[2]) or "/",
                files if secure else None,
            )
        )
    return brokers


def _auth_opts(conf: cfg.ConfigOpts, auth_group: str) -> list[cfg.Opt]:
    loading.register_auth_conf_options(conf, GROUP)
    name = conf[auth_group].auth_type
    if not name:
        raise ConfigError(
            f"[{auth_group}] auth_type: must be set, with the credentials of "
            "a Nova administrator"
        )
    try:
        return list(loading.get_auth_plugin_conf_options(name))
    except exceptions.NoMatchingPlugin:
        raise ConfigError(
            f"[{auth_group}] auth_type: there is no plugin {name!r}"
        ) from None
