"""What the API, which has only the journal, orders from a real controller."""

import contextlib
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from cloudmanager_avail.conf.load import load
from cloudmanager_avail.db import orders, schema
from cloudmanager_avail.db.store import JournalStore
from cloudmanager_avail.errors import NotFound, PowerError
from cloudmanager_avail.model import service
from cloudmanager_avail.operations.site import JournalSite, Site
from cloudmanager_avail.tests.helpers import (
    CHECK,
    Daemon,
    wait_until,
    write_config,
)

C1, C2 = "c1.example.org", "c2.example.org"
OFF = service.Power(hosts=[C1], action="off")
GIVER = f"""
import sys
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.model.service import Power
from cloudmanager_avail.operations.site import JournalSite
JournalSite(load(sys.argv[1:])).call({OFF})
"""
# While the file `slow` is there, it does not answer.
DEVICE = """#!/bin/sh
eval "$(grep -E "^(action|plug)=")"
cd "$(dirname "$0")"
echo $action $plug >>commands
while test -e slow; do sleep 0.1; done
case $action in off) touch $plug;; on) rm $plug;;
*) test ! -e $plug || exit 2;; esac
"""


@pytest.fixture
def path(config, api, tmp_path):
    (agent := tmp_path / "fence_file").write_text(DEVICE)
    agent.chmod(0o755)
    (tmp_path / "commands").touch()
    return config(
        api.section,
        {
            CHECK: {"delay": 0.05, "attempts": 1},
            "journal": {"lease_time": 3},
            "segment:a": {"hosts": "*"},
            "power:p": {"agent": agent, "plug": "{host}", "hosts": "c1*"},
        },
    )


@pytest.fixture
def bare(tmp_path):
    state = {"DEFAULT": {"state_path": tmp_path / "state"}}
    return f"--config-file={write_config(tmp_path / 'api.conf', state)}"


@pytest.fixture
def site(bare):
    found = JournalSite(load([bare]), "ann")
    found.database.sync()
    return found


def waiting(site):
    query = schema.orders.select()
    return site.database.run(lambda db: db.execute(query).all())


def commands(tmp_path):
    return (tmp_path / "commands").read_text()


def pretend_to_lead(site):
    store = JournalStore(site.database, "pretender")
    epoch = store.take(store.lease(), 600)
    store.renew(epoch)
    return epoch


def test_the_leader_answers_as_the_command_line_does(
    site, lead, path, api, tmp_path
):
    controller = lead()
    for asked in (
        service.ListSegments(),
        service.ShowSegment(name="A"),
        service.ListCapacity(),
        service.ForecastLoss(host=[C1]),
        service.ListReserves(),
        service.ListServers(host=C1),
        service.Power(hosts=[C1, C2], action="status"),
    ):
        local = Site(load([f"--config-file={path}"]))
        assert site.call(asked) == local.call(asked)
    assert site.call(service.CheckHost(name=C1.upper()))["host"] == C1
    [device] = site.call(service.ShowHost(name=C1))["power"]
    assert device == {"name": "p", "state": "on"}
    assert "no_power" in {
        x["check"] for x in site.call(service.ListFindings())
    }

    assert site.call(service.AddReserves(hosts=[C2]))[0]["changed"]
    assert not api.cloud.hosts[C2].enabled
    assert site.call(service.ListReserves())[0]["added_by"] == "ann"
    assert site.call(OFF)[0]["power"] == "off"
    assert commands(tmp_path).count("off") == 1
    with pytest.raises(NotFound, match="did you mean"):
        site.call(service.ShowHost(name="c1"))
    with pytest.raises(PowerError, match="no device confirms"):
        site.call(service.Power(hosts=[C2], action="off"))
    assert not waiting(site)

    # The segments stay known when their controller has gone.
    controller.process.terminate()
    controller.process.wait(30)
    assert site.call(service.Pause(segments=["A"]))[0]["segment"] == "a"
    with pytest.raises(orders.NoLeader, match="no controller leads"):
        site.call(OFF)
    assert not waiting(site)


def test_an_order_that_nobody_takes_is_withdrawn(site, monkeypatch):
    monkeypatch.setattr(orders, "_PATIENCE", 0.2)
    pretend_to_lead(site)
    with pytest.raises(orders.NoLeader, match="nothing is done"):
        site.call(OFF)
    assert not waiting(site)


def test_the_order_of_a_dead_giver_is_not_carried_out_later(
    site, lead, bare, tmp_path
):
    epoch = pretend_to_lead(site)
    with Daemon([sys.executable, "-c", GIVER, bare], tmp_path / "giver.log"):
        wait_until(lambda: waiting(site))
    JournalStore(site.database, "pretender").release(epoch)
    assert waiting(site)
    controller = lead()
    controller.wait_for_log("is given up")
    assert " orders " not in controller.log
    assert not waiting(site)
    assert "off" not in commands(tmp_path)


def test_no_off_is_sent_once_the_giver_has_died(site, lead, bare, tmp_path):
    controller = lead()
    (tmp_path / "slow").touch()
    with Daemon([sys.executable, "-c", GIVER, bare], tmp_path / "giver.log"):
        controller.wait_for_log("orders Power")
    (tmp_path / "slow").unlink()
    controller.wait_for_log("is given up")
    assert "off" not in commands(tmp_path)
    assert not site.journal.flags().explain_down(C1)


def test_a_leader_that_was_frozen_does_not_carry_on_with_an_order(
    site, lead, tmp_path
):
    first = lead()
    (tmp_path / "slow").touch()
    with ThreadPoolExecutor() as pool:
        given = pool.submit(site.call, OFF)
        first.wait_for_log("orders Power")
        first.process.send_signal(signal.SIGSTOP)
        (tmp_path / "slow").unlink()
        with pytest.raises(orders.NoLeader, match="a part may be done"):
            given.result(60)
    first.process.send_signal(signal.SIGCONT)
    first.wait_for_log("is given up")
    assert "off" not in commands(tmp_path)


def test_an_order_is_bound_to_the_leader_that_took_it(site):
    def take(epoch):
        with contextlib.suppress(orders.NoLeader):
            orders.confirm(site.database, order.id, epoch)
            return True
        return False

    def set_epoch(epoch):
        update = schema.lease.update().values(epoch=epoch)
        site.database.run(lambda db: db.execute(update))

    old = pretend_to_lead(site)
    with ThreadPoolExecutor() as pool:
        given = pool.submit(site.call, OFF)
        [order] = wait_until(lambda: orders.untaken(site.database))
        assert (take(old - 1), take(old), take(old)) == (False, True, True)
        set_epoch(old + 1)
        assert not orders.untaken(site.database)
        assert (take(old), take(old + 1)) == (False, False)
        with pytest.raises(orders.NoLeader, match="a part may be done"):
            given.result(60)
