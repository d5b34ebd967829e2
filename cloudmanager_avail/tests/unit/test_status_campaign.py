"""A slice of the campaign on the status, and proof that it can fail."""

import copy

import pytest

from cloudmanager_avail.controller import metrics
from cloudmanager_avail.decision import conditions
from cloudmanager_avail.decision.overview import Overview
from cloudmanager_avail.operations import host_view as operations
from cloudmanager_avail.recovery.supervisor import Supervisor
from cloudmanager_avail.simulator.happenings import HAPPENINGS
from cloudmanager_avail.simulator.scenario import Happening, Host, Scenario
from cloudmanager_avail.tests.helpers import CHECK
from tools.campaign import sites, status
from tools.campaign.fronts import Fronts


@pytest.fixture
def fronts(stack):
    return Fronts(stack, with_api=False)


def seed_with(*features):
    """Return the first site that has just these, and two ordinary hosts."""

    def fits(site):
        hosts = site.scenario.hosts
        return (
            site.features == features
            and hosts.keys() == {"c1", "c2", "c3"}
            and site.scenario.config.keys() <= {CHECK, "fencing"}
            and set(hosts["c1"].servers)
            <= {"active", "grouped", "local_disk", "ephemeral"}
        )

    return next(seed for seed in range(10_000) if fits(sites.site(seed)))


def test_all_that_shows_the_status_agrees_through_a_story(fronts):
    for seed in (0, 3, 7):
        outcome = status.agreement(seed, fronts)
        assert outcome.faults == []
        shown = outcome.counts["protected states", "all"]
        assert shown < outcome.counts["states", "all"]


def test_a_successor_without_nova_vouches_for_no_host(fronts, monkeypatch):
    events = [
        Happening(30, "controller_crashes", lasts=30),
        Happening(40, "nova_errors"),
    ]
    hosts = {"c1": Host(["active"]), "c2": Host([])}
    scenario = Scenario(hosts, events, step=1)
    monkeypatch.setattr(status, "story", lambda _: scenario)
    assert status.agreement(0, fronts).faults == []


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("disks_fail", "impaired"), ("compute_crashes", "compute_down")],
)
def test_the_metrics_name_an_ill_host_for_its_alert(
    make_world, fronts, fault, cause
):
    fronts.attach(world := make_world(start=False))
    world.start_controller()
    world.run(30)
    HAPPENINGS[fault].begin(world, "c1")
    world.run(100)
    [each] = fronts._metrics.values()
    labels = {"host": "c1", "cause": cause}
    name = "cloudmanager_avail_host_fault"
    assert each.registry.get_sample_value(name, labels) == 1


def test_a_host_that_is_shown_protected_is_recovered(fronts):
    outcomes = [status.promise(seed, fronts) for seed in range(8)]
    assert [each.faults for each in outcomes if each.faults] == []
    kept = sum(each.counts["protected, recovered", "all"] for each in outcomes)
    assert 2 <= kept < len(outcomes)


@pytest.mark.parametrize(
    ("feature", "overlooked"),
    [
        ("undeclared_disks", "_of_servers"),
        ("no_device", "_of_fences"),
        ("dead_agent", "_of_hearings"),
        ("host_already_lost", "_of_limits"),
    ],
)
def test_a_status_that_overlooks_a_condition_is_caught(
    fronts, monkeypatch, feature, overlooked
):
    seed = seed_with(feature)
    honest = status.promise(seed, fronts)
    assert (honest.faults, honest.counts["unprotected", "all"]) == ([], 1)
    monkeypatch.setattr(conditions, overlooked, lambda *_: [])
    [fault] = status.promise(seed, fronts).faults
    assert fault.startswith("c1 was shown protected, but vm-")


def test_a_recovery_that_never_starts_breaks_the_promise(fronts, monkeypatch):
    monkeypatch.setattr(Supervisor, "start", lambda *_: None)
    [fault] = status.promise(seed_with(), fronts).faults
    assert fault.endswith("stayed down")


def test_a_promise_that_rests_on_another_cell_is_counted_as_broken(fronts):
    outcome = status.promise(31, fronts)
    assert sites.site(31).features == ("room_only_in_another_cell",)
    assert outcome.counts["protected, recovered", "all"] == 0
    assert outcome.counts[status.BROKEN_BY_CELLS, "all"] == 1


def metrics_of_no_host(patch):
    gauges = metrics._of_overview

    def of_none(found):
        (empty := copy.copy(found)).hosts = 0
        return gauges(empty)

    patch(metrics, "_of_overview", of_none)


def list_every_host_as_protected(patch):
    shown = operations.shown
    patch(operations, "shown", lambda row: shown(row) | {"protected": True})


def see_no_problem(patch):
    patch(Overview, "problems", [])


@pytest.mark.parametrize(
    ("plant", "claim"),
    [
        (metrics_of_no_host, "the metric protected is as in `status`"),
        (list_every_host_as_protected, "counts the hosts of `host list`"),
        (see_no_problem, "nothing is amiss in a protected cloud"),
    ],
)
def test_a_front_that_judges_by_itself_is_caught(
    fronts, monkeypatch, plant, claim
):
    plant(monkeypatch.setattr)
    assert claim in "; ".join(status.agreement(0, fronts).faults)


def test_servers_that_wait_for_a_restart_are_down(fronts, make_world):
    fronts.attach(world := make_world(servers=(2, 1, 0), start=False))
    world.cloud.hosts["c1"].resumes = False
    world.start_controller()
    world.run(30)
    resume = HAPPENINGS["pause"].begin(world, "")
    HAPPENINGS["host_resets"].begin(world, "c1")
    world.run(100)
    assert fronts.look(world).status["servers_down"] == 2
    resume()
    world.run(60)
    assert fronts.look(world).status["servers_down"] == 0
