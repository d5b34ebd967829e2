"""The operator's command line. It only parses and prints."""

import argparse
import functools
import logging
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from cliff import app, commandmanager

from cloudmanager_avail.model.service import Operation
from cloudmanager_avail.version import version

if TYPE_CHECKING:
    from cloudmanager_avail.operations.site import Site


class App(app.App):
    NAME = "cloudmanager-avail"

    def __init__(self) -> None:
        super().__init__(
            "Host recovery for Nova, with a second opinion through shared "
            "storage.",
            version(),
            commandmanager.CommandManager("cloudmanager_avail.cli"),
            deferred_help=True,
        )

    def build_option_parser(
        self, description: Any, version: Any, argparse_kwargs: Any = None
    ) -> argparse.ArgumentParser:
        parser = super().build_option_parser(
            description, version, {"allow_abbrev": False}
        )
        for name, what in (("file", "a file"), ("dir", "all *.conf files")):
            flag = f"--config-{name}"
            parser.add_argument(
                flag,
                metavar="PATH",
                dest="config",
                action="append",
                default=[],
                type=f"{flag}={{}}".format,
                help=f"Read {what} in place of /etc/cloudmanager-avail/. "
                "Can be repeated; the later wins.",
            )
        return parser

    def configure_logging(self) -> None:
        super().configure_logging()
        if self.options.verbose_level < 2:
            # What the libraries say, our own messages repeat in one line.
            logging.getLogger().setLevel(logging.CRITICAL)
            for name in (self.NAME, "cliff", "cloudmanager_avail"):
                logging.getLogger(name).setLevel(logging.INFO)
            self.LOG.setLevel(logging.INFO)
        logging.getLogger("sushy").setLevel(logging.CRITICAL)

    def interact(self) -> None:
        self.parser.error("name a command; --help lists them")

    @functools.cached_property
    def site(self) -> "Site":
        from cloudmanager_avail.common import log
        from cloudmanager_avail.conf.load import load
        from cloudmanager_avail.operations.site import Site

        for handler in logging.getLogger().handlers:
            handler.addFilter(log.escape)
        site = Site(load(self.options.config))
        site.progress = lambda ended, begun: self._show(
            f"Checked {ended} of {begun}"
        )
        site.tell = lambda text: self.LOG.info("%s", text)
        return site

    @property
    def client_manager(self) -> SimpleNamespace:
        """Where a command finds its client, here as under `openstack`."""
        return SimpleNamespace(availability=self)

    def call(self, asked: Operation[Any]) -> Any:
        try:
            return self.site.call(asked)
        finally:
            self._show("")

    def _show(self, progress: str) -> None:
        if self.stderr.isatty():
            print(f"\r\x1b[K{progress}", end="", file=self.stderr, flush=True)
