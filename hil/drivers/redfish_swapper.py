"""Give a NIC another MAC through its server's BMC, and believe only what is read back."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hil.drivers.hooks import FIDELITY, TEXT, check_options, unexpected, wanted_mac
from hil.drivers.redfish.bmc import RedfishBmc
from hil.drivers.redfish.client import HttpError, Overdue, RedfishClient, Resource
from hil.drivers.redfish.nics import bmc_macs, is_card, is_usb_link, shown_mac, under_managers
from hil.errors import BmcUnavailable, InputError, SwapperError
from hil.model import BmcAccess, Fidelity, FittedNic, Mac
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
        self._own_bmcs: dict[BmcAccess, RedfishBmc] = {}
        if self._path and under_managers(self._path):
            raise InputError(f"{self._path} is the BMC's own interface, which is never changed")

    def plan(self, job: SwapJob) -> Sequence[str]:
        wanted = wanted_mac("redfish", job)
        with self._client(job) as client:
            interface = self._changeable(client, job)
        return [f"set the MAC of {interface.path} to {wanted}, and read it back"]

    def apply(self, job: SwapJob) -> FittedNic:
        wanted = wanted_mac("redfish", job)
        with self._client(job) as client:
            self._set(client, job, wanted)
        return FittedNic(wanted)

    def observe(self, job: SwapJob) -> FittedNic | None:
        with self._client(job) as client:
            mac = shown_mac(self._find(client, job))
        return FittedNic(mac) if mac else None

    def revert(self, job: SwapJob) -> None:
        with self._client(job) as client:
            self._set(client, job, job.nic.mac)

    @contextlib.contextmanager
    def _client(self, job: SwapJob) -> Iterator[RedfishClient]:
        """Use the client of the job's BMC, so that both share one login and one `close`."""
        access = job.node.bmc
        if not access or access.protocol != "redfish":
            raise InputError(f"the redfish swapper needs the BMC of {job.node.name} to use redfish")
        if isinstance(job.bmc, RedfishBmc):
            yield job.bmc.client
            return
        with contextlib.closing(self._own_bmcs.setdefault(access, RedfishBmc(access))) as bmc:
            yield bmc.client

    def _set(self, client: RedfishClient, job: SwapJob, mac: Mac) -> None:
        if shown_mac(self._find(client, job)) == mac:
            return
        interface = self._changeable(client, job)
        change: dict[str, Any] = {"MACAddress": mac}
        try:
            client.patch(interface, {"Ethernet": change} if interface.at("Ethernet") else change)
        except HttpError as refusal:
            raise SwapperError(str(refusal)) from None

        def read_back() -> Mac | BmcUnavailable | None:
            try:
                return shown_mac(client.get(interface.path))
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
        found = [each for each in interfaces if shown_mac(each) in ours]
        # A VLAN, a bond or a partition shows the MAC of the card under it.
        found = [each for each in found if is_card(each)] or found
        found = [each for each in found if not each.at("VLAN", "VLANEnable")] or found
        if len(found) != 1:
            remedy = ". Name the right one in the swapper's option 'interface'" if found else ""
            shown = ", ".join(f"{shown_mac(each)} at {each.path}" for each in interfaces)
            raise SwapperError(
                f"exactly one NIC of {job.node.name} must have {' or '.join(sorted(ours))}, "
                f"but {client.name} shows {shown or 'no NIC'}{remedy}"
            )
        return found[0]

    def _changeable(self, client: RedfishClient, job: SwapJob) -> Resource:
        interface = self._find(client, job)
        mac = shown_mac(interface)
        if not mac:
            raise SwapperError(f"{client.name} shows no MAC at {interface.path}")
        if mac not in (job.nic.mac, job.nic.spare_mac):
            raise unexpected(job, mac)
        if is_usb_link(interface):
            raise SwapperError(
                f"{interface.path} ({mac}) is the host's USB link to its BMC, and no card: "
                "give the inventory the MAC of a card"
            )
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
