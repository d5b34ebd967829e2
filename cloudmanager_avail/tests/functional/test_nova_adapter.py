"""The Nova adapter, against scripted services on the loopback interface."""

import collections
import json
import logging
import threading
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cloudmanager_avail.common.background import start_thread
from cloudmanager_avail.compute import attachments
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.conf import nova as nova_conf
from cloudmanager_avail.errors import NovaError, NovaRefused
from cloudmanager_avail.model.capacity import Group, Shape
from cloudmanager_avail.model.cloud import Migration, ServerAction, Service
from cloudmanager_avail.tests.helpers import load_config

C1 = Service("uuid-1", "c1", up=False)
SERVERS, SERVER = "/compute/servers/detail", "/compute/servers/s1"
ATTACHMENTS = f"{SERVER}/os-volume_attachments"
IMAGE, VOLUMES = "/image/v2/images/i1", "/volumev3/volumes"
PAYLOAD = "/key-manager/v1/secrets/k1/payload"
EVERY_SERVICE = (
    "image",
    "volumev3",
    "network",
    "key-manager",
    "accelerator",
    "sharev2",
)
BEFORE, BOOT, AFTER = (f"2030-01-0{day}T00:00:00Z" for day in (1, 2, 3))
PARTIAL = {"id": "s1", "status": "UNKNOWN", "image": "", "flavor": {}}
#: As an answer: send none.
HANG = object()


@dataclass
class Request:
    method: str
    path: str
    query: dict
    version: int
    body: object


class Services:
    """An answer is JSON, a status, HANG, or a function that returns one."""

    def __init__(self, directory, stack):
        self.directory, self.answers, self.requests = directory, {}, []
        self.newest, self.catalog = 104, []
        self.interfaces = collections.defaultdict(lambda: "internal")
        ended, outer = threading.Event(), self

        class Handler(BaseHTTPRequestHandler):
            def reply(self):
                answer = outer.answer(self)
                if answer is HANG:
                    ended.wait()
                    return
                status = answer if isinstance(answer, int) else 200
                if status != 200:
                    answer = {"error": {"message": "scripted"}}
                data = json.dumps(answer).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.send_header("X-Subject-Token", "token")
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(data)

            do_GET = do_HEAD = do_PUT = do_POST = reply

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{server.server_port}"
        start_thread(server.serve_forever, 0.01)
        for step in (server.server_close, server.shutdown, ended.set):
            stack.callback(step)

    def answer(self, http):
        sent = http.rfile.read(int(http.headers["Content-Length"] or 0))
        url = urllib.parse.urlsplit(http.path)
        if url.path == "/v3/auth/tokens":
            return self.token()
        request = Request(
            http.command,
            url.path,
            dict(urllib.parse.parse_qsl(url.query)),
            int(http.headers.get("X-OpenStack-Nova-API-Version", "2.0")[2:]),
            json.loads(sent or "null"),
        )
        self.requests.append(request)
        if request.version > self.newest:
            return 406
        answer = self.answers.get(url.path, 404)
        return answer(request) if callable(answer) else answer

    def token(self):
        catalog = [
            {
                "type": kind,
                "endpoints": [
                    {
                        "interface": self.interfaces[kind],
                        "url": f"{self.url}/{kind}",
                    }
                ],
            }
            for kind in ("compute", *self.catalog)
        ]
        fields = {"expires_at": "2999-01-01T00:00:00Z", "catalog": catalog}
        return {"token": fields | {"methods": ["password"]}}

    def nova(self, *catalog, **options):
        self.catalog = catalog
        section = {
            "auth_type": "v3password",
            "auth_url": f"{self.url}/v3",
            "user_id": "u",
            "password": "p",
            "project_id": "p",
        }
        return self.configured(section | options)

    def configured(self, section):
        conf = load_config(self.directory, {"nova": section})
        return Nova(nova_conf.read(conf))

    def holds(self, *volumes, properties=None, flavor=(), **fields):
        """Give Nova one server, shown as each microversion shows it."""

        def show(request):
            image = {"id": "i1"}
            if request.version >= 98:
                image["properties"] = properties or {}
            shown = record(image=image, flavor={"ram": 512, **dict(flavor)})
            if request.version >= 96:
                shown["pinned_availability_zone"] = None
            shown["os-extended-volumes:volumes_attached"] = [
                {"id": each} for each in volumes
            ]
            return shown | fields

        self.answers[SERVER] = lambda request: {"server": show(request)}
        self.answers[SERVERS] = lambda request: {
            "servers": [] if "marker" in request.query else [show(request)]
        }

    def attaches(self, **devices):
        self.answers[ATTACHMENTS] = {
            "volumeAttachments": [
                {"volumeId": volume, "device": device}
                for volume, device in devices.items()
            ]
        }

    def inspected(self, nova):
        """Inspect the server, and keep only the requests that this made."""
        [server] = nova.servers("c1")
        self.requests.clear()
        return nova.inspect(server)

    @property
    def paths(self):
        return [request.path for request in self.requests]


def record(**fields):
    return {
        "id": "s1",
        "name": "vm",
        "created": BOOT,
        "image": "",
        "flavor": {"ram": 512},
        "metadata": {},
        "OS-EXT-SRV-ATTR:host": "c1",
        "OS-EXT-SRV-ATTR:root_device_name": "/dev/vda",
        "OS-EXT-STS:vm_state": "active",
        "OS-EXT-STS:task_state": None,
        "OS-EXT-STS:power_state": 1,
    } | fields


def memory(used):
    rows = {"(total)": 8192, "(used_now)": 512, "(used_max)": used}
    return {
        "host": [
            {"resource": {"project": project, "memory_mb": size}}
            for project, size in rows.items()
        ]
    }


def late(answer):
    return lambda _: time.sleep(1.5) or answer


@pytest.fixture
def cloud(tmp_path, stack):
    return Services(tmp_path, stack)


def test_listings_outlast_the_wait_for_a_hung_cell_and_others_do_not(cloud):
    service = {
        "id": "uuid-1",
        "host": "c1",
        "state": "down",
        "status": "enabled",
        "disabled_reason": None,
        "forced_down": False,
        "updated_at": None,
        "zone": "east",
    }
    migration = {"id": 7, "status": "done", "dest_compute": "c2"}
    cloud.answers = {
        "/compute/os-services": late({"services": [service]}),
        SERVERS: late({"servers": [record()]}),
        "/compute/os-migrations": late({"migrations": [migration]}),
        SERVER: HANG,
    }
    nova = cloud.nova(timeout=1)
    with ThreadPoolExecutor(4) as pool:
        services = pool.submit(nova.services)
        servers = pool.submit(nova.servers, "c1")
        last = pool.submit(nova.last_evacuation, "s1", "c1")
        shown = pool.submit(nova.server, "s1")
    assert [(s.host, s.zone) for s in services.result()] == [("c1", "east")]
    assert [server.id for server in servers.result()] == ["s1"]
    assert last.result() == Migration(7, "done", "c2")
    assert "timed out" in str(shown.exception())
    assert cloud.paths.count(SERVERS) == 1


def test_a_service_is_changed_while_another_cell_is_down(cloud):
    cloud.answers["/compute/os-services/uuid-1"] = 500
    for action in ("force-down", "disable-log-reason", "enable"):
        cloud.answers[f"/compute/os-services/{action}"] = {"service": {}}
    nova = cloud.nova()
    nova.force_down(C1)
    nova.disable(C1, "why")
    nova.enable(C1)
    named = {"host": "c1", "binary": "nova-compute"}
    assert [(r.version, r.body) for r in cloud.requests] == [
        (42, named | {"forced_down": True}),
        (42, named | {"disabled_reason": "why"}),
        (42, named),
    ]


@pytest.mark.parametrize(
    ("by_id", "own_cell", "done", "error"),
    [
        (500, memory(0), 0, None),
        (500, memory(0), 1, NovaRefused),
        (500, 500, 0, NovaError),
        (400, memory(0), 0, NovaRefused),
    ],
)
def test_forced_down_is_cleared_only_after_the_host_has_cleaned_up(
    cloud, by_id, own_cell, done, error
):
    by_host = "/compute/os-services/force-down"
    migration = {"id": 1, "status": "done", "dest_compute": "c2"}
    cloud.answers = {
        "/compute/os-services/uuid-1": by_id,
        "/compute/os-hosts/c1": own_cell,
        "/compute/os-migrations": {"migrations": [migration] * done},
        by_host: {"service": {}},
    }
    if error:
        with pytest.raises(error):
            cloud.nova().force_down(C1, False)
        assert by_host not in cloud.paths
    else:
        cloud.nova().force_down(C1, False)
        assert cloud.requests[-1].path == by_host
        assert cloud.requests[-1].body["forced_down"] is False


@pytest.mark.parametrize(
    ("newest", "used", "zone"),
    [
        (59, 59, None),
        (63, 59, None),
        (95, 64, None),
        (96, 96, ""),
        (97, 97, ""),
        (104, 98, ""),
    ],
)
def test_only_microversions_on_offer_are_used(cloud, newest, used, zone):
    cloud.newest = newest
    cloud.holds()
    nova = cloud.nova("sharev2")
    assert cloud.inspected(nova).pinned_zone == zone
    assert cloud.paths == [f"{SERVER}/shares"] * (newest >= 97)
    cloud.requests.clear()
    assert nova.server("s1").pinned_zone == zone
    assert [request.version for request in cloud.requests] == [used]


def test_a_nova_that_is_too_old_is_named(cloud):
    cloud.newest = 58
    with pytest.raises(NovaRefused, match=r"lacks microversion 2\.59"):
        cloud.nova().servers("c1")


def test_a_server_has_its_zone_and_its_ephemeral_disk(cloud):
    cloud.holds(flavor={"ephemeral": 10}, pinned_availability_zone="east")
    server = cloud.nova().server("s1")
    assert (server.ephemeral, server.pinned_zone) == (True, "east")


def test_a_listing_that_fails_over_pinned_zones_does_without_them(cloud):
    cloud.answers[SERVERS] = lambda request: (
        500 if request.version >= 96 else {"servers": [record()]}
    )
    assert [s.pinned_zone for s in cloud.nova().servers("c1")] == [None]


def test_pages_are_followed_and_end_even_if_the_marker_is_ignored(cloud):
    cloud.answers[SERVERS] = lambda request: {
        "servers": [record(id="s2" if "marker" in request.query else "s1")],
        "servers_links": [{"rel": "next"}],
    }
    assert [s.id for s in cloud.nova().servers("c1")] == ["s1", "s2"]


@pytest.mark.parametrize("answer", [{"server": PARTIAL}, 404])
def test_a_server_in_a_down_cell_is_neither_a_server_nor_gone(cloud, answer):
    cloud.answers[SERVER] = lambda r: answer if r.version >= 69 else 500
    cloud.answers[SERVERS] = {"servers": [PARTIAL]}
    nova = cloud.nova()
    with pytest.raises(NovaError):
        nova.server("s1")
    with pytest.raises(NovaError, match="cannot reach the cell"):
        nova.servers("c1")
    del cloud.answers[SERVER]
    assert nova.server("s1") is None


SOFT = {"servers": [record(**{"OS-EXT-STS:vm_state": "soft-delete"})]}


@pytest.mark.parametrize(
    ("used", "soft_deleted", "expected"),
    [
        (0, 500, False),
        (512, {"servers": []}, True),
        (512, SOFT, False),
        (1024, SOFT, True),
        (512, {"servers": [record()]}, True),
        (512, 500, True),
        (512, HANG, True),
    ],
)
def test_a_host_has_servers_unless_all_are_known_to_be_deleted(
    cloud, used, soft_deleted, expected
):
    cloud.answers = {"/compute/os-hosts/c1": memory(used)}
    cloud.answers[SERVERS] = soft_deleted
    assert cloud.nova(timeout=1).has_servers("c1") is expected
    assert cloud.requests[0].version == 42


@pytest.mark.parametrize("answer", [403, 404, 500, {"host": []}, []])
def test_a_cell_that_does_not_say_is_not_an_empty_host(cloud, answer):
    cloud.answers["/compute/os-hosts/c1"] = answer
    with pytest.raises(NovaError) as raised:
        cloud.nova().has_servers("c1")
    refused = isinstance(raised.value, NovaRefused)
    assert refused == (answer in (403, 404))
    assert not refused or raised.value.status == answer


def test_actions_aggregates_and_bare_metal_hosts(cloud):
    nodes = [
        {"id": host, "hypervisor_type": kind, "service": {"host": host}}
        for host, kind in (("c1", "QEMU"), ("metal", "ironic"))
    ]
    pages = {None: nodes[:1], "c1": nodes[1:], "metal": []}
    cloud.answers = {
        "/compute/os-hypervisors/detail": lambda request: {
            "hypervisors": pages[request.query.get("marker")]
        },
        "/compute/os-aggregates": {
            "aggregates": [
                {"name": "gpu", "hosts": ["c1", "c2"]},
                {"name": "ssd", "hosts": ["c1"]},
                {"name": "new", "hosts": None},
            ]
        },
        f"{SERVER}/os-instance-actions": {
            "instanceActions": [
                {"action": "stop", "request_id": "req-1", "user_id": "u1"}
            ]
        },
    }
    nova = cloud.nova()
    assert nova.ironic_hosts() == {"metal"}
    assert nova.aggregates() == {"c1": {"gpu", "ssd"}, "c2": {"gpu"}}
    assert nova.actions("s1") == [ServerAction("stop", "req-1")]


@pytest.mark.parametrize(("newest", "most"), [(63, 1), (64, 2), (104, 2)])
def test_server_groups_are_paged_and_show_their_rules(cloud, newest, most):
    def page(request):
        groups = [
            {"id": policy, "members": [server]}
            | (
                {"policy": policy, "rules": {"max_server_per_host": 2}}
                if request.version >= 64
                else {"policies": [policy]}
            )
            for server, policy in (("s1", "soft-affinity"), ("s2", apart))
        ]
        return {"server_groups": groups[int(request.query["offset"]) :][:1]}

    apart = "anti-affinity"
    cloud.newest, cloud.answers["/compute/os-server-groups"] = newest, page
    nova = cloud.nova()
    assert nova.server_groups() == {"s1": "soft-affinity", "s2": apart}
    assert nova.hard_groups() == {"s2": Group(apart, apart, most)}


def test_evacuate_never_uses_a_microversion_that_leaves_it_stopped(cloud):
    cloud.holds()
    cloud.answers[f"{SERVER}/action"] = {}
    nova = cloud.nova()
    nova.server("s1")
    nova.evacuate("s1")
    nova.evacuate("s1", "c2")
    nova.evacuate("s1", None, True)
    with pytest.raises(ValueError, match="skips the scheduler"):
        nova.evacuate("s1", "c2", True)
    assert [(r.version, r.body) for r in cloud.requests[1:]] == [
        (59, {"evacuate": {}}),
        (59, {"evacuate": {"host": "c2"}}),
        (13, {"evacuate": {"onSharedStorage": True}}),
    ]


@pytest.mark.parametrize("answer", [503, HANG])
@pytest.mark.parametrize("shared", [False, True])
def test_evacuate_is_sent_once_whatever_the_retries(cloud, answer, shared):
    cloud.answers[f"{SERVER}/action"] = answer
    nova = cloud.nova(timeout=1, connect_retries=2, status_code_retries=2)
    with pytest.raises(NovaError):
        nova.evacuate("s1", None, shared)
    assert len(cloud.requests) == 1


def test_inspection_asks_nothing_that_cannot_matter(cloud):
    cloud.holds()
    nova = cloud.nova("image", "volumev3", "network", "key-manager")
    server = cloud.inspected(nova)
    assert (server.refusal, server.boots_from_volume) == ("", False)
    assert cloud.paths == []


def test_without_a_catalog_only_nova_is_asked(cloud):
    cloud.newest = 97
    cloud.holds("v1")
    cloud.attaches(v1="/dev/vdb")
    cloud.answers[f"{SERVER}/shares"] = {"shares": [{"share_id": "x"}]}
    section = {"auth_type": "none", "endpoint": f"{cloud.url}/compute"}
    assert "share" in cloud.inspected(cloud.configured(section)).refusal
    assert cloud.paths == [ATTACHMENTS, f"{SERVER}/shares"]


@pytest.mark.parametrize(
    ("device", "expected"),
    [("/dev/vda", True), ("vda", True), ("/dev/vdb", False), (None, False)],
)
def test_a_root_volume_is_found_behind_an_image_id(cloud, device, expected):
    cloud.holds("v1", "v2")
    cloud.attaches(v1="/dev/vdc", v2=device)
    assert cloud.inspected(cloud.nova()).boots_from_volume is expected


def test_inspection_fails_if_nova_does_not_show_the_root_device(cloud):
    cloud.holds("v1")
    nova = cloud.nova()
    assert not cloud.inspected(nova).boots_from_volume
    cloud.answers[ATTACHMENTS] = 500
    with pytest.raises(NovaError, match="volumes of server s1"):
        cloud.inspected(nova)


@pytest.mark.parametrize(
    "source",
    [
        {"flavor": {"extra_specs": {"hw:tpm_version": "2.0"}}},
        {"properties": {"hw_tpm_version": "2.0"}},
    ],
)
def test_a_vtpm_in_the_record_needs_no_request(cloud, source):
    cloud.holds(**source)
    assert "vTPM" in cloud.inspected(cloud.nova(*EVERY_SERVICE)).refusal
    assert cloud.paths == []


@pytest.mark.parametrize(
    ("image", "refused"),
    [
        ({"hw_tpm_version": "2.0", "updated_at": BEFORE}, True),
        ({"hw_tpm_version": "2.0", "updated_at": AFTER}, False),
        ({"updated_at": BEFORE}, False),
        (404, False),
    ],
)
def test_an_image_counts_as_it_was_at_boot_and_is_read_once(
    cloud, image, refused
):
    cloud.newest = 59
    cloud.holds()
    cloud.answers[IMAGE] = image
    nova = cloud.nova("image")
    nova._inspector._lookups.clock = lambda: 0
    for paths in ([IMAGE], []):
        assert ("vTPM" in cloud.inspected(nova).refusal) is refused
        assert cloud.paths == paths
    nova._inspector._lookups.clock = lambda: 300
    cloud.inspected(nova)
    assert cloud.paths == [IMAGE]


@pytest.mark.parametrize(("root", "refused"), [("v2", True), ("v1", False)])
def test_a_vtpm_comes_from_the_root_volume_only(cloud, root, refused):
    cloud.holds("v1", "v2", image="")
    cloud.attaches(**{"v1": "/dev/vdb", "v2": "/dev/vdb", root: "/dev/vda"})
    cloud.answers[f"{VOLUMES}/v1"] = {"volume": {}}
    cloud.answers[f"{VOLUMES}/v2"] = {
        "volume": {"volume_image_metadata": {"hw_tpm_version": "2.0"}}
    }
    server = cloud.inspected(cloud.nova("volumev3"))
    assert ("vTPM" in server.refusal) is refused


@pytest.mark.parametrize("interface", ["internal", "admin"])
@pytest.mark.parametrize("shares", [[], [{"share_id": "x"}]])
def test_a_share_is_a_refusal_wherever_manila_is(cloud, shares, interface):
    cloud.interfaces["sharev2"] = interface
    cloud.holds()
    cloud.answers[f"{SERVER}/shares"] = {"shares": shares}
    server = cloud.inspected(cloud.nova("sharev2"))
    assert ("share" in server.refusal) is bool(shares)


@pytest.mark.parametrize(
    "kind", ["accelerator-direct", "accelerator-direct-physical", "direct"]
)
def test_an_accelerator_port_is_a_refusal(cloud, kind):
    cloud.holds()
    cloud.answers["/network/v2.0/ports"] = {
        "ports": [{"binding:vnic_type": each} for each in ("normal", kind)]
    }
    server = cloud.inspected(cloud.nova("network", "accelerator"))
    assert ("accelerator" in server.refusal) is (kind != "direct")
    assert [r.query["device_id"] for r in cloud.requests] == ["s1"]


@pytest.mark.parametrize("status", [403, 405, 404, 401, 500])
def test_only_a_forbidden_key_is_a_refusal_and_none_is_fetched(cloud, status):
    cloud.holds("v1", "v2")
    cloud.attaches()
    cloud.answers |= {
        f"{VOLUMES}/v1/encryption": {"encryption_key_id": None},
        f"{VOLUMES}/v2/encryption": {"encryption_key_id": "k1"},
        PAYLOAD: status,
    }
    server = cloud.inspected(cloud.nova("volumev3", "key-manager"))
    assert ("key" in server.refusal) is (status == 403)
    assert [r.method for r in cloud.requests if r.path == PAYLOAD] == ["HEAD"]


@pytest.mark.parametrize("failure", [HANG, 503, 401, ["not", "an", "image"]])
def test_a_failed_service_costs_only_its_own_benefit_for_a_minute(
    cloud, caplog, failure
):
    cloud.newest = 97
    cloud.holds()
    cloud.answers[IMAGE] = failure
    cloud.answers[f"{SERVER}/shares"] = {"shares": [{}]}
    nova = cloud.nova("image", "sharev2", timeout=1)
    lookups = nova._inspector._lookups
    lookups.clock = lambda: 0
    server = cloud.inspected(nova)
    lookups.clock = lambda: 59
    with ThreadPoolExecutor(4) as pool:
        again = list(pool.map(nova.inspect, [server] * 8))
    assert all("share" in each.refusal for each in (server, *again))
    assert cloud.paths.count(IMAGE) == 1
    [warning] = (r for r in caplog.records if r.levelno >= logging.WARNING)
    assert "without the image service" in warning.getMessage()

    lookups.clock = lambda: 60
    cloud.answers[IMAGE] = {"hw_tpm_version": "2.0", "updated_at": BEFORE}
    assert "vTPM" in nova.inspect(server).refusal


def test_look_ups_have_a_short_time_out(tmp_path):
    section = {"auth_type": "none", "endpoint": "http://127.0.0.1:1"}
    settings = nova_conf.read(load_config(tmp_path, {"nova": section}))
    assert settings.lookup_session.timeout == 3
    assert settings.session.timeout == 30


@pytest.mark.parametrize("source", ["record", "glance", "cinder"])
def test_the_watchdog_action_of_an_image_is_found(cloud, source):
    image = {"hw_watchdog_action": "pause", "hw_disk_bus": "scsi"}
    cloud.newest = 98 if source == "record" else 97
    if source == "cinder":
        cloud.holds("v1", image="")
    else:
        cloud.holds(properties=image)
    cloud.answers[IMAGE] = image
    volume = {"volume_image_metadata": image}
    cloud.answers[f"{VOLUMES}/v1"] = {"volume": volume}
    server = cloud.inspected(cloud.nova("image", "volumev3"))
    assert server.details.properties == (("hw_watchdog_action", "pause"),)


@pytest.mark.parametrize(("status", "properties"), [(404, ()), (503, None)])
def test_a_deleted_image_is_told_from_a_failed_glance(
    cloud, status, properties
):
    cloud.newest, cloud.answers[IMAGE] = 97, status
    cloud.holds()
    server = cloud.inspected(cloud.nova("image"))
    assert server.details.properties == properties


@pytest.mark.parametrize(
    ("asked", "exact"),
    [(("VGPU", 1), True), (("VGPU", 2), False), (("DISK_GB", 1), False)],
)
def test_a_host_is_offered_with_its_devices_and_shared_disks(
    cloud, asked, exact
):
    def provider(root, name, *traits):
        resources = {name: {"capacity": 4, "used": 1}}
        return {
            "root_provider_uuid": root,
            "resources": resources,
            "traits": traits,
        }

    found = {"n1": provider("n1", "MEMORY_MB")}
    if asked[0] == "VGPU":
        found |= {card: provider("n1", "VGPU") for card in "ab"}
    else:
        found["p"] = provider("p", "DISK_GB", "MISC_SHARES_VIA_AGGREGATE")
    node = {"id": "n1", "service": {"host": "c1"}}
    cloud.answers = {
        "/compute/os-hypervisors/detail": {"hypervisors": [node]},
        "/compute/os-aggregates": {"aggregates": []},
        "/placement/allocation_candidates": {"provider_summaries": found},
    }
    shape = Shape((("MEMORY_MB", 1), asked))
    supply = cloud.nova("placement").supply([shape])
    assert supply.candidates[shape] == {"c1"}
    assert supply.free["c1"][asked[0]] >= 6
    assert (shape not in supply.inexact) == exact


@pytest.mark.parametrize(
    ("users", "hosts"),
    [
        (["s1", "s2", None], {"c2"}),
        (["s1", "s1", "s2"], set()),
        (["s1"], set()),
    ],
)
def test_a_volume_is_shared_only_by_a_server_at_rest(cloud, users, hosts):
    lookups = cloud.nova("volumev3")._inspector._lookups
    cloud.answers["/volumev3/attachments/detail"] = {
        "attachments": [{"volume_id": "v1", "instance": s} for s in users]
    }
    cloud.answers["/compute/servers/s2"] = {
        "server": {"OS-EXT-SRV-ATTR:host": "c2"}
    }
    assert attachments.hosts_sharing(lookups, "v1", "s1") == hosts
    assert cloud.requests[0].query == {"all_tenants": "1", "volume_id": "v1"}
    assert attachments.connections(lookups, "s1") == {}
