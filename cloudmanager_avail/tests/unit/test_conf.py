from fractions import Fraction

import pytest

from cloudmanager_avail.check.runner import load_driver
from cloudmanager_avail.cmd import options
from cloudmanager_avail.conf import agent, group, notifications, nova, policy
from cloudmanager_avail.conf.load import load, load_foreign
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.storage import sections
from cloudmanager_avail.tests.helpers import CHECK

CLEAN = f"""[{CHECK}]
enabled = True
delay = 1.5
attempts = 4
instance_rate = 80%
max_down_hosts = 2
[storage:nfs1]
controller_path = /srv/nfs1
hosts = compute-*, gpu-1
"""
REDFISH = "[power:p]\ndriver = redfish\naddress = bmc\n"
NOVA = "[nova]\nauth_type = password\nauth_url = http://127.0.0.1:1\n"


@pytest.fixture
def read(tmp_path):
    def read_all(content):
        path = tmp_path / "test.conf"
        data = content if isinstance(content, bytes) else content.encode()
        path.write_bytes(data)
        conf = load([f"--config-file={path}"])
        found = policy.read(conf), sections.for_controller(conf)
        agent.read(conf)
        load_driver(conf)
        Devices(conf)
        Database(conf)
        notifications.is_enabled(conf)
        if nova.is_configured(conf):
            nova.read(conf)
        return found

    return read_all


def test_the_defaults_are_the_documented_ones(read):
    found, storages = read("")
    check, tracker = found.check, found.tracker
    assert (check.enabled, check.delay, check.attempts) == (None, 5, 2)
    assert (check.instance_rate, check.hold_unheard) == (100, True)
    assert check.blind_grace == 180
    assert (tracker.loop_time, tracker.mutex) == (5, 3)
    assert (tracker.max_down_hosts, tracker.settle_time) == (0, 600)
    assert storages == []


def test_values_are_read(read):
    found, [nfs1] = read(CLEAN)
    assert (found.check.delay, found.check.attempts) == (1.5, 4)
    assert found.check.instance_rate == Fraction(80)
    assert found.tracker.max_down_hosts == 2
    assert [h in nfs1.hosts for h in ("Compute-7", "gpu-1", "gpu-10")] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \t\n\n    "),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.upper().replace("/SRV/NFS1", "/srv/nfs1"),
        lambda text: text.replace("[storage:", "[ storage: "),
        lambda text: text.replace(", ", " ").rstrip(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, change):
    assert read(change(CLEAN)) == read(CLEAN)


def test_max_down_hosts_is_also_read_from_node_tracker(read):
    found, _ = read("[node_tracker]\nMAX_DOWN_HOSTS = 3")
    assert found.tracker.max_down_hosts == 3


@pytest.mark.parametrize(
    ("line", "said"),
    [
        *(
            (f"delay = {v}", "delay: must be")
            for v in ("-1", "nan", "inf", "", "0", "5s")
        ),
        ("delay = 5  # seconds", "delay: a comment must be on a line"),
        ("delay = $delay", "delay: write $$"),
        ("instance_rate = 150", "instance_rate: must be a percent"),
        ("instance_rate = 0,8", "instance_rate: must be a percent"),
        ("attempts = 0", "attempts: must be"),
        ("attempts = 1.5", "attempts: must be"),
        ("enabled = maybe", "enabled: must be True or False"),
        ("enabled =", "enabled: must be True or False"),
        (
            "driver = nope",
            "driver: there is no driver 'nope'; installed: storage",
        ),
        ("max_down_host = 1", "no such option; did you mean max_down_hosts?"),
        ("max_down_hosts = 1\n[node_tracker]\nmax_down_hosts = 2", "only one"),
        ("[node_tracker]\ndown_after = 20", "down_after: needs"),
        ("[node-tracker]", "did you mean [node_tracker]?"),
        ("[storage]", "did you mean [storage:NAME]?"),
        ("[storage_nfs1]", "did you mean [storage:NAME]?"),
        ("[storage:a]", "[storage:a] controller_path: must be set"),
        ("[storage:a]\ncontroller_path = a", "must be an absolute path"),
        ("[storage:a]\nhosts =", "hosts: must not be empty"),
        ("[agent]\ninterval = 11", "interval: must be"),
        ("[power:p]", "[power:p] agent: must be set"),
        ("[power:p]\nagent = no-such-fence", "there is no program"),
        ("[power:p]\nagent = sh\nparameters = action:reboot", "cannot be set"),
        ("[power:p]\ndriver = redfish", "address: must be set"),
        (REDFISH + "agent = sh", "agent: no such option"),
        (REDFISH + "plug = {hostname}", "only {host}"),
        (REDFISH + "password_file = /no/such", "password_file: /no/such"),
        ("[nova]\nauth_url = x", "[nova] auth_type: must be set"),
        ("[nova]\nauth_type = magic", "there is no plugin 'magic'"),
        ("[nova]\nauth_type = password", "auth_url"),
        (NOVA + "usrname = a", "did you mean username?"),
        (NOVA + "timeout = 0", "[nova] timeout"),
        ("[database]\nconnection = nonsense", "[database] connection"),
    ],
)
def test_a_bad_value_is_one_line_that_names_it(read, line, said):
    with pytest.raises(ConfigError) as caught:
        read(f"[{CHECK}]\n{line}\n")
    assert said in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        REDFISH + "password = a$hunter2",
        REDFISH + "password hunter2",
        NOVA + "password = a$hunter2",
        "[database]\nconnection = mysql+pymysql://u:a@hunter2@db/x",
        "[database]\nconnection = mysql+pymysql://u:hunter2/x",
    ],
)
def test_an_error_does_not_show_the_password(read, text):
    with pytest.raises(ConfigError) as caught:
        read(text)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_another_encoding_is_named_as_the_cause(read, encoding):
    with pytest.raises(ConfigError, match="not saved as UTF-8"):
        read(("# é\n" + CLEAN).encode(encoding))


@pytest.mark.parametrize("name", ["missing.conf", ".", "/dev/zero"])
def test_a_path_that_is_no_config_file_is_an_error(tmp_path, name):
    with pytest.raises(ConfigError):
        load([f"--config-file={tmp_path / name}"])


def test_a_named_file_replaces_all_of_the_sites_own(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    own = tmp_path / ".cloudmanager-avail/cloudmanager-avail.conf.d"
    own.mkdir(parents=True)
    (own / "real.conf").write_text("[storage:real]\n")
    (named := tmp_path / "named.conf").write_text("[storage:named]\n")
    assert "storage:real" in load([]).list_all_sections()
    found = load([f"--config-file={named}"]).list_all_sections()
    assert found == ["storage:named"]


def test_what_is_written_comes_from_the_later_file(tmp_path):
    for name, delay in (("a", 1), ("b", 2)):
        (tmp_path / f"{name}.conf").write_text(f"[{CHECK}]\ndelay = {delay}")
    conf = load([f"--config-dir={tmp_path}"])
    assert group.written(conf, CHECK) == {"delay": "2"}


@pytest.mark.parametrize(
    ("section", "line", "said"),
    [
        *(
            (section, "allow_evacuate_host = False", "belongs in [host_tasks]")
            for section in ("DEFAULT", "agent", "metrics", "recovery", "nova")
        ),
        ("default", "ENABLED = True", f"belongs in [{CHECK}] or"),
        ("DEFAULT", "deny-evacuate = c1", "belongs in [host_tasks]"),
        ("DEFAULT", "allow_evacuate_hosts = no", "mean allow_evacuate_host"),
        ("DEFAULT", "connection = sqlite://", "belongs in [database]"),
        ("tracker", "enabled = False", "belongs in [node_tracker]"),
        ("nfs1", "controller_path = /srv", "belongs in [storage:NAME]"),
        ("host_tasks] deny_evacuate = [c1", "", "on a line of its own"),
        ("DEFUALT", "host = c1", "did you mean [DEFAULT]?"),
    ],
)
def test_an_option_in_the_wrong_section_is_refused(read, section, line, said):
    with pytest.raises(ConfigError) as caught:
        read(f"[{section}]\n{line}")
    assert said in str(caught.value)


def test_no_option_of_ours_is_ignored_under_default(read):
    for section, group_opts in options.list_opts():
        for opt in group_opts if section not in ("DEFAULT", "nova") else ():
            with pytest.raises(ConfigError, match=f"line 3: {opt.dest} "):
                read(f"[DEFAULT]\n\n{opt.dest} = 1\nhost = c1")


def test_the_file_may_be_shared_with_other_services(read):
    others = """[DEFAULT]
reserved_host_cpus = 2
osapi_compute_listen_port = 1
osapi_compute_listen_port = 2
[libvirt]
connection_uri = qemu:///system
[vnc]
enabled = False
[ping_check]
attempts = 9
read_timeout = 9
hosts = [a, b]
"""
    assert read(others + CLEAN) == read(CLEAN)


def test_in_masakaris_file_only_the_checks_options_are_ours(tmp_path):
    path = tmp_path / "masakari.conf"
    path.write_text(
        "[DEFAULT]\nlease = 1\nnote = a\n  delay = 1\n[cache]\nenabled = 1\n"
    )
    assert group.written(load_foreign([f"--config-file={path}"]), CHECK) == {}
    path.write_text("[DEFAULT]\nDELAY = 60\n")
    with pytest.raises(ConfigError, match=f"line 2: delay .* in .{CHECK}"):
        load_foreign([f"--config-file={path}"])


@pytest.mark.parametrize(
    "option", ["[host_tasks]\ndeny_evacuate", "[storage:nfs2]\nhosts"]
)
@pytest.mark.parametrize(
    ("value", "said"),
    [
        *(
            (each, "write a list as c1, c2")
            for each in ("[c1, c2]", "[c1]", "[ c1 ]", "(c1,c2)", "c{1,2}")
        ),
        ("c[1,2]", "a choice of characters as c[12]"),
        ("c[01-12]", "a range covers one character"),
        ("c1..c5", "a range covers one character"),
        ("aggregate:gpu", "aggregates and zones are not looked up"),
        ("c1, @gpu", "aggregates and zones are not looked up"),
        ("*, !c1", "cannot be excepted"),
        ("True", "write * for every host"),
        ("c1|c2", "separate the hosts by commas"),
        ("\u201cc1\u201d", r"it has '\u201c'"),
        ("c\u20131", r"it has '\u2013'"),
        ("c1,\n  c2", "the whole value on one line"),
    ],
)
def test_a_list_of_hosts_that_would_be_misread_is_refused(
    read, option, value, said
):
    with pytest.raises(ConfigError) as caught:
        read(f"{option} = {value}\n")
    assert said in str(caught.value)


@pytest.mark.parametrize(
    ("glob", "matched"),
    [
        ("c[12]", ["c1", "c2"]),
        ("[ab]1", ["a1"]),
        ("[ac][2-3]", ["c2", "c3"]),
        ("c[!1]", ["c2", "c3"]),
        ("c[0-13-5]", ["c1", "c3"]),
        ("[a]?, gpu_1.*", ["a1", "gpu_1.org"]),
    ],
)
def test_a_real_glob_works(read, glob, matched):
    found, _ = read(f"[host_tasks]\ndeny_evacuate = {glob}")
    hosts = ["a1", "c1", "c2", "c3", "gpu_1.org"]
    assert [h for h in hosts if h in found.tasks.deny_evacuate] == matched


@pytest.mark.parametrize("between", ["", "[agent]\n[host_tasks]\n"])
def test_lines_of_deny_evacuate_add_up(read, between):
    found, _ = read(
        f"[host_tasks]\ndeny_evacuate = c1\n{between}DENY_EVACUATE = c2\n"
    )
    assert found.tasks.deny_evacuate.patterns == ("c1", "c2")


@pytest.mark.parametrize(
    "text",
    [
        "[host_tasks]\nallow_evacuate_host = no\nallow_evacuate_host = yes",
        "[host_tasks]\nshared_disk_hosts = c1\nshared_disk_hosts = c2",
        CLEAN + "hosts = c2",
        CLEAN + "[storage:nfs1]\ncontroller_path = /srv/nfs2",
    ],
)
def test_two_values_of_one_option_are_refused(read, text):
    last = text.count("\n") + 1
    with pytest.raises(ConfigError, match=f"line {last}: .* is set twice"):
        read(text)


def test_a_line_may_be_repeated_and_a_section_overridden(read):
    assert read(CLEAN + CLEAN) == read(CLEAN)
    found, _ = read(f"{CLEAN}[{CHECK}]\ndelay = 9")
    assert found.check.delay == 9


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[agent]\nboot_gate = 120", "holds for 90 s"),
        ("[agent]\nallow_software_watchdog = 1", "machine's own watchdog"),
        (REDFISH + "check_interval = 0", "every 15 minutes"),
        (REDFISH + "privilege = operator", "logs in as an operator"),
        ("[incident_notifications]\nenabled = True", "has a transport_url"),
    ],
)
def test_a_removed_option_is_refused_with_what_to_write(read, text, said):
    with pytest.raises(ConfigError, match=f"no such option; delete .*{said}"):
        read(text)


@pytest.mark.parametrize(
    ("lines", "enabled"),
    [
        ("", False),
        ("driver = messagingv2", False),
        ("transport_url = rabbit://bus", True),
        ("topics = ours", True),
        ("transport_url = rabbit://bus\ndriver = noop", False),
    ],
)
def test_the_buss_own_section_switches_notifications_on(
    tmp_path, lines, enabled
):
    (path := tmp_path / "a.conf").write_text(
        "[DEFAULT]\ntransport_url = rabbit://other\n"
        f"[oslo_messaging_notifications]\n{lines}"
    )
    assert notifications.is_enabled(load([f"--config-file={path}"])) is enabled


def test_there_are_at_most_98_options_of_our_own():
    # In [nova], all but one are keystoneauth's.
    own = [
        opt
        for section, opts in options.list_opts()
        for opt in opts
        if section != nova.GROUP or opt is nova.BUS_URL
    ]
    assert nova.BUS_URL in own
    assert len(own) <= 98
