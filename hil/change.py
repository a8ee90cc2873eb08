"""What a run changes: each NIC of one card, with its Ironic port and its VIF."""

from dataclasses import dataclass, field

from hil.model import Mac
from hil.record import CheckResult
from hil.snapshot import (
    BINDING,
    BOOKKEEPING,
    PAIRS,
    IronicPort,
    Port,
    addresses_of,
    mac_of,
    pairs_of,
    renumbering,
    subports_of,
)

# These follow from the MAC and the binding, or have a rule of their own below.
_NOT_COPIED = {"mac_address", "trunk_details", "status", "dns_assignment", "fixed_ips", PAIRS}
_NOT_COPIED |= {*BINDING, *BOOKKEEPING}


@dataclass
class Vif:
    """A Neutron port through the run."""

    port: Port  # as it was found, with the changes that others have made since
    seen: Port | None = None  # as last read; None from a write of ours until the next read
    written: list[Mac] = field(default_factory=list)  # the MACs that we may have given it
    rebinding: bool = False  # whether it may be unbound by our own doing
    dhcp: bool = True  # whether one of its subnets has DHCPv4
    # How the guest got each address that it had. None if the guest was not seen beforehand.
    in_use: dict[str, str] | None = None
    answering: list[str] = field(default_factory=list)  # the addresses that answered ping
    on_wire: bool = False  # whether the capture host is known to be on its network
    dhcp_server: str | None = None  # who offered a probe the port's address before the swap
    dhcp_delay: float = 0  # how long that offer took

    @property
    def id(self) -> str:
        return str(self.port["id"])

    @property
    def own_macs(self) -> set[Mac]:
        return {mac_of(self.port), *self.written}

    @property
    def present_addresses(self) -> list[str]:
        """What the port had when it was last read, whoever has changed that."""
        return addresses_of(self.seen or self.port)

    def notice(self, now: Port) -> list[str]:
        """Take in what others changed since the last read, and name those attributes.

        What differs across a write of ours is not theirs: the checks hold it against the cloud.
        """
        seen, self.seen = self.seen, now
        picture = {**self.port, **self._pairs_noticed(seen, now)}
        if seen is not None:
            for key in (seen.keys() | now.keys()) - _NOT_COPIED:
                if differs(seen.get(key), now.get(key)):
                    picture[key] = now.get(key)
            if seen.get("dns_name") != now.get("dns_name"):
                picture["dns_assignment"] = now.get("dns_assignment")
            if subports_of(seen).keys() != subports_of(now).keys():
                picture["trunk_details"] = now.get("trunk_details")
            picture["fixed_ips"] = self._addresses_noticed(seen, now)
        changed = [key for key in picture if differs(picture[key], self.port.get(key))]
        self.port = picture
        return sorted(changed)

    def pairs_for(self, now: Port, mac: Mac) -> set[tuple[str, Mac]]:
        """The port's present pairs, with those that took their MAC from it moved to `mac`."""
        found, pairs = mac_of(self.port), pairs_of(self.port)
        followers = {ip for ip, own in pairs if own == found}
        explicit = {(ip, own) for ip, own in pairs if own != found}
        present = pairs_of(now)
        following = {(ip, own) for ip, own in present if ip in followers and own in self.own_macs}
        return (present - (following - explicit)) | {(ip, mac) for ip, _ in following}

    def _addresses_noticed(self, seen: Port, now: Port) -> list[dict[str, str]]:
        added = [entry for entry in now["fixed_ips"] if entry not in seen["fixed_ips"]]
        gone = [entry for entry in seen["fixed_ips"] if entry not in now["fixed_ips"]]
        successors = {one["subnet_id"]: one["ip_address"] for one in added}
        replaced = [
            one for one in gone if one["subnet_id"] in successors and ":" not in one["ip_address"]
        ]
        for entry in replaced:
            if self.in_use and self.in_use.get(entry["ip_address"]) == "dhcp":
                self.in_use[successors[entry["subnet_id"]]] = self.in_use.pop(entry["ip_address"])
        if not self.written:
            return list(now["fixed_ips"])
        # Any other address that goes once the MAC has changed may be the cloud's late doing.
        return [entry for entry in self.port["fixed_ips"] if entry not in replaced] + added

    def _pairs_noticed(self, seen: Port | None, now: Port) -> Port:
        found, pairs = mac_of(self.port), pairs_of(self.port)
        if seen is None:
            # No update of a MAC makes up a pair with a MAC that the port never had.
            gone, new = set(), {pair for pair in pairs_of(now) if pair[1] not in self.own_macs}
        else:
            gone, new = pairs_of(seen) - pairs_of(now), pairs_of(now) - pairs_of(seen)
        for ip, mac in gone:
            pairs.discard((ip, mac) if (ip, mac) in pairs else (ip, found))
        pairs |= {(ip, found if mac == mac_of(now) else mac) for ip, mac in new}
        if pairs == pairs_of(self.port):
            return {}
        return {PAIRS: [{"ip_address": ip, "mac_address": mac} for ip, mac in sorted(pairs)]}


@dataclass
class NicChange:
    """One NIC through the run: its old and its new MAC, and its ports in the cloud."""

    name: str
    old: Mac
    spare: Mac | None = None  # the new MAC, where it is known beforehand
    ironic_port: IronicPort | None = None  # as it was found; None if Ironic has none for this NIC
    vif: Vif | None = None  # of the members of a port group, only one has the group's
    stated: Mac | None = None  # what the swapper, the technician or the adopter said last
    new: Mac | None = None  # what the run takes to be fitted, unless that is the old MAC
    link: dict[str, str] = field(default_factory=dict)  # set if that is on another switch port
    link_moved: bool = False  # whether Ironic may have been given another switch port
    moving_vif: bool = False  # whether the VIF may be detached by our own doing
    written: list[Mac] = field(default_factory=list)  # the MACs that we may have given Ironic
    subports: dict[str, Vif] = field(default_factory=dict)  # those that had the VIF's MAC
    # How the guest had it beforehand. `interface` is None if the guest was not seen to have it.
    interface: str | None = None
    place: str | None = None
    had_carrier: bool = False
    master: str | None = None
    # The results that only the update itself can show, by check. A resumed run keeps them.
    judged: dict[str, CheckResult] = field(default_factory=dict)

    @property
    def fitted(self) -> Mac:
        return self.new or self.old

    def fit(self, mac: Mac) -> None:
        """Take this MAC to be the one in the server."""
        self.new = None if mac == self.old else mac
        self.link = self.link if self.new else {}

    @property
    def bonded(self) -> bool:
        return bool(self.ironic_port and self.ironic_port.group)

    @property
    def leads(self) -> bool:
        """Whether the VIF takes this NIC's MAC. A bond that has another member's keeps it."""
        return self.vif is not None and mac_of(self.vif.port) in (self.old, self.spare)

    def port_mac_for(self, mac: Mac) -> Mac:
        """The MAC that Neutron should have when the NIC has `mac`."""
        return mac_of(self.vif.port) if self.vif and not self.leads else mac

    @property
    def port_mac(self) -> Mac:
        return self.port_mac_for(self.fitted)

    @property
    def addresses(self) -> dict[str, str]:
        """For each address that the VIF had, the one that it should have now."""
        return renumbering(self.vif.port, self.port_mac) if self.vif else {}


def differs(one: object, other: object) -> bool:
    """Compare two of Neutron's values, whose lists come in no fixed order."""
    if isinstance(one, list) and isinstance(other, list):
        return sorted(one, key=repr) != sorted(other, key=repr)
    return one != other
