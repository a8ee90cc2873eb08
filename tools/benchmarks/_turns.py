"""Time two things in turns, so that a change in the machine's speed hits both alike."""

import sys
import time
from collections.abc import Callable

Side = Callable[[], object]


def rounds_asked_for(default: int) -> int:
    return int(sys.argv[1]) if sys.argv[1:] else default


def seconds(side: Side) -> float:
    started = time.perf_counter()
    side()
    return time.perf_counter() - started


def compare(title: str, ours: Side, theirs: Side, limit: float, rounds: int) -> int:
    """Print the ratio of each side's quickest round, since cold caches and load only add time.

    Returns the exit status.
    """
    times = []
    for _ in range(rounds):
        times.append((seconds(ours), seconds(theirs)))
        print("round: {:.2f} s against {:.2f} s".format(*times[-1]), file=sys.stderr)
    our_time, their_time = map(min, zip(*times, strict=True))
    return report(title, our_time, their_time, limit)


def report(title: str, ours: float, theirs: float, limit: float, unit: str = "s") -> int:
    ratio = ours / theirs
    print(f"{title}: {ours:.2f} against {theirs:.2f} {unit}, ratio {ratio:.2f} (limit {limit})")
    return int(ratio > limit)
