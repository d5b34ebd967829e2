"""[node_tracker]"""

from oslo_config import cfg

from cloudmanager_avail.conf import check, group, types
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.settings import TrackerSettings

GROUP = "node_tracker"
OPTS = [
    cfg.Opt(
        "enabled",
        types.Flag(),
        default=True,
        help="Watch Nova for hosts that go down. When False the controller "
        "runs, but checks and recovers nothing.",
    ),
    cfg.Opt(
        "loop_time",
        types.Seconds(most=3600),
        default=5,
        help="The wait between two polls of Nova's services. Too low loads "
        "Nova's API. Too high, and recovery starts late: it needs mutex "
        "polls.",
    ),
    cfg.Opt(
        "mutex",
        types.Count(1, 1000),
        default=3,
        help="Polls in a row that must show a host down before it is acted "
        "on. They run alongside the check. At 3 or less they are not waited "
        "for if the check has already found the host silent, and all other "
        "hosts report or are checked too. Too low, and hosts that fail "
        "together are not counted together. Each one more can delay recovery "
        "by loop_time.",
    ),
    cfg.Opt(
        "down_after",
        types.Seconds(0),
        default=0,
        help="Take a host as down before Nova does, once its report to Nova "
        "has stood still this long and early_witnesses have lost it; 0 waits "
        "for Nova. It needs the check enabled. It must exceed Nova's "
        "report_interval, and with one witness that plus loop_time. Above "
        "Nova's service_down_time it gains nothing.",
    ),
    cfg.Opt(
        "early_witnesses",
        types.Count(1, 10),
        help="With down_after: how many witnesses must have fallen silent "
        "together with a host's reports, for it to be recovered before Nova "
        "says down. By default 2, or 1 if only one is configured. At 1, a "
        "host whose agent and nova-compute stall together is powered off.",
    ),
    cfg.Opt(
        "settle_time",
        types.Seconds(0),
        default=600,
        help="How long a held incident still waits after the cause of the "
        "hold has gone. Too low, and the last hosts to return from an outage "
        "are powered off. Too high, and a dead host waits that long unless "
        "an operator approves it.",
    ),
    cfg.Opt(
        "max_down_hosts",
        types.Count(),
        help="The same as [extra_availability_check] max_down_hosts, where "
        "CloudManager has it. Set only one of them.",
    ),
]


def read(conf: cfg.ConfigOpts) -> TrackerSettings:
    values = group.read(conf, GROUP, OPTS)
    checking = check.read(conf)
    if values["down_after"] and not checking.enabled:
        raise ConfigError(
            f"[{GROUP}] down_after: needs [{check.GROUP}] enabled = True"
        )
    if values["early_witnesses"] is None:
        values["early_witnesses"] = min(len(checking.witnesses), 2)
    here, there = values["max_down_hosts"], checking.max_down_hosts
    if here is None:
        values["max_down_hosts"] = there
    elif here != there and "max_down_hosts" in group.written(
        conf, check.GROUP
    ):
        raise ConfigError(
            f"max_down_hosts is {here} in [{GROUP}] and {there} in "
            f"[{check.GROUP}]: set only one"
        )
    return TrackerSettings(**values)
