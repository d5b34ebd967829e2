"""The referee stands apart from the product, and catches planted faults."""

import ast
import dataclasses
import importlib.util
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from cloudmanager_avail.check import host_check, host_witnesses
from cloudmanager_avail.check.base import Kind, Reason, Verdict
from cloudmanager_avail.check.storage import StorageCheck
from cloudmanager_avail.model import cloud
from cloudmanager_avail.model.flags import HostFlags
from cloudmanager_avail.power import switch
from cloudmanager_avail.simulator import parser
from cloudmanager_avail.simulator.nova.cloud import Cloud
from cloudmanager_avail.simulator.play import play
from cloudmanager_avail.simulator.waits import WAITS
from cloudmanager_avail.tests.helpers import CHECKOUT

PACKAGE = "cloudmanager_avail."
REFEREE = [f"{PACKAGE}simulator.{n}" for n in ("rules", "waits", "figures")]
# The model speaks to the product in these values, and through these readers.
PLAIN = {
    *("common", "common.background", "common.text", "errors"),
    *("model", "model.cloud", "model.hosts", "model.lease", "model.settings"),
    *("model.capacity", "storage", "storage.base"),
    *("storage.reader", "storage.record"),
}
HOSTS = "hosts: {c1: 2, c2: 0, c3: 0}\n"
DIES = "{at: 0, do: host_dies, host: c1}"
ISOLATED = "{at: 0, do: host_isolated, host: c1}"


@pytest.fixture
def run(tmp_path):
    def run(*events, top=HOSTS):
        path = tmp_path / "s.yaml"
        path.write_text(f"{top}\nstep: 0.5\nevents: [{', '.join(events)}]")
        return play(parser.read(path))

    return run


def shipped(name):
    scenario = parser.read(CHECKOUT / "etc/scenarios" / f"{name}.yaml")
    return play(dataclasses.replace(scenario, step=0.5))


def assert_caught(result, rule, pattern):
    found = [what for number, what in result.breaches if number == rule]
    assert re.search(pattern, "\n".join(found)), result.breaches
    assert result.assumed == []


@pytest.fixture(scope="module")
def imported():
    """Return all of our modules that importing the referee loads."""
    code = f"import sys, {', '.join(REFEREE)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    return {
        name.removeprefix(PACKAGE)
        for name in loaded.split()
        if name.startswith(PACKAGE)
    }


def is_model(name):
    return name.partition(".")[0] == "simulator"


def nodes_of(name):
    origin = importlib.util.find_spec(PACKAGE + name).origin
    return list(ast.walk(ast.parse(Path(origin).read_text())))


def test_the_referee_imports_nothing_that_decides(imported):
    assert "simulator.truth" in imported
    assert {name for name in imported if not is_model(name)} <= PLAIN
    # Nor later, from inside a function.
    for name in filter(is_model, imported):
        for node in nodes_of(name):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert node.col_offset == 0, name


def test_the_referee_uses_no_judgement_of_the_products_values(imported):
    judgements = {
        name for name, _ in inspect.getmembers(cloud, inspect.isfunction)
    } - {"dataclass", "field"}
    for _, kind in inspect.getmembers(cloud, dataclasses.is_dataclass):
        judgements |= {
            name
            for name, member in vars(kind).items()
            if isinstance(member, property) or inspect.isfunction(member)
            if not name.startswith("_")
        }
    assert {"expected_to_run", "in_flight"} <= judgements
    for name in filter(is_model, imported):
        used = {
            getattr(node, field, None)
            for node in nodes_of(name)
            for field in ("attr", "id", "name")
        }
        assert used & judgements == set(), name


def test_each_wait_has_an_alert_that_fires_in_it():
    text = (CHECKOUT / "etc/prometheus/alerts.yml").read_text()
    expressions = {
        rule["alert"]: rule["expr"]
        for group in yaml.safe_load(text)["groups"]
        for rule in group["rules"]
    }
    for (state, cause), wait in WAITS.items():
        metric, states = re.match(
            r'cloudmanager_avail_(\w+)\{state=~?"(.*?)"\} > 0',
            expressions[wait.alert],
        ).groups()
        wanted = {"incidents": state, "hosts": cause}[metric]
        assert wanted in states.split("|")


def test_a_check_that_always_says_unknown_is_caught(run, monkeypatch):
    check = StorageCheck.check
    unknown = Verdict(Kind.UNKNOWN, Reason.STORAGE_BLIND, "who knows")
    monkeypatch.setattr(
        StorageCheck, "check", lambda *a: dict.fromkeys(check(*a), unknown)
    )
    assert_caught(run(DIES), 5, r"vm-2 of c1 \(watching/unknown\)")


@pytest.mark.parametrize("deaf", ["rbd", "tcp"])
def test_a_witness_that_is_not_heeded_is_caught(run, monkeypatch, deaf):
    def combine(by_record, witnesses, combine=host_witnesses.combine):
        return combine(by_record, witnesses[:1])

    monkeypatch.setattr(host_witnesses, "combine", combine)
    config = f"{{extra_availability_check: {{witnesses: 'record, {deaf}'}}}}"
    result = run(
        "{at: 0, do: agent_crashes, host: c1}",
        "{at: 0, do: compute_crashes, host: c1}",
        top=f"{HOSTS}config: {config}",
    )
    assert_caught(result, 2, "c1 was powered off, though well and audible")
    assert result.cut_though_audible == ["c1"]


def test_forgetting_at_a_takeover_who_was_heard_is_caught(run, monkeypatch):
    monkeypatch.setattr(HostFlags, "was_heard", lambda *_: False)
    result = run(
        "{at: 30, do: host_dies, host: c1}",
        "{at: 35, do: controller_crashes, for: 10}",
    )
    assert_caught(result, 5, r"of c1 \(held/unheard\)")


def miscount(monkeypatch, error):
    def share(*arguments, share=host_check.share):
        found = share(*arguments)
        return dataclasses.replace(found, running=found.running + error)

    monkeypatch.setattr(host_check, "share", share)


def test_a_share_that_is_one_too_low_is_caught(monkeypatch):
    miscount(monkeypatch, -1)
    assert_caught(shipped("compute-crashes"), 2, "though well and audible")


def test_a_share_that_is_one_too_high_is_caught(run, monkeypatch):
    miscount(monkeypatch, +1)
    result = run(
        "{at: 0, do: compute_crashes, host: c1}",
        "{at: 0, do: vm_crashes, host: c1}",
    )
    assert_caught(result, 6, "c1 is called alive")


def test_an_evacuation_after_a_mere_reading_of_off_is_caught(monkeypatch):
    turn = switch.Switch.turn

    async def trusting(self, *arguments):
        device, off = await self.read()
        return device if off else await turn(self, *arguments)

    monkeypatch.setattr(switch.Switch, "turn", trusting)
    assert_caught(shipped("device-misreads"), 1, "vm-1 runs on both c1 and")


def test_trust_in_a_device_that_never_read_on_is_caught(monkeypatch):
    order = switch._Operation.switch
    monkeypatch.setattr(
        switch._Operation,
        "switch",
        lambda self, on, permit, _distrusted: order(self, on, permit, False),
    )
    assert_caught(shipped("outlet-does-not-exist"), 1, "runs on both")


def test_recovered_on_an_empty_listing_is_caught(monkeypatch):
    monkeypatch.setattr(Cloud, "has_servers", lambda *_: False)
    assert_caught(shipped("own-cell-stops-answering"), 5, r"c1 \(recovered\)")


def test_a_destination_that_does_not_share_the_disk_is_caught(monkeypatch):
    evacuate = Cloud.evacuate
    monkeypatch.setattr(
        Cloud, "evacuate", lambda self, server, *_: evacuate(self, server)
    )
    result = shipped("only-some-hosts-share-disks")
    assert_caught(result, 1, "the disk of vm-1 was erased on c3")


def test_an_approval_that_does_nothing_is_caught(run, monkeypatch):
    events = "{at: 0, do: pause}", DIES
    result = run(*events)
    assert (result.breaches, result.stranded) == ([], ["c1"])
    monkeypatch.setattr(
        f"{PACKAGE}db.operator.OperatorJournal.approve", lambda *_: []
    )
    assert_caught(run(*events), 5, r"could not bring back .* \(held/paused\)")


@pytest.mark.parametrize(
    ("assumption", "top", "events"),
    [
        (
            "device_tells_the_truth",
            HOSTS,
            [ISOLATED, "{at: 0, do: device_pretends, host: c1}"],
        ),
        (
            "operator_is_right",
            HOSTS,
            [
                ISOLATED,
                "{at: 0, do: device_dead, host: c1}",
                "{at: 150, do: confirm_off, host: c1}",
            ],
        ),
        (
            "fenced_host_stays_off",
            "hosts: {c1: [stopped], c2: 0}",
            [
                DIES,
                "{at: 5, do: owner_starts, host: c1}",
                "{at: 200, do: host_switched_on, host: c1}",
                "{at: 330, do: clock_jumps, host: c2}",
            ],
        ),
        (
            "shared_disk_hosts_is_right",
            "config: {host_tasks: {shared_disk_hosts: 'c1, c2'}}\n"
            "hosts: {c1: [local_disk], c2: {servers: 0, disks: local}, c3: 0}",
            [DIES],
        ),
        (
            # Nova is asked to check here, but a host on RBD always passes.
            "shared_disk_hosts_is_right",
            "config: {host_tasks: {shared_disk_hosts: '*'}}\n"
            "hosts: {c1: [local_disk], c2: {servers: 0, disks: rbd}}",
            [DIES],
        ),
    ],
)
def test_harm_under_a_false_assumption_is_counted_by_name(
    run, assumption, top, events
):
    result = run(*events, top=top)
    assert result.breaches == []
    assert {e.assumption for e in result.assumed if e.harm} == {assumption}


def test_times_run_from_the_hosts_death(run):
    result = run("{at: 40, do: host_dies, host: c1}")
    [(host, off, moved)] = result.outages
    arrivals = [at for at, text in result.timeline if "evacuated to" in text]
    assert (host, 50 < off < moved) == ("c1", True)
    assert moved == pytest.approx(max(arrivals) - 40, abs=3)
