import contextlib

import hypothesis
import pytest

from cloudmanager_avail.simulator.world import World
from cloudmanager_avail.tests.helpers import CHECK, load_config

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150
)
hypothesis.settings.load_profile("seeded")

pytest.register_assert_rewrite(
    "cloudmanager_avail.tests.journal_suite",
    "cloudmanager_avail.tests.storage_suite",
)

_WORLD = {
    CHECK: {"enabled": True, "max_down_hosts": 1},
    "storage:nfs1": {"controller_path": "/nfs1"},
    "power:bmc": {"address": "{host}"},
}


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.getreports("passed"):
        for name, value in report.user_properties:
            terminalreporter.write_line(f"{name}: {value}")


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@pytest.fixture
def stack():
    with contextlib.ExitStack() as exits:
        yield exits


@pytest.fixture
def make_world(tmp_path):
    """Hosts c1, c2, ... with a warmed-up controller, in virtual time.

    Every test that uses one is also held to the rules that always hold.
    """
    worlds = []

    def make(*layers, servers=(3, 1, 1, 0), start=True):
        world = World(load_config(tmp_path, _WORLD, *layers), resolution=0.1)
        worlds.append(world)
        for number, count in enumerate(servers, 1):
            world.datacenter.add_host(f"c{number}")
            for _ in range(count):
                world.cloud.add_server(f"c{number}", boots_from_volume=True)
        if start:
            world.start_controller()
            world.run(30)
        return world

    yield make
    for world in reversed(worlds):
        world.end()
        print(*(f"{at:7.1f} {text}" for at, text in world.timeline), sep="\n")
    for world in worlds:
        assert world.referee.breaches == []
        assert world.tracebacks == []
