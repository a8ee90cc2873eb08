"""What a rack is made of, and what its parts report."""

import enum
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hil.errors import InputError
from hil.secret import Secret

TECHNICIAN = "technician"
# Locally administered. It begins the MACs that stand in the cloud where no card does.
PLACEHOLDER_PREFIX = "02:6d:75"


class Mac(str):
    """A 48-bit address. Made from any usual spelling, it is the text `aa:bb:cc:dd:ee:ff`."""

    __slots__ = ()

    def __new__(cls, text: str) -> "Mac":
        if not isinstance(text, str):
            raise InputError(f"{text!r} is not a MAC address: write it as quoted text")
        # The usual spelling needs no parser, which is slow to import.
        if re.fullmatch("([0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}", text):
            return super().__new__(cls, text.lower())
        import netaddr

        spelling = ":".join(text.split())
        # netaddr fills short groups with zeros, and a dropped digit must not make another address.
        groups = re.split("[:.-]", spelling)
        truncated = len(groups) != 6 and len("".join(groups)) != 12
        if truncated or not netaddr.valid_mac(spelling):
            raise InputError(f"{text!r} is not a MAC address: expected six hexadecimal octets")
        return super().__new__(cls, str(netaddr.EUI(spelling, dialect=netaddr.mac_unix_expanded)))

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())

    @classmethod
    def random(cls, prefix: str = "02") -> "Mac":
        """A fresh address; by default a locally administered one."""
        octets = prefix.split(":")
        return cls(":".join([*octets, secrets.token_bytes(6 - len(octets)).hex(":")]))

    @property
    def assignable(self) -> bool:
        """Whether a NIC can have it: neither multicast nor all zeros."""
        return not int(self[:2], 16) & 1 and self != "00:00:00:00:00:00"

    @property
    def placeholder(self) -> "Mac":
        """What a server has in place of this MAC, once its card has gone into another."""
        return Mac(PLACEHOLDER_PREFIX + self[len(PLACEHOLDER_PREFIX) :])

    @property
    def is_placeholder(self) -> bool:
        return self.startswith(PLACEHOLDER_PREFIX)


class Fidelity(str, enum.Enum):
    """How close a swap is to replacing a card by hand, closest first."""

    PHYSICAL = "physical"
    OTHER_NIC = "other-real-nic"
    FIRMWARE = "firmware"
    VIRTUAL = "virtual"


class Power(str, enum.Enum):
    ON = "on"
    OFF = "off"


class Doubt(str, enum.Enum):
    """What makes the guard refuse a server, unless the user accepts it."""

    DEPLOYED = "deployed"  # it is in use, and has no instance for the inventory to name
    UNSEEN = "unseen"  # nothing could show afterwards that it works, or which card it has
    NETBOOT = "netboot"
    METAL3 = "metal3"
    UNLOCKED = "unlocked"  # its instance cannot be locked
    DEAD_AGENT = "dead-agent"  # its port may not be bound again
    MAC_IN_USE = "mac-in-use"  # the cloud has the adopted MAC on another port


@dataclass(frozen=True)
class BmcAccess:
    protocol: str  # "ipmi" or "redfish"
    address: str  # a host for IPMI; a host or a URL for Redfish
    username: str
    password: Secret
    port: int | None = None
    uuid: str | None = None  # the identity that the BMC must report: a UUID, a serial or both
    serial: str | None = None
    former_serial: str | None = None  # that of the mainboard which this one replaced
    shares_nic: str | None = None  # the name of the NIC that carries the BMC's own traffic
    cipher_suite: int | None = None  # IPMI
    system: str | None = None  # Redfish: the system's path, where there are several
    ca_file: Path | None = None  # Redfish
    fingerprint: str | None = None  # Redfish: SHA-256 of the certificate, in place of a CA


@dataclass(frozen=True)
class BmcIdentity:
    uuid: str | None = None
    serial: str | None = None
    firmware: Mapping[str, str] = field(default_factory=dict)  # component -> version
    # Other numbers that may be the one printed on the server: {where the BMC has it: the number}.
    other_serials: Mapping[str, str] = field(default_factory=dict)
    maker: str | None = None
    model: str | None = None
    virtual: str | None = None  # what shows that the BMC is an emulator, if anything does


@dataclass(frozen=True)
class SshAccess:
    username: str
    address: str | None = None  # for a server, None means its Neutron port's address
    port: int = 22
    key_file: Path | None = None
    passphrase: Secret | None = None
    password: Secret | None = None
    host_key: str | None = None  # "TYPE BASE64"; a jump or capture host must have one
    jump: "SshAccess | None" = None


@dataclass(frozen=True)
class WireAccess:
    """A host on the server's network, from which the harness captures and pings."""

    interface: str
    ssh: SshAccess | None = None  # None means this machine
    python: tuple[str, ...] = ()  # how to start a Python that has scapy there, say sudo python3
    forge_macs: bool = False  # whether a DHCP probe may be sent from a MAC of the server's


@dataclass(frozen=True)
class Nic:
    name: str
    mac: Mac
    spare_mac: Mac | None = None  # the replacement's address, where it is known beforehand
    slot: str | None = None  # NICs with the same slot are the ports of one card
    link: Mapping[str, str] = field(default_factory=dict)  # Ironic's local_link_connection


@dataclass(frozen=True)
class SwapperChoice:
    driver: str
    options: Mapping[str, Any] = field(default_factory=dict)  # the driver validates them

    @property
    def by_hand(self) -> bool:
        """Whether a person changes the card, whom the swap itself asks."""
        return self.driver == TECHNICIAN


@dataclass(frozen=True)
class Node:
    name: str
    nics: tuple[Nic, ...]  # the first is swapped, unless another is named
    allow_swap: bool = False
    ironic_node: str | None = None  # name or UUID; None means the same name
    instance: str | None = None  # the one instance that may be interrupted
    rack: str | None = None
    unit: str | None = None
    bmc: BmcAccess | None = None
    power: str = "bmc"  # or "ironic", for a node without a `bmc`
    ssh: SshAccess | None = None
    wire: WireAccess | None = None
    swapper: SwapperChoice = SwapperChoice(TECHNICIAN)
    hook: tuple[str, ...] = ()  # the command that tells other systems of a change
    accept: tuple[Doubt, ...] = ()


@dataclass(frozen=True)
class Inventory:
    nodes: tuple[Node, ...]
    lock_url: str | None = None  # a tooz URL without a password; None means lock files
    lock_password: Secret | None = None


@dataclass(frozen=True)
class FittedNic:
    """The NIC that carries the server's traffic, as a swapper knows it."""

    mac: Mac
    link: Mapping[str, str] = field(default_factory=dict)  # set if it is on another switch port


@dataclass(frozen=True)
class CommandResult:
    status: int
    stdout: str
    stderr: str


class WireKind(str, enum.Enum):
    """A kind of packet. Each equals its text, and prints as it."""

    ARP_REQUEST = "arp-request"
    ARP_REPLY = "arp-reply"
    DHCP_DISCOVER = "dhcp-discover"
    DHCP_OFFER = "dhcp-offer"
    DHCP_REQUEST = "dhcp-request"
    DHCP_DECLINE = "dhcp-decline"
    DHCP_ACK = "dhcp-ack"
    DHCP_NAK = "dhcp-nak"
    DHCP_RELEASE = "dhcp-release"
    DHCP_INFORM = "dhcp-inform"
    DHCP6_SOLICIT = "dhcp6-solicit"
    DHCP6_ADVERTISE = "dhcp6-advertise"
    DHCP6_REQUEST = "dhcp6-request"
    DHCP6_CONFIRM = "dhcp6-confirm"
    DHCP6_RENEW = "dhcp6-renew"
    DHCP6_REBIND = "dhcp6-rebind"
    DHCP6_REPLY = "dhcp6-reply"
    DHCP6_RELEASE = "dhcp6-release"
    DHCP6_DECLINE = "dhcp6-decline"
    DHCP6_RECONFIGURE = "dhcp6-reconfigure"
    DHCP6_INFORM = "dhcp6-inform"
    ND_ROUTER_SOLICIT = "nd-router-solicit"
    ND_ROUTER_ADVERT = "nd-router-advert"
    ND_SOLICIT = "nd-solicit"
    ND_ADVERT = "nd-advert"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class WireEvent:
    """One DHCP, ARP or neighbour discovery packet."""

    time: float  # seconds since the epoch, on this machine's clock
    kind: WireKind
    mac: Mac  # DHCP: the client's hardware address. Otherwise the sender's
    address: str | None = None  # DHCP: offered, leased or asked for. Otherwise the sender's
    target: str | None = None  # ARP and ND: the address asked about
    transaction: int | None = None
    client_id: str | None = None
    probe: bool = False  # the capture host sent it, or it answers one of our DHCP probes
    server: str | None = None  # DHCP: the server's identifier
    firmware: bool = False  # DHCP: a card's firmware asks, to boot from the network
