"""DHCP, ARP and neighbour discovery as seen on the wire, here or on a host reached by SSH."""

from hil.wire.dhcp6 import lease_dhcp6
from hil.wire.observer import WireObserver

__all__ = ["WireObserver", "lease_dhcp6"]
