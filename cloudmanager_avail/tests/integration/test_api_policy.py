"""What the API makes of the operator's policy files when it starts."""

import pytest
from oslo_context.context import RequestContext

from cloudmanager_avail.api import app, policy
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.tests.helpers import examples_in, load_config
from tools.minicloud.availability import operators_rule

POWER = '"availability:power"'
NO_RULES = ("false", "no", "null", "", "0", "1", "[]", "{}", '""', "!", "[[]]")


@pytest.fixture
def configured(tmp_path):
    def load(**options):
        return load_config(
            tmp_path,
            {
                "keystone_authtoken": {"auth_type": "none"},
                "oslo_policy": options,
            },
        )

    (tmp_path / "policy.d").mkdir()
    return load


@pytest.mark.parametrize("file", ["policy.yaml", "policy.d/a.yaml"])
def test_what_is_no_rule_is_refused_by_name(tmp_path, configured, file):
    conf = configured()
    for value in NO_RULES:
        (tmp_path / file).write_text(f"{POWER}: {value}\n")
        with pytest.raises(ConfigError, match="availability:power must be a"):
            app.build(conf)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('"availability:powr": "!"', "did you mean availability:power"),
        ('default: "!"', "default is no rule"),
        (f'{POWER}: "!"\n{POWER}: "@"', "twice"),
        (f'{POWER}: "not rule:tenant"', "no rule tenant"),
        (f'{POWER}: "not member"', "member checks nothing"),
        (f'{POWER}: "not rol:member"', "rol:member checks nothing"),
        (f'{POWER}: "not project_id:%(project)s"', "give the value itself"),
        (f'{POWER}: "not rule:a"\na: "role:b role:c"', "a: an and"),
        (f'{POWER}: "not"', "out of place"),
        (f'{POWER}: "not rule:availability:power"', "depends on itself"),
        (f"- {POWER}", "must have lines"),
        (f"{POWER}: [", "policy.yaml"),
        ("\0", "policy.yaml"),
    ],
)
def test_a_mistake_is_named(tmp_path, configured, caplog, text, said):
    (tmp_path / "policy.yaml").write_text(text)
    with pytest.raises(ConfigError, match=said):
        app.build(configured())
    assert "Traceback" not in caplog.text


@pytest.mark.parametrize("option", ["policy_file", "policy_dirs"])
def test_a_misspelt_path_is_refused(configured, option):
    with pytest.raises(ConfigError, match=r"polcy, which .* is not there"):
        app.build(configured(**{option: "polcy"}))


def test_the_last_file_wins_and_may_use_rules_of_its_own(tmp_path, configured):
    [example] = examples_in("admin/api.rst", "yaml")
    (tmp_path / "policy.yaml").write_text(f'{example}\n{POWER}: "@"')
    (tmp_path / "policy.d/a.yaml").write_text("---\n# Nothing yet.\n")
    (tmp_path / "policy.d/.b.json.swp").write_text("\0")
    (tmp_path / "policy.d/b.json").write_text(
        f'{{{POWER}: "rule:desk", "availability:close": "!", '
        '"desk": "(role:desk OR role:admin) and not user_id:eve"}'
    )
    enforcer = policy.following(configured())()

    def allowed(user, role):
        token = RequestContext(user_id=user, roles=[role], system_scope="all")
        caller = policy.Caller(token, enforcer)
        return {"pause", "power", "close"}.intersection(caller.permissions())

    assert allowed("ann", "reader") == {"pause"}
    assert allowed("bob", "desk") == {"power"}
    assert allowed("eve", "admin") == {"pause"}


def test_only_the_named_projects_readers_see_the_cloud(tmp_path, configured):
    now = policy.following(configured())

    def sees(role, project):
        token = RequestContext(roles=[role], project_id=project)
        return policy.Caller(token, now()).may("show_status")

    assert not sees("reader", "desk")
    (tmp_path / "policy.yaml").write_text(operators_rule("desk"))
    assert sees("reader", "desk")
    assert not sees("reader", "other")
    assert not sees("guest", "desk")


def test_a_rule_also_holds_for_its_newer_relative(tmp_path, configured):
    relatives = {
        "restore": "start_restore",
        "list_hosts": "show_map",
        "show_host": "describe_host",
        "list_outages": "list_servers",
        "list_outages:all_projects": "list_servers:all_projects",
    }
    admin = RequestContext(roles=["admin", "member"], project_id="p")
    rules = policy.following(configured())
    for old, new in relatives.items():
        assert policy.Caller(admin, rules()).may(new)
        (tmp_path / "policy.yaml").write_text(f'"availability:{old}": "!"')
        assert not policy.Caller(admin, rules()).may(new)
