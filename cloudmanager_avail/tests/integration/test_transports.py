"""Which of oslo.messaging's transports may carry notifications."""

import pytest

from cloudmanager_avail.controller.notifications import Bus
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.tests.helpers import free_port, load_config


@pytest.mark.parametrize(
    "section", ["DEFAULT", "oslo_messaging_notifications"]
)
@pytest.mark.parametrize(
    "scheme", ["kafka", "fake", "kombu+memory", "kombu+redis", "amqp"]
)
def test_one_that_confirms_nothing_is_refused(tmp_path, section, scheme):
    url = f"{scheme}://ann:hunter2@127.0.0.1:{free_port()}/"
    conf = load_config(tmp_path, {section: {"transport_url": url}})
    with pytest.raises(ConfigError, match="must begin with rabbit") as caught:
        Bus(conf, "test")
    assert "hunter2" not in str(caught.value)
