"""Pages of the API on a small and a large site, and a dead bus's cost."""

import contextlib
import time

import sqlalchemy as sa

from cloudmanager_avail.db import schema
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.tests.bench import outage, tools
from cloudmanager_avail.tests.bench.site import logged, minicloud
from cloudmanager_avail.tests.helpers import (
    CHECK,
    Daemon,
    command,
    wait_until,
    write_config,
)
from cloudmanager_avail.tests.integration.bus import Bus
from cloudmanager_avail.tests.integration.rig import Rig
from cloudmanager_avail.tests.integration.service import Service

SMALL, LARGE = (100, 100), (10_000, 100_000)


def _start_cloud(stack):
    minicloud("up")
    stack.callback(minicloud, "down")


def _add_closed_incidents(path, hosts, count):
    now, names = utc_now(), tools.host_names(hosts)
    row = dict.fromkeys(
        ("fenced", "forced_down", "disabled", "counted"), False
    )
    row |= {"state": "closed", "cause": "up", "detail": "it is up again"}
    row |= {"verdict": "alive", "reason": "running"}
    row |= {"opened_at": now, "closed_at": now}
    rows = [row | {"host": names[n % hosts]} for n in range(count)]
    engine = sa.create_engine(f"sqlite:///{path}", poolclass=sa.NullPool)
    with engine.begin() as db:
        db.execute(schema.incidents.insert(), rows)


def _page_times(directory, service, hosts, incidents, runs):
    """Yield each page's median time, and its mean time on the CPU."""
    middle = sorted(tools.host_names(hosts))[hosts // 4]
    pages = {
        "hosts": {},
        "hosts, later": {"marker": middle},
        "incidents": {"closed": True},
        "incidents, later": {"closed": True, "marker": incidents * 3 // 4},
    }
    with outage.running(directory, hosts, vms=5):
        _add_closed_incidents(directory / "journal.sqlite", hosts, incidents)
        own = write_config(directory / "api.conf", service.rig.layers[-1])
        files = [f"--config-file={x}" for x in (directory / "a.conf", own)]
        with Daemon([*command("api"), *files], directory / "api.log") as api:
            api.wait_for_log("Serving the API")
            service.get("/v1/status")
            for name, query in pages.items():
                kind, times = name.partition(",")[0], []
                repeats = runs * (1 if kind == "hosts" else 100)
                cpu = tools.process_seconds(api)
                for _ in range(repeats):
                    began = time.monotonic()
                    page = service.get(f"/v1/{kind}", limit=50, **query)
                    times.append(time.monotonic() - began)
                    assert len(page[kind]) == 50
                yield f"{name}, s", sorted(times)[repeats // 2]
                used = tools.process_seconds(api) - cpu
                yield f"{name}, s of the API's CPU", used / repeats


def pages(directory, stack, runs):
    """Keystone is real. Nova is the model, and a controller runs beside."""
    _start_cloud(stack)
    service = Service(Rig(directory, stack))
    small = dict(_page_times(directory / "small", service, *SMALL, runs))
    for name, value in _page_times(directory / "large", service, *LARGE, runs):
        yield f"large: {name}", value
        yield f"large to small: {name}", value / small[name]


def _recovery(directory, fault):
    """Return the time from the order that frees a held host to its end."""
    directory.mkdir()
    with contextlib.ExitStack() as stack:
        rig = Rig(directory, stack)
        (bus := Bus(rig)).start()
        heard = bus.listen()
        rig.boot("compute-1", 4)
        rig.layers.append({CHECK: {"max_down_hosts": 0}})
        controller = rig.start_all()
        rig.kill_host("compute-1")
        wait_until(lambda: len(heard()) >= 2, 120)
        fault(bus)
        rig.cli("incident", "approve", "1")
        began = time.time()
        controller.wait_for_log("recovery ended: 4 moved", 120)
        took = logged(controller.log, "recovery ended") - began
    rig.reset()
    return took


def dead_bus(directory, stack, runs):
    _start_cloud(stack)
    faults = {"stopped": Bus.stop, "frozen": Bus.freeze}
    for run in range(runs):
        usual = _recovery(directory / f"up{run}", lambda bus: None)
        yield "recovery with the bus up, s", usual
        for name, fault in faults.items():
            took = _recovery(directory / f"{name}{run}", fault)
            yield f"with it {name}, beside that", took / usual
