"""[extra_availability_check]"""

from oslo_config import cfg

from cloudmanager_avail.conf import group, types
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.settings import CheckSettings
from cloudmanager_avail.model.verdict import RECORD

GROUP = "extra_availability_check"
NEEDS_RECORDS = (
    f"needs [{GROUP}] enabled = True, driver = storage, and record among the "
    "witnesses"
)
READ_TIMEOUT = cfg.Opt(
    "read_timeout",
    types.Seconds(most=600),
    default=5,
    help="How long one read of a storage may take. Too low, and a busy "
    "storage looks hung, so live hosts look unreadable. Too high, and a "
    "hung file delays the verdict by as much.",
)
OPTS = [
    cfg.Opt(
        "enabled",
        types.Flag(),
        default=False,
        help="Ask for a second opinion before a host that Nova shows down is "
        "powered off. When False, every down host counts as lost, even if "
        "all its servers still run.",
    ),
    cfg.Opt(
        "driver",
        types.Name(),
        default="storage",
        help="The check driver: a name in the entry point namespace "
        "cloudmanager.availability_check.",
    ),
    cfg.Opt(
        "delay",
        types.Seconds(),
        default=5,
        help="DELAY: the wait between two rounds of reading a down host's "
        "record. Too low, and a short stall of the storage uses up the "
        "attempts of a healthy host. Too high, and a dead host's servers "
        "stay out for longer: a verdict takes about delay times attempts.",
    ),
    cfg.Opt(
        "attempts",
        types.Count(1, 1000),
        default=2,
        help="ATTEMPTS: the rounds of reading after the first, before a host "
        "with no fresh record is lost. Too low, and a short stall of the "
        "storage costs a healthy host its power. Each one more delays "
        "recovery by delay.",
    ),
    cfg.Opt(
        "instance_rate",
        types.Percent(),
        default=100,
        help="The share of a down host's servers that must run for it to be "
        "alive. Servers stopped on purpose are left out. Too high, and one "
        "crashed server gets all the others powered off and evacuated. Too "
        "low, and crashed servers wait for an operator. At 0 a host is alive "
        "as long as it writes.",
    ),
    cfg.Opt(
        "max_down_hosts",
        types.Count(),
        default=0,
        help="MAX_DOWN_HOSTS: recovery starts by itself only while at most "
        "this many hosts are lost or undecided. At 0 the controller only "
        "reports. Too low, and a second failure waits for an operator's "
        "approval. Too high, and a fault that blinds the controller powers "
        "off that many healthy hosts. Also read from [node_tracker].",
    ),
    cfg.Opt(
        "blind_grace",
        types.Seconds(0),
        default=0,
        help="Extra time to wait while none of a host's storages can "
        "testify, that is, shows other hosts writing. It also bounds the wait "
        "for late clients after an outage. "
        "Too low, and a healthy host that is down in Nova during a storage "
        "failover is lost. Too high, and a host that dies together with the "
        "storage waits that long.",
    ),
    READ_TIMEOUT,
    cfg.Opt(
        "patrol_interval",
        types.Seconds(most=3600),
        default=20,
        help="How often each witness asks about each host that is up. That "
        "tells a witness that failed earlier from a host that died just now, "
        "and starts the check before Nova says down. Too low loads the "
        "storage in a large cloud. Too high, and a dead agent is noticed "
        "late, and a dead host is recovered later.",
    ),
    cfg.Opt(
        "witnesses",
        types.Names(),
        default=RECORD,
        help="Whom the storage driver asks about a down host: record (the "
        "agent's), rbd (the VMs' disks in Ceph; see [ceph]), tcp (see "
        "[probe:NAME]), or other names in the entry point namespace "
        "cloudmanager.witness. One witness alone cannot tell its own failure "
        "from the host's.",
    ),
    cfg.Opt(
        "answer_timeout",
        types.Seconds(0.1, 60),
        default=1,
        help="How long a VM or a host may take to answer rbd or tcp. Too low, "
        "and a busy host looks silent. Too high delays a recovery by twice "
        "as much, since a host is asked just before and after its power-off.",
    ),
    cfg.Opt(
        "hang_grace",
        types.Seconds(0),
        help="How long to wait for a record whose read hangs, unless another "
        "witness decides. By default it is blind_grace. Below the storage's "
        "own time-out for a dead client (90 s for NFSv4), a live host can be "
        "lost. Too high, and a dead host whose record hangs for good waits "
        "that long.",
    ),
    cfg.Opt(
        "hold_unheard",
        types.Flag(),
        default=False,
        help="Hold a lost host for an operator if no witness heard it up to "
        "its last report to Nova, since perhaps only its agent is dead. When "
        "False, that is done only while more than max_down_hosts are down.",
    ),
]


def read(conf: cfg.ConfigOpts) -> CheckSettings:
    values = group.read(conf, GROUP, OPTS)
    if not values["witnesses"]:
        raise ConfigError(f"[{GROUP}] witnesses: must not be empty")
    names = dict.fromkeys(name.lower() for name in values["witnesses"])
    values["witnesses"] = tuple(names)
    if values["hang_grace"] is None:
        values["hang_grace"] = values["blind_grace"]
    return CheckSettings(**values)
