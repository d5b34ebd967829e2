"""Who may do what: the table's defaults, as the policy files change them.

The files are read strictly. oslo.policy takes false, null, 0 and [] for
"anyone", and what it does not understand for "nobody", which `not` turns into
"anyone" as well.
"""

import functools
import graphlib
import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml
from oslo_config import cfg
from oslo_context.context import RequestContext
from oslo_policy import policy

from cloudmanager_avail.common.text import one_line, suggestion
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.service import (
    ADMIN,
    MEMBER,
    OPERATIONS,
    OWNER,
    READER,
    SERVICE_TYPE,
)

#: Without these, one reaches one's own project, and sees no host's name.
EVERYWHERE = {
    name: f"{name}:all_projects"
    for name in ("list_outages", "list_servers", "set_priority")
}
ALL_OUTAGES = EVERYWHERE["list_outages"]
_OPERATORS = f"rule:{SERVICE_TYPE}:operators"
_BASIC = {
    ADMIN: ("role:admin", "May give orders."),
    _OPERATORS: ("!", "Whose readers see the whole cloud, as project_id:ID."),
    # Keystone gives every member the reader role too.
    READER: (
        f"{ADMIN} or (role:reader and (system_scope:all or {_OPERATORS}))",
        "May look at the whole cloud.",
    ),
    OWNER: ("role:member or role:reader", "May see the project's servers."),
    MEMBER: ("role:member", "May set the priority of the project's servers."),
    f"{SERVICE_TYPE}:{ALL_OUTAGES}": (READER, "See all outages, with hosts."),
    f"{SERVICE_TYPE}:{EVERYWHERE['list_servers']}": (
        f"rule:{SERVICE_TYPE}:{ALL_OUTAGES}",
        "See all servers, with hosts.",
    ),
    f"{SERVICE_TYPE}:{EVERYWHERE['set_priority']}": (
        ADMIN,
        "Set the priority of any server.",
    ),
}
_WORDS = ("and", "or", "not", "@", "!", "")
_KINDS = (
    *("rule", "role", "http", "https", "system"),
    *RequestContext(overwrite=False).to_policy_values(),
)
# It logs a traceback for each mistake that is reported here.
logging.getLogger("oslo_policy").setLevel(logging.CRITICAL)


def list_rules() -> list[policy.RuleDefault]:
    return [
        policy.RuleDefault(name.removeprefix("rule:"), *rule)
        for name, rule in _BASIC.items()
    ] + [
        policy.DocumentedRuleDefault(
            f"{SERVICE_TYPE}:{name}",
            each.route.allowed,
            str(each.__doc__).partition("\n")[0],
            [{"method": each.route.method, "path": f"/v1{each.route.path}"}],
            # As in Nova, the administrator of a domain is not the cloud's.
            scope_types=["system", "project"],
        )
        for name, each in OPERATIONS.items()
    ]


@dataclass(frozen=True)
class Caller:
    context: RequestContext
    enforcer: policy.Enforcer

    @property
    def name(self) -> str:
        """For the journal. Only the id is unique across domains."""
        name = one_line(self.context.user_name, 64)
        return f"{name} ({self.context.user_id})"

    def may(self, permission: str) -> bool:
        rule = f"{SERVICE_TYPE}:{permission}"
        return bool(self.enforcer.authorize(rule, {}, self.context))

    def permissions(self) -> list[str]:
        return sorted(filter(self.may, [*OPERATIONS, *EVERYWHERE.values()]))


def following(conf: cfg.ConfigOpts) -> Callable[[], policy.Enforcer]:
    """Return what gives the rules as the files have them at that moment.

    It raises ConfigError, since a mistaken edit may be meant to take a right.
    """

    @functools.lru_cache(maxsize=1)
    def build(*files: tuple[Path, bytes]) -> policy.Enforcer:
        defaults = {each.name: each.check_str for each in list_rules()}
        texts = dict(defaults)
        for path, content in files:
            texts |= _parse(path, content)
        _check(texts, defaults)
        rules = policy.Rules.from_dict(texts)
        enforcer = policy.Enforcer(conf, rules=rules, use_conf=False)
        enforcer.register_defaults(list_rules())
        return enforcer

    def now() -> policy.Enforcer:
        try:
            return build(*((each, each.read_bytes()) for each in _files(conf)))
        except (OSError, ValueError, RecursionError) as error:
            raise ConfigError(f"the policy file: {one_line(error)}") from None

    # The first enforcer registers the options that name the files.
    build()
    now()
    return now


def _files(conf: cfg.ConfigOpts) -> Iterator[Path]:
    """A later one overrides an earlier one."""
    options = conf.oslo_policy
    for name in filter(None, [options.policy_file, *options.policy_dirs]):
        if found := conf.find_file(name):
            path = Path(found)
            for each in sorted(path.iterdir()) if path.is_dir() else [path]:
                if each is path or not (each.name[0] == "." or each.is_dir()):
                    yield each
        elif name not in ("policy.yaml", "policy.d"):
            raise ValueError(
                f"{name}, which [oslo_policy] names, is not there"
            )


def _parse(path: Path, content: bytes) -> dict[str, str]:
    try:
        # Unlike a dictionary, the nodes show a name that is there twice.
        top = yaml.compose(content, yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"{path}: {error}") from None
    if top and top.value and not isinstance(top, yaml.MappingNode):
        raise ValueError(f'{path} must have lines of the form "name": "rule"')
    found = {}
    for key, rule in top.value if top else ():
        if (name := str(key.value)) in found:
            raise ValueError(f"{path} has {name} twice")
        if rule.tag != "tag:yaml.org,2002:str" or not str(rule.value).strip():
            raise ValueError(
                f'{name} must be a rule in quotes: "!" allows nobody, and "@" '
                "anyone"
            )
        found[name] = str(rule.value)
    return found


def _check(texts: Mapping[str, str], defaults: Mapping[str, str]) -> None:
    uses = {name: set(_used_by(name, texts)) for name in texts}
    for name in sorted(texts.keys() - set(defaults).union(*uses.values())):
        raise ValueError(
            f"{name} is no rule of this service, and no rule uses it"
            + suggestion(name, defaults)
        )
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        raise ValueError(f"{error.args[1][0]} depends on itself") from None


def _used_by(name: str, every: Mapping[str, str]) -> Iterator[str]:
    """Check each word of a rule, and yield the rules to which it refers."""
    words = [each.lstrip("(").rstrip(")") for each in every[name].split()]
    for word in (each for each in words if each.lower() not in _WORDS):
        kind, _, match = word.partition(":")
        if not match or kind not in _KINDS:
            raise ValueError(f"{name}: {word} checks nothing that a token has")
        if "%" in match.replace("%%", ""):
            raise ValueError(f"{name}: {word} must give the value itself")
        if kind == "rule" and match not in every:
            hint = suggestion(match, every)
            raise ValueError(f"{name}: there is no rule {match}{hint}")
        if kind == "rule":
            yield match
    parsed = str(policy.RuleDefault(name, every[name]).check)
    if parsed in _WORDS and parsed != "@" and "".join(words) != "!":
        raise ValueError(f"{name}: an and, an or or a bracket is out of place")
