"""`application`, for any WSGI server.

OS_CLOUDMANAGER_AVAIL_CONFIG_FILES may name files, with ; between them, that
are read in place of /etc/cloudmanager-avail/.
"""

import os

from oslo_config import cfg
from oslo_log import log as oslo_log

from cloudmanager_avail.api.app import build
from cloudmanager_avail.common import log
from cloudmanager_avail.conf.load import load


def _configuration() -> cfg.ConfigOpts:
    files = os.environ.get("OS_CLOUDMANAGER_AVAIL_CONFIG_FILES", "").split(";")
    conf = cfg.ConfigOpts()
    oslo_log.register_options(conf)
    argv = [f"--config-file={each}" for each in files if each]
    log.setup(load(argv, "cloudmanager-avail-api", conf))
    return conf


application = build(_configuration())
