"""What the operations reach, and the client that runs them in this process."""

import functools
import getpass
import importlib
import logging
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar, cast

from oslo_config import cfg

from cloudmanager_avail.common.text import one_line, suggestion
from cloudmanager_avail.conf.load import PROJECT
from cloudmanager_avail.db import orders, published
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.operator import OperatorJournal
from cloudmanager_avail.errors import ConfigError, NotFound, NovaError
from cloudmanager_avail.model.cloud import Service
from cloudmanager_avail.model.service import Operation

if TYPE_CHECKING:
    from cloudmanager_avail.compute.nova import Nova

LOG = logging.getLogger(__name__)
T = TypeVar("T")


class Site:
    """Keeps what Nova has answered, so make one for each command."""

    def __init__(
        self,
        conf: cfg.ConfigOpts,
        user: str | None = None,
        database: Database | None = None,
    ) -> None:
        if not (conf.config_file or conf.list_all_sections()):
            raise ConfigError(
                f"there is no configuration that this user can read: write "
                f"/etc/{PROJECT}/{PROJECT}.conf, or give --config-file"
            )
        self.conf = conf
        name = user or os.environ.get("SUDO_USER") or getpass.getuser()
        self.user = one_line(name, 160)
        #: Told how many checks have ended, and how many have begun.
        self.progress: Callable[[int, int], None] = lambda ended, begun: None
        #: Told each step of a long order.
        self.tell: Callable[[str], None] = lambda text: None
        #: Called before each command to a device, Nova or Ceph. It raises if
        #: nobody waits for the order any more.
        self.confirm: Callable[[], None] = lambda: None
        self._database = database
        self._services: list[Service] | None = None
        self._nova_failed = False

    def call(self, asked: Operation[T]) -> T:
        # Imported on first use: most commands need few of the libraries.
        module = importlib.import_module(f"{__package__}.{asked.route.module}")
        return cast(T, getattr(module, asked.route.name)(self, asked))

    @functools.cached_property
    def nova(self) -> "Nova":
        from cloudmanager_avail.compute.nova import Nova
        from cloudmanager_avail.conf import nova

        return Nova(nova.read(self.conf))

    @functools.cached_property
    def database(self) -> Database:
        return self._database or Database(self.conf)

    @functools.cached_property
    def journal(self) -> OperatorJournal:
        return OperatorJournal(self.database, self.user)

    # Not cached_property: before Python 3.12 all instances share its lock.
    @property
    def services(self) -> list[Service]:
        if self._services is None:
            self._services = self.nova.services()
        return self._services

    @property
    def services_if_known(self) -> list[Service] | None:
        """For commands that must work in the outage they are needed for."""
        from cloudmanager_avail.conf import nova

        if nova.is_configured(self.conf) and not self._nova_failed:
            try:
                return self.services
            except NovaError as error:
                self._nova_failed = True
                LOG.warning("Going on without Nova: %s", error)
        return None

    def settings(self) -> dict[str, str]:
        """Return, as text, those that hold in place of the file's."""
        leader = published.leader(self.database)
        return dict(leader.settings) if leader else {}

    def host(
        self, typed: str, need_nova: bool = False, known: Sequence[str] = ()
    ) -> str:
        """Return Nova's spelling. It is not asked about a `known` name."""
        if not typed.strip() or len(typed) > 255 or not typed.isprintable():
            raise NotFound(f"{one_line(typed, 40)!r} is not a host name")
        names = {each.lower(): each for each in known}
        if typed.lower() not in names:
            services = self.services if need_nova else self.services_if_known
            if services is None and not known:
                return typed
            if services is not None:
                names = {each.host.lower(): each.host for each in services}
        if typed.lower() in names:
            return names[typed.lower()]
        short = typed.lower().partition(".")[0]
        near = [n for n in names if n.partition(".")[0] == short]
        hint = (
            f"; did you mean {near[0]}?" if near else suggestion(typed, names)
        )
        raise NotFound(f"Nova has no compute host {typed}{hint}")


class JournalSite(Site):
    """The API's: it touches only the journal, and orders the leader."""

    def call(self, asked: Operation[T]) -> T:
        if not asked.route.by_leader:
            return super().call(asked)
        name = asked.route.name
        return cast(
            T, orders.give(self.database, name, vars(asked), self.user)
        )

    @property
    def services_if_known(self) -> None:
        return None

    def settings(self) -> dict[str, str]:
        """Its own file need have none, so the last leader's always hold."""
        return self.journal.leader_settings()
