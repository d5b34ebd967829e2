"""The API, with the real Keystone and the real Nova."""

import itertools
import json
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests

from cloudmanager_avail.api import routes
from cloudmanager_avail.db import rows, schema
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.model.incident import Entry, State
from cloudmanager_avail.model.move import Move
from cloudmanager_avail.model.service import OPERATIONS
from cloudmanager_avail.tests.helpers import (
    Daemon,
    cli,
    http_get,
    load_config,
    wait_until,
    write_config,
)
from cloudmanager_avail.tests.integration.service import Service
from tools.minicloud import compute
from tools.minicloud.admin import Admin

ANYONE, OWNER, READER, ADMIN, MEMBER = range(5)
ON_1, ON_4 = {"incidents": ["1"]}, {"hosts": ["compute-4"]}
#: By path: the least that may call it, a body, and the status that it gets.
ROUTES = {
    "permissions": (ANYONE, None, 200),
    "outages": (OWNER, None, 200),
    "servers": (OWNER, None, 200),
    "map": (READER, None, 200),
    "hosts/compute-4/view": (READER, None, 200),
    "status": (READER, None, 200),
    "findings": (READER, None, 200),
    "hosts": (READER, None, 200),
    "hosts/compute-4": (READER, None, 200),
    "hosts/compute-4/check": (READER, None, 200),
    "incidents": (READER, None, 200),
    "incidents/1": (READER, None, 200),
    "segments": (READER, None, 200),
    "segments/all": (READER, None, 200),
    "capacity": (READER, None, 200),
    "capacity/loss?host=compute-4": (READER, None, 200),
    "reserves": (READER, None, 200),
    "maintenance": (READER, None, 200),
    # These three are too late for an incident that has been recovered.
    "orders/approve": (ADMIN, ON_1, 409),
    "orders/confirm-off": (ADMIN, ON_1, 409),
    "orders/retry": (ADMIN, ON_1, 409),
    "orders/recover": (ADMIN, {"hosts": ["compute-1"]}, 200),
    "orders/pause": (ADMIN, {}, 200),
    "orders/resume": (ADMIN, {}, 200),
    "orders/set-maintenance": (ADMIN, ON_4, 200),
    "orders/unset-maintenance": (ADMIN, ON_4, 200),
    "orders/add-reserves": (ADMIN, ON_4, 200),
    "orders/remove-reserves": (ADMIN, ON_4, 200),
    "orders/power": (ADMIN, ON_4 | {"action": "status"}, 200),
    "orders/restore": (ADMIN, {"hosts": ["compute-1"], "wait": 0}, 409),
    "orders/start-restore": (ADMIN, {"host": "compute-4"}, 200),
    "orders/set-priority": (MEMBER, {"servers": ["no"], "priority": 1}, 404),
    "orders/close": (ADMIN, ON_1, 200),
    # The leader refuses it, since the host is out of service.
    "orders/start-drill": (ADMIN, {"host": "compute-1", "image": "x"}, 200),
    "orders/stop-drill": (ADMIN, {"host": "compute-1"}, 200),
    "drills/compute-1": (READER, None, 200),
    "orders/start-drain": (ADMIN, {"host": "compute-4"}, 200),
    "orders/stop-drain": (ADMIN, {"host": "compute-4"}, 200),
    "drains/compute-4": (READER, None, 200),
}
URLS = routes.routed().url_map.bind("")
WSGI_SERVER = """
import sys, wsgiref.simple_server as server
from cloudmanager_avail.cmd.wsgi import application
server.make_server("127.0.0.1", int(sys.argv[1]), application).serve_forever()
"""


@pytest.fixture
def service(rig):
    rig.layers.append({"segment:all": {"hosts": "*"}})
    return Service(rig)


def recover_servers_of(service, *projects):
    """Return the id of each project's one server, once it has been moved."""
    rig, ids = service.rig, []
    for _, name in projects:
        owner = Admin(rig.cloud, project=name)
        ids += compute.boot_servers(owner, "compute-1", 1)
    rig.set_service("compute-4", status="disabled")
    controller = rig.start_all()
    service.start()
    rig.kill_host("compute-1")
    controller.wait_for_log(f"recovery ended: {len(ids)} moved", 120)
    rig.set_service("compute-4", status="enabled")
    return ids


def short_lived_token(service, seconds):
    """A token ends with the application credential that it was made from."""
    admin = service.rig.admin
    [user] = admin.keystone("GET", "/users?name=admin")["users"]
    end = datetime.now(UTC) + timedelta(seconds=seconds)
    wanted = {"name": service.operators[1], "expires_at": f"{end:%FT%T}"}
    made = admin.keystone(
        "POST",
        f"/users/{user['id']}/application_credentials",
        {"application_credential": wanted},
    )["application_credential"]
    secret = {"id": made["id"], "secret": made["secret"]}
    return service.log_in("application_credential", secret), end.timestamp()


def use_tls(service):
    key, certificate = (service.rig.directory / x for x in ("key", "cert"))
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=api -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run(
        [*make.split(), "subjectAltName=IP:127.0.0.1", *files], check=True
    )
    tls = {"tls_certificate": certificate, "tls_private_key": key}
    service.rig.layers.append({"availability_api": tls})
    service.url = service.url.replace("http:", "https:")
    return certificate


def is_unanswered(connection):
    connection.setblocking(False)
    try:
        connection.recv(1)
    except BlockingIOError:
        return True
    except ConnectionError:
        pass
    return False


def assert_has_its_shape(answer):
    """No field is missing, of another type, or undeclared."""
    path = urlsplit(answer.url).path
    name, _ = URLS.match(path, answer.request.method)
    model = routes._answer(OPERATIONS[name])
    assert model.model_validate_json(answer.text).model_dump() == answer.json()


def problem(answer, status):
    assert answer.status_code == status, answer.text
    [found] = answer.json()["errors"]
    assert found["status"] == status
    assert found["request_id"] == answer.headers["X-Openstack-Request-Id"]
    assert found["code"].startswith("availability.")
    return found["detail"]


def test_every_route_for_every_kind_of_caller(service):
    rig, own, other = service.rig, service.new_project(), service.new_project()
    own_server, _ = recover_servers_of(service, own, service.new_project())
    expired, end = short_lived_token(service, 15)
    assert service.get("/v1/permissions", expired)
    member = service.new_token("member", own[0])
    stranger = service.new_token("member", other[0])
    system_reader = service.new_token("reader", None)
    callers = {
        member: OWNER,
        stranger: OWNER,
        service.new_token("reader", own[0]): OWNER,
        system_reader: READER,
        service.new_token("reader", service.operators[0]): READER,
        service.admin: ADMIN,
    }

    [seen] = (answer := service.get("/v1/outages", member))["outages"]
    assert (seen["server_id"], seen["outcome"]) == (own_server, "moved")
    assert "compute-" not in json.dumps(answer)
    assert service.get("/v1/outages", stranger)["outages"] == []
    for query in (f"project={own[0]}", "incident=compute-1", "incident=1"):
        problem(service.call("GET", f"/v1/outages?{query}", stranger), 403)
    [seen] = service.get("/v1/servers", member)["servers"]
    assert (seen["id"], seen["host"]) == (own_server, None)
    assert service.get("/v1/servers", stranger)["servers"] == []
    for query in (f"project={own[0]}", "host=compute-2"):
        problem(service.call("GET", f"/v1/servers?{query}", stranger), 403)
    never = {"servers": [own_server], "priority": 0}
    for token, body, status in (
        (stranger, never, 404),
        (stranger, never | {"project": own[0]}, 403),
        (member, never, 200),
    ):
        request = "POST", "/v1/orders/set-priority", token
        assert service.call(*request, json=body).status_code == status
    [seen] = service.get("/v1/servers", project=own[0])["servers"]
    assert (seen["recovered"], seen["cause"]) == ("no", "never")
    assert seen["host"].startswith("compute-")
    everything = service.get("/v1/outages")["outages"]
    assert [each["host"] for each in everything] == ["compute-1"] * 2
    assert (
        service.get("/v1/incidents/1")["incident"].items()
        >= {
            name: value
            for name, value in rig.json("incident", "show", "1").items()
            if name in ("timeline", "servers", "state")
        }.items()
    )

    paths = service.get("/v1/openapi.json")["paths"]
    assert len(ROUTES) == len(paths.keys() - {"/"})
    time.sleep(max(end + 1 - time.time(), 0))
    claims = {"X-Identity-Status": "Confirmed", "X-Roles": "admin"}
    for path, (least, body, status) in ROUTES.items():
        request = "GET" if body is None else "POST", f"/v1/{path}"
        for token in (None, expired, "nonsense"):
            problem(service.call(*request, token, claims, json=body), 401)
        for token, rank in callers.items():
            answer = service.call(*request, token, claims, json=body)
            may = rank >= least
            if least == MEMBER:
                may = token in (member, stranger, service.admin)
            if path == "servers" and token == system_reader:
                assert "name a project" in problem(answer, 409)
                continue
            wanted = status if may else 403
            assert answer.status_code == wanted, (path, rank, answer.text)
            if wanted == 200:
                assert_has_its_shape(answer)
            if rank < READER:
                assert "compute-" not in answer.text.replace(path, "")

    [user] = rig.admin.keystone("GET", "/users?name=admin")["users"]
    last = service.get("/v1/incidents/1")["incident"]["timeline"][-1]
    assert last["actor"] == f"admin ({user['id']})"
    assert service.admin not in (rig.directory / "api.log").read_text()


def test_versions_pages_and_mistakes(service):
    rig, admin = service.rig, service.admin
    service.start()
    assert "db sync" in problem(service.call("GET", "/v1/status", admin), 503)
    member = service.new_token("member", service.new_project()[0])
    vague = problem(service.call("GET", "/v1/outages", member), 503)
    assert vague == "the service cannot answer now"
    rig.cli("db", "sync")
    assert service.get("/v1/status")["status"]["problems"] == [
        "no controller leads"
    ]
    off = ON_4 | {"action": "off"}
    refused = service.call("POST", "/v1/orders/power", admin, json=off)
    assert "no controller leads" in problem(refused, 503)
    assert refused.json()["errors"][0]["code"] == "availability.no_leader"
    rig.start_all()
    wait_until(lambda: service.get("/v1/status")["status"]["protected"])
    assert not rig.powered_off()

    [version] = service.call("GET", "/").json()["versions"]
    assert (version["id"], version["max_version"]) == ("v1.0", "1.0")
    future = {"OpenStack-API-Version": "availability 1.9"}
    problem(service.call("GET", "/v1/status", admin, future), 406)

    names, path = [], "/v1/hosts?limit=3"
    for _ in range(2):
        page = service.get(path)
        names.append([each["host"] for each in page["hosts"]])
        links = {each["rel"]: each["href"] for each in page["links"]}
        path = links.get("next", "").removeprefix(service.url)
    assert (names, path) == ([rig.cloud.hosts[:3], rig.cloud.hosts[3:]], "")

    for path, status, said in (
        ("hosts?limit=1001", 400, "limit"),
        ("hosts?colour=red", 400, "colour"),
        ("hosts?offset=-1", 400, "offset"),
        ("hosts/compute/view", 404, "did you mean"),
        ("incidents?state=asleep", 400, "state"),
        ("incidents/77", 404, "no incident 77"),
        ("hosts/compute", 404, "did you mean"),
        ("nothing", 404, "no such route"),
        ("orders/pause", 405, "method"),
    ):
        answer = service.call("GET", f"/v1/{path}", admin)
        assert said in problem(answer, status)
    large = b"{}" + b" " * 512 * 1024
    for data, kind, status in (
        (b"{}", "text/plain", 415),
        (b"{", "application/json", 400),
        (b"[" * 100_000, "application/json", 400),
        (b'{"segment": "all"}', "application/json", 400),
        (large, "application/json", 413),
        (iter([large]), "application/json", 413),
    ):
        headers = {"Content-Type": kind}
        request = "POST", "/v1/orders/pause", admin, headers
        problem(service.call(*request, data=data), status)
    longest = "&".join(["host=" + "h" * 255] * 1000)
    problem(service.call("GET", f"/v1/capacity/loss?{longest}", admin), 404)
    assert service.get("/v1/status")["status"]["paused_by"] is None


def test_another_server_a_policy_file_and_tls(service, tmp_path):
    rig = service.rig
    rig.cli("db", "sync")
    reader = service.new_token("reader", None)
    (policy := tmp_path / "policy.yaml").write_text(
        '"availability:pause": "rule:availability:reader"\r\n'
    )
    rig.layers.append({"oslo_policy": {"policy_file": policy}})
    env = {"OS_CLOUDMANAGER_AVAIL_CONFIG_FILES": str(rig.config)}
    argv = [sys.executable, "-c", WSGI_SERVER, service.port]
    with Daemon(argv, tmp_path / "wsgi.log", env) as server:
        wait_until(
            lambda: http_get(service.port, "/")[0], 60, lambda: server.log
        )
        for order, status in (("pause", 200), ("resume", 403)):
            answer = service.call(
                "POST", f"/v1/orders/{order}", reader, json={}
            )
            assert answer.status_code == status

    certificate = use_tls(service)
    service.start()
    answer = service.call("GET", "/v1/status", reader, verify=certificate)
    assert answer.json()["status"]["paused_by"].startswith("reader-")
    with pytest.raises((requests.exceptions.SSLError, ssl.SSLError)):
        service.call("GET", "/")

    # An edit holds at once, and a mistaken one opens nothing.
    for rule, status in (('"!"', 403), ("false", 503), ('"@"', 200)):
        policy.write_text(f'"availability:resume": {rule}')
        request = "POST", "/v1/orders/resume", reader
        answer = service.call(*request, json={}, verify=certificate)
        assert answer.status_code == status
    assert "resume must be a rule" in (rig.directory / "api.log").read_text()

    said = cli(rig.config, program="api", status=(1, 2)).stderr
    assert "cannot serve on 127.0.0.1" in said
    policy.write_text("availability:pause: [")
    said = cli(rig.config, program="api", status=(1, 2)).stderr
    assert "the policy file" in said
    policy.unlink()
    without = write_config(tmp_path / "no-keystone.conf", rig.layers[0])
    said = cli(without, program="api", status=(1, 2)).stderr
    assert "[keystone_authtoken] auth_type" in said


@pytest.mark.parametrize(("tls", "count"), [(True, 2), (False, 600)])
def test_an_order_passes_idle_and_slow_clients(service, stack, tls, count):
    certificate = tls and use_tls(service)
    service.rig.cli("db", "sync")
    service.start()
    # So that the token is known, and Keystone takes none of their time.
    service.call("GET", "/v1/status", service.admin, verify=certificate)
    clients = []
    for number in range(count):
        client = socket.create_connection(("127.0.0.1", service.port))
        clients.append(stack.enter_context(client))
        if number % 2:
            client.sendall(b"\x16\x03" if tls else b"GET / HTTP/1.1\r\n")
    request = "POST", "/v1/orders/pause", service.admin
    assert service.call(*request, json={}, verify=certificate).ok
    # It did not wait for their time-out. Of too many, the oldest have gone.
    assert all(map(is_unanswered, clients[-500:]))
    assert not any(map(is_unanswered, clients[:-513]))


def test_an_order_passes_the_questions_that_wait_for_nova(service, stack):
    pool = stack.enter_context(ThreadPoolExecutor(40))
    hung = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    url = f"http://127.0.0.1:{hung.getsockname()[1]}/v2.1"
    nova = {"endpoint_override": url, "timeout": 300}
    service.rig.layers.append({"nova": nova})
    service.rig.start_controller()
    stack.enter_context(service.start())
    wait_until(lambda: service.get("/v1/status")["status"]["leader"])
    asked = [
        pool.submit(service.call, "GET", f"/v1/{path}", service.admin)
        for path in ["segments", "segments/all", "reserves", "capacity"] * 10
    ]
    wait_until(lambda: sum(each.done() for each in asked) == 28, 30)
    assert service.call("POST", "/v1/orders/pause", service.admin, json={}).ok
    assert service.get("/v1/status")["status"]["paused_by"]
    # The leader, too, has a thread for one more order.
    read = {"hosts": [" "], "action": "status"}
    answer = service.call("POST", "/v1/orders/power", service.admin, json=read)
    assert "not a host name" in problem(answer, 404)
    ended = [each.result().status_code for each in asked if each.done()]
    assert ended == [429] * 28


def open_one_in_each_state(journal, hosts):
    """Return their numbers. They stay so, since Nova lacks their hosts."""
    away = {"fenced": True, "forced_down": True}
    facts = dict.fromkeys(("evacuating", "recovered", "incomplete"), away)
    facts["watching"] = {"cause": "unknown", "verdict": "unknown"}

    def work(db):
        for state, host in zip(State, hosts, strict=False):
            [new] = rows.open_incidents(db, [host])
            rows.add_event(db, new.id, Entry(host, "down", "down"), "test")
            rows.save_move(db, new, Move(host, "vm", 5, state_before="active"))
            closed_at = rows.utc_now() if state == "closed" else None
            values = facts.get(state, {}) | {"closed_at": closed_at}
            own = schema.incidents.update().filter_by(id=new.id)
            db.execute(own.values(state=state, **values))
            yield str(new.id)

    return journal.run(lambda db: list(work(db)))


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(service, tmp_path):
    checks = "not_a_server_error,response_schema_conformance"
    checks += ",status_code_conformance,content_type_conformance"

    def fuzz(examples, *options, token=service.admin, **real):
        (config := tmp_path / "schemathesis.toml").write_text(
            f'headers = {{ X-Auth-Token = "{token}" }}\n[parameters]\n'
            + "".join(
                f'"{name.replace("_", ".", 1)}" = {json.dumps(value)}\n'
                for name, value in real.items()
            )
        )
        argv = [
            Path(sys.executable).with_name("schemathesis"),
            f"--config-file={config}",
            "run",
            f"{service.url}/v1/openapi.json",
            f"--url={service.url}",
            f"--checks={checks}",
            "--phases=coverage,fuzzing",
            f"--max-examples={examples}",
            "--seed=1",
            # With more, it meets a race in the ast module of Python 3.11.
            "--workers=1",
            "--request-timeout=700",
            *options,
        ]
        subprocess.run(argv, cwd=tmp_path, check=True)

    project = service.new_project()
    [server] = recover_servers_of(service, project)
    fuzz(40)
    of_tenants = "--include-path-regex=outages|servers|priority"
    member = service.new_token("member", project[0])
    fuzz(20, of_tenants, token=member, body_servers=[server])
    fuzz(
        5,
        # Else it would wait up to 600 s for the dead host to report.
        "--exclude-operation-id=restore",
        path_name="compute-1",
        body_host="compute-4",
        body_hosts=["compute-4"],
        body_incidents=["1"],
        body_servers=[server],
    )

    journal = Database(load_config(tmp_path, *service.rig.layers))
    for order in ("approve", "confirm_off", "retry", "close", "show_incident"):
        hosts = (f"{order}-{number}" for number in itertools.count())
        for number in open_one_in_each_state(journal, hosts):
            only = f"--include-operation-id={order}"
            fuzz(2, only, path_name=number, body_incidents=[number])
