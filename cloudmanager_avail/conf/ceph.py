"""[ceph]"""

from typing import Any

from oslo_config import cfg

from cloudmanager_avail.conf import group, types
from cloudmanager_avail.errors import ConfigError

GROUP = "ceph"
OPTS = [
    cfg.Opt(
        "ceph_conf",
        types.AbsolutePath(),
        default="/etc/ceph/ceph.conf",
        help="For the rbd witness and the blocklist: the configuration file "
        "of the Ceph cluster that holds the VMs' disks.",
    ),
    cfg.Opt(
        "user",
        types.Name(),
        help="The witness's Ceph user, with or without the prefix 'client.'. "
        "Ceph finds its key as usual, for example in "
        "/etc/ceph/ceph.client.USER.keyring.",
    ),
    cfg.Opt(
        "vms_pool",
        types.Names(most=1),
        default="vms",
        help="The pool of Nova's own disks, which is its images_rbd_pool. "
        "Leave it empty if Nova keeps none in Ceph.",
    ),
    cfg.Opt(
        "volume_pools",
        types.Names(),
        default="volumes",
        help="The pools of Cinder's volumes, separated by commas: the "
        "rbd_pool of each back end. Leave it empty if there is none.",
    ),
    cfg.Opt(
        "fence_user",
        types.Name(),
        help="The Ceph user that may change the blocklist, for [fencing] "
        "methods = blocklist. It must not be the witness's.",
    ),
    cfg.Opt(
        "address",
        types.Names(),
        help="For the blocklist: the name or IP address from which a host "
        "connects to Ceph, or several separated by commas. {host} stands for "
        "Nova's name of the host, and {short_host} for that name up to its "
        "first dot.",
    ),
    cfg.Opt(
        "address_file",
        types.AbsolutePath(),
        help="In place of address: a file with a line 'HOST ADDRESS ...' for "
        "each host. Names match whole. An edit needs no restart.",
    ),
]


def read(conf: cfg.ConfigOpts) -> dict[str, Any]:
    values = group.read(conf, GROUP, OPTS)
    if not values["vms_pool"] and not values["volume_pools"]:
        raise ConfigError(f"[{GROUP}] vms_pool: set it or volume_pools")
    return values
