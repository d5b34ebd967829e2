"""Reading [nova] bus_url, and buses that do not answer."""

import socket
import sys

import pytest

from cloudmanager_avail.compute import bus
from cloudmanager_avail.conf import nova
from cloudmanager_avail.conf.nova import Broker
from cloudmanager_avail.errors import ConfigError, NovaError
from cloudmanager_avail.tests.helpers import load_config


@pytest.fixture
def conf(tmp_path):
    return lambda url: load_config(tmp_path, {"nova": {"bus_url": url}})


@pytest.mark.parametrize(
    ("url", "cells"),
    [
        ("rabbit://u:p@mq", [[("mq", 5672, "u", "p", "/", None)]]),
        (
            "rabbit://u:p@a:1,v:q@[fd00::1]:2//",
            [
                [
                    ("a", 1, "u", "p", "/", None),
                    ("fd00::1", 2, "v", "q", "/", None),
                ]
            ],
        ),
        (
            "rabbit://u:p%2F%2C@:x@a/cell1?ssl=0 rabbit://u:p@b/%2Fnova",
            [
                [("a", 5672, "u", "p/,@:x", "cell1", None)],
                [("b", 5672, "u", "p", "/nova", None)],
            ],
        ),
        (
            "rabbit://u:p@a:5671//nova?ssl=1&ssl_version=TLSv1_2&ssl_ca_file=",
            [[("a", 5671, "u", "p", "/nova", {})]],
        ),
        (
            "rabbit://u:p@a/?ssl_ca_file=/ca",
            [[("a", 5672, "u", "p", "/", {"ssl_ca_file": "/ca"})]],
        ),
    ],
)
def test_a_transport_url_is_read(conf, url, cells):
    wanted = [[Broker(*node) for node in cell] for cell in cells]
    assert nova.read_buses(conf(url)) == wanted


@pytest.mark.parametrize(
    "url",
    [
        "s3cret",
        "kafka://u:s3cret@a/",
        "rabbit://a:5672/",
        "rabbit://u:s3cret@/",
        "rabbit://u:s3cret@a,b/",
        "rabbit://u:s3cret@a:port/",
        "rabbit://u:12/s3cret@a/",
        "rabbit://u:12,s3cret@a/",
        "rabbit://u:12?s3cret@a/",
        "rabbit://u:s3cret@a/one,rabbit://u:s3cret@b/two",
        "rabbit://u:s3cret@a/?sll=1",
        "rabbit://u:s3cret@a/?ssl",
        "rabbit://u:s3cret@a/?ssl=",
        "rabbit://u:s3cret@a/?ssl=maybe",
        "rabbit://u:s3cret@a/ # the first cell",
        "rabbit://u:$s3cret@a/",
    ],
)
def test_a_malformed_url_is_refused_and_not_shown(conf, url):
    with pytest.raises(ConfigError, match="bus_url: write") as caught:
        bus.load(conf(url))
    assert "s3cret" not in str(caught.value)


def test_only_a_url_needs_the_library(conf, monkeypatch):
    monkeypatch.setitem(sys.modules, "amqp", None)
    assert bus.load(conf("")) is None
    with pytest.raises(ConfigError, match="the extra `bus`"):
        bus.load(conf("rabbit://u:p@127.0.0.1/"))


def test_a_purge_gives_up_on_a_silent_bus(conf, monkeypatch, stack):
    silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    url = f"rabbit://u:p@127.0.0.1:{silent.getsockname()[1]}/"
    monkeypatch.setattr(bus, "TIMEOUT", 0.1)
    with pytest.raises(NovaError, match="no answer in"):
        bus.load(conf(url)).purge("c1")
