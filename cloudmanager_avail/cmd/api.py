"""cloudmanager-avail-api"""

from oslo_config import cfg

from cloudmanager_avail.cmd import service
from cloudmanager_avail.errors import ConfigError


def _build(conf: cfg.ConfigOpts) -> service.Program:
    try:
        from cloudmanager_avail.api.program import ApiProgram
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"the module {error.name} is missing; the extra `api` installs it"
        ) from None
    return ApiProgram(conf)


def main() -> int:
    return service.main(
        "cloudmanager-avail-api",
        _build,
        "Serves the operator's questions and orders, behind Keystone.",
    )
