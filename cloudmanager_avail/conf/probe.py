"""[probe:NAME]"""

from cloudmanager_avail.conf import types
from cloudmanager_avail.conf.types import Option

FAMILY = "probe"
OPTS = [
    Option("hosts", types.Hosts(), default="*").means(
        "The hosts that the tcp witness asks by this section."
    ),
    Option("address", types.Name(), default="{host}:22").means(
        "HOST:PORT, or [IPV6]:PORT: the host's name or IP address on the "
        "network to ask over, and a TCP port, by default 22. {host} stands "
        "for Nova's name of the host, and {short_host} for that name up to "
        "its first dot. Nothing need listen there, since a refusal is an "
        "answer too. So no firewall on the way may refuse in the host's "
        "place."
    ),
]
REMOVED = {"port": "write address = HOST:PORT, such as {host}:22"}
