"""[DEFAULT]"""

import socket

from oslo_config import cfg

from cloudmanager_avail.conf import types

HOST = cfg.Opt(
    "host",
    types.Name(),
    default=socket.gethostname(),
    sample_default="<the machine's host name>",
    help="This machine's name. On a compute host it must equal Nova's "
    "[DEFAULT] host, or the controller finds no record and a healthy host "
    "that goes down in Nova counts as lost.",
)
STATE_PATH = cfg.Opt(
    "state_path",
    types.AbsolutePath(),
    default="/var/lib/cloudmanager-avail",
    help="The directory of the SQLite journal, which is used unless "
    "[database] connection is set.",
)
OPTS = [HOST, STATE_PATH]
