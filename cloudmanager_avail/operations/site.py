"""What the operations reach through the configuration."""

import functools
import getpass
import logging
import os
from typing import TYPE_CHECKING, Self

from oslo_config import cfg

from cloudmanager_avail.common.text import one_line, suggestion
from cloudmanager_avail.conf.load import PROJECT
from cloudmanager_avail.errors import ConfigError, NotFound, NovaError
from cloudmanager_avail.model.cloud import Service

if TYPE_CHECKING:
    from cloudmanager_avail.compute.nova import Nova
    from cloudmanager_avail.db.database import Database
    from cloudmanager_avail.db.operator import OperatorJournal

LOG = logging.getLogger(__name__)


class Site:
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self.conf = conf
        self._user: str | None = None
        if not (self.conf.config_file or self.conf.list_all_sections()):
            raise ConfigError(
                f"there is no configuration that this user can read: write "
                f"/etc/{PROJECT}/{PROJECT}.conf, or give --config-file"
            )

    def for_user(self, user: str) -> Self:
        """Share the connections, but nothing that they have answered."""
        own = type(self)(self.conf)
        own.nova, own.database, own._user = self.nova, self.database, user
        return own

    @functools.cached_property
    def nova(self) -> "Nova":
        from cloudmanager_avail.compute.nova import Nova
        from cloudmanager_avail.conf import nova

        return Nova(nova.read(self.conf))

    @functools.cached_property
    def database(self) -> "Database":
        from cloudmanager_avail.db.database import Database

        return Database(self.conf)

    @functools.cached_property
    def journal(self) -> "OperatorJournal":
        from cloudmanager_avail.db.operator import OperatorJournal

        user = self._user or os.environ.get("SUDO_USER") or getpass.getuser()
        return OperatorJournal(self.database, one_line(user, 160))

    @functools.cached_property
    def services(self) -> list[Service]:
        return self.nova.services()

    @functools.cached_property
    def services_if_known(self) -> list[Service] | None:
        """For commands that must work in the outage they are needed for."""
        from cloudmanager_avail.conf import nova

        if nova.is_configured(self.conf):
            try:
                return self.services
            except NovaError as error:
                LOG.warning("Going on without Nova: %s", error)
        return None

    def host(self, typed: str, need_nova: bool = False) -> str:
        """Return Nova's spelling of the name."""
        if not typed.strip() or len(typed) > 255 or not typed.isprintable():
            raise NotFound(f"{one_line(typed, 40)!r} is not a host name")
        services = self.services if need_nova else self.services_if_known
        if services is None:
            return typed
        names = {service.host.lower(): service.host for service in services}
        if typed.lower() in names:
            return names[typed.lower()]
        short = typed.lower().partition(".")[0]
        near = [n for n in names if n.partition(".")[0] == short]
        hint = (
            f"; did you mean {near[0]}?" if near else suggestion(typed, names)
        )
        raise NotFound(f"Nova has no compute host {typed}{hint}")
