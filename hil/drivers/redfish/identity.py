"""Where the makers put a server's numbers in Redfish."""

from collections.abc import Iterator

from hil.bmc_identity import make_identity, mismatch
from hil.drivers.redfish.client import ROOT, SYSTEMS, RedfishClient, Resource
from hil.model import BmcAccess, BmcIdentity

# The board's serial, under the Oem of the system or of its chassis.
BOARD_SERIALS = (
    ("Hpe", "PCASerialNumber"),
    ("Lenovo", "SystemBoardSerialNumber"),
    ("Supermicro", "BoardSerialNumber"),
)
SHARED_CHASSIS_TYPES = ("Enclosure", "Rack", "RackGroup", "Pod", "Row", "Zone", "Shelf")
MOST_CHASSIS = 4
# sushy-tools names its service root so, whichever features it has switched on.
SUSHY_TOOLS = "RedvirtService"


def read_identity(client: RedfishClient, access: BmcAccess) -> BmcIdentity:
    system = client.system()
    firmware, virtual = {"bios": system.at("BiosVersion")}, None
    numbers = _service_tags(system) | _board_serials(system)
    with client.optional():
        for manager in managers(system)[:1]:
            firmware["bmc"] = client.get(manager).at("FirmwareVersion")
    with client.optional(worth_waiting_for=True):
        if client.get(ROOT).at("Id") == SUSHY_TOOLS:
            virtual = f"its service root is sushy-tools' {SUSHY_TOOLS}"
    if system.at("SystemType") == "Virtual":
        virtual = virtual or "its SystemType is Virtual"

    def identity() -> BmcIdentity:
        return make_identity(
            system.at("UUID"),
            system.at("SerialNumber"),
            firmware,
            other_serials=numbers,
            maker=system.at("Manufacturer"),
            model=system.at("Model"),
            virtual=virtual,
        )

    # A chassis that is busy for a moment must not make this look like another server.
    with client.optional(worth_waiting_for=bool(access.serial and mismatch(access, identity()))):
        for count, chassis in enumerate(own_chassis(client, system)):
            place = f"chassis {count + 1} SerialNumber" if count else "chassis SerialNumber"
            numbers = {place: chassis.at("SerialNumber")} | _board_serials(chassis) | numbers
    return identity()


def managers(system: Resource) -> list[str]:
    # Huawei's iBMC names the link Managers.
    return system.links("Links", "ManagedBy") or system.links("Links", "Managers")


def own_chassis(client: RedfishClient, system: Resource) -> Iterator[Resource]:
    """The chassis that hold this system and no other, so that their numbers identify it."""
    for path in system.links("Links", "Chassis")[:MOST_CHASSIS]:
        with client.optional(worth_waiting_for=True):
            chassis = client.get(path)
            # Every sushy-tools shows the same chassis, from DMTF's examples.
            if chassis.at("ChassisType") in SHARED_CHASSIS_TYPES or _made_by(chassis, "contoso"):
                continue
            if len(chassis.links("Links", "ComputerSystems") or client.member_paths(SYSTEMS)) == 1:
                yield chassis


def _service_tags(system: Resource) -> dict[str, object]:
    """Return Dell's service tag, which is its SKU. Other makers' SKU is shared by many servers."""
    if not (_made_by(system, "dell") or system.at("Oem", "Dell")):
        return {}
    sku, dell = system.at("SKU"), ("Oem", "Dell", "DellSystem")
    node = system.at(*dell, "NodeID")
    # A sled has a tag of its own, beside the one that it shares with its enclosure.
    if node and node != sku and sku == system.at(*dell, "ChassisServiceTag"):
        return {"NodeID": node}
    return {"SKU": sku}


def _board_serials(resource: Resource) -> dict[str, object]:
    return {key: found for maker, key in BOARD_SERIALS if (found := resource.at("Oem", maker, key))}


def _made_by(resource: Resource, maker: str) -> bool:
    return str(resource.at("Manufacturer")).lower().startswith(maker)
