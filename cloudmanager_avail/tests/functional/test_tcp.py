"""The tcp witness, on sockets of the loopback interface."""

import contextlib
import os
import resource
import socket
import subprocess
import sys
import time

import pytest

from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.hosts import HostSet
from cloudmanager_avail.witness.base import Answer
from cloudmanager_avail.witness.tcp import Tcp

HOST, TIMEOUT = "127.0.0.1", 0.3


def ask(port, host=HOST, address="{host}", timeout=TIMEOUT):
    return Tcp("t", timeout, HostSet(["*"]), address, port).ask(host, [])


def port_of(bound):
    return bound.getsockname()[1]


@pytest.fixture
def refusing(stack):
    bound = stack.enter_context(socket.socket())
    bound.bind((HOST, 0))
    return port_of(bound)


@pytest.fixture
def silent(stack):
    """A listener whose backlog is full drops what comes."""
    server = stack.enter_context(socket.create_server((HOST, 0), backlog=0))
    stack.enter_context(socket.create_connection(server.getsockname()))
    return port_of(server)


@pytest.fixture
def resolve(monkeypatch):
    """Make every name stand for these ports. None cannot be opened."""

    def to(*ports):
        found = [
            (
                socket.AF_INET if p else 255,
                socket.SOCK_STREAM,
                0,
                "",
                (HOST, p),
            )
            for p in ports
        ]
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)

    return to


def test_a_listener_answers_and_is_sent_nothing():
    with socket.create_server((HOST, 0)) as server:
        assert ask(port_of(server)) == Answer(host=True)
        with server.accept()[0] as connection:
            connection.settimeout(5)
            assert connection.recv(1) == b""


def test_a_refusal_is_an_answer(refusing):
    assert ask(refusing) == Answer(host=True)
    assert ask(refusing, "1.example", "127.0.0.{short_host}").host


def test_silence_takes_the_timeout_and_leaves_nothing_open(silent):
    before, began = os.listdir("/proc/self/fd"), time.monotonic()
    assert ask(silent) == Answer()
    assert TIMEOUT <= time.monotonic() - began < TIMEOUT + 2
    assert len(os.listdir("/proc/self/fd")) <= len(before)


def test_any_address_may_answer_at_once(resolve, silent, refusing):
    resolve(silent, None, silent, refusing)
    began = time.monotonic()
    assert ask(1, timeout=30).host
    assert time.monotonic() - began < 5


def test_an_address_that_we_cannot_try_is_not_silence(resolve, silent):
    resolve(silent, None)
    with pytest.raises(Error, match=r"cannot connect to .*not supported"):
        ask(1)


def test_a_name_that_does_not_resolve_is_not_silence(monkeypatch):
    with pytest.raises(Error, match="not a valid name"):
        ask(1, "c" * 64)

    def fail(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    with pytest.raises(Error, match="cannot look up c1: Name or service"):
        ask(1, "c1")


def test_a_host_cannot_name_itself_into_another_address(refusing):
    with pytest.raises(Error, match="not a plain host name"):
        ask(refusing, f"::ffff:{HOST}")


def test_having_no_descriptors_is_not_silence(refusing):
    assert ask(refusing).host
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
        with pytest.raises(Error, match="Too many open files"):
            ask(refusing)


def test_having_no_route_is_not_silence():
    """In a new network namespace even the loopback interface is down."""
    alone = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*alone, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a network namespace")
    code = f"from {__name__} import ask; ask(1)"
    done = subprocess.run(
        [*alone, sys.executable, "-c", code], capture_output=True, text=True
    )
    assert f"cannot connect to {HOST}: Network is unreachable" in done.stderr
