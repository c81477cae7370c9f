"""Prometheus metrics. With several workers, each writes to a file, and any of them sums all."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from app.schemas.fields import now
from app.settings import Settings
from app.store.engine.database import Transaction
from app.store.event_types import list_types
from app.store.jobs import job_counts
from app.store.models import list_versions
from app.store.workers import answering
from deepcf.config import Source

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self, home: Path) -> None:
        self._registry = own = CollectorRegistry()
        self._disk = DiskMetrics(home)
        labels = ["method", "route"]
        seconds = Histogram(
            "deepcf_request_seconds", "Time to answer.", labels, registry=own, buckets=SECONDS
        )
        requests = Counter("deepcf_requests", "Answers.", [*labels, "status"], registry=own)
        self._seconds, self._requests = cache(seconds.labels), cache(requests.labels)
        self.events = Counter("deepcf_events", "Events stored over HTTP.", registry=own)
        self.tracked = Counter("deepcf_tracked", "Tracking calls.", ["outcome"], registry=own)
        lists = Counter("deepcf_lists", "Lists served.", ["source"], registry=own)
        self.lists = {source: lists.labels(source) for source in get_args(Source)}

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        self._seconds(method, route).observe(seconds)
        self._requests(method, route, status).inc()

    def exposition(self, stored: DatabaseMetrics | None) -> bytes:
        """`stored` is None when the database does not answer."""
        registry = CollectorRegistry()
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        else:
            registry.register(self._registry)
        registry.register(stored or DatabaseMetrics([]))
        registry.register(self._disk)
        return generate_latest(registry)


@dataclass(eq=False)
class DiskMetrics:
    home: Path

    def collect(self) -> Iterator[Metric]:
        if self.home.is_dir():  # with PostgreSQL and a bucket, nothing may have needed it yet
            disk = shutil.disk_usage(self.home)
            yield GaugeMetricFamily("deepcf_disk_size_bytes", "Of the home's disk.", disk.total)
            yield GaugeMetricFamily("deepcf_disk_free_bytes", "On the home's disk.", disk.free)


@dataclass(eq=False)
class DatabaseMetrics:
    """Figures that need the database."""

    families: list[Metric]

    @classmethod
    def read(
        cls, settings: Settings, served: str | None, transaction: Transaction
    ) -> DatabaseMetrics:
        jobs = GaugeMetricFamily("deepcf_jobs", "Training jobs.", labels=["status"])
        for status, count in job_counts(transaction).items():
            jobs.add_metric([status], count)
        age = GaugeMetricFamily(
            "deepcf_model_age_seconds", "Of the served model.", labels=["version", "model"]
        )
        for one in list_versions(transaction):
            if one.version == served:
                age.add_metric([served, one.name], (now() - one.created) / 1e6)
        loaded = GaugeMetricFamily(
            "deepcf_active_model_served", "1 or 0.", served == transaction.state.active_model
        )
        workers = GaugeMetricFamily(
            "deepcf_workers", "Answering.", answering(transaction).answering
        )
        unknown = sum(one.role is None for one in list_types(transaction, settings.roles))
        types = GaugeMetricFamily("deepcf_types_without_role", "Event types.", unknown)
        return cls([jobs, age, loaded, workers, types])

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("deepcf_database_up", "1 if it answers.", bool(self.families))
        yield from self.families
