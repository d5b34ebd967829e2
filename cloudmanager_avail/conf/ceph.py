"""[ceph]"""

from oslo_config import cfg

from cloudmanager_avail.conf import types

GROUP = "ceph"
OPTS = [
    cfg.Opt(
        "ceph_conf",
        types.AbsolutePath(),
        default="/etc/ceph/ceph.conf",
        help="For the rbd witness: the configuration file of the Ceph cluster "
        "that holds the VMs' disks.",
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
]
