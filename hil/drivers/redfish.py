"""A BMC that speaks Redfish."""

import contextlib

from hil.drivers.identity import make_identity
from hil.drivers.redfish_client import Overdue, RedfishClient, Refused, Resource
from hil.errors import BmcError, BmcUnavailable, InputError
from hil.model import BmcAccess, BmcIdentity, Mac, Power

RESET = ("Actions", "#ComputerSystem.Reset")
# How BMCs say that they cannot do something at all.
UNSUPPORTED = (400, 404, 405, 501)


class RedfishBmc:
    def __init__(self, access: BmcAccess) -> None:
        self._client = RedfishClient(access)

    def identity(self) -> BmcIdentity:
        system = self._client.system()
        firmware = {"bios": system.at("BiosVersion")}
        for manager in system.links("Links", "ManagedBy")[:1]:
            with contextlib.suppress(Refused):
                firmware["bmc"] = self._client.get(manager).at("FirmwareVersion")
        return make_identity(system.at("UUID"), system.at("SerialNumber"), firmware)

    def power(self) -> Power:
        # Only a plain "Off" is off: a server that is still powering off is not safe to open.
        return Power.OFF if self._state(self._client.system()) == "Off" else Power.ON

    def set_power(self, state: Power) -> None:
        self._reset(state, *(("On", "ForceOn") if state is Power.ON else ("ForceOff",)))

    def shut_down(self) -> None:
        self._reset(Power.OFF, "GracefulShutdown", "PushPowerButton")

    def set_locator(self, lit: bool) -> bool:
        system = self._client.system()
        chassis = system.links("Links", "Chassis")[:1]
        return self._light(system, lit) or any(
            self._light(self._client.get(path), lit) for path in chassis
        )

    def host_macs(self) -> tuple[Mac, ...]:
        interfaces = self._client.members(self._client.system(), "EthernetInterfaces")
        return tuple(dict.fromkeys(mac for each in interfaces if (mac := current_mac(each))))

    def close(self) -> None:
        pass

    def _state(self, system: Resource) -> str:
        state = system.at("PowerState")
        if state not in ("On", "Off", "PoweringOn", "PoweringOff", "Paused"):
            raise BmcUnavailable(f"{self._client.name} gives the power state as {state!r}")
        return state

    def _reset(self, wanted: Power, *reset_types: str) -> None:
        reached = ("On", "PoweringOn") if wanted is Power.ON else ("Off",)
        system = self._client.system()
        state = self._state(system)
        # To some BMCs the present state is an error.
        if state in reached or (state == "PoweringOff" and "GracefulShutdown" in reset_types):
            return
        if state == "PoweringOff" and wanted is Power.ON:
            raise BmcUnavailable(f"{self._client.name} is still powering the server off")
        allowed = system.at(*RESET, "ResetType@Redfish.AllowableValues") or reset_types
        reset_type = next((each for each in reset_types if each in allowed), None)
        if not reset_type:
            raise BmcError(f"{self._client.name} does not offer {' or '.join(reset_types)}")
        target = system.at(*RESET, "target") or f"{system.path}/Actions/ComputerSystem.Reset"
        try:
            self._client.post(target, {"ResetType": reset_type})
        except Overdue:
            raise
        except BmcError:
            if self._state(self._client.system()) not in reached:
                raise

    def _light(self, resource: Resource, lit: bool) -> bool:
        changes: list[dict[str, object]] = []
        if resource.at("LocationIndicatorActive") is not None:
            changes.append({"LocationIndicatorActive": lit})
        if resource.at("IndicatorLED") is not None:
            # Some lights can only blink.
            changes += [{"IndicatorLED": way} for way in (("Lit", "Blinking") if lit else ("Off",))]
        for change in changes:
            try:
                self._client.patch(resource, change)
            except Refused as refusal:
                if refusal.status not in UNSUPPORTED:
                    raise
            else:
                return True
        return False


def current_mac(interface: Resource) -> Mac | None:
    """Of an EthernetInterface or a NetworkDeviceFunction. None where the BMC leaves it blank."""
    with contextlib.suppress(InputError):
        mac = Mac(interface.at("MACAddress") or interface.at("Ethernet", "MACAddress"))
        return mac if mac.assignable else None
    return None
