import re

import pytest

from cloudmanager_avail.errors import Error
from cloudmanager_avail.simulator import parser
from cloudmanager_avail.simulator.happenings import HAPPENINGS
from cloudmanager_avail.simulator.play import play
from cloudmanager_avail.simulator.rules import Assumption
from cloudmanager_avail.simulator.scenario import CUES, SERVER_KINDS, TRAITS
from cloudmanager_avail.tests.helpers import CHECKOUT, examples_in

SCENARIOS = sorted((CHECKOUT / "etc/scenarios").glob("*.yaml"))
PAGE = "admin/simulator.rst"
HOSTS = "hosts: {c1: 1, c2: 0}\n"
DEATH = HOSTS + "events:\n- {at: 0, do: host_dies, host: c1}\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "s.yaml").write_bytes(text.encode())
        return parser.read(path)

    return read


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_a_shipped_scenario_ends_as_it_expects(path):
    scenario = parser.read(path)
    assert scenario.expect.incidents
    result = play(scenario)
    assert (result.breaches, result.surprises) == ([], [])


def test_the_manual_names_every_event_and_its_example_holds(read):
    result = play(read(*examples_in(PAGE, "yaml")))
    assert (result.breaches, result.surprises) == ([], [])
    page = (CHECKOUT / "doc/source" / PAGE).read_text()
    words = {*HAPPENINGS, *SERVER_KINDS, *TRAITS, *CUES, *Assumption}
    assert words <= set(re.findall(r"``(\w+)``", page))


def test_an_unexpected_end_is_told(read):
    expect = (
        "expect: {powered_off: [], powered_on: [c2], moved: 0, opened: 2, "
        "evacuations: 0, incidents: {c1: held}}"
    )
    assert play(read(DEATH + expect)).surprises == [
        "powered off: c1, not none",
        "powered on: none, not c2",
        "servers moved: 1, not 0",
        "evacuations begun: 1, not 0",
        "incidents opened: 1, not 2",
        "the incident of c1: recovered, not held",
    ]


def test_a_file_as_people_save_it_reads_the_same(read):
    messy = "\ufeff" + DEATH.upper().replace("\n", " \t\r\n\r\n")
    assert read(messy) == read(DEATH)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("hosts: [", "line 1: not YAML"),
        ("- 1", "line 1: expected `name: value` pairs"),
        (HOSTS, "line 1: `events` is missing"),
        (DEATH + HOSTS, "line 4: hosts is given twice"),
        (DEATH + "expekt: {}", "line 4: .* did you mean expect"),
        (DEATH.replace("_dies", "_die"), "line 3: .* did you mean host_dies"),
        (DEATH.replace("host: c1", "host: x"), "line 3: .* there are: c1, c2"),
        (DEATH.replace(", host: c1", ""), "line 3: `host` is missing"),
        (DEATH.replace("at: 0", "at: -1"), "line 3: expected a number"),
        (DEATH.replace("at: 0", "at: .nan"), "line 3: expected a number"),
        (DEATH.replace("c1: 1", "c1: 101"), "line 1: .* from 0 to 100"),
        (DEATH + "config: {api: {}}", "line 4: 'api' is not known"),
        (DEATH + "config: {agent: {interval: 0}}", r"\[agent\] interval"),
        (DEATH + "nova: new", "line 4: .* there are: current, older"),
        (DEATH + "- {at: 0, do: cell_down, cell: x}", "line 4: .* cell1"),
        (DEATH.replace("0, do", "0, after: x, do"), "line 3: .* evacuate"),
        (
            DEATH.replace("0, do", "0, after: disable, before: disable, do"),
            "line 3: give `before` or `after`, not both",
        ),
        pytest.param("[" * 50_000, "recursion", id="deep"),
        pytest.param("#" * 200_000, "larger than 128 KiB", id="large"),
    ],
)
def test_a_wrong_file_gets_the_place_and_the_cause(read, text, message):
    with pytest.raises(Error, match=message):
        play(read(text))
