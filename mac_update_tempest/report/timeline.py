"""Where a swap's steps and its outage lie on a drawn time axis."""

from dataclasses import dataclass

from hil.record import SwapRecord

MOST_TICKS = 8
# Seconds between ticks. A technician's swap can take hours, or a weekend.
INTERVALS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400)


@dataclass(frozen=True)
class Bar:
    name: str
    left: float  # per cent of the axis, as is the width
    width: float
    seconds: float
    note: str = ""


@dataclass(frozen=True)
class Timeline:
    steps: list[Bar]
    outage: Bar | None
    stale_arp: Bar | None
    ticks: list[tuple[float, str]]


def lay_out(swap: SwapRecord) -> Timeline | None:
    spans = [(span.start, span.end) for span in (*swap.steps, swap.outage) if span]
    if not spans:
        return None
    origin = min(map(min, spans))
    length = max(max(map(max, spans)) - origin, 1)

    def bar(name: str, start: float, end: float, note: str = "") -> Bar:
        seconds = max(end - start, 0)  # the clock may have been set back
        left, width = (round(100 * part / length, 2) for part in (start - origin, seconds))
        return Bar(name, left, width, seconds, note)

    outage = stale_arp = None
    if down := swap.outage:
        outage = bar("outage", down.start, down.end)
        if (stale := min(down.stale_arp_seconds or 0, down.seconds)) > 0:
            stale_arp = bar("stale ARP entry", down.end - stale, down.end)
    interval = next((one for one in INTERVALS if length / one <= MOST_TICKS), length / MOST_TICKS)
    moments = [number * interval for number in range(int(length / interval) + 1)]
    return Timeline(
        steps=[bar(step.name, step.start, step.end, step.note) for step in swap.steps],
        outage=outage,
        stale_arp=stale_arp,
        ticks=[(round(100 * at / length, 2), duration(at).replace(".0 ", " ")) for at in moments],
    )


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
