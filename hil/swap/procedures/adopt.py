"""Put the cloud right for a card that someone has already changed."""

from hil.swap.step import Procedure
from hil.swap.steps import (
    announce,
    await_address,
    check_cloud,
    check_server,
    instance_lock,
    maintenance,
    match_power,
    power_on,
    reboot,
    rejoin,
    take_card,
    update_cloud,
)

ADOPT = Procedure(
    "adopt",
    steps=(
        maintenance.MAINTENANCE_ON,
        instance_lock.LOCK_INSTANCE,
        take_card.TAKE_CARD,
        update_cloud.UPDATE_CLOUD,
        rejoin.REJOIN,
        power_on.POWER_ON,
        await_address.AWAIT_ADDRESS,
        announce.ANNOUNCE,
        check_server.CHECK_SERVER,
        reboot.REBOOT,
        check_cloud.CHECK_CLOUD,
    ),
    closing=(match_power.MATCH_POWER, instance_lock.UNLOCK_INSTANCE, maintenance.MAINTENANCE_OFF),
)
