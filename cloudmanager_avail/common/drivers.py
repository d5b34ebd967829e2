"""Finding a driver's class by the name in the configuration."""

from typing import Any

import stevedore

from cloudmanager_avail.common.text import one_line, suggestion
from cloudmanager_avail.errors import ConfigError

CHECK = "cloudmanager.availability_check"
HYPERVISOR = "cloudmanager.hypervisor"
POWER = "cloudmanager.power"
STORAGE = "cloudmanager.storage"
WITNESS = "cloudmanager.witness"


def load(namespace: str, name: str, option: str) -> Any:
    """Import the driver that `option` names, and no other."""

    def failed(_manager: object, _entry: object, error: BaseException) -> None:
        raise ConfigError(f"{option}: cannot load {name}: {one_line(error)}")

    manager: Any = stevedore.NamedExtensionManager(
        namespace,
        [name],
        on_load_failure_callback=failed,
        on_missing_entrypoints_callback=lambda _names: None,
    )
    if not manager.extensions:
        installed = sorted(manager.entry_points_names())
        raise ConfigError(
            f"{option}: there is no driver {name!r}; installed: "
            + ", ".join(installed)
            + suggestion(name.lower(), installed)
        )
    return manager.extensions[0].plugin
