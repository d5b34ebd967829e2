"""Every option, for oslo-config-generator and the reference."""

from keystoneauth1 import loading
from oslo_config import cfg

from cloudmanager_avail.conf import layout, nova


def list_opts() -> list[tuple[str, list[cfg.Opt]]]:
    own = [
        (f"{kind}:name" if kind in layout.FAMILIES else kind, opts)
        for kind, opts in layout.OPTIONS.items()
        if opts
    ]
    password = loading.get_auth_plugin_conf_options("password")
    return [*own, (nova.GROUP, [*nova.common_opts(), *password])]
