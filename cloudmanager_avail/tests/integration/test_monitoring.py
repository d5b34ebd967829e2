"""A real Prometheus beside a recovery, and observe mode."""

import json
import subprocess
import time
import urllib.parse

import pytest

from cloudmanager_avail.tests.helpers import (
    CHECK,
    CHECKOUT,
    Daemon,
    free_port,
    http_get,
    wait_until,
)
from tools.minicloud.places import LOGS

RULES = CHECKOUT / "etc/prometheus"


def promtool(*arguments, text=""):
    done = subprocess.run(
        ["promtool", *arguments], input=text, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_alert_rules_pass_their_tests():
    promtool("test", "rules", RULES / "alerts-test.yml")


def test_prometheus_can_parse_each_query_of_the_dashboard(tmp_path):
    panels = json.loads((RULES.parent / "grafana/dashboard.json").read_text())
    queries = [t["expr"] for each in panels["panels"] for t in each["targets"]]
    rules = [{"record": f"q{n}", "expr": q} for n, q in enumerate(queries)]
    (path := tmp_path / "rules.yml").write_text(
        json.dumps({"groups": [{"name": "dashboard", "rules": rules}]})
    )
    assert rules
    promtool("check", "rules", path)


@pytest.mark.slow
def test_prometheus_sees_a_recovery(rig):
    port, web = free_port(), free_port()
    rig.layers.append({"metrics": {"enabled": True, "port": port}})
    scrape = {
        "job_name": "a",
        "static_configs": [{"targets": [f"127.0.0.1:{port}"]}],
    }
    settings = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "1s"},
        "rule_files": [str(RULES / "alerts.yml")],
        "scrape_configs": [scrape],
    }
    (rig.directory / "prometheus.yml").write_text(json.dumps(settings))
    argv = [
        "prometheus",
        f"--config.file={rig.directory}/prometheus.yml",
        f"--storage.tsdb.path={rig.directory}/tsdb",
        f"--web.listen-address=127.0.0.1:{web}",
    ]
    rig.stack.enter_context(Daemon(argv, rig.directory / "prometheus.out"))

    def becomes_true(expression):
        query = expression.replace("@", "cloudmanager_avail_")

        def holds():
            path = f"/api/v1/query?query={urllib.parse.quote(query)}"
            status, text = http_get(web, path)
            return status == 200 and json.loads(text)["data"]["result"]

        wait_until(
            holds, describe=lambda: query + http_get(port, "/metrics")[1]
        )

    rig.boot("compute-1", 4)
    rig.boot("compute-2", 1)
    rig.start_all()
    becomes_true('@hosts{state="up"} == 4')
    becomes_true("@leader == 1 and @unprotected_hosts == 0")
    rig.kill_host("compute-1")
    becomes_true('@evacuations_total{result="moved"} == 4')
    becomes_true('max_over_time(@incidents{state="evacuating"}[5m]) == 1')
    becomes_true('@verdicts_total{reason="stale"} == 1')
    becomes_true('@fences_total{result="confirmed"} == 1')
    becomes_true('@proofs_total{method="power"} == 1')
    becomes_true("@blocklisted_hosts == 0")
    becomes_true("@fence_duration_seconds_count == 1")
    becomes_true("@evacuation_duration_seconds_count == 4")
    rig.agents["compute-2"].kill()
    becomes_true('ALERTS{alertname="AvailHostUnprotected", host="compute-2"}')
    becomes_true('@storage_record_age_seconds{storage="nfs1"} > 1.5')
    rig.kill_compute("compute-2")
    becomes_true(
        'ALERTS{alertname="AvailIncidentNeedsOperator", alertstate="firing"}'
    )
    metrics = http_get(port, "/metrics")[1]
    promtool("check", "metrics", text=metrics)
    for word in (RULES / "alerts.yml").read_text().replace("(", " ").split():
        if word.startswith("cloudmanager_avail_"):
            assert f"# HELP {word.partition('{')[0]} " in metrics


@pytest.mark.parametrize(
    "layer",
    [
        {"host_tasks": {"allow_evacuate_host": False}},
        pytest.param({CHECK: {"max_down_hosts": 0}}, marks=pytest.mark.slow),
    ],
)
def test_observe_mode_journals_a_full_incident_and_touches_nothing(rig, layer):
    rig.boot("compute-1", 2)
    rig.layers.append(layer)
    before, log = rig.snapshot(), LOGS / "nova-api.log"
    offset = log.stat().st_size
    controller = rig.start_all()
    rig.kill_host("compute-1")
    controller.wait_for_log(" would ")
    time.sleep(5)
    incident = rig.json("incident", "show", "compute-1")
    down, verdict, guard = incident["timeline"]
    assert (down["kind"], verdict["data"]["reason"]) == ("down", "stale")
    assert len(verdict["data"]["evidence"]) >= 3
    assert "evacuate 2 servers" in guard["text"]
    requests = log.read_bytes()[offset:].decode()
    assert '"GET ' in requests
    assert not any(
        f'"{verb} ' in requests for verb in ("POST", "PUT", "DELETE")
    )
    assert rig.snapshot() == before
