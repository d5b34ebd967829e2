"""`doctor` says which Nova it has reached."""

from cloudmanager_avail.tests.helpers import cli, cli_json


def test_the_endpoint_is_shown(config, api):
    path = config(api.section)
    cli(path, "db", "sync")
    found = cli_json(path, "doctor", status=(0, 3))
    [text] = (each["text"] for each in found if each["check"] == "nova")
    assert text.startswith(f"Nova at {api.url} accepts us")
