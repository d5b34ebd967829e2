"""The deciding code, asked directly: a row is an input and its outcome."""

import dataclasses

import pytest

from cloudmanager_avail.check.record_inquiry import Signs, Silence, advance
from cloudmanager_avail.conf import policy
from cloudmanager_avail.decision.case import Case
from cloudmanager_avail.decision.eligibility import ServerSummary
from cloudmanager_avail.decision.guard import Guard
from cloudmanager_avail.decision.tracker import Tracked, Tracker
from cloudmanager_avail.model.cloud import Service
from cloudmanager_avail.model.flags import HostFlags
from cloudmanager_avail.model.incident import Incident, State
from cloudmanager_avail.model.verdict import Kind, Verdict
from cloudmanager_avail.tests.helpers import CHECK, load_config


@pytest.mark.parametrize(
    ("before", "testifies", "signs", "after"),
    [
        ("listening", True, "", "listening"),
        ("listening", True, "reads_spent", "concluded"),
        ("listening", True, "reads_spent needs_testimony", "concluded"),
        ("listening", False, "reads_spent", "concluded"),
        ("listening", False, "reads_spent in_grace", "blind"),
        ("listening", False, "needs_testimony", "blind"),
        ("listening", None, "reads_spent", "concluded"),
        ("listening", None, "reads_spent stale", "listening"),
        ("listening", None, "reads_spent in_grace", "listening"),
        ("blind", None, "reads_spent in_grace", "blind"),
        ("blind", False, "reads_spent", "concluded_blind"),
        ("blind", False, "reads_spent needs_testimony", "blind"),
        ("blind", True, "reads_spent", "listening"),
        ("concluded", None, "reads_spent stale", "concluded"),
        ("concluded", False, "reads_spent in_grace", "concluded_blind"),
        ("concluded", False, "reads_spent needs_testimony", "blind"),
        ("concluded", True, "", "listening"),
        ("concluded_blind", False, "reads_spent", "concluded_blind"),
        ("concluded_blind", True, "reads_spent", "listening"),
    ],
)
def test_silence(before, testifies, signs, after):
    names = ("needs_testimony", "in_grace", "reads_spent", "stale")
    given = Signs(testifies, **{name: name in signs for name in names})
    assert advance(Silence[before.upper()], given) is Silence[after.upper()]


# Each poll comes 5 s after the last. A word has Nova's state (u, d, or f for
# forced down) and the report's number; ! is a slow poll, ? one out of turn,
# x one that fails, and - one that leaves the host out.
@pytest.mark.parametrize(
    ("polls", "down_after", "polls_down"),
    [
        ("u1 u2 u2", 0, None),
        ("u1 d1 d1 d1", 0, 3),
        ("d1 d1 u2 d2", 0, 1),
        ("d1 d1? d1?", 0, 1),
        ("d1 d1 x d1", 0, 1),
        ("d1 d1 - d1", 0, 1),
        ("u1 d2!", 0, None),
        ("u1 d1!", 0, 1),
        ("u1 f2!", 0, 1),
        ("u1 d2", 0, 1),
        ("u1 u2 u2 u2", 15, None),
        ("u1 u2 u2 u2 u2", 15, 1),
        ("u1 u1 u1 u1 u1", 15, None),
    ],
)
def test_tracker(polls, down_after, polls_down):
    tracker = Tracker()
    for number, word in enumerate(polls.split()):
        if word == "x":
            tracker.miss()
            continue
        service = Service(
            "1",
            "c1",
            "u" in word,
            forced_down="f" in word,
            updated_at=word[1:2],
        )
        began, took = 5 * number, 60 if "!" in word else 0.1
        listed = [] if word == "-" else [service]
        tracker.observe(
            listed, began, began + took, down_after, "?" not in word
        )
    down = tracker.down.get("c1")
    assert (down and down.polls_down, "c1" in tracker.up) == (
        polls_down,
        polls_down is None,
    )


@pytest.mark.parametrize(
    ("last_report", "long_down"),
    [("11:01:00", False), ("10:59:00", True), (None, True)],
)
def test_tracker_dates_a_report_by_novas_own_clock(last_report, long_down):
    stamp = last_report and f"2030-01-01T{last_report}.000000"
    tracker = Tracker()
    services = [
        Service("1", "c1", False, updated_at=stamp),
        Service("2", "c2", True, updated_at="2030-01-01T12:00:00.000000"),
    ]
    tracker.observe(services, 0, 0)
    assert tracker.down["c1"].long_down is long_down


def case(host, words):
    """A lost host with one movable server, unless the words say otherwise."""
    words = set(words.split())
    kind = next((each for each in Kind if each in words), Kind.LOST)
    state = next((each for each in State if each in words), State.WATCHING)
    service = Service(host, host, "early" in words, "disabled" not in words)
    total = int("empty" not in words)
    return Case(
        Tracked(
            service,
            reported_at=0,
            reports=1,
            polls_down=1 if "new" in words else 3,
            long_down="long_down" in words,
        ),
        Verdict(
            kind,
            "stale",
            testified="blind" not in words,
            heard_until=None if "unheard" in words else 0,
        ),
        None
        if "unlisted_servers" in words
        else ServerSummary(set(), total, total - ("unmovable" in words)),
        Incident(
            int(host[1:]),
            host,
            state,
            verdict=kind,
            fenced="fenced" in words,
            counted="uncounted" not in words,
            approved_by="ann" if "approved" in words else None,
        ),
        "dead" if "no_device" in words else "",
        "off" in words,
    )


@pytest.fixture
def settings(tmp_path):
    layer = {CHECK: {"enabled": True, "max_down_hosts": 1}}
    return policy.read(load_config(tmp_path, layer))


@pytest.mark.parametrize(
    ("own", "other", "flags", "decision"),
    [
        ("", None, "", "recover"),
        ("alive", None, "", "spare alive"),
        ("unknown", None, "", "spare unknown"),
        ("unknown approved", None, "", "recover"),
        ("unknown approved unlisted_servers", None, "", "none"),
        ("pending", None, "", "none"),
        ("new", None, "", "none"),
        ("unlisted_servers", None, "", "none"),
        ("empty", None, "", "spare empty"),
        ("unmovable approved", None, "", "spare unmovable"),
        ("early", None, "", "recover"),
        ("early blind", None, "", "none"),
        ("early unheard", None, "", "none"),
        ("", "", "", "hold too_many"),
        ("approved", "", "", "recover"),
        ("", "pending", "", "wait others"),
        ("", "alive", "", "recover"),
        ("unheard", "alive", "", "hold unheard"),
        ("unheard off", "alive", "", "recover"),
        ("unheard", None, "", "recover"),
        ("", "empty", "", "hold too_many"),
        ("", "empty long_down", "", "recover"),
        ("", "long_down", "", "hold too_many"),
        ("", "disabled", "", "recover"),
        ("", "", "maintenance:c2", "recover"),
        ("", "recovered fenced", "", "hold too_many"),
        ("", "recovered fenced uncounted", "", "recover"),
        ("", "in_silent_cell", "", "hold too_many"),
        ("", "in_silent_cell alive", "", "recover"),
        ("disabled", None, "maintenance:c1", "hold maintenance disabled"),
        ("no_device", "", "pause:", "hold paused too_many device"),
        ("no_device", None, "", "recover"),
        ("held", None, "", "hold settling"),
        ("evacuating fenced", "", "pause:", "resume"),
        ("halted", None, "", "none"),
    ],
)
def test_guard(settings, own, other, flags, decision):
    cases, unlisted = [case("c1", own)], []
    if other and "in_silent_cell" in other:
        unlisted.append(case("c2", other).incident)
    elif other is not None:
        cases.append(case("c2", other))
    actors = {tuple(each.split(":")): "ann" for each in flags.split()}
    guard = Guard()
    guard.review(cases, unlisted, settings, HostFlags(actors), 0)
    found = guard.decisions["c1"]
    told = f"{found.action.name.lower()} {found.obstacles or found.cause}"
    assert told.strip() == decision


@pytest.mark.parametrize(
    ("words", "seconds", "action"),
    [
        ("held", 599, "HOLD"),
        ("held", 600, "RECOVER"),
        ("recovered fenced", 3599, "NONE"),
        ("recovered fenced", 3600, "STOP_COUNTING"),
    ],
)
def test_guard_timers(settings, words, seconds, action):
    guard = Guard()
    for now in (0, seconds):
        guard.review([case("c1", words)], [], settings, HostFlags(), now)
    assert guard.action("c1").name == action


@pytest.mark.parametrize("words", ["approved", "evacuating fenced"])
def test_guard_starts_nothing_in_observe_mode(settings, words):
    tasks = dataclasses.replace(settings.tasks, allow_evacuate_host=False)
    observing = dataclasses.replace(settings, tasks=tasks)
    guard = Guard()
    guard.review([case("c1", words)], [], observing, HostFlags(), 0)
    assert guard.action("c1").name in ("HOLD", "NONE")
