"""DHCP, ARP and neighbour discovery as seen on the wire, here or on a host reached by SSH."""

from hil.wire.observer import WireObserver

__all__ = ["WireObserver"]
