"""Where a swap's steps and its outage lie on a drawn time axis."""

from dataclasses import dataclass

from hil.record import SwapRecord

MOST_TICKS = 8
# Seconds between ticks. A technician's swap can take hours, or a weekend.
INTERVALS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400)
# What a reader sees in place of a step's name. Any other step shows its name.
LABELS = {
    "guard": "safety checks",
    "maintenance-on": "begin maintenance",
    "lock-instance": "lock the instance",
    "unpin": "edit network settings",
    "power-off": "shut down",
    "swap-nic": "change the card",
    "restore-nic": "put the old card back",
    "take-card": "learn the card's MACs",
    "update-cloud": "update the cloud",
    "restore-cloud": "undo the update",
    "hook": "tell other systems",
    "settle-power": "finish the shutdown",
    "power-on": "switch on",
    "await-address": "wait for an answer",
    "announce": "tell the neighbours",
    "check-server": "check the server",
    "check-cloud": "check the cloud",
    "restore-pins": "restore network settings",
    "forget-backup": "remove the backup",
    "update-ports": "add or remove ports",
    "match-power": "leave power as found",
    "unlock-instance": "unlock the instance",
    "update-inventory": "update the inventory",
    "maintenance-off": "end maintenance",
}


@dataclass(frozen=True)
class Bar:
    name: str
    left: float  # per cent of the axis, as is the width
    width: float
    seconds: float
    note: str = ""

    @property
    def label(self) -> str:
        return LABELS.get(self.name, self.name)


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
