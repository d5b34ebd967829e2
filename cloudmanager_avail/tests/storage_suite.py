"""What every storage driver must do. It runs on a directory and on Ceph.

A subclass gives the fixture `options`: a section for an unused, empty place.
"""

import threading
import time

import pytest

from cloudmanager_avail.check.questions import MARKER, Question
from cloudmanager_avail.check.storage_patrol import storage_pool
from cloudmanager_avail.storage import sections
from cloudmanager_avail.storage.base import MAX_BYTES, Unreadable
from cloudmanager_avail.storage.record import encode, fetch
from cloudmanager_avail.tests.helpers import (
    cli,
    cli_json,
    load_config,
    record,
    wait_until,
    write_config,
)


def problem_of(call, *arguments):
    with pytest.raises(Unreadable) as raised:
        call(*arguments)
    assert str(raised.value)
    return raised.value.problem


class StorageSuite:
    @pytest.fixture
    def sides(self, tmp_path, options):
        """The agent's driver and the controller's, before `storage init`."""
        conf = load_config(tmp_path, {"storage:s": options})
        [agent] = sections.for_agent(conf, "c1")
        [controller] = sections.for_controller(conf)
        return agent.open(), controller.open()

    @pytest.fixture
    def ready(self, sides):
        assert sides[1].initialise() is True
        return sides

    def test_nothing_is_read_or_written_without_the_marker(self, sides):
        agent, controller = sides
        assert problem_of(agent.write, "c1", b"x") == "unmounted"
        assert problem_of(controller.read, "c1") == "unmounted"
        assert problem_of(controller.check_marker) == "unmounted"
        assert problem_of(controller.hosts) == "unmounted"
        controller.initialise()
        assert controller.hosts() == []
        agent.write("c1", b"x")

    def test_a_second_initialise_keeps_the_records(self, ready):
        agent, controller = ready
        agent.write("c1", b"kept")
        assert controller.initialise() is False
        assert controller.read("c1") == b"kept"

    def test_each_write_is_seen_at_once_and_whole(self, ready):
        agent, controller = ready
        assert problem_of(controller.read, "c1") == "missing"
        for data in (b"first", b"l" * 70_000, b"short", b"", b"\0\xff\n"):
            agent.write("c1", data)
            assert controller.read("c1") == data

    def test_a_name_is_text_in_any_case(self, ready):
        agent, controller = ready
        names = ["../up", "a/b", "a%2Fb", "C1.Example.ORG", "é x", ".", "x\n"]
        for name in names:
            agent.write(name, name.encode())
        assert sorted(controller.hosts()) == sorted(map(str.lower, names))
        for name in names:
            assert controller.read(name.upper()) == name.encode()

    def test_a_record_past_the_limit_is_refused(self, ready):
        agent, controller = ready
        agent.write("c1", b"x" * MAX_BYTES)
        assert len(controller.read("c1")) == MAX_BYTES
        agent.write("c1", b"x" * (MAX_BYTES + 1))
        assert problem_of(controller.read, "c1") == "too_large"

    def test_asking_whether_it_can_write_changes_nothing(self, ready):
        agent, controller = ready
        assert agent.why_unwritable("c1") is None
        assert controller.hosts() == []
        agent.write("c1", b"kept")
        assert agent.why_unwritable("c1") is None
        assert (controller.read("c1"), controller.complaints()) == (
            b"kept",
            "",
        )

    def test_a_reader_beside_a_writer_never_sees_a_mixture(self, ready):
        agent, controller = ready

        def content(number):
            return record("c1", number, domains={"x" * (number % 7 * 900): ""})

        def write():
            for number in range(2, 200):
                agent.write("c1", encode(content(number)))

        agent.write("c1", encode(content(1)))
        (writer := threading.Thread(target=write)).start()
        last = 1
        while last < 199:
            try:
                found = fetch(controller.read, "c1")
            except Unreadable as error:
                problem = error.problem
            else:
                assert found == content(found.sequence)
                assert found.sequence >= last
                last, problem = found.sequence, None
            assert problem in (None, "torn")
        writer.join()

    def test_many_records_are_read_without_blocking(self, ready):
        agent, controller = ready
        hosts = [f"c{number}" for number in range(100)]
        for host in hosts:
            agent.write(host, encode(record(host)))
        reader, found = storage_pool(controller), {}

        def exchange(wanted=()):
            for read in reader.exchange(
                map(Question, wanted), time.monotonic()
            ):
                found[read.question.host] = read.answer or read.problem
            return len(found) == 102

        exchange([MARKER, "other", *hosts])
        wait_until(exchange)
        expected = {MARKER: None, "other": "missing"}
        assert found == expected | {host: record(host) for host in hosts}

    def test_the_commands_create_it_and_list_it(
        self, tmp_path, options, sides
    ):
        config = write_config(tmp_path / "a.conf", {"storage:s": options})
        [before] = cli_json(config, "storage", "list")
        assert before["status"] == "unmounted"
        assert (
            "Created storage s" in cli(config, "storage", "init", "S").stdout
        )
        sides[0].write("c1", b"x")
        [after] = cli_json(config, "storage", "list")
        assert (after["status"], after["records"]) == ("ok", 1)
