"""Time two things in turns, so that a change in the machine's speed hits both alike."""

import statistics
import sys
import time
from collections.abc import Callable, Sequence

Side = Callable[[], object]


def rounds_asked_for(default: int) -> int:
    return int(sys.argv[1]) if sys.argv[1:] else default


def seconds(side: Side) -> float:
    started = time.perf_counter()
    side()
    return time.perf_counter() - started


def compare(title: str, ours: Side, theirs: Side, limit: float, rounds: int) -> int:
    """Returns the exit status."""
    times = []
    for _ in range(rounds):
        times.append((seconds(ours), seconds(theirs)))
        print("round: {:.2f} s against {:.2f} s".format(*times[-1]), file=sys.stderr)
    return report_rounds(title, times, limit)


def report_rounds(
    title: str, rounds: Sequence[tuple[float, float]], limit: float | None, unit: str = "s"
) -> int:
    """Print the ratio of the two sides' medians, and its spread over single rounds."""
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    ratios = [one / other for one, other in rounds]
    spread = f"{len(rounds)} rounds, from {min(ratios):.2f} to {max(ratios):.2f}"
    return report(f"{title} ({spread})", ours, theirs, limit, unit)


def report(title: str, ours: float, theirs: float, limit: float | None, unit: str = "s") -> int:
    ratio, bound = ours / theirs, "no limit" if limit is None else f"limit {limit}"
    print(f"{title}: {ours:.2f} against {theirs:.2f} {unit}, ratio {ratio:.2f} ({bound})")
    return int(limit is not None and ratio > limit)
