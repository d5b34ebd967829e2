"""The owner of the modelled servers, and what they last asked for."""

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.nova.computes import ACTIONS, Computes
from cloudmanager_avail.simulator.nova.records import Records, Refusal


class Owner:
    def __init__(self, records: Records, computes: Computes) -> None:
        #: The vm_state that each server should be in.
        self.wishes: dict[str, str] = {}
        self._records = records
        self._computes = computes

    def adopt(self, server: Server) -> None:
        wish = server.vm_state
        if wish == "rescued" or (wish == "error" and server.shut_down):
            wish = "stopped"
        elif wish == "error":
            wish = "active"
        for action in ACTIONS.values():
            if action.task_state == server.task_state:
                wish = action.leads_to
        self.wishes[server.id] = wish

    def ask(self, server_id: str, action: str) -> bool:
        """Return whether Nova accepted the request."""
        records = self._records
        records.catch_up()
        server = records.instances.get(server_id)
        host = records.hosts.get(server.host or "") if server else None
        if server is None or (host and host.cell in records.broken_cells):
            return False
        try:
            self._computes.request(server, action)
        except Refusal:
            return False
        self.wishes[server_id] = ACTIONS[action].leads_to
        return True
