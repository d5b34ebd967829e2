"""The Ceph cluster, for a site that fences by its blocklist."""

from oslo_config import cfg

from cloudmanager_avail.conf import fencing
from cloudmanager_avail.fencing.ceph import CephCluster
from cloudmanager_avail.fencing.cluster import Cluster
from cloudmanager_avail.model.proof import ProofKind


def load_cluster(conf: cfg.ConfigOpts) -> Cluster | None:
    wanted = ProofKind.BLOCKLIST in fencing.read(conf).methods
    return CephCluster(conf) if wanted else None
