"""Which field a spreadsheet's heading names."""

import re
import unicodedata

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


def squash(heading: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", heading).casefold()))


def field_of(heading: str) -> str | None:
    if len(heading) > 60:
        return None
    text = squash(heading)
    return next((name for name, form in _HEADINGS.items() if re.fullmatch(form, text)), None)
