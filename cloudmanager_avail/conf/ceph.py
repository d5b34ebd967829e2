"""[ceph]"""

from typing import Any

from oslo_config import cfg

from cloudmanager_avail.conf import group, types
from cloudmanager_avail.conf.types import Option
from cloudmanager_avail.errors import ConfigError

GROUP = "ceph"
OPTS = [
    Option(
        "ceph_conf", types.AbsolutePath(), default="/etc/ceph/ceph.conf"
    ).means(
        "For the rbd witness and the blocklist: the configuration file of the "
        "Ceph cluster that holds the VMs' disks."
    ),
    Option("user", types.Name()).means(
        "The witness's Ceph user, with or without the prefix 'client.'. Its "
        "key is in ceph.client.USER.keyring beside ceph_conf, or wherever "
        "Ceph usually finds it."
    ),
    Option("vms_pool", types.Names(most=1), default="vms").means(
        "The pool of Nova's own disks, which is its images_rbd_pool. Leave it "
        "empty if Nova keeps none in Ceph."
    ),
    Option("volume_pools", types.Names(), default="volumes").means(
        "The pools of Cinder's volumes, separated by commas: the rbd_pool of "
        "each back end. Leave it empty if there is none."
    ),
    Option("fence_user", types.Name()).means(
        "The Ceph user that may change the blocklist, for [fencing] methods = "
        "blocklist. It must not be the witness's."
    ),
    Option("address", types.Names()).means(
        "For the blocklist: the name or IP address from which a host connects "
        "to Ceph, or several separated by commas. {host} stands for Nova's "
        "name of the host, and {short_host} for that name up to its first "
        "dot."
    ),
    Option("address_file", types.AbsolutePath()).means(
        "In place of address: a file with a line 'HOST ADDRESS ...' for each "
        "host, or the same as CSV. Names match whole. An edit needs no "
        "restart."
    ),
]


def read(conf: cfg.ConfigOpts) -> dict[str, Any]:
    values = group.read(conf, GROUP, OPTS)
    if not values["vms_pool"] and not values["volume_pools"]:
        raise ConfigError(f"[{GROUP}] vms_pool: set it or volume_pools")
    return values
