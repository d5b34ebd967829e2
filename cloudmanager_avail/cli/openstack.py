"""The plug-in that gives `openstack` the `availability` commands."""

import argparse
from typing import Any

from keystoneauth1 import adapter

from cloudmanager_avail.client.http import HttpClient
from cloudmanager_avail.model.service import SERVICE_TYPE

# python-openstackclient looks for these names.
API_NAME = SERVICE_TYPE
API_VERSION_OPTION = "os_availability_api_version"
API_VERSIONS = {"1": "cloudmanager_avail.client.http.HttpClient"}


def build_option_parser(
    parser: argparse.ArgumentParser,
) -> argparse.ArgumentParser:
    parser.add_argument(
        "--os-availability-api-version",
        metavar="<availability-api-version>",
        choices=API_VERSIONS,
        default="1",
        help="Availability API version, default=1",
    )
    return parser


def make_client(instance: Any) -> HttpClient:
    cloud = instance.get_configuration()
    return HttpClient(
        adapter.Adapter(
            instance.session,
            service_type=SERVICE_TYPE,
            interface=instance.interface,
            region_name=instance.region_name or None,
            endpoint_override=cloud.get(f"{SERVICE_TYPE}_endpoint_override"),
        )
    )
