"""What to run in a server, from BusyBox to a full distribution, and how to read its answers."""

from hil.guest.links import Interface, find_interface, interfaces
from hil.guest.pins import Pin, find_pins
from hil.guest.renew import renew_lease, renew_lease_when_plugged
from hil.guest.script import GuestError

__all__ = [
    "GuestError",
    "Interface",
    "Pin",
    "find_interface",
    "find_pins",
    "interfaces",
    "renew_lease",
    "renew_lease_when_plugged",
]
