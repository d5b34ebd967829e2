"""What a site's nova.conf says, read as Nova reads it."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

from keystoneauth1 import exceptions, loading
from oslo_config import cfg, iniparser, types

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.common.text_io import read_lines
from cloudmanager_avail.conf.parser import Discreet, installed, written
from cloudmanager_avail.errors import ConfigError

# Nova's own user comes first. Kolla gives compute hosts only the later ones.
_LOGINS = ("keystone_authtoken", "service_user", "placement", "neutron")
_OF_SESSION = ("cafile", "certfile", "keyfile", "insecure")
_OF_TLS = ("ssl", "ssl_ca_file", "ssl_cert_file", "ssl_key_file")


class _Parser(cfg.ConfigParser):
    """The stock one, but for errors that would quote a password."""

    def parse(self) -> None:  # type: ignore[override]
        iniparser.BaseParser.parse(self, read_lines(self.filename))

    def parse_exc(self, msg: str, lineno: int, line: Any = None) -> Any:  # type: ignore[override]
        return ConfigError(f"{self.filename}, line {lineno}: {msg}")


def _with_companions(path: Path) -> list[Path]:
    """nova-compute reads these too, as Debian's packages rely on."""
    others = ("nova-compute.conf", "nova.conf.d", "nova-compute.conf.d")
    beside = map(path.with_name, others) if path.name == "nova.conf" else ()
    return [path, *filter(Path.exists, beside)]


class NovaConf:
    def __init__(self, paths: Sequence[Path]) -> None:
        """Each is a file or a directory. The later one wins."""
        every = (each for path in paths for each in _with_companions(path))
        self.paths = list(dict.fromkeys(every))
        self._conf = conf = Discreet()
        argv = [
            f"--config-{'dir' if each.is_dir() else 'file'}={each}"
            for each in self.paths
        ]
        try:
            with installed(_Parser):
                conf(argv, "nova", None, None, None, [], [], use_env=False)
        except (cfg.Error, OSError) as error:
            raise ConfigError(one_line(error)) from None
        # $name finds only an option that is registered.
        for section in map(_normal, conf.list_all_sections()):
            group = None if section == "DEFAULT" else section
            for name in written(conf, section):
                with contextlib.suppress(cfg.DuplicateOptError, ValueError):
                    conf.register_opt(cfg.StrOpt(name, secret=True), group)

    def get(self, section: str, *names: str) -> str:
        """Return the first of these options that is set, or nothing."""
        conf = self._conf
        for name in filter(written(conf, section).get, names):
            try:
                group = conf if section == "DEFAULT" else conf[section]
                return str(group[name])
            except ConfigError as error:
                raise ConfigError(f"{self.paths[0]}: {error}") from None
        return ""

    def logins(self) -> Iterator[tuple[str, dict[str, str]]]:
        """Yield each section that has credentials, with them."""
        regions = (self.get(x, "region_name") for x in (*_LOGINS, "glance"))
        region = next(filter(None, regions), "")
        for own in _LOGINS:
            section = self.get(own, "auth_section").lower() or own
            kind = self.get(section, "auth_type", "auth_plugin")
            try:
                opts = loading.get_auth_plugin_conf_options(kind)
            except exceptions.NoMatchingPlugin:
                continue
            login = {"auth_type": kind}
            for opt in opts:
                old = (str(each.name) for each in opt.deprecated_opts)
                names = (x.replace("-", "_") for x in (opt.dest, *old))
                login[opt.dest] = self.get(section, *names)
            login |= {name: self.get(own, name) for name in _OF_SESSION}
            login["region_name"] = self.get(own, "region_name") or region
            yield own, {name: x for name, x in login.items() if x}

    def bus_url(self) -> str:
        """Kolla writes the bus's TLS in a section, and we want it all here."""
        url, _, query = self.get("DEFAULT", "transport_url").partition("?")
        tls = {
            name: self.get("oslo_messaging_rabbit", name) for name in _OF_TLS
        }
        tls |= {name: x for name, x in parse_qsl(query) if name in _OF_TLS}
        if tls["ssl"].lower() not in types.Boolean.TRUE_VALUES:
            return url
        given = {name: x for name, x in tls.items() if x}
        return url and f"{url}?{urlencode(given, safe='/')}"

    def ironic_login(self) -> dict[str, str]:
        """Return that of a standalone Ironic, under our own names."""
        if self.get("ironic", "auth_type") != "http_basic":
            return {}
        login = {x: self.get("ironic", x) for x in ("username", "password")}
        login["ca_file"] = self.get("ironic", "cafile")
        return {name: x for name, x in login.items() if x}

    def vms_pool(self) -> str:
        if self.get("libvirt", "images_type") != "rbd":
            return ""
        return self.get("libvirt", "images_rbd_pool") or "rbd"

    def ceph_conf(self) -> Path:
        named = self.get("libvirt", "images_rbd_ceph_conf")
        return Path(named or "/etc/ceph/ceph.conf")


def _normal(section: str) -> str:
    return section if section == "DEFAULT" else section.lower()
