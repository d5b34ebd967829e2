"""An agent from its configuration."""

from oslo_config import cfg

from cloudmanager_avail.agent.hypervisor import Hypervisor
from cloudmanager_avail.agent.loop import Agent
from cloudmanager_avail.common import drivers
from cloudmanager_avail.conf import agent
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.storage import sections


def build(conf: cfg.ConfigOpts, hypervisor: Hypervisor | None = None) -> Agent:
    settings = agent.read(conf)
    storages = sections.for_agent(conf, settings.host)
    if not storages:
        raise ConfigError(
            f"no [storage:NAME] section has {settings.host} in its hosts"
        )
    return Agent(settings, storages, hypervisor or load_hypervisor(conf))


def load_hypervisor(conf: cfg.ConfigOpts) -> Hypervisor:
    name, option = agent.read(conf).hypervisor, f"[{agent.GROUP}] hypervisor"
    found: Hypervisor = drivers.load(drivers.HYPERVISOR, name, option)(conf)
    return found
