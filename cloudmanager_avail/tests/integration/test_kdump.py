"""The controller's listener, and the real fence_kdump_send."""

import socket
import subprocess
import time

import pytest

from cloudmanager_avail.conf import fencing
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.fencing.dumps import DumpListener
from cloudmanager_avail.tests.helpers import free_port, load_config, wait_until

SEND = "/usr/libexec/fence-agents/fence_kdump_send"


def test_only_an_announcement_from_the_host_itself_counts(tmp_path):
    port = free_port(socket.SOCK_DGRAM)
    section = {
        "kdump_listen": f"127.0.0.1:{port}",
        "kdump_address": "127.0.0.{host}",
    }
    settings = fencing.read(load_config(tmp_path, {"fencing": section}))
    listener, began = DumpListener(settings), time.monotonic()
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.2", 0))
        other.sendto(b"12345678", ("127.0.0.1", port))
    subprocess.run([SEND, "-p", str(port), "-c", "1", "127.0.0.1"], check=True)
    assert wait_until(lambda: listener.announced_at("1")) > began
    assert listener.announced_at("2") is None
    with pytest.raises(ConfigError, match="cannot listen"):
        DumpListener(settings)
