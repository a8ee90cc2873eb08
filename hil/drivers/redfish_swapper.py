"""Give a NIC another MAC through its server's BMC, and believe only what is read back."""

from collections.abc import Mapping, Sequence
from typing import Any

from hil.drivers.hooks import FIDELITY, TEXT, check_options, unexpected, wanted_mac
from hil.drivers.redfish.bmc import RedfishBmc, current_mac
from hil.drivers.redfish.client import HttpError, Overdue, RedfishClient, Resource
from hil.drivers.redfish.nics import bmc_macs, is_card, under_managers
from hil.errors import BmcUnavailable, InputError, SwapperError
from hil.model import Fidelity, FittedNic, Mac
from hil.protocols import SwapJob

OPTIONS = {
    "interface": TEXT,
    "read_back_timeout": {"type": "number", "minimum": 0},
    "fidelity": FIDELITY,
}
READ_BACK_TIMEOUT = 60


class RedfishSwapper:
    def __init__(self, options: Mapping[str, Any]) -> None:
        check_options("redfish", options, OPTIONS)
        self._path = options.get("interface")
        self._timeout = options.get("read_back_timeout", READ_BACK_TIMEOUT)
        self.fidelity = Fidelity(options.get("fidelity", Fidelity.FIRMWARE))
        if self._path and under_managers(self._path):
            raise InputError(f"{self._path} is the BMC's own interface, which is never changed")

    def plan(self, job: SwapJob) -> Sequence[str]:
        wanted = wanted_mac("redfish", job)
        interface = self._changeable(_client(job), job)
        return [f"set the MAC of {interface.path} to {wanted}, and read it back"]

    def apply(self, job: SwapJob) -> FittedNic:
        wanted = wanted_mac("redfish", job)
        self._set(job, wanted)
        return FittedNic(wanted)

    def observe(self, job: SwapJob) -> FittedNic | None:
        mac = current_mac(self._find(_client(job), job))
        return FittedNic(mac) if mac else None

    def revert(self, job: SwapJob) -> None:
        self._set(job, job.nic.mac)

    def _set(self, job: SwapJob, mac: Mac) -> None:
        client = _client(job)
        if current_mac(self._find(client, job)) == mac:
            return
        interface = self._changeable(client, job)
        change: dict[str, Any] = {"MACAddress": mac}
        try:
            client.patch(interface, {"Ethernet": change} if interface.at("Ethernet") else change)
        except HttpError as refusal:
            raise SwapperError(str(refusal)) from None

        def read_back() -> Mac | BmcUnavailable | None:
            try:
                return current_mac(client.get(interface.path))
            except Overdue:
                raise
            except BmcUnavailable as outage:
                return outage

        seen = job.clock.settle(read_back, lambda seen: seen == mac, self._timeout, interval=1)
        if isinstance(seen, BmcUnavailable):
            raise seen
        if seen != mac:
            raise SwapperError(
                f"{client.name} accepted {mac} for {interface.path}, but {self._timeout:g} s later "
                f"it still shows {seen or 'no MAC'}: use another swapper for this server"
            )

    def _find(self, client: RedfishClient, job: SwapJob) -> Resource:
        if self._path:
            return client.get(self._path)
        interfaces = client.members(client.system(), "EthernetInterfaces")
        ours = {job.nic.mac, job.nic.spare_mac or job.nic.mac}
        found = [each for each in interfaces if current_mac(each) in ours]
        # A VLAN, a bond or a partition shows the MAC of the card under it.
        found = [each for each in found if is_card(each)] or found
        found = [each for each in found if not each.at("VLAN", "VLANEnable")] or found
        if len(found) != 1:
            remedy = ". Name the right one in the swapper's option 'interface'" if found else ""
            shown = ", ".join(f"{current_mac(each)} at {each.path}" for each in interfaces)
            raise SwapperError(
                f"exactly one NIC of {job.node.name} must have {' or '.join(sorted(ours))}, "
                f"but {client.name} shows {shown or 'no NIC'}{remedy}"
            )
        return found[0]

    def _changeable(self, client: RedfishClient, job: SwapJob) -> Resource:
        interface = self._find(client, job)
        mac = current_mac(interface)
        if not mac:
            raise SwapperError(f"{client.name} shows no MAC at {interface.path}")
        if mac not in (job.nic.mac, job.nic.spare_mac):
            raise unexpected(job, mac)
        own = bmc_macs(client, client.system())
        if under_managers(interface.path, *interface.links()) or mac in own:
            raise SwapperError(
                f"{interface.path} ({mac}) is the BMC's own interface, which is never changed"
            )
        if interface.links("@Redfish.Settings", "SettingsObject"):
            raise SwapperError(
                f"{client.name} applies changes to {interface.path} only at the next boot, so they "
                "cannot be read back: use the command swapper with the vendor's tool"
            )
        if "PATCH" not in interface.headers.get("Allow", "PATCH").upper():
            raise SwapperError(f"{client.name} does not allow changes to {interface.path}")
        return interface


def _client(job: SwapJob) -> RedfishClient:
    if not job.node.bmc or job.node.bmc.protocol != "redfish":
        raise InputError(f"the redfish swapper needs the BMC of {job.node.name} to use redfish")
    # Sharing the driver's client lets its `close` end the swapper's requests too.
    return job.bmc._client if isinstance(job.bmc, RedfishBmc) else RedfishClient(job.node.bmc)
