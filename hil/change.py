"""What a run changes: each NIC of one card, with its Ironic port and its VIF."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hil.model import Mac
from hil.record import CheckResult, check_from_json
from hil.snapshot import (
    BINDING,
    BOOKKEEPING,
    PAIRS,
    IronicNic,
    Port,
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

    @property
    def id(self) -> str:
        return str(self.port["id"])

    @property
    def own_macs(self) -> set[Mac]:
        return {mac_of(self.port), *self.written}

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
            added = [entry for entry in now["fixed_ips"] if entry not in seen["fixed_ips"]]
            # An address that goes once the MAC has changed may be the cloud's late doing.
            kept = self.port["fixed_ips"] + added if self.written else now["fixed_ips"]
            picture["fixed_ips"] = kept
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

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Vif":
        return cls(**{**data, "written": [Mac(mac) for mac in data["written"]]})


@dataclass
class NicChange:
    """The one home of a NIC's MACs."""

    name: str
    old: Mac
    spare: Mac | None = None  # the new MAC, where it is known beforehand
    nic: IronicNic | None = None  # as it was found; None if Ironic has no port for this NIC
    vif: Vif | None = None  # of the members of a port group, only one has the group's
    new: Mac | None = None  # None until the swapper reports, and again once it has reverted
    link: dict[str, str] = field(default_factory=dict)  # set if that is on another switch port
    link_moved: bool = False  # whether Ironic may have been given another switch port
    moving_vif: bool = False  # whether the VIF may be detached by our own doing
    written: list[Mac] = field(default_factory=list)  # the MACs that we may have given Ironic
    subports: dict[str, Vif] = field(default_factory=dict)  # those that had the VIF's MAC
    interface: str | None = None  # its name in the guest beforehand
    # The results that only the update itself can show, by check. A resumed run keeps them.
    judged: dict[str, CheckResult] = field(default_factory=dict)

    @property
    def fitted(self) -> Mac:
        return self.new or self.old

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

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "NicChange":
        typed = {
            **{key: data[key] and Mac(data[key]) for key in ("old", "spare", "new")},
            "nic": data["nic"] and IronicNic(**data["nic"]),
            "vif": data["vif"] and Vif.from_json(data["vif"]),
            "written": [Mac(mac) for mac in data["written"]],
            "subports": {key: Vif.from_json(vif) for key, vif in data["subports"].items()},
            "judged": {name: check_from_json(one) for name, one in data["judged"].items()},
        }
        return cls(**{**data, **typed})


def differs(one: object, other: object) -> bool:
    # Neutron returns its lists in no fixed order.
    if isinstance(one, list) and isinstance(other, list):
        return sorted(one, key=repr) != sorted(other, key=repr)
    return one != other
