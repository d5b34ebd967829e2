"""[storage:NAME]"""

from oslo_config import cfg

from cloudmanager_avail.conf import types

FAMILY = "storage"
DRIVER = cfg.Opt(
    "driver",
    types.Name(),
    default="file",
    help="file for a shared file system, rados for a pool of Ceph, or another "
    "name in the entry point namespace cloudmanager.storage.",
)
OPTS = [
    DRIVER,
    cfg.Opt(
        "hosts",
        types.Hosts(),
        default="*",
        help="The hosts that write to this storage. A host that no storage "
        "names has no second opinion, and is lost whenever Nova shows it "
        "down.",
    ),
]
FILE_OPTS = [
    cfg.Opt(
        "compute_path",
        types.AbsolutePath(),
        help="For the file driver: the storage's directory as the compute "
        "hosts mount it. The agent needs it.",
    ),
    cfg.Opt(
        "controller_path",
        types.AbsolutePath(),
        help="For the file driver: the same directory as the controllers "
        "mount it. The controller and the command line need it.",
    ),
]
RADOS_OPTS = [
    cfg.Opt(
        "pool",
        types.Name(),
        help="For the rados driver: the pool that holds the records. Give "
        "them a pool of their own, since listing them scans all of it.",
    ),
    cfg.Opt(
        "namespace",
        types.Name(),
        help="For the rados driver: a namespace in that pool, so that "
        "several clouds can share it. It may be left out.",
    ),
    cfg.Opt(
        "user",
        types.Name(),
        help="For the rados driver: this machine's Ceph user, with or without "
        "the prefix 'client.'. Ceph finds its key as usual, for example in "
        "/etc/ceph/ceph.client.USER.keyring.",
    ),
    cfg.Opt(
        "ceph_conf",
        types.AbsolutePath(),
        default="/etc/ceph/ceph.conf",
        help="For the rados driver: Ceph's configuration file, which names "
        "the monitors.",
    ),
]
