"""`application`, for any WSGI server.

OS_CLOUDMANAGER_AVAIL_CONFIG_FILES may name files, with ; between them, that
are read in place of /etc/cloudmanager-avail/.
"""

import os

from cloudmanager_avail.api.app import build
from cloudmanager_avail.common import log
from cloudmanager_avail.conf.load import load

_FILES = os.environ.get("OS_CLOUDMANAGER_AVAIL_CONFIG_FILES", "").split(";")
_ARGV = [f"--config-file={each}" for each in _FILES if each]
_CONF = load(_ARGV, "cloudmanager-avail-api", log.with_options())
log.setup(_CONF)
application = build(_CONF)
