"""The configured witnesses, apart from the record."""

from oslo_config import cfg

from cloudmanager_avail.common import drivers
from cloudmanager_avail.conf import check
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.verdict import RECORD
from cloudmanager_avail.witness.base import Witness

_OPTION = f"[{check.GROUP}] witnesses"


def load(conf: cfg.ConfigOpts) -> list[Witness]:
    settings = check.read(conf)
    found: list[Witness] = []
    for name in settings.witnesses:
        if name != RECORD:
            kind: type[Witness] = drivers.load(drivers.WITNESS, name, _OPTION)
            found += kind.configured(conf, settings.answer_timeout)
    if not (RECORD in settings.witnesses or any(w.SEES_GUESTS for w in found)):
        raise ConfigError(
            f"{_OPTION}: {', '.join(settings.witnesses)} can only stop a "
            "power-off; add record or rbd"
        )
    return found
