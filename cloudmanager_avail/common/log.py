"""Logging: each line stays one line, and a lasting fault is said once."""

import contextlib
import logging
from collections.abc import Iterator

from oslo_config import cfg
from oslo_log import log as oslo_log

from cloudmanager_avail.common.text import one_line, printable
from cloudmanager_avail.errors import ConfigError

# These print requests at debug level, or repeat what we report ourselves.
_QUIET = ["alembic=WARN", "novaclient=WARN", "sushy=CRITICAL"]
# A storage often goes silent before it can say why.
STORAGE_CAUSES = 4


def with_options() -> cfg.ConfigOpts:
    """Return a configuration to load into, which has oslo.log's options."""
    conf = cfg.ConfigOpts()
    oslo_log.register_options(conf)
    return conf


def setup(conf: cfg.ConfigOpts) -> None:
    levels = [*oslo_log.get_default_log_levels(), *_QUIET]
    conf.set_default("default_log_levels", [*levels, "keystoneauth=ERROR"])
    try:
        oslo_log.setup(conf, "cloudmanager-avail")
    except (OSError, cfg.Error, oslo_log.LogConfigError) as error:
        raise ConfigError(f"cannot log: {one_line(error)}") from None
    for handler in logging.getLogger().handlers:
        handler.addFilter(escape)


def escape(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(record.getMessage()), ()
    return True


class Fault:
    """Logs a fault when it starts and when it ends, not on every tick."""

    def __init__(
        self, logger: logging.Logger, subject: str, causes: int = 1
    ) -> None:
        """`causes`: how many different ones to log while the fault lasts."""
        self._most_causes = causes
        self._logged: set[str] = set()
        self._logger = logger
        self._subject = subject
        self.cause: str | None = None

    def start(self, cause: object, traceback: bool = False) -> None:
        self.cause, logged = str(cause), self._logged
        if self.cause not in logged and len(logged) < self._most_causes:
            logged.add(self.cause)
            self._logger.error(
                "%s fails: %s", self._subject, cause, exc_info=traceback
            )

    @contextlib.contextmanager
    def catching(
        self,
        kind: type[Exception] = Exception,
        foreseen: type[Exception] | tuple[()] = (),
    ) -> Iterator[None]:
        """Note how the block ends. Only an unforeseen error is traced."""
        try:
            yield
        except kind as error:
            unforeseen = kind is Exception and not isinstance(error, foreseen)
            self.start(error, unforeseen)
        else:
            self.end()

    def end(self) -> None:
        if self.cause is not None:
            self._logger.info("%s works again", self._subject)
        self.cause = None
        self._logged.clear()
