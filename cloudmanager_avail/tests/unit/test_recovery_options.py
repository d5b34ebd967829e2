"""An option of a recovery that has gone is refused, with what to do."""

import pytest

from cloudmanager_avail.conf import fencing, policy
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.fencing.dumps import DumpListener
from cloudmanager_avail.tests.helpers import load_config


@pytest.mark.parametrize(
    ("section", "option", "advice"),
    [
        ("host_tasks", "evacuation_delay", "write disk_lock_time"),
        ("host_tasks", "evacuation_timeout", "delete it: .* 600 s"),
        ("host_tasks", "reserve_timeout", "delete it: .* 900 s"),
        ("instance_tasks", "restart_limit", "delete it: .* 3 restarts"),
        ("instance_tasks", "restart_window", "delete it: .* 600 s"),
        ("host_tasks", "power_off_delay", r"write \[fencing\] kdump_wait"),
        ("fencing", "kdump_port", "write kdump_listen = ADDRESS:PORT"),
        ("fencing", "watchdog_margin", "delete it: .* 10 s"),
    ],
)
def test_it_is_refused_with_what_to_write(tmp_path, section, option, advice):
    with pytest.raises(ConfigError, match=f"{option}: .*; {advice}"):
        policy.read(load_config(tmp_path, {section: {option: 30}}))


@pytest.mark.parametrize(
    "where", ["127.0.0.1:", "127.0.0.1:x", "127.0.0.1:70000", ":7410", "[::1"]
)
def test_a_bad_place_to_listen_is_named(tmp_path, where):
    conf = load_config(tmp_path, {"fencing": {"kdump_listen": where}})
    with pytest.raises(ConfigError, match="kdump_listen: cannot listen"):
        DumpListener(fencing.read(conf))
