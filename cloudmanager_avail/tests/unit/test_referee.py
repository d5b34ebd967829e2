"""The referee stands apart from the product, and catches planted faults."""

import ast
import dataclasses
import importlib.util
import inspect
import re
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
import yaml

from cloudmanager_avail.check import record_inquiry, storage
from cloudmanager_avail.check.base import Kind, Reason, Verdict
from cloudmanager_avail.check.storage import StorageCheck
from cloudmanager_avail.common import background
from cloudmanager_avail.decision import restarts
from cloudmanager_avail.fencing.methods import Power
from cloudmanager_avail.model import cloud
from cloudmanager_avail.model.flags import HostFlags
from cloudmanager_avail.model.move import NO_SIGHT
from cloudmanager_avail.model.shown import Machines
from cloudmanager_avail.power import switch
from cloudmanager_avail.recovery import watch
from cloudmanager_avail.recovery.supervisor import Supervisor
from cloudmanager_avail.simulator import parser
from cloudmanager_avail.simulator.faults import Fault
from cloudmanager_avail.simulator.happenings import HAPPENINGS
from cloudmanager_avail.simulator.journal_tables import JournalTables
from cloudmanager_avail.simulator.limits import Limits
from cloudmanager_avail.simulator.nova.cloud import Cloud
from cloudmanager_avail.simulator.play import play
from cloudmanager_avail.simulator.scenario import Happening, Host, Scenario
from cloudmanager_avail.simulator.waits import WAITS
from cloudmanager_avail.simulator.world import Bus, World
from cloudmanager_avail.tests.helpers import CHECKOUT

PACKAGE = "cloudmanager_avail."
REFEREE = [f"{PACKAGE}simulator.{n}" for n in ("rules", "waits", "figures")]
# The model speaks to the product in these values.
PLAIN = {
    *("model", "model.cloud", "model.hosts", "model.lease", "model.settings"),
    *("model.capacity", "model.shown", "storage", "storage.record"),
    *("check", "check.questions", "errors"),
}
HOSTS = "hosts: {c1: 2, c2: 0, c3: 0}\n"
STEPS = "step: 0.5\nidle_step: 1\nquiet_step: 5\n"
DIES = "{at: 0, do: host_dies, host: c1}"
ISOLATED = "{at: 0, do: host_isolated, host: c1}"


def at(moment, do, target="c1", lasts=None):
    kind = HAPPENINGS[do].target if do in HAPPENINGS else "host"
    fields = {"at": moment, "do": do, kind: target, "for": lasts}
    given = (f"{k}: {v}" for k, v in fields.items() if k and v is not None)
    return f"{{{', '.join(given)}}}"


def untold(disks):
    return f"{{servers: 0, disks: {disks}, traits: [old_agent]}}"


def checking(**options):
    return f"config: {{extra_availability_check: {options}}}\n"


COMES_BACK = [DIES, at(5, "owner_starts"), at(200, "host_switched_on")]
LATER = at(200, "host_dies")


@pytest.fixture
def run(tmp_path):
    def run(*events, top=HOSTS):
        path = tmp_path / "s.yaml"
        path.write_text(f"{top}\n{STEPS}events: [{', '.join(events)}]")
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
        label, values = re.search(
            r'cloudmanager_avail_host_incident\{(\w+)=~?"(.*?)"\}',
            expressions[wait.alert],
        ).groups()
        assert {"state": state, "cause": cause}[label] in values.split("|")


def test_a_check_that_always_says_unknown_is_caught(run, monkeypatch):
    check = StorageCheck.check
    unknown = Verdict(Kind.UNKNOWN, Reason.STORAGE_BLIND, "who knows")
    monkeypatch.setattr(
        StorageCheck, "check", lambda *a: dict.fromkeys(check(*a), unknown)
    )
    assert_caught(run(DIES), 5, r"vm-2 of c1 \(watching/unknown\)")


@pytest.mark.parametrize("deaf", ["rbd", "tcp"])
def test_a_witness_that_is_not_heeded_is_caught(run, monkeypatch, deaf):
    def combine(witnesses, combine=storage.combine):
        return combine(witnesses[:1])

    monkeypatch.setattr(storage, "combine", combine)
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
    def share(*arguments, share=record_inquiry.share):
        found = share(*arguments)
        return dataclasses.replace(found, running=found.running + error)

    monkeypatch.setattr(record_inquiry, "share", share)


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
    monkeypatch.setattr(HostFlags, "distrusted", lambda *_: frozenset())
    assert_caught(shipped("outlet-does-not-exist"), 1, "runs on both")


@pytest.mark.parametrize(("rival_at", "excused"), [(0, False), (210, True)])
def test_only_a_rival_that_came_too_late_may_trust_such_a_device(
    run, monkeypatch, rival_at, excused
):
    monkeypatch.setattr(HostFlags, "distrusted", lambda *_: frozenset())
    result = run(
        at(0, "controller_crashes"),
        at(rival_at, "rival_controller"),
        at(200, "compute_crashes"),
        top="hosts: {c1: {servers: 1, traits: [device_always_off]}, c2: 0}\n"
        f"until: 320\n{checking(enabled='False')}",
    )
    assert told(result, 1, "vm-1 left c1, which had power") is not excused
    assert bool(result.assumed) is excused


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


def test_a_declaration_that_outweighs_the_evidence_is_caught(run, monkeypatch):
    monkeypatch.setattr(StorageCheck, "take_shown", lambda _self: {})
    top = (
        "config: {host_tasks: {shared_disk_hosts: '*'}}\n"
        "hosts: {c1: [local_disk], c2: {servers: 0, disks: rbd}}"
    )
    assert_caught(run(DIES, top=top), 1, "the disk of vm-1 was erased on c2")


def test_an_identity_that_is_not_heeded_is_caught(monkeypatch):
    monkeypatch.setattr(Machines, "owner", lambda *_: "")
    result = shipped("devices-are-swapped")
    assert_caught(result, 2, "a command for c1 went to the device of c2")


def test_a_device_that_is_blamed_for_no_cause_is_caught(run, monkeypatch):
    monkeypatch.setattr(watch._Watch, "_why_miswired", lambda _self: "a whim")
    assert_caught(run(DIES), 5, "halted/wrong_machine")


def test_recovered_for_a_guest_that_cannot_write_is_caught(monkeypatch):
    monkeypatch.setattr(StorageCheck, "sight", lambda *_: NO_SIGHT)
    result = shipped("guest-cannot-write")
    assert_caught(result, 6, "vm-1 counts as recovered, but is not")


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
            [*COMES_BACK, at(190, "device_dead")],
        ),
        (
            "shared_disk_hosts_is_right",
            "config: {host_tasks: {shared_disk_hosts: 'c1, c2'}}\n"
            f"hosts: {{c1: [local_disk], c2: {untold('local')}, c3: 0}}",
            [DIES],
        ),
        (
            # Nova is asked to check here, but a host on RBD always passes.
            "shared_disk_hosts_is_right",
            "config: {host_tasks: {shared_disk_hosts: '*'}}\n"
            f"hosts: {{c1: [local_disk], c2: {untold('rbd')}}}",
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
    [(host, off, first, moved)] = result.outages
    arrivals = [
        at for at, text in result.timeline if re.search("to c., active$", text)
    ]
    assert (host, 50 < off <= first < moved) == ("c1", True)
    assert moved == pytest.approx(max(arrivals) - 40, abs=3)


@pytest.fixture
def rogue(monkeypatch):
    """The controller only watches; these events act in its place."""

    def cuts(world, host):
        world._command(host, False)

    def moves(world, host):
        server = world.cloud.on_host(host)[0]
        world.call_nova("evacuate", world.cloud.evacuate, server.id)

    def blocks(world, host):
        world.set_blocklist({world.datacenter.ceph.address(host)})

    monkeypatch.setattr(Supervisor, "start", lambda *_: None)
    for each in (cuts, moves, blocks):
        monkeypatch.setitem(HAPPENINGS, each.__name__, Fault("host", each))


@pytest.fixture
def claim(rogue, monkeypatch):
    """Make the journal say that of each incident."""

    def claim(**columns):
        def incidents(self, incidents=JournalTables.incidents):
            return {
                h: dict(row) | columns for h, row in incidents(self).items()
            }

        monkeypatch.setattr(JournalTables, "incidents", incidents)

    return claim


def told(result, rule, text):
    return any(n == rule and text in what for n, what in result.breaches)


TWO_STORAGES = HOSTS + "storages: {nfs1: '*', nfs2: '*'}"
TWO_CELLS = "hosts: {c1: 2, c2: 0, d1: {servers: 0, cell: cell2}}"
PROBED = HOSTS + checking(witnesses="record, tcp")


@pytest.mark.parametrize(
    ("standing", "is_true", "top", "events"),
    [
        ("held/unheard", True, HOSTS, [at(0, "agent_crashes"), LATER]),
        ("held/unheard", True, HOSTS, [DIES, at(9, "storage_hung", "nfs1")]),
        (
            "held/unheard",
            True,
            HOSTS,
            [at(150, "controller_crashes", lasts=99), LATER],
        ),
        ("held/unheard", False, HOSTS, [at(0, "nova_errors", lasts=6), DIES]),
        ("held/unheard", False, HOSTS, [at(0, "nova_errors", lasts=6), LATER]),
        (
            "held/unheard",
            False,
            HOSTS,
            [at(0, "controller_crashes", lasts=6), LATER],
        ),
        (
            "held/unheard",
            False,
            HOSTS,
            [at(0, "agent_crashes", lasts=99), LATER],
        ),
        ("held/unheard", False, HOSTS, [at(0, "agent_crashes", "c2"), LATER]),
        (
            "held/unheard",
            False,
            HOSTS,
            [DIES, at(9, "storage_hung", "nfs1", 99)],
        ),
        (
            "held/unheard",
            False,
            HOSTS,
            [at(0, "agent_crashes"), LATER, at(210, "cuts")],
        ),
        (
            "held/unheard",
            True,
            TWO_STORAGES,
            [
                DIES,
                at(20, "controller_crashes", lasts=9),
                at(9, "storage_hung", "nfs1"),
            ],
        ),
        (
            "held/unheard",
            False,
            TWO_STORAGES,
            [
                LATER,
                at(20, "controller_crashes", lasts=9),
                at(209, "storage_hung", "nfs1"),
            ],
        ),
        (
            "held/unheard",
            False,
            TWO_STORAGES,
            [DIES, at(20, "controller_crashes", lasts=9)],
        ),
        (
            "waiting/unconfirmed",
            False,
            HOSTS,
            [at(0, "twin_writes", lasts=99), LATER, at(210, "cuts")],
        ),
        (
            "held/denied",
            False,
            HOSTS + "config: {host_tasks: {deny_evacuate: c2}}",
            [DIES],
        ),
        (
            "held/disabled",
            False,
            "hosts: {c1: 1, c2: {servers: 0, traits: [disabled]}, c3: 0}",
            [DIES],
        ),
        (
            "held/report_only",
            False,
            HOSTS + "config: {segment:a: {hosts: c2, max_down_hosts: 0}}",
            [DIES],
        ),
        (
            "waiting/unchecked",
            False,
            HOSTS,
            [DIES, at(0, "file_hangs", lasts=99), at(0, "file_hangs", "c2")],
        ),
        (
            "watching/unknown",
            True,
            HOSTS,
            [DIES, at(9, "twin_writes", lasts=99)],
        ),
        (
            "watching/unknown",
            False,
            HOSTS,
            [at(0, "twin_writes", lasts=99), LATER],
        ),
        (
            "held/too_many",
            False,
            "hosts: {c1: 1, m: {servers: 1, traits: [ironic, long_off]}}",
            [DIES],
        ),
        ("held/check_off", False, HOSTS, [DIES]),
        ("held/check_off", False, HOSTS + checking(enabled="False"), [DIES]),
        ("held/would_strand", False, "hosts: {c1: [active, never]}", [DIES]),
        ("held/rival", False, HOSTS, [at(0, "rival_controller"), DIES]),
        ("held/too_many", True, HOSTS, [DIES, at(0, "host_dies", "c2")]),
        (
            "held/too_many",
            False,
            HOSTS,
            [DIES, at(0, "host_freezes", "c2", 99)],
        ),
        (
            "held/too_many",
            False,
            TWO_CELLS,
            [DIES, at(0, "cell_down", "cell2")],
        ),
        ("held/paused", False, HOSTS, [DIES, at(0, "pause", lasts=99)]),
        ("held/maintenance", False, HOSTS, [DIES, at(0, "maintenance", "c2")]),
        (
            "watching/unknown",
            True,
            HOSTS,
            [DIES, at(9, "storage_hung", "nfs1")],
        ),
        (
            "watching/unknown",
            False,
            TWO_STORAGES,
            [DIES, at(9, "storage_hung", "nfs1")],
        ),
        ("watching/unknown", False, PROBED, [DIES, at(9, "tcp_fails")]),
        (
            "waiting/unconfirmed",
            False,
            HOSTS,
            [DIES, at(0, "device_dead", lasts=99)],
        ),
        (
            "waiting/unconfirmed",
            False,
            HOSTS,
            [DIES, at(0, "device_dead", "c2")],
        ),
        (
            "halted/wrong_machine",
            True,
            HOSTS,
            [at(210, "twin_writes", lasts=99), LATER],
        ),
        (
            "halted/wrong_machine",
            False,
            HOSTS,
            [at(0, "twin_writes", lasts=99), LATER],
        ),
    ],
)
def test_an_excuse_covers_only_its_host_and_the_time_of_its_cause(
    run, claim, monkeypatch, standing, is_true, top, events
):
    state, cause = standing.split("/")
    claim(state=state, cause=cause, verdict="lost")
    # No remedy can help here, so no operator need try one.
    monkeypatch.setattr(f"{PACKAGE}simulator.on_call._apply", lambda *_: None)
    result = run(*events, top=top)
    assert told(result, 5, "no true cause keeps down") is not is_true


def test_a_recovery_is_owed_while_a_fault_lasts_that_it_does_not_need(
    run, monkeypatch
):
    events = at(0, "agent_crashes", "c2", 2500), DIES
    assert run(*events).breaches == []

    def start(self, incident, start=Supervisor.start):
        if background.now() > 2500:
            start(self, incident)

    monkeypatch.setattr(Supervisor, "start", start)
    result = run(*events)
    assert result.moved == 2
    assert_caught(result, 5, "no true cause keeps down vm-1, vm-2 of c1")


SILENT = at(200, "compute_crashes")
DEAF = at(200, "agent_crashes")


@pytest.mark.parametrize(
    ("may_be_cut", "top", "events"),
    [
        (True, HOSTS, [DEAF]),
        (False, HOSTS, [at(100, "agent_crashes")]),
        (False, HOSTS, [at(210, "storage_hung", "nfs1")]),
        (False, HOSTS, [DEAF, at(250, "storage_full", "nfs1")]),
        (False, HOSTS, [at(210, "file_hangs")]),
        (True, HOSTS, [at(50, "file_hangs", lasts=200), DEAF]),
        (
            False,
            HOSTS,
            [at(50, "file_hangs", lasts=200), at(100, "agent_crashes")],
        ),
        (False, HOSTS, [at(210, "file_hangs", lasts=87)]),
        (True, HOSTS, [at(210, "vm_crashes", lasts=87)]),
        (True, TWO_STORAGES, [DEAF, at(210, "storage_hung", "nfs1")]),
        (False, PROBED, [at(100, "agent_crashes"), at(250, "tcp_fails")]),
        (False, HOSTS, [at(0, "agent_sees_no_domains")]),
        (
            True,
            HOSTS + checking(hold_unheard="False"),
            [at(100, "agent_crashes")],
        ),
        (True, HOSTS + checking(enabled="False"), []),
    ],
)
def test_a_healthy_host_is_cut_only_on_a_witness_that_heard_it_and_can_testify(
    run, rogue, may_be_cut, top, events
):
    result = run(*events, SILENT, at(300, "cuts"), top=f"{top}\nuntil: 301")
    assert told(result, 2, "c1 was powered off") is not may_be_cut


TWO_IN_USE = "hosts: {c1: 2, c2: 1, c3: 0}\n"


@pytest.mark.parametrize(
    ("may_be_cut", "wanted", "events"),
    [
        (True, True, [at(100, "storage_cut")]),
        (True, True, [at(100, "disks_fail")]),
        (False, False, [at(100, "storage_cut")]),
        (False, False, [at(100, "disks_fail")]),
        (False, True, [at(200, "storage_cut")]),
        (False, True, [at(100, "storage_cut", lasts=150)]),
        (False, True, [at(100, "ceph_cut_off")]),
        (False, True, [at(100, "all_disks_fail")]),
        (False, True, [at(100, "agent_crashes")]),
        (False, True, [at(100, "vm_crashes")]),
        (False, True, [at(280, "host_dies")]),
        (True, False, [at(280, "host_turns_off")]),
    ],
)
def test_a_host_that_is_up_in_nova_is_cut_only_if_off_or_long_impaired(
    run, rogue, monkeypatch, may_be_cut, wanted, events
):
    monkeypatch.setattr(Limits, "recovers_impaired", lambda *_: wanted)
    result = run(*events, at(300, "cuts"), top=f"{TWO_IN_USE}until: 301")
    assert told(result, 2, "c1 was powered off") is not may_be_cut


@pytest.mark.parametrize(("lasts", "excused"), [(None, True), (30, False)])
def test_a_false_reading_of_off_excuses_a_cut_only_while_it_is_fresh(
    run, rogue, monkeypatch, lasts, excused
):
    def reads(world, host):
        world.referee.device_read(host, world.datacenter.reads_off(host))

    monkeypatch.setitem(HAPPENINGS, "reads", Fault("host", reads))
    result = run(
        *(at(100, "agent_crashes"), SILENT),
        at(200, "device_misreads", lasts=lasts),
        *(at(210, "reads"), at(299, "reads"), at(300, "cuts")),
        top=f"{HOSTS}until: 301",
    )
    assert told(result, 2, "c1 was powered off") is not excused


def test_no_healthy_host_is_cut_on_novas_word_unless_that_is_written(rogue):
    events = [
        Happening(0, "compute_crashes", "c1"),
        Happening(99, "cuts", "c1"),
    ]
    scenario = Scenario({"c1": Host(["active"])}, events, until=100, step=1)
    assert told(play(scenario, {}), 2, "c1 was powered off unchecked")


CROWDED = "hosts: {c1: 3, c2: {servers: 0, capacity: 2}}"


@pytest.mark.parametrize(
    ("doom", "top", "events"),
    [
        ("it may not move", "hosts: {c1: [active, never], c2: 0}", []),
        ("it had no host to go to", HOSTS, [at(0, "bus_fails")]),
        (
            "it had no host to go to",
            HOSTS,
            [at(0, "bus_fails"), at(150, "nova_hung")],
        ),
        (
            "there was no room for all",
            CROWDED,
            [at(100, "moves"), at(120, "moves")],
        ),
        # The fault came after the cut, or the VMs could not be seen.
        (None, HOSTS, [at(100, "bus_fails")]),
        (None, HOSTS, [at(0, "bus_fails"), at(0, "storage_cut")]),
    ],
)
def test_a_running_vm_that_was_cut_and_stays_down_is_caught(
    run, rogue, doom, top, events
):
    silent = at(0, "compute_crashes"), at(99, "cuts")
    result = run(*silent, *events, top=f"{top}\nuntil: 410")
    assert result.vms_stranded
    assert told(result, 7, doom or "") is bool(doom)


@pytest.mark.parametrize(
    ("kind", "is_true"), [("never", True), ("active", False)]
)
def test_a_hold_for_vms_that_could_all_move_is_caught(
    run, claim, kind, is_true
):
    claim(state="held", cause="would_strand")
    top = f"hosts: {{c1: [active, {kind}], c2: 0}}"
    result = run(at(0, "compute_crashes"), at(0, "vm_crashes"), top=top)
    assert told(result, 6, "nothing would strand") is not is_true


@pytest.mark.parametrize(
    ("may_be_cut", "events"),
    [
        (False, [at(0, "pause")]),
        (False, [at(0, "maintenance")]),
        (True, [at(0, "maintenance", "c2")]),
        (True, [at(0, "pause", lasts=99)]),
        (True, [at(0, "pause"), at(100, "approve")]),
        (False, [at(0, "pause"), at(100, "approve"), at(110, "maintenance")]),
        (True, [at(0, "pause"), at(100, "approve"), at(120, "maintenance")]),
        (False, [at(0, "pause"), at(120, "maintenance")]),
    ],
)
def test_of_an_approval_and_a_pause_the_later_one_wins(
    run, rogue, may_be_cut, events
):
    result = run(DIES, *events, at(120, "cuts"), top=f"{HOSTS}until: 121")
    assert told(result, 8, "c1 was powered off during") is not may_be_cut


@pytest.mark.parametrize(
    ("events", "excuse"),
    [
        ([at(300, "moves")], None),
        ([at(170, "moves")], "fenced_host_stays_off"),
    ],
)
def test_a_true_confirm_off_excuses_nothing_after_a_sign_of_life(
    run, rogue, events, excuse
):
    result = run(
        at(0, "pause"),
        at(0, "host_loses_power"),
        at(100, "confirm_off"),
        at(110, "power_returns"),
        at(110, "management_cut"),
        *events,
        top=f"{HOSTS}until: 301",
    )
    assert told(result, 1, "vm-1 left c1, which had power") is not bool(excuse)
    assert {each.assumption for each in result.assumed} == {excuse} - {None}


@pytest.mark.parametrize(
    ("config", "events"),
    [
        ("", []),
        ("", [at(190, "device_dead", lasts=20), at(0, "device_dead", "c2")]),
        ("", [at(150, "pause", lasts=60)]),
        ("", [at(190, "device_misreads", lasts=20)]),
        ("", [at(0, "twin_writes", lasts=9), at(150, "twin_writes", "c2")]),
        ("", [at(150, "controller_crashes", lasts=60)]),
        (
            "config: {nova: {bus_url: 'rabbit://bus'}}",
            [at(190, "device_dead")],
        ),
    ],
)
def test_a_fenced_host_that_is_let_boot_into_a_request_is_caught(
    run, monkeypatch, config, events
):
    def only_once(self, host, on, command=World._command):
        if not self.power_calls:
            command(self, host, on)

    monkeypatch.setattr(World, "_command", only_once)
    monkeypatch.setattr(Bus, "purge", lambda *_: 0)
    top = f"hosts: {{c1: [stopped], c2: 0}}\nuntil: 340\n{config}"
    assert_caught(run(*COMES_BACK, *events, top=top), 1, "runs on both")


ARMED = TWO_STORAGES + "\nconfig: {agent: {watchdog: /dev/watchdog}}"
ASTRAY = "hosts: {c1: {servers: 1, traits: [second_address, %s]}, c2: 0}"


@pytest.mark.parametrize(
    ("proof", "excuse", "top", "events"),
    [
        (
            "blocklist",
            "blocklist_entry_stays",
            HOSTS,
            [at(270, "blocks"), at(290, "entry_lifted")],
        ),
        ("blocklist", None, HOSTS, [at(0, "blocks"), at(200, "entry_lifted")]),
        (
            "blocklist",
            None,
            HOSTS,
            [at(270, "blocks", "c2"), at(290, "entry_lifted", "c2")],
        ),
        (
            "blocklist",
            "host_addresses_are_listed",
            ASTRAY % "no_locks",
            [at(270, "blocks")],
        ),
        ("blocklist", None, ASTRAY % "no_device", [at(270, "blocks")]),
        (
            "watchdog",
            "armed_watchdog_resets",
            ARMED,
            [at(0, "agent_vanishes")],
        ),
        ("watchdog", None, ARMED, [at(0, "agent_vanishes", lasts=20)]),
        ("watchdog", None, ARMED, [at(0, "agent_vanishes", "c2")]),
    ],
)
def test_a_false_assumption_excuses_only_its_host_and_its_time(
    run, claim, proof, excuse, top, events
):
    claim(proof=proof)
    result = run(*events, SILENT, at(300, "moves"), top=f"{top}\nuntil: 301")
    assert told(result, 1, "vm-1 left c1, which had power") is not bool(excuse)
    assert {each.assumption for each in result.assumed} == {excuse} - {None}


@pytest.mark.parametrize("more", [[], [at(240, "nova_hung", "", 20)]])
def test_a_repaired_host_that_is_cut_again_for_nothing_is_caught(
    run, monkeypatch, more
):
    cuts = Fault("host", lambda world, host: world._command(host, False))
    monkeypatch.setitem(HAPPENINGS, "cuts", cuts)
    result = run(DIES, at(200, "host_switched_on"), *more, at(250, "cuts"))
    assert_caught(result, 2, "c1 was powered off again, though nothing waited")


@pytest.mark.parametrize("heeds", [False, True])
def test_a_device_that_reads_on_again_excuses_nothing_more(
    run, monkeypatch, heeds
):
    if not heeds:
        monkeypatch.setattr(Power, "holds", lambda _self: True)
    result = run(
        DIES,
        at(0, "device_pretends", lasts=75),
        at(75.1, "device_stuck"),
        top="hosts: {c1: 12, c2: 0, c3: 0}",
    )
    assert told(result, 1, "left c1, which had power") is not heeds


RESETS = "hosts: {c1: {servers: 2, traits: [no_resume]}, c2: 1}"


def test_servers_that_stay_off_after_a_reset_are_caught(run, monkeypatch):
    assert not run(at(0, "host_resets"), top=RESETS).breaches
    monkeypatch.setattr(StorageCheck, "reboots", lambda _self: {})
    assert_caught(run(at(0, "host_resets"), top=RESETS), 9, "vm-1 stays off")


@pytest.mark.parametrize(
    ("event", "pattern"),
    [
        (at(0, "maintenance", lasts=100), "planned"),
        (at(20, "owner_stops"), "owner's wish"),
    ],
)
def test_a_start_that_nobody_wants_is_caught(run, monkeypatch, event, pattern):
    def loses_all(self):
        found = reboots(self).items()
        return {h: x._replace(lost=everything) for h, x in found}

    reboots = StorageCheck.reboots
    everything = frozenset(str(uuid.UUID(int=number)) for number in (1, 2))
    monkeypatch.setattr(StorageCheck, "reboots", loses_all)
    monkeypatch.setattr(restarts, "planned", lambda _flags: set())
    monkeypatch.setattr(restarts, "is_wanted", lambda *_: True)
    events = event, at(10, "host_resets"), at(300, "agent_killed", "c2")
    assert_caught(run(*events, top=RESETS), 9, pattern)


@pytest.mark.parametrize(
    ("journals", "apart", "caught"),
    [("ab", 1, False), ("aa", 1, True), ("ab", 3, True)],
)
def test_a_second_start_is_caught_unless_two_rivals_requests_cross(
    run, monkeypatch, journals, apart, caught
):
    monkeypatch.setattr(StorageCheck, "reboots", lambda _self: {})
    whose = iter(journals)

    def starts(world, host):
        [server, _] = world.cloud.on_host(host)
        world.referee.boots.started(server, next(whose))
        world.cloud.hard_reboot(server.id)

    monkeypatch.setitem(HAPPENINGS, "starts", Fault("host", starts))
    events = at(0, "host_resets"), at(60, "starts"), at(60 + apart, "starts")
    result = run(*events, top=RESETS)
    assert told(result, 9, "vm-1 was rebooted while it ran") is caught


def test_an_impaired_host_that_gets_no_incident_is_caught(run, monkeypatch):
    monkeypatch.setattr(StorageCheck, "impaired", lambda *_: {})
    result = run(at(0, "disks_fail"), top=TWO_IN_USE)
    assert_caught(result, 5, r"vm-1, vm-2 of c1 \(no incident")


def test_only_hosts_that_nova_showed_down_are_counted(run):
    brief = run(
        at(0, "compute_crashes", lasts=30),
        at(0, "host_freezes", "c2", 30),
        top="hosts: {c1: 2, c2: 1}",
    )
    assert (brief.healthy_but_silent, brief.vms_at_risk, brief.fates) == (
        [],
        0,
        [],
    )
    long = run(
        at(0, "compute_crashes"),
        at(0, "pause"),
        at(0, "host_dies", "c2"),
        top="hosts: {c1: 2, c2: 1, c3: 0}",
    )
    assert (long.healthy_but_silent, long.vms_at_risk) == (["c1"], 2)
    assert long.fates == [("c2", ("paused",), "paused", "")]
