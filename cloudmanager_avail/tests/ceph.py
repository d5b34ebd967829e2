"""A real Ceph, set up by the commands of the manual."""

import configparser
import contextlib
import re
import shlex

from cloudmanager_avail.tests.helpers import examples_in
from tools.miniceph.cluster import Cluster

PAGE = "install/first-setup-ceph.rst"


@contextlib.contextmanager
def set_up(directory, port):
    cluster = Cluster(directory, port)
    cluster.up()
    try:
        commands = examples_in(PAGE, "console")[0].replace("\\\n", "")
        for line in re.findall(r"^# (.*)", commands, re.MULTILINE):
            # The lab's ceph.conf looks for keyrings beside itself.
            line = line.replace("-o ceph.", f"-o {directory}/")
            cluster.call(*shlex.split(line))
        yield cluster
    finally:
        cluster.down()


def section(cluster, side):
    """Return the manual's options for the `controller` or the `agent`."""
    parser = configparser.RawConfigParser()
    parser.read_string(examples_in(PAGE)[side == "agent"])
    return {**parser["storage:ceph"], "ceph_conf": cluster.conf}
