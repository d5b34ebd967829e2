"""[DEFAULT]"""

import socket

from cloudmanager_avail.conf import types
from cloudmanager_avail.conf.types import Option

HOST = Option(
    "host",
    types.Name(),
    default=socket.gethostname(),
    sample_default="<the machine's host name>",
).means(
    "This machine's name. On a compute host it must equal Nova's [DEFAULT] "
    "host, or the controller finds no record and a healthy host that goes "
    "down in Nova counts as lost."
)
STATE_PATH = Option(
    "state_path", types.AbsolutePath(), default="/var/lib/cloudmanager-avail"
).means(
    "The directory of the SQLite journal, which is used unless [database] "
    "connection is set."
)
OPTS = [HOST, STATE_PATH]
