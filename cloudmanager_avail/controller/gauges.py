"""Building gauges for a scrape."""

from collections.abc import Mapping
from typing import TypeVar

from prometheus_client.core import GaugeMetricFamily

from cloudmanager_avail.controller.event_metrics import PREFIX

Key = TypeVar("Key", bound=str | tuple[str, ...])


def gauge(name: str, text: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"{PREFIX}_{name}", text, value)


def gauges(
    name: str, text: str, labels: str, values: Mapping[Key, float]
) -> GaugeMetricFamily:
    """With several `labels`, spaces part them and each key is a tuple."""
    family = GaugeMetricFamily(f"{PREFIX}_{name}", text, labels=labels.split())
    for key, value in values.items():
        family.add_metric([key] if isinstance(key, str) else key, value)
    return family
