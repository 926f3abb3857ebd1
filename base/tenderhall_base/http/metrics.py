"""Prometheus metrics. A request only adds to a few counters, and the first scrape loads the library."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prometheus_client import Metric

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_BOUNDS = (0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0)


@dataclass(frozen=True)
class Gauge:
    name: str
    meaning: str
    value: float | Mapping[str, float]  # A gauge with a label has one number for each of the label's values.
    label: str = ""


class Traffic:
    def __init__(self) -> None:
        self._answers: Counter[tuple[str, str, int]] = Counter()
        self._buckets: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0] * (len(_BOUNDS) + 1))
        self._seconds: dict[tuple[str, str], float] = defaultdict(float)

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        self._answers[method, route, status] += 1
        self._buckets[method, route][bisect_left(_BOUNDS, seconds)] += 1
        self._seconds[method, route] += seconds

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

        labels = ["method", "route"]
        answers = CounterMetricFamily("tenderhall_http_requests", "Requests answered.", labels=[*labels, "status"])
        for (method, route, status), count in self._answers.items():
            answers.add_metric([method, route, str(status)], count)
        meaning = "Time until the reply began. A long poll's includes its wait."
        latency = HistogramMetricFamily("tenderhall_http_request_duration_seconds", meaning, labels=labels)
        for key, counts in self._buckets.items():
            buckets = list(zip([*map(str, _BOUNDS), "+Inf"], accumulate(counts), strict=True))
            latency.add_metric(key, buckets, self._seconds[key])
        yield from (answers, latency)


def exposition(traffic: Traffic, gauges: Iterable[Gauge] = ()) -> bytes:
    from prometheus_client import PROCESS_COLLECTOR, generate_latest
    from prometheus_client.core import GaugeMetricFamily

    class Everything:
        def collect(self) -> Iterator["Metric"]:
            yield from (*traffic.collect(), *PROCESS_COLLECTOR.collect())
            for gauge in gauges:
                family = GaugeMetricFamily(f"tenderhall_{gauge.name}", gauge.meaning, labels=[gauge.label])
                for key, value in gauge.value.items() if isinstance(gauge.value, Mapping) else [("", gauge.value)]:
                    family.add_metric([key] if gauge.label else [], value)
                yield family

    return generate_latest(Everything())
