"""[nova]: keystoneauth's options."""

from dataclasses import dataclass
from typing import Any

from keystoneauth1 import exceptions, loading
from keystoneauth1.session import Session
from oslo_config import cfg

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import group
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
    auth_group = values["auth_section"] or GROUP
    auth_opts = _auth_opts(conf, auth_group)
    group.refuse_unknown(conf, GROUP, [*opts, *auth_opts])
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
    return NovaSettings(
        loading.load_session_from_conf_options(conf, GROUP, auth=auth),
        adapter,
        values["timeout"],
        loading.load_session_from_conf_options(
            conf,
            GROUP,
            auth=auth,
            timeout=min(values["timeout"], _LOOKUP_TIMEOUT),
        ),
    )


def _auth_opts(conf: cfg.ConfigOpts, auth_group: str) -> list[cfg.Opt]:
    auth_type = next(
        opt
        for opt in loading.get_auth_common_conf_options()
        if opt.dest == "auth_type"
    )
    name = group.value(conf, auth_group, auth_type)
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
