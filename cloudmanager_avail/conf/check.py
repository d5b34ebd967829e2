"""[extra_availability_check]"""

from oslo_config import cfg

from cloudmanager_avail.conf import group, types
from cloudmanager_avail.conf.types import Option
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.settings import CheckSettings
from cloudmanager_avail.model.verdict import RECORD

GROUP = "extra_availability_check"
NEEDS_RECORDS = (
    f"needs [{GROUP}] enabled = True, driver = storage, and record among the "
    "witnesses"
)
READ_TIMEOUT = Option(
    "read_timeout", types.Seconds(most=600), default=5
).means(
    "How long one read of a storage may take. Too low, and a busy storage "
    "looks hung, so live hosts look unreadable. Too high, and a hung file "
    "delays the verdict by as much."
)
MAX_DOWN_HOSTS = Option("max_down_hosts", types.Count(), default=0).means(
    "MAX_DOWN_HOSTS: recovery starts by itself only while at most this many "
    "hosts are lost or undecided. At 0 the controller only reports. Too low, "
    "and a second failure waits for an operator's approval. Too high, and a "
    "fault that blinds the controller powers off that many healthy hosts. It "
    "may be written in [node_tracker] instead."
)
OPTS = [
    Option("enabled", types.Flag()).means(
        "When True, ask for a second opinion before a host that Nova shows "
        "down is powered off. When False, act on Nova's word alone, even if "
        "all the host's servers still run. When it is not given, a down host "
        "is held for an operator, unless it is off already."
    ),
    Option("driver", types.Name(), default="storage").means(
        "The check driver: a name in the entry point namespace "
        "cloudmanager.availability_check."
    ),
    Option("delay", types.Seconds(), default=5).means(
        "DELAY: the wait between two rounds of reading a down host's record. "
        "Too low, and a short stall of the storage uses up the attempts of a "
        "healthy host. Too high, and a dead host's servers stay out for "
        "longer: a verdict takes about delay times attempts."
    ),
    Option("attempts", types.Count(1, 1000), default=2).means(
        "ATTEMPTS: the rounds of reading after the first, before a host with "
        "no fresh record is lost. Too low, and a short stall of the storage "
        "costs a healthy host its power. Each one more delays recovery by "
        "delay."
    ),
    Option("instance_rate", types.Percent(), default=100).means(
        "The share of a down host's servers that must run for it to be alive. "
        "Servers stopped on purpose are left out. Too high, and one crashed "
        "server gets all the others powered off and evacuated. Too low, and "
        "crashed servers wait for an operator. At 0 a host is alive as long "
        "as it writes."
    ),
    MAX_DOWN_HOSTS,
    Option("blind_grace", types.Seconds(0), default=180).means(
        "The longest wait for the last clients of a storage or a witness that "
        "is back from an outage. Too low, and a healthy host that reconnects "
        "late is lost. Too high, and a host that died during the outage waits "
        "that long. A record whose read hangs is waited for as long, so keep "
        "it above the storage's own time-out for a dead client (90 s for "
        "NFSv4). With hold_unheard = False, it is also how long an outage "
        "itself is waited out."
    ),
    READ_TIMEOUT,
    Option("patrol_interval", types.Seconds(most=3600), default=20).means(
        "How often each witness asks about each host that is up. That tells a "
        "witness that failed earlier from a host that died just now, and "
        "starts the check before Nova says down. Too low loads the storage in "
        "a large cloud. Too high, and a dead agent is noticed late, and a "
        "dead host is recovered later."
    ),
    Option("witnesses", types.Names(), default=RECORD).means(
        "Whom the storage driver asks about a down host: record (the "
        "agent's), rbd (the VMs' disks in Ceph; see [ceph]), tcp (see "
        "[probe:NAME]), or other names in the entry point namespace "
        "cloudmanager.witness. One witness alone cannot tell its own failure "
        "from the host's."
    ),
    Option("answer_timeout", types.Seconds(0.1, 60), default=1).means(
        "How long a VM or a host may take to answer rbd or tcp. Too low, and "
        "a busy host looks silent. Too high delays a recovery by twice as "
        "much, since a host is asked just before and after its power-off."
    ),
    Option("hold_unheard", types.Flag(), default=True).means(
        "Hold a silent host for an operator if no witness heard it up to its "
        "last report to Nova, or while none can testify. When False, as in "
        "CloudManager, a dead agent or a failed storage can cost a healthy "
        "host its power."
    ),
]
REMOVED = {"hang_grace": "remove it: blind_grace now bounds that wait too"}


def read(conf: cfg.ConfigOpts) -> CheckSettings:
    values = group.read(conf, GROUP, OPTS, REMOVED)
    if not values["witnesses"]:
        raise ConfigError(f"[{GROUP}] witnesses: must not be empty")
    names = dict.fromkeys(name.lower() for name in values["witnesses"])
    values["witnesses"] = tuple(names)
    del values[MAX_DOWN_HOSTS.dest]  # It is among the tracker's settings.
    return CheckSettings(**values)
