"""A Redfish service with the habits of real BMCs that the emulator lacks."""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PASSWORD = "s3cret-pw"
_BASIC = "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()


class RedfishDevice:
    def __init__(self, stack, tls=None, system="1", prefix=""):
        self._root = f"{prefix}/redfish/v1"
        self._system = f"{self._root}/Systems/{system}"
        self._sessions = f"{self._root}/SessionService/Sessions"
        self._action = f"{self._system}/Actions/ComputerSystem.Reset"
        self.sessions_only = False
        #: The statuses with which to refuse the next commands.
        self.refusals = []
        #: Runs before a session is opened.
        self.on_login = lambda: None
        self.sessions, self.logins, self.commands = set(), 0, []
        self.system = {
            "Id": "1",
            "Name": "machine",
            "PowerState": "On",
            "Boot": {},
            "Actions": {"#ComputerSystem.Reset": {"target": self._action}},
        }
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        server.device = self
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        stack.callback(server.server_close)
        stack.callback(server.shutdown)
        scheme = "https" if tls else "http"
        self.section = {
            "driver": "redfish",
            "address": f"{scheme}://127.0.0.1:{server.server_port}",
            "username": "admin",
            "password": PASSWORD,
        }

    def answer(self, method, path, headers, body):
        """Return the status, the document and further headers."""
        if path == self._root:
            root = {
                "Id": "root",
                "Name": "root",
                "Systems": {"@odata.id": f"{self._root}/Systems"},
                "Links": {"Sessions": {"@odata.id": self._sessions}},
            }
            return 200, root, {}
        if (method, path) == ("POST", self._sessions):
            return self._log_in(body)
        basic = headers["Authorization"] == _BASIC and not self.sessions_only
        if not basic and headers["X-Auth-Token"] not in self.sessions:
            return 401, {}, {}
        if method == "DELETE":
            self.sessions.remove(path.removeprefix(f"{self._sessions}/"))
            return 200, {}, {}
        if path == self._action:
            return self._reset(body["ResetType"])
        if path == self._system:
            return 200, self.system, {}
        if path == f"{self._root}/Systems":
            members = [{"@odata.id": self._system}]
            return 200, {"Name": "all", "Members": members}, {}
        return 404, {}, {}

    def _log_in(self, body):
        if body != {"UserName": "admin", "Password": PASSWORD}:
            return 400, {"error": {"message": f"Cannot use {body}"}}, {}
        self.on_login()
        self.sessions.add(token := uuid.uuid4().hex)
        self.logins += 1
        headers = {
            "X-Auth-Token": token,
            "Location": f"{self._sessions}/{token}",
        }
        return 201, {}, headers

    def _reset(self, command):
        self.commands.append(command)
        if self.refusals:
            return self.refusals.pop(0), {}, {}
        self.system["PowerState"] = {"On": "On", "ForceOff": "Off"}[command]
        return 200, {}, {}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        status, document, headers = self.server.device.answer(
            self.command,
            self.path.rstrip("/"),
            self.headers,
            json.loads(body or "null"),
        )
        data = json.dumps(document).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_DELETE = do_GET

    def log_message(self, *_arguments):
        pass
