import argparse
import dataclasses

from cloudmanager_avail.cli.base import Fields, Lines, ShowOne, fields

_STATUS = {"alive": 0, "lost": 3, "unknown": 4}


class Check(ShowOne):
    """Check one host now, and change nothing.

    Exits with 0 for alive, 3 for lost and 4 for unknown.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("host", metavar="HOST", help="Nova's name of it")

    def take_action(self, parsed_args: argparse.Namespace) -> Fields:
        from cloudmanager_avail.check.runner import check_host, load_driver
        from cloudmanager_avail.compute.listing import servers_on
        from cloudmanager_avail.conf import check
        from cloudmanager_avail.model.cloud import expected_to_run

        site = self.site
        driver = load_driver(site.conf)
        host = site.host(parsed_args.host)
        services = site.services_if_known
        expected = (
            expected_to_run(servers_on(site.nova, host)) if services else None
        )
        up = {service.host for service in services or () if service.up}
        timeout = check.read(site.conf).verdict_timeout
        verdict = check_host(driver, host, expected, up, timeout)
        self.status = _STATUS[verdict.kind]
        return fields(
            host=host,
            verdict=str(verdict.kind),
            reason=str(verdict.reason),
            detail=verdict.detail,
            running=verdict.running,
            expected=verdict.expected,
            storage=verdict.storage,
            attempts=verdict.attempts,
            evidence=Lines(
                map(dataclasses.asdict, verdict.evidence),
                "{after:.1f} s {storage}: {result}, {detail}",
            ),
        )
