"""Who may do what. The defaults come from the routes."""

from dataclasses import dataclass

from oslo_config import cfg
from oslo_context.context import RequestContext
from oslo_policy import policy

from cloudmanager_avail.api import orders, questions, route
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.service import SERVICE_TYPE

ROUTES = [*questions.ROUTES, *orders.ROUTES]
_PERMISSIONS = [*(each.name for each in ROUTES), questions.ALL_OUTAGES]
# As in Nova, the administrator of a domain is not the cloud's.
_SCOPES = ["system", "project"]


def list_rules() -> list[policy.RuleDefault]:
    def rule(name: str, check: str, text: str) -> policy.RuleDefault:
        return policy.RuleDefault(name.removeprefix("rule:"), check, text)

    return [
        rule(route.ADMIN, "role:admin", "May give orders."),
        # Keystone gives every member the reader role too.
        rule(
            route.READER,
            f"{route.ADMIN} or (role:reader and (system_scope:all or "
            "project_id:%(operators_project_id)s))",
            "May look at the whole cloud.",
        ),
        rule(
            route.OWNER,
            "role:member or role:reader",
            "May see what happened to the servers of the token's project.",
        ),
        policy.RuleDefault(
            f"{SERVICE_TYPE}:{questions.ALL_OUTAGES}",
            route.READER,
            "See the outages of every project, and the names of their hosts.",
            scope_types=_SCOPES,
        ),
        *(
            policy.DocumentedRuleDefault(
                f"{SERVICE_TYPE}:{each.name}",
                each.allowed,
                each.summary,
                [{"method": each.method, "path": each.path}],
                scope_types=_SCOPES,
            )
            for each in ROUTES
        ),
    ]


def load_enforcer(conf: cfg.ConfigOpts) -> policy.Enforcer:
    try:
        enforcer = policy.Enforcer(conf)
        enforcer.register_defaults(list_rules())
        enforcer.load_rules()
        enforcer.check_rules(raise_on_violation=True)
    except (cfg.Error, ValueError, policy.InvalidDefinitionError) as error:
        raise ConfigError(f"the policy file: {one_line(error)}") from None
    return enforcer


@dataclass(frozen=True)
class Caller:
    context: RequestContext
    enforcer: policy.Enforcer
    operators_project_id: str | None

    @property
    def project_id(self) -> str | None:
        return self.context.project_id

    @property
    def name(self) -> str:
        """For the journal. Only the id is unique across domains."""
        name = one_line(self.context.user_name, 64)
        return f"{name} ({self.context.user_id})"

    def may(self, permission: str) -> bool:
        # None would equal the project of a token that has none.
        target = {"operators_project_id": self.operators_project_id or ""}
        rule = f"{SERVICE_TYPE}:{permission}"
        return bool(self.enforcer.authorize(rule, target, self.context))

    def permissions(self) -> list[str]:
        return sorted(filter(self.may, _PERMISSIONS))
