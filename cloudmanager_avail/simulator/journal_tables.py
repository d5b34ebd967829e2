"""The journal, read with plain SQL and none of the controller's code."""

import json
import sqlite3

Row = sqlite3.Row


class JournalTables:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def incidents(self) -> dict[str, Row]:
        """Return the open ones, by host, but for those of single servers."""
        rows = self._rows(
            "SELECT * FROM incidents "
            "WHERE closed_at IS NULL AND server_id IS NULL"
        )
        return {row["host"]: row for row in rows}

    def incident(self, host: str) -> Row | None:
        return self.incidents().get(host)

    def moves(self, incident: Row) -> dict[str, Row]:
        query = "SELECT * FROM moves WHERE incident_id = ?"
        return {r["server_id"]: r for r in self._rows(query, incident["id"])}

    def last_verdict(self, incident: Row) -> str | None:
        """Return its kind, if it was journalled with its evidence."""
        rows = self._rows(
            "SELECT data FROM events WHERE incident_id = ? "
            "AND kind = 'verdict' ORDER BY id DESC LIMIT 1",
            incident["id"],
        )
        data = json.loads(rows[0]["data"] or "null") if rows else None
        return data.get("kind") if data else None

    def was_fenced(self, host: str) -> bool:
        """Whether it has ever had a proof, even if that was lost again."""
        query = (
            "SELECT 1 FROM events JOIN incidents i ON i.id = incident_id "
            "WHERE host = ? AND kind = 'evacuating'"
        )
        return bool(self._rows(query, host))

    def is_draining(self) -> bool:
        return bool(self._rows("SELECT 1 FROM drains WHERE running"))

    def marked(self, host: str, *kinds: str) -> bool:
        rows = self._rows("SELECT kind FROM marks WHERE host = ?", host)
        return any(row["kind"] in kinds for row in rows)

    def marks(self) -> list[tuple[str, str]]:
        """Return the kind and the host of each."""
        return [
            (r["kind"], r["host"]) for r in self._rows("SELECT * FROM marks")
        ]

    def _rows(self, query: str, *values: object) -> list[Row]:
        cursor = self._connection.cursor()
        cursor.row_factory = Row
        return cursor.execute(query, values).fetchall()
