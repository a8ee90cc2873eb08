"""What to run in a server, from BusyBox to a full distribution, and how to read its answers."""

from hil.guest._addresses import addressing
from hil.guest._announcement import announce
from hil.guest._backup import Edit, forget_backup, restore_pins
from hil.guest._console import console_blame
from hil.guest._unpinning import plan_unpin, unpin
from hil.guest._virtual import virtual_platform
from hil.guest.links import Interface, find_card_port, find_interface, interfaces
from hil.guest.pins import Pin, find_pins
from hil.guest.renew import renew_lease, renew_lease_when_plugged
from hil.guest.script import GuestError

__all__ = [
    "Edit",
    "GuestError",
    "Interface",
    "Pin",
    "addressing",
    "announce",
    "console_blame",
    "find_card_port",
    "find_interface",
    "find_pins",
    "forget_backup",
    "interfaces",
    "plan_unpin",
    "renew_lease",
    "renew_lease_when_plugged",
    "restore_pins",
    "unpin",
    "virtual_platform",
]
