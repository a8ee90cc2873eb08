"""For faults that only packets, or a backend's own state, can show."""

from collections.abc import Callable, Hashable, Mapping

from .kit import Body, fault

SUITE = r"\.scenario\.backend\."
# Many of these faults show as something that never happens, so the tests' timeout is their cost.
OVN_LAB = ("--no-ironic", "--set", "tempest:mac_update.dataplane_timeout=60")
OVS_LAB = ("--backend", "ovs-dvr", *OVN_LAB)

_first_macs: dict[Hashable, str] = {}


def on_ovn(
    target: str, tests: str, helpers: Mapping[str, Body] | None = None
) -> Callable[[Body], Body]:
    return fault(target, tests, SUITE, OVN_LAB, helpers)


def on_ovs(target: str, tests: str) -> Callable[[Body], Body]:
    return fault(target, tests, SUITE, OVS_LAB)


def former_mac(port: Hashable, mac: str) -> str | None:
    """The MAC with which this process first saw the port, if it now has another.

    So a fault leaves a port alone until its MAC changes, and a test's control still passes.
    """
    first = _first_macs.setdefault(port, str(mac))
    return first if first != str(mac) else None
