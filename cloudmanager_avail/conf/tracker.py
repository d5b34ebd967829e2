"""[node_tracker]"""

from oslo_config import cfg

from cloudmanager_avail.conf import check, group, types
from cloudmanager_avail.conf.types import Option
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.settings import TrackerSettings

GROUP = "node_tracker"
OPTS = [
    Option("enabled", types.Flag(), default=True).means(
        "Watch Nova for hosts that go down. When False the controller runs, "
        "but checks and recovers nothing."
    ),
    Option("loop_time", types.Seconds(most=3600), default=5).means(
        "The wait between two polls of Nova's services. Too low loads Nova's "
        "API. Too high, and recovery starts late: it needs mutex polls."
    ),
    Option("mutex", types.Count(1, 1000), default=3).means(
        "Polls in a row that must show a host down before it is acted on. "
        "They run alongside the check. If a witness loses the host just as "
        "its reports stop, they count from then. Too low, and hosts that fail "
        "together are not counted together. Each one more can delay recovery "
        "by loop_time."
    ),
    Option("down_after", types.Seconds(0), default=0).means(
        "Take a host as down before Nova does, once its report to Nova has "
        "stood still this long and two witnesses have lost it; 0 waits for "
        "Nova. If only one witness is configured, that one will do, and a "
        "host whose agent and nova-compute stall together is powered off. It "
        "needs the check enabled. It must exceed Nova's report_interval, and "
        "with one witness that plus loop_time. Above Nova's service_down_time "
        "it gains nothing."
    ),
    Option("settle_time", types.Seconds(0), default=600).means(
        "How long a held incident still waits after the cause of the hold has "
        "gone. Too low, and the last hosts to return from an outage are "
        "powered off. Too high, and a dead host waits that long unless an "
        "operator approves it."
    ),
]
#: CloudManager has max_down_hosts in either section.
ACCEPTED = [*OPTS, check.MAX_DOWN_HOSTS]
REMOVED = {
    "early_witnesses": "remove it: down_after now needs two witnesses to fall "
    "silent, or the only one if just one is configured"
}


def read(conf: cfg.ConfigOpts) -> TrackerSettings:
    values = group.read(conf, GROUP, ACCEPTED, REMOVED)
    if values["down_after"] and not check.read(conf).enabled:
        raise ConfigError(
            f"[{GROUP}] down_after: needs [{check.GROUP}] enabled = True"
        )
    name = check.MAX_DOWN_HOSTS.dest
    here, there = (
        values[name],
        group.value(conf, check.GROUP, check.MAX_DOWN_HOSTS),
    )
    if name not in group.written(conf, GROUP):
        values[name] = there
    elif here != there and name in group.written(conf, check.GROUP):
        raise ConfigError(
            f"{name} is {here} in [{GROUP}] and {there} in [{check.GROUP}]: "
            "set only one"
        )
    return TrackerSettings(**values)
