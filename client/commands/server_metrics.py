"""A server's metrics, and what changed between two readings of them."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Self

from shutterline.client.api import Client

Series = tuple[str, frozenset[tuple[str, str]]]


@dataclass(frozen=True)
class Metrics:
    values: dict[Series, float]

    @classmethod
    def of(cls, client: Client) -> Self:
        return cls(
            {
                (
                    sample.name.removeprefix("shutterline_"),
                    frozenset((label.name, label.value) for label in sample.labels),
                ): sample.value
                for sample in client.metrics().samples
            }
        )

    def since(self, earlier: "Metrics") -> "Metrics":
        """Counters only. Those of a server that has restarted count from zero."""
        restarted = self.total("process_start_time_seconds") != earlier.total(
            "process_start_time_seconds"
        )
        before = {} if restarted else earlier.values
        return Metrics({key: value - before.get(key, 0) for key, value in self.values.items()})

    def by(self, label: str, name: str, **wanted: str) -> dict[str, float]:
        """The sums of the series that have the `wanted` labels, for each value of `label`."""
        sums: Counter[str] = Counter()
        for (found, labels), value in self.values.items():
            if found == name and labels >= wanted.items():
                sums[dict(labels).get(label, "")] += value  # type: ignore[assignment]
        return dict(sums)

    def total(self, name: str, **wanted: str) -> float:
        return sum(self.by("", name, **wanted).values())

    def quantile(self, share: float, histogram: str, **wanted: str) -> float:
        """As Prometheus estimates it: evenly spread within its bucket."""
        buckets = sorted(
            (float(edge), count)
            for edge, count in self.by("le", f"{histogram}_bucket", **wanted).items()
        )
        rank = share * buckets[-1][1]
        low = 0.0
        below = 0.0
        for edge, count in buckets:
            if count >= rank > 0 and edge < math.inf:
                return low + (edge - low) * (rank - below) / (count - below)
            low = min(edge, buckets[-2][0])
            below = count
        return low
