"""Have a server's card changed, and prove that it keeps its addresses."""

from hil.model import Fidelity
from hil.swap.run import Run
from hil.swap.step import Procedure
from hil.swap.steps import (
    announce,
    await_address,
    check_cloud,
    check_server,
    instance_lock,
    maintenance,
    match_power,
    power_off,
    power_on,
    reboot,
    swap_nic,
    unpin,
    update_cloud,
)


def _round_trip(run: Run) -> bool:
    swapper = run.swapper
    by_software = getattr(swapper, "reverts", swapper.fidelity is not Fidelity.PHYSICAL)
    return run.scenario.swap_back and by_software


REPLACE = Procedure(
    "replace",
    steps=(
        maintenance.MAINTENANCE_ON,
        instance_lock.LOCK_INSTANCE,
        unpin.UNPIN,
        power_off.POWER_OFF,
        swap_nic.SWAP_NIC,
        update_cloud.UPDATE_CLOUD,
        power_on.POWER_ON,
        await_address.AWAIT_ADDRESS,
        announce.ANNOUNCE,
        check_server.CHECK_SERVER,
        reboot.REBOOT,
        check_cloud.CHECK_CLOUD,
    ),
    closing=(
        unpin.FORGET_BACKUP,
        match_power.MATCH_POWER,
        instance_lock.UNLOCK_INSTANCE,
        maintenance.MAINTENANCE_OFF,
    ),
    round_trip=_round_trip,
)
