"""[storage:NAME]"""

from cloudmanager_avail.conf import types
from cloudmanager_avail.conf.types import Option

FAMILY = "storage"
DRIVER = Option("driver", types.Name(), default="file").means(
    "file for a shared file system, rados for a pool of Ceph, or another name "
    "in the entry point namespace cloudmanager.storage."
)
OPTS = [
    DRIVER,
    Option("hosts", types.Hosts(), default="*").means(
        "The hosts that write to this storage. A host that no storage names "
        "has no second opinion, and is lost whenever Nova shows it down."
    ),
]
FILE_OPTS = [
    Option("compute_path", types.AbsolutePath()).means(
        "For the file driver: the storage's directory as the compute hosts "
        "mount it. The agent needs it."
    ),
    Option("controller_path", types.AbsolutePath()).means(
        "For the file driver: the same directory as the controllers mount it. "
        "The controller and the command line need it."
    ),
]
RADOS_OPTS = [
    Option("pool", types.Name()).means(
        "For the rados driver: the pool that holds the records. Give them a "
        "pool of their own, since listing them scans all of it."
    ),
    Option("namespace", types.Name()).means(
        "For the rados driver: a namespace in that pool, so that several "
        "clouds can share it. It may be left out."
    ),
    Option("user", types.Name()).means(
        "For the rados driver: this machine's Ceph user, with or without the "
        "prefix 'client.'. Its key is in ceph.client.USER.keyring beside "
        "ceph_conf, or wherever Ceph usually finds it."
    ),
    Option(
        "ceph_conf", types.AbsolutePath(), default="/etc/ceph/ceph.conf"
    ).means(
        "For the rados driver: Ceph's configuration file, which names the "
        "monitors."
    ),
]
