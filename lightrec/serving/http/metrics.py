"""What `/metrics` shows beside the counts of requests."""

import os
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from lightrec.serving.http.reloading import Watcher

SHARED_METRICS = "PROMETHEUS_MULTIPROC_DIR"  # a folder in which all workers count


class _OfTheModel(Collector):
    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("lightrec_model_age_seconds", "Since its file was written", self.watcher.age)
        yield GaugeMetricFamily("lightrec_reload_failed", "1 while newer files are refused", bool(self.watcher.problem))


def registry_of(watcher: Watcher) -> CollectorRegistry:
    """Return the metrics of the worker that answers, with all workers' counts if there are several."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_OfTheModel(watcher))
    if SHARED_METRICS in os.environ:
        MultiProcessCollector(registry)
    return registry
