"""One server of the rack. It is a directory, which the daemon, the commands and tests all share."""

import contextlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import IO
from uuid import uuid4

from hil.clock import CLOCK
from hil.errors import InputError, SwapperError
from hil.files import try_lock, write_durably
from hil.model import Mac

BMC_ADDRESS = "127.0.0.1"
BMC_USER = "admin"
SPEC_FILE = "node.json"
SPEC_VERSION = 1
_BOARD_FILE = "board.uuid"
# The switches, by their names in Neutron's settings, and the harness's port on the real one's VLAN.
FAKE_SWITCH, REAL_SWITCH = "sw", "ovs"
VLAN_PROBE = "probe-vlan"
PHYSICAL_NETWORK = "physnet1"
# QEMU's device for each model of NIC. LACP takes only members of one known speed.
NIC_MODELS = {"virtio": "virtio-net-pci,speed=1000,duplex=full", "vmxnet3": "vmxnet3"}
# The NICs that a server is built with are in a row from the first slot. Each port takes a slot.
FIRST_PCI_SLOT = 2
FREE_PCI_SLOTS = range(16, 25)


@dataclass(frozen=True)
class RackNode:
    """One server, as it was built."""

    directory: Path
    number: int
    uuid: str
    machine: str  # qemu, netboot, namespace or libvirt
    bmc: str
    bmc_port: int
    macs: list[str]  # as built; `fitted` says what is in the server now
    spare_mac: str
    kernel: str = ""
    initrd: str = ""
    cmdline: str = ""
    host_key: str = ""
    accel: str = "tcg"
    power_on_delay: float = 0
    card_ports: int = 1  # so many of the first NICs are one card
    guest: str = "busybox"
    deployer: str = "ironic"
    switch: str = FAKE_SWITCH
    firmware: str = "disk"
    firmware_delay: float = 0
    lacp: bool = False  # the first two NICs are a real bond

    @classmethod
    def load(cls, directory: Path) -> "RackNode":
        try:
            spec = json.loads((directory / SPEC_FILE).read_text())
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{directory.parent} holds no server {directory.name!r}") from None
        if spec.pop("version") != SPEC_VERSION:
            raise InputError(f"{directory} was made by another release: start the lab again")
        return cls(directory, **spec)

    def save(self) -> None:
        for slot, mac in enumerate(self.macs):
            self._slot_file(slot).write_text(mac)
        spec = {"version": SPEC_VERSION} | {
            field.name: value
            for field in fields(self)
            if field.name != "directory" and (value := getattr(self, field.name)) != field.default
        }
        (self.directory / SPEC_FILE).write_text(json.dumps(spec, indent=2))

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def namespace(self) -> str:
        """The network namespace of a server that is no virtual machine."""
        return f"/run/netns/{self.name}"

    @property
    def board_uuid(self) -> str:
        """What the BMC reports. Ironic's node and Redfish's path keep `uuid` for good."""
        board = self.directory / _BOARD_FILE
        return board.read_text() if board.exists() else self.uuid

    @property
    def serial(self) -> str:
        return f"RACK{self.board_uuid[:8].upper()}"

    @property
    def password_file(self) -> Path:
        return self.directory / "bmc.password"

    @property
    def console_file(self) -> Path:
        return self.directory / "console.log"

    @property
    def spare_card(self) -> list[Mac]:
        return card_with(Mac(self.spare_mac), 0, self.card_ports)

    @property
    def cables(self) -> list[str]:
        """For each NIC, the interface that is its switch port."""
        return [f"rack{self.number}-{slot}" for slot in range(len(self.macs))]

    def link(self, slot: int) -> dict[str, str]:
        switch = {"switch_id": "02:00:00:00:00:01", "switch_info": self.switch}
        return {**switch, "port_id": self.cables[slot]}

    def fitted(self) -> list[Mac]:
        return [Mac(self._slot_file(slot).read_text()) for slot in range(len(self.macs))]

    def fit(self, slot: int, mac: Mac) -> None:
        """Change one NIC's address alone, as firmware can."""
        if slot not in range(len(self.macs)):
            raise InputError(f"{self.name} has no nic{slot}")
        self._check([mac])
        self._write(slot, [mac])

    def fit_card(self, macs: Sequence[Mac]) -> None:
        self.check_card(macs)
        self._write(0, macs)

    def fit_board(self) -> None:
        """Give the BMC another identity. It keeps its address and its login."""
        with self.power_lock():
            write_durably(self.directory / _BOARD_FILE, str(uuid4()).encode())

    def hardware(self, slot: int) -> tuple[str, int]:
        """The model and the PCI slot of the NIC that is fitted on that cable."""
        record = self._hardware_file(self.fitted()[slot])
        noted = json.loads(record.read_text()) if record.exists() else {}
        return noted.get("model") or "virtio", noted.get("pci_slot") or FIRST_PCI_SLOT + slot

    def describe_card(self, macs: Sequence[Mac], model: str | None, pci_slot: int | None) -> None:
        """Say what the card with these MACs is, and where it goes, whenever it is fitted."""
        if model is None and pci_slot is None:
            return
        if self.machine != "qemu":
            raise InputError(f"--model and --pci-slot need a QEMU server, and {self.name} is none")
        for port, mac in enumerate(macs):
            noted = {"model": model, "pci_slot": None if pci_slot is None else pci_slot + port}
            write_durably(self._hardware_file(mac), json.dumps(noted).encode())

    def kill_card(self) -> None:
        """Take the links of the fitted card away for good, also if it is fitted again later."""
        if self.machine == "libvirt":
            raise InputError(f"libvirt runs the NICs of {self.name}: use virsh domif-setlink")
        for mac in self.fitted()[: self.card_ports]:
            self.set_flag(f"dead-{mac}", True)

    def is_dead(self, mac: str) -> bool:
        return self.flag(f"dead-{mac}")

    def check_card(self, macs: Sequence[Mac]) -> None:
        if not len(set(macs)) == len(macs) == self.card_ports:
            raise InputError(
                f"the card of {self.name} has {self.card_ports} port(s), each with its own MAC"
            )
        self._check(macs)

    def _check(self, macs: Sequence[Mac]) -> None:
        if self.machine == "libvirt":
            raise InputError(f"libvirt defines the NICs of {self.name}: change them with virsh")
        for mac in macs:
            if not mac.assignable:
                raise InputError(f"{mac} cannot be a NIC's address: it is multicast or all zeros")

    def _write(self, first: int, macs: Sequence[Mac]) -> None:
        with self.power_lock():
            for slot, mac in enumerate(macs, first):
                write_durably(self._slot_file(slot), mac.encode())

    def power_lock(self, timeout: float = 0) -> IO[str]:
        """Take the lock that a server holds while it is on, and a technician while it is open."""
        lock = (self.directory / "power.lock").open("a+")
        if not CLOCK.settle(lambda: try_lock(lock), bool, timeout, 0.01):
            lock.close()
            raise SwapperError(f"{self.name} is powered on: switch it off first")
        return lock

    def flag(self, name: str) -> bool:
        """Whether a flag is raised: bmc-away, bmc-ignores-writes, locator or dead-MAC."""
        return (self.directory / name).exists()

    def set_flag(self, name: str, raised: bool) -> None:
        if raised:
            (self.directory / name).touch()
        else:
            (self.directory / name).unlink(missing_ok=True)

    def log(self, command: str) -> None:
        with (self.directory / "bmc.log").open("a") as log:
            log.write(f"{time.time():.3f} {command}\n")

    def commands(self, prefix: str = "") -> list[str]:
        """What the BMC was sent, oldest first. Commands that only look begin with "read"."""
        lines: list[str] = []
        with contextlib.suppress(FileNotFoundError):
            lines = (self.directory / "bmc.log").read_text().splitlines()
        return [command for line in lines if (command := line.partition(" ")[2]).startswith(prefix)]

    def _hardware_file(self, mac: Mac) -> Path:
        return self.directory / f"hardware-{mac}.json"

    def _slot_file(self, slot: int) -> Path:
        return self.directory / f"nic{slot}.mac"


def card_with(mac: Mac, slot: int, ports: int) -> list[Mac]:
    """The card that has `mac` in `slot`. As from a factory, its addresses are consecutive."""
    maker, number = mac[:9], int(mac[9:].replace(":", ""), 16) - slot
    numbers = ((number + port) % 2**24 for port in range(ports))
    return [Mac(maker + each.to_bytes(3, "big").hex(":")) for each in numbers]


def load_nodes(rack: Path) -> list[RackNode]:
    """The servers in a rack's directory, in their order."""
    nodes = [RackNode.load(spec.parent) for spec in rack.glob(f"*/{SPEC_FILE}")]
    return sorted(nodes, key=lambda node: node.number)
