"""Comparing two costs from paired timings, on a machine that may be busy with other work."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass

# The chance of each bound being wrong, whatever the distribution of the timings.
RISK = 0.005


@dataclass(frozen=True)
class Ratio:
    median: float
    quartiles: tuple[float, float]
    bounds: tuple[float, float]  # a confidence interval for the median
    pairs: int


def compare(pairs: Iterable[tuple[float, float]]) -> Ratio:
    """The ratio of the first timing to the second. It takes eight pairs to have any bounds."""
    ratios = sorted(first / second for first, second in pairs)
    count = len(ratios)

    def chance_of_at_most(heads: int) -> float:
        return sum(math.comb(count, each) for each in range(heads + 1)) / 2**count

    # The sign test: each ratio is as likely to be under the true median as over it.
    outside = max(rank for rank in range(count) if chance_of_at_most(rank) <= RISK)
    lower, median, upper = statistics.quantiles(ratios, method="inclusive")
    return Ratio(median, (lower, upper), (ratios[outside], ratios[-1 - outside]), count)
