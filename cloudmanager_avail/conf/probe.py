"""[probe:NAME]"""

from oslo_config import cfg

from cloudmanager_avail.conf import types

FAMILY = "probe"
OPTS = [
    cfg.Opt(
        "hosts",
        types.Hosts(),
        default="*",
        help="The hosts that the tcp witness asks by this section.",
    ),
    cfg.Opt(
        "address",
        types.Name(),
        default="{host}",
        help="The host's name or IP address on the network to ask over. "
        "{host} stands for Nova's name of the host, and {short_host} for that "
        "name up to its first dot.",
    ),
    cfg.Opt(
        "port",
        types.Count(1, 65535),
        default=22,
        help="The TCP port to connect to. Nothing need listen there, since a "
        "refusal is an answer too. So no firewall on the way may refuse in "
        "the host's place.",
    ),
]
