"""Give Ironic a port for each one that the new card has more, and take away those that it lacks.

No VIF depends on either, so this waits until the server works and nothing is left to undo.
"""

from hil.errors import CloudError, Unavailable
from hil.model import Mac
from hil.swap.journal import Ending
from hil.swap.run import Run, Step


def _update(run: Run) -> None:
    for nic in run.journal.lost:
        if run.seen.card_port(nic.old):
            _leave_out(run, f"the guest still has {nic.old}, so {nic.name} is kept", nic.name)
        elif run.seen.interfaces is None and nic.old in run.seen.bmc_macs:
            _leave_out(run, f"the BMC still lists {nic.old}, so {nic.name} is kept", nic.name)
        elif nic.ironic_port:
            run.write.delete_nic(nic.ironic_port.uuid)
    for name, mac in run.journal.added.items():
        if run.seen.interfaces is not None and not run.seen.card_port(mac):
            _leave_out(run, f"the guest does not have {mac}, so Ironic gets no port for it", name)
        else:
            _enrol(run, name, mac)


def _enrol(run: Run, name: str, mac: Mac) -> None:
    try:
        uuid = run.write.create_nic(mac)
    except Unavailable:
        raise
    except CloudError as error:
        _leave_out(run, str(error), name)
    else:
        run.record.amend(name, ironic_port=uuid)


def _leave_out(run: Run, cause: str, name: str) -> None:
    """The server works, so it is handed back. But what was stated of it is not true."""
    run.warn(cause)
    run.record.error = run.record.error or cause
    run.record.changes = [one for one in run.record.changes if one.nic != name]


UPDATE_PORTS = Step(
    "update-ports",
    _update,
    applies=lambda run: (
        run.journal.ending is Ending.SWAPPED and (run.journal.lost or run.journal.added)
    ),
)
