"""What to run in a server, from BusyBox to a full distribution, and how to read its answers."""

from hil.guest.addresses import addressing
from hil.guest.announcement import announce
from hil.guest.console import console_blame, console_lines
from hil.guest.dhcp_client import renew_lease_when_plugged
from hil.guest.links import Interface, find_card_port, find_interface, interfaces
from hil.guest.pins.backup import Edit, forget_backup, restore_pins
from hil.guest.pins.finder import Pin, card_demand, find_pins
from hil.guest.pins.readying import plan_ready, ready, undo_ready
from hil.guest.pins.unpinning import plan_unpin, unpin
from hil.guest.script import GuestError
from hil.guest.virtual import virtual_platform

__all__ = [
    "Edit",
    "GuestError",
    "Interface",
    "Pin",
    "addressing",
    "announce",
    "card_demand",
    "console_blame",
    "console_lines",
    "find_card_port",
    "find_interface",
    "find_pins",
    "forget_backup",
    "interfaces",
    "plan_ready",
    "plan_unpin",
    "ready",
    "renew_lease_when_plugged",
    "restore_pins",
    "undo_ready",
    "unpin",
    "virtual_platform",
]
