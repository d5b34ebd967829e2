"""A real Ceph, set up by the commands of the manual."""

import configparser
import contextlib
import re
import shlex

from cloudmanager_avail.tests.helpers import examples_in
from tools.miniceph.cluster import Cluster

PAGE = "install/first-setup-ceph.rst"
WITNESS_PAGE = PAGE
BLOCKLIST_PAGE = "admin/blocklist.rst"


@contextlib.contextmanager
def set_up(directory, port, *pools, page=PAGE):
    cluster = Cluster(directory, port)
    cluster.up(*pools)
    try:
        follow(cluster, page)
        yield cluster
    finally:
        cluster.down()


def commands_in(page):
    blocks = examples_in(page, "console")
    first = next(each for each in blocks if "# ceph " in each)
    return re.findall(r"^# (.*)", re.sub(r"\\\n *", "", first), re.MULTILINE)


def follow(cluster, page=PAGE):
    """Run the page's commands that make its pools and keys."""
    for line in commands_in(page):
        # The lab's ceph.conf looks for keyrings beside itself.
        line = line.replace("-o ceph.", f"-o {cluster.directory}/")
        cluster.call(*shlex.split(line))


def witness_section(cluster):
    """Return the manual's [ceph]."""
    parser = configparser.RawConfigParser()
    parser.read_string(examples_in(WITNESS_PAGE)[0])
    return {**parser["ceph"], "ceph_conf": cluster.conf}


def blocklist_section(cluster, addresses):
    """Return the manual's [ceph] for the blocklist, with an address_file."""
    parser = configparser.RawConfigParser()
    parser.read_string(examples_in(BLOCKLIST_PAGE)[0])
    del parser["ceph"]["address"]
    own = {"ceph_conf": cluster.conf, "address_file": addresses}
    return {**parser["ceph"], **own}


def section(cluster, side):
    """Return the manual's options for the `controller` or the `agent`."""
    parser = configparser.RawConfigParser()
    parser.read_string(examples_in(PAGE)[side == "agent"])
    return {**parser["storage:ceph"], "ceph_conf": cluster.conf}
