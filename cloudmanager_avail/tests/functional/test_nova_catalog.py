"""Which Nova is watched, when Keystone's catalog offers several."""

import pytest

from cloudmanager_avail.errors import ConfigError, NovaError
from cloudmanager_avail.tests.functional.test_nova_adapter import C1, Services


class Regions(Services):
    """Each of `novas` is a region, an interface and the path of a Nova."""

    novas = ()
    expiry = "2999-01-01T00:00:00Z"

    def token(self):
        endpoints = [
            {"region_id": region, "interface": kind, "url": f"{self.url}/{at}"}
            for region, kind, at in self.novas
        ]
        catalog = [{"type": "compute", "endpoints": endpoints}]
        changes = {"catalog": catalog, "expires_at": self.expiry}
        return {"token": super().token()["token"] | changes}

    def asked(self, nova):
        nova.services()
        return self.requests[-1].path.split("/")[1]


EAST, WEST = ("East", "internal", "east"), ("West", "internal", "west")


@pytest.fixture
def cloud(tmp_path, stack):
    made = Regions(tmp_path, stack)
    for name in ("east", "west", "open"):
        made.answers[f"/{name}/os-services"] = {"services": []}
    return made


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        (WEST, {}, "region_name: .* East, West"),
        (WEST, {"region_name": ""}, "region_name: .* East, West"),
        (("West", "public", "west"), {}, "region_name: .* East, West"),
        (("East", "internal", "west"), {}, "endpoint_override: .*east.*west"),
        ((None, "internal", "west"), {}, "endpoint_override: .*east.*west"),
    ],
)
def test_no_nova_is_asked_while_several_fit(cloud, other, options, message):
    cloud.novas = [EAST, other]
    nova = cloud.nova(**options)
    for request in (nova.services, lambda: nova.force_down(C1)):
        with pytest.raises(NovaError, match=message):
            request()
    assert cloud.requests == []


def test_an_override_does_not_choose_the_region_of_the_other_services(cloud):
    cloud.novas = [EAST, WEST]
    with pytest.raises(NovaError, match="region_name"):
        cloud.nova(endpoint_override=f"{cloud.url}/west").services()


def test_the_options_choose_one(cloud):
    cloud.novas = [EAST, WEST, ("West", "public", "open")]
    assert cloud.asked(cloud.nova(region_name="West")) == "west"
    public = cloud.nova(region_name="West", valid_interfaces="publicURL")
    assert cloud.asked(public) == "open"
    cloud.novas = [EAST, ("East", "internal", "west")]
    override = cloud.nova(endpoint_override=f"{cloud.url}/west")
    assert cloud.asked(override) == "west"


def test_a_region_that_is_added_later_does_not_take_over(cloud):
    cloud.expiry = "2000-01-01T00:00:00Z"
    cloud.novas = [EAST, ("East", "public", "open")]
    nova = cloud.nova()
    assert cloud.asked(nova) == "east"
    cloud.novas = [WEST, EAST]
    with pytest.raises(NovaError, match="East, West"):
        nova.services()


@pytest.mark.parametrize(
    ("theirs", "ours", "value"),
    [
        ("endpoint_type", "valid_interfaces", "internal"),
        ("interface", "valid_interfaces", "internalURL"),
        ("os_region_name", "region_name", "East"),
    ],
)
def test_another_services_name_for_an_option_is_told_ours(
    cloud, theirs, ours, value
):
    cloud.novas = [EAST]
    with pytest.raises(ConfigError, match=f"{theirs}: .* write {ours}"):
        cloud.nova(**{theirs: value})
    assert cloud.asked(cloud.nova(**{ours: value})) == "east"
