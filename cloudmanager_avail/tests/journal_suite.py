"""The journal's tests. They run on SQLite, MariaDB and Galera."""

import asyncio
import contextlib
import datetime
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from cloudmanager_avail.db import published, rows, schema
from cloudmanager_avail.db.database import versions
from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.db.operator import OperatorJournal
from cloudmanager_avail.db.outbox import Outbox
from cloudmanager_avail.db.store import JournalStore
from cloudmanager_avail.errors import IncidentClosed, JournalError, NotLeader
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.incident import Entry, State
from cloudmanager_avail.model.move import Move
from cloudmanager_avail.model.outage import End
from cloudmanager_avail.model.service import ListIncidents, ListOutages
from cloudmanager_avail.model.settings import JournalSettings
from cloudmanager_avail.operations.outages import list_outages


def lead(database, name="a"):
    store = JournalStore(database, name)
    return store, store.take(store.lease(), 15)


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def with_leader(store, scenario):
    """Run the scenario on a journal whose lease we hold."""

    async def main():
        leader = LeaderJournal(
            store, JournalSettings(lease_time=2, keep_days=1)
        )
        running = asyncio.create_task(leader.run())
        await until(lambda: leader.leading)
        await scenario(leader)
        assert not running.done()

    asyncio.run(main())


class JournalSuite:
    def test_a_notification_stands_or_falls_with_its_event(self, database):
        outbox = Outbox(database)
        quiet, epoch = lead(database)
        quiet.append(epoch, {}, [Entry("c0", "down", "unannounced")])
        assert outbox.oldest(9) == []

        store = JournalStore(database, "b", notifying=True)
        epoch = store.take(store.lease(), 15)
        opened = store.append(epoch, {}, [Entry("c1", "down", "")])
        held = Entry("c1", "guard", "", {"state": State.HELD})
        opened = store.append(epoch, opened, [held, held])
        with pytest.raises(NotLeader):
            store.append(epoch - 1, {}, [Entry("c2", "down", "")])
        OperatorJournal(database, "ann").close(["c1"])
        with pytest.raises(IncidentClosed):
            store.append(epoch, opened, [Entry("c3", "down", ""), held])

        waiting = outbox.oldest(9)
        assert [
            (each.event_type, each.data["incident"]["state"])
            for each in waiting
        ] == [
            ("incident.opened", "watching"),
            ("incident.held", "held"),
            ("incident.ended", "closed"),
        ]
        outbox.remove(waiting[:2])
        assert outbox.oldest(9) == waiting[2:]

    def test_pages_and_filters_of_incidents_miss_none(self, database):
        store, epoch = lead(database)
        store.append(epoch, {}, [Entry(f"c{n}", "down", "") for n in range(5)])
        operator = OperatorJournal(database, "ann")
        operator.close(["c3"])

        def hosts(**filters):
            found, total = operator.search(ListIncidents(**filters))
            return [each.host for each in found], total

        last = operator.incidents(limit=2)[-1]
        assert hosts(limit=2) == (["c4", "c2"], 4)
        assert hosts(limit=2, marker=last.id) == (["c1", "c0"], 4)
        assert hosts(limit=2, offset=3) == (["c0"], 4)
        assert hosts(state="closed") == (["c3"], 1)
        assert hosts(closed=True, host="C3") == (["c3"], 1)
        assert hosts(search="C2") == hosts(search=str(last.id)) == (["c2"], 1)
        assert hosts(search="%") == hosts(search="c_") == ([], 0)

    def test_hosts_are_listed_as_people_count(self, database):
        store, epoch = lead(database)
        names = ["node-9", "Node-10", "node-099", "node-160", "node-160b"]
        rows = {x: {"host": x, "segment": None} for x in reversed(names)}
        standing = {"standing": "protected"}
        store.publish_hosts(epoch, {h: x | standing for h, x in rows.items()})

        def hosts(equal=(), **page):
            found, total = published.hosts(database, dict(equal), **page)
            return [each["host"] for each in found], total

        assert hosts() == hosts(standing) == (names, 5)
        assert hosts(after="Node-10", limit=2) == (names[2:4], 5)
        assert hosts(search="NODE-1", offset=1) == (names[3:], 3)
        assert hosts({"standing": "down"}) == ([], 0)

    def test_an_outage_is_kept_until_it_ends(self, database):
        store, epoch = lead(database)
        [incident] = store.append(
            epoch, {}, [Entry("c1", "down", "")]
        ).values()
        servers = [Server("s", "Übung", "c1")]
        for _ in range(2):
            store.begin_outages(epoch, incident, servers, incident.opened_at)
        operator = OperatorJournal(database, "ann")
        operator.close(["c1"])
        store.purge(epoch, -1)
        assert store.count_outages() == {"c1": 1}
        site = SimpleNamespace(database=database)
        [found] = list_outages(site, ListOutages(search="übung"))["outages"]
        store.end_outages(epoch, {found["id"]: End.RETURNED})
        assert store.outages_on("c1") == []
        store.purge(epoch, -1)
        assert list_outages(site, ListOutages())["total"] == 0

    def test_the_news_of_many_hosts_goes_each_to_its_own(self, database):
        store, epoch = lead(database)
        hosts = [f"c{number}" for number in range(600)]
        entries = [Entry(host, "down", host) for host in hosts]
        entries += [
            Entry(host, "verdict", "later", {"reason": host[-1]})
            for host in hosts
        ]
        written = store.append(epoch, {}, entries)
        assert {each.host: each.id for each in store.load()[0]} == {
            host: each.id for host, each in written.items()
        }
        operator = OperatorJournal(database, "ann")
        for host in ("c0", "c321", "c599"):
            incident, events, _ = operator.history(host)
            assert [each.text for each in events] == [host, "later"]
            assert incident.reason == host[-1]
        operator.close(["c5"])
        with pytest.raises(IncidentClosed):
            store.append(epoch, written, entries[600:])
        assert len(operator.history("c0")[1]) == 2

    def test_news_of_a_closed_incident_opens_no_new_one(self, database):
        operator = OperatorJournal(database, "ann")

        async def scenario(leader):
            await leader.write(Entry("c1", "down", ""))
            operator.close(["c1"])
            await leader.refresh()
            with pytest.raises(IncidentClosed):
                await leader.write(Entry("c1", "verdict", ""))

        with_leader(JournalStore(database, "a"), scenario)
        assert len(operator.incidents(closed_too=True)) == 1

    def test_a_renewal_and_an_order_pass_the_writes_that_wait(self, database):
        async def scenario(leader):
            await leader.write(Entry("closed", "down", ""))
            OperatorJournal(database, "ann").close(["closed"])
            writes = [
                asyncio.create_task(leader.write(Entry(f"c{n}", "down", "")))
                for n in range(40)
            ]
            await asyncio.sleep(0)
            await leader.refresh()
            assert sum(each.done() for each in writes) <= 2
            assert "closed" not in leader.incidents
            await asyncio.gather(*writes)
            assert len(leader.incidents) == 40

        with_leader(JournalStore(database, "a"), scenario)

    def test_the_migrations_build_the_schema_of_the_models(self, database):
        database.sync()
        assert database.version() == versions()[0]
        with database.engine.connect() as connection:
            context = MigrationContext.configure(connection)
            assert compare_metadata(context, schema.METADATA) == []

    def test_a_later_releases_schema_is_left_alone(self, database):
        with database.engine.begin() as db:
            db.exec_driver_sql("UPDATE alembic_version SET version_num = '99'")
        for use in (database.sync, OperatorJournal(database, "ann").flags):
            with pytest.raises(JournalError, match="later release"):
                use()

    def test_of_many_who_race_for_the_lease_one_wins(self, database):
        seen = JournalStore(database, "a").lease()
        with ThreadPoolExecutor(6) as pool:
            epochs = pool.map(
                lambda n: JournalStore(database, n).take(seen, 15), "abcdef"
            )
        assert list(filter(None, epochs)) == [1]

    def test_a_lease_that_was_renewed_since_cannot_be_taken(self, database):
        store, epoch = lead(database)
        seen = store.lease()
        store.renew(epoch)
        assert JournalStore(database, "b").take(seen, 15) is None

    def test_a_deposed_leader_can_write_nothing(self, database):
        store, epoch = lead(database)
        lead(database, "b")
        with pytest.raises(NotLeader):
            store.append(epoch, {}, [Entry("c1", "down", "down")])
        assert store.load()[0] == []

    def test_a_closed_incident_takes_no_further_step(self, database):
        store, epoch = lead(database)
        opened = store.append(epoch, {}, [Entry("c1", "down", "down")])
        OperatorJournal(database, "ann").close(["C1"])
        with pytest.raises(IncidentClosed):
            store.append(epoch, opened, [Entry("c1", "move", "evacuating")])

    def test_any_name_is_kept_as_it_is(self, database):
        store, epoch = lead(database)
        name = "🚀'); DROP TABLE moves; --%s"
        move = Move("id", name, 5)
        entry = Entry(name, "move", name, data={"x": name}, move=move)
        store.append(epoch, {}, [entry, entry])
        incident, events, moves = OperatorJournal(database, "ann").history(
            name
        )
        assert (incident.host, events[0].data, moves) == (
            name,
            {"x": name},
            [move],
        )

    def test_only_old_closed_and_restored_incidents_are_purged(
        self, database, monkeypatch
    ):
        store, epoch = lead(database)
        operator = OperatorJournal(database, "ann")
        with monkeypatch.context() as long_ago:
            long_ago.setattr(
                rows, "utc_now", lambda: datetime.datetime(2001, 1, 1)
            )
            entries = [
                Entry("old", "move", "", move=Move("id", "vm", 5)),
                Entry("open", "down", ""),
                Entry("new", "down", ""),
                Entry("disabled", "nova", "", {"disabled": True}),
            ]
            store.append(epoch, {}, entries)
            operator.close(["old", "disabled"])
        operator.close(["new"])
        assert store.purge(epoch, 30) is False
        left = {each.host for each in operator.incidents(closed_too=True)}
        assert left == {"open", "new", "disabled"}


class ServerSuite(JournalSuite):
    def test_a_leader_frozen_in_a_transaction_locks_nobody_out(self, database):
        lead(database)
        frozen = database.engine.connect()
        frozen.execute(
            schema.lease.update().values(beat=schema.lease.c.beat + 1)
        )
        assert lead(database, "b")[1] == 2
        with (
            contextlib.closing(frozen),
            pytest.raises(Exception, match=r"Lost|gone away"),
        ):
            frozen.execute(sa.text("SELECT 1"))
