"""What Ironic can say of a server in its BMC's place, for a node with `power: ironic`."""

from collections.abc import Sequence

from hil.errors import BmcError
from hil.model import BmcIdentity, Mac, Power
from hil.protocols import Cloud, Console

# They report success, and switch nothing off.
_POWERLESS_INTERFACES = ("fake", "agent")


class IronicBmc:
    """Implements the looks of `hil.protocols.Bmc`. A run sends its commands to Ironic itself."""

    def __init__(self, cloud: Cloud, node: str) -> None:
        self._cloud, self._node = cloud, node

    def identity(self) -> BmcIdentity:
        return BmcIdentity()

    def power(self) -> Power:
        """Read Ironic's record, which in maintenance only its own commands bring up to date."""
        if not (power := self._cloud.node(self._node).power):
            raise BmcError("Ironic has never read its power, so it may not be able to switch it")
        return power

    def set_power(self, state: Power) -> None:
        raise BmcError("its power is switched through Ironic")

    def shut_down(self) -> None:
        self.set_power(Power.OFF)

    def set_locator(self, lit: bool) -> bool:
        return False

    def host_macs(self) -> tuple[Mac, ...]:
        return ()

    def obstacles(self, cut_power: bool = False) -> Sequence[str]:
        interface = self._cloud.node(self._node).power_interface
        if interface in _POWERLESS_INTERFACES:
            return [
                f"Ironic's power interface for it is '{interface}', which cannot switch it off. "
                "Give it a bmc in an inventory"
            ]
        return []

    def console(self) -> Console:
        raise BmcError("there is no console without a bmc in an inventory")

    def close(self) -> None:
        pass
