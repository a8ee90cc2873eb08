"""Which field a spreadsheet's heading names."""

import re
import unicodedata
from collections.abc import Iterable

_BMC = "(bmc|ipmi|i?drac|ilo|irmc|xcc|imm|cimc|redfish|oob|pm)"
_SERVER = "(node|server|host|machine|device|system)"
_MAC = "(mac|hw|hardware|ethernet)(address(es)?|addr|adresse)|macs?|adressemac"
_WHICH = r"(current|old|pxe|boot|host|server|primary|provisioning|nic|eth|eno|lan|port|\d)*"

# A bare "IP address", "management IP" or "UUID" may be the server's, so none of them is here.
# Nor is "BMC MAC", which is no address of the server's.
_HEADINGS = {
    "name": f"{_SERVER}?name|{_SERVER}",
    "mac": f"{_WHICH}({_MAC}){_WHICH}",
    "spare_mac": f"(spare|new|replacement)(nic)?({_MAC})|({_MAC})(spare|new|replacement)",
    "nic_name": "(network)?interface(name)?|ifname|nic(name)?",
    "slot": "(nic|pcie?|card)slot",
    "rack": "rack(name|id|number|no)?|cabinet",
    "unit": "(rack)?(unit|u|position)|ru",
    "ironic_node": "ironic(node)?(name|uuid|id)?",
    "bmc_protocol": f"{_BMC}?(protocol|driver)|({_BMC}|power)type",
    "bmc_address": f"{_BMC}(ip(v4)?)?(address|addr|adresse|host(name)?|url)?",
    "bmc_port": f"{_BMC}port",
    "bmc_username": f"{_BMC}?(user(name)?|login)",
    "bmc_password": f"{_BMC}?(pass(word|wd|wort)?|pwd?)",
    "bmc_serial": "(system|server)?serial(number|no)?|sn|servicetag|bmcserial",
    "bmc_uuid": "(bmc|system|smbios)uuid",
    "bmc_system": "(redfish|pm|bmc)system(id)?",
    "switch_info": "switch(name|info)?",
    "switch_id": "switch(id|mac)",
    "port_id": "switchport|portid",
}
FIELDS = tuple(_HEADINGS)
# Under a bare "Driver" or "Protocol", only these show that it is the BMC's and not the NIC's.
_POWER_DRIVER = re.compile(
    r"(?i)ipmi|redfish|drac|ilo|irmc|xclarity|xcc|cimc|bmc|snmp|fake|manual|staging|ssh|libvirt"
)
_BMC_INTERFACE = re.compile(rf"{_BMC}\d*(mgmt|management|nic|port|lan)?\d*")


def squash(heading: str) -> str:
    """Reduce a heading to its letters and digits, in lower case."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", heading).casefold()))


def holds_other_drivers(heading: str, cells: Iterable[str]) -> bool:
    """Whether a column that may name the BMC's driver names something else, such as mlx5_core."""
    values = [cell for cell in cells if cell]
    bare = squash(heading) in ("driver", "protocol")
    return bare and bool(values) and not any(map(_POWER_DRIVER.search, values))


def is_bmc_interface(name: str) -> bool:
    """Whether an interface of this name, such as iDRAC, is the BMC's own."""
    return bool(_BMC_INTERFACE.fullmatch(squash(name)))


def field_of(heading: str) -> str | None:
    if len(heading) > 60:
        return None
    text = squash(heading)
    return next((name for name, form in _HEADINGS.items() if re.fullmatch(form, text)), None)
