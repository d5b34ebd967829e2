"""Waiting until a new controller may trust a host's silence."""

from cloudmanager_avail.conf import policy
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.operations.site import Site
from cloudmanager_avail.tests.helpers import wait_until


def wait_heard(config, hosts):
    """A host that dies before it has been heard is held for an operator."""
    conf = load([f"--config-file={config}"])
    check = policy.read(conf).check
    if check.enabled and check.hold_unheard:
        flags = Site(conf).journal.flags
        wait_until(lambda: all(map(flags().was_heard, hosts)))
