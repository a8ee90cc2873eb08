"""Wait until the capture shows that the server has its lease."""

from hil.checks import wire
from hil.swap.probes import dhcp, reach
from hil.swap.run import Run
from hil.swap.step import Step


def _await(run: Run) -> None:
    for _ in reach.while_booting(run):
        if run.seen.answered_at or not dhcp.is_awaited(run) or _may_take_no_lease(run):
            return
        next(run.watch.old_mac_probes, None)


def _may_take_no_lease(run: Run) -> bool:
    """The old card is still in, or the server has its address already. Ping will tell."""
    events = run.seen.events or ()
    own = wire.sent_by(events, run.port_mac)
    claimed = any(one.kind in wire.ADDRESS_CLAIMS and one.address == run.address for one in own)
    return claimed or any(
        wire.sent_by(events, change.old) for change in run.changes if change.leads
    )


def _describe(run: Run) -> list[str]:
    probes = ["send DHCP probes from the old and the new MAC"] * dhcp.probes_old_macs(run)
    return [*probes, "watch the wire for the server's lease, if it takes one"]


AWAIT_ADDRESS = Step(
    "await-address", _await, _describe, applies=lambda run: run.rig.node.wire and run.addresses
)
