"""What a BMC says about its server, and whether that is the server that the inventory names."""

import re
import uuid
from collections.abc import Mapping

from hil.model import BmcAccess, BmcIdentity

# What firmware says where it has nothing to say, in lower case and without punctuation.
_NO_VALUE = re.compile(
    r"|na|none|null|nil|empty|unknown|undefined|unspecified|unavailable|invalid|tbd|oem"
    r"|default(string)?|(to)?befill.*|fillbyoem"
    r"|not(applicable|available|defined|present|provided|set|settable|specified)"
    r"|system(manufacturer|productname)"
)
# A field's own label, as in "Chassis Serial Number", and one character or byte over and over.
_NO_SERIAL = re.compile(
    r"(?:type\d)?[a-z]{0,20}(?:serial(?:number|num|no)?|sernum\d*|servicetag)|(.)\1*|(..)\2{7,}"
)
# Board makers fill the field by counting: 0123456789, SYS-1234567890, 01234567890123456789AB.
_COUNTED = re.compile(r"(?:sys|mb|bsn|ssn)?0?(?P<digits>1234\d+)(?P<letters>[a-z]*)")
_FACTORY_UUIDS = (
    "03000200-0400-0500-0006-000700080009",  # AMI's
    "4c4c4544-0000-2010-8020-80c04f202020",  # Dell's, made from a blank service tag
    "00010203-0405-0607-0809-0a0b0c0d0e0f",
    "01234567-89ab-cdef-0123-456789abcdef",
    "07090201-0103-0301-0807-060504030201",
    "11111111-2222-3333-4444-555555555555",
    "12345678-1234-5678-90ab-cddeefaabbcc",
)


def mismatch(access: BmcAccess, identity: BmcIdentity) -> str | None:
    """Why this BMC is not the inventory's. None if it has each number that the inventory gives."""
    reported = {"uuid": identity.uuid, "serial": identity.serial, **identity.other_serials}
    known = {place: text for place, text in reported.items() if text and not is_placeholder(text)}
    said = ", ".join(f"{place}: {text}" for place, text in known.items()) or "nothing"
    given = {key: text for key, text in (("uuid", access.uuid), ("serial", access.serial)) if text}
    wanted = {key: text for key, text in given.items() if not is_placeholder(text)}
    if not wanted:
        lack = "the inventory gives its bmc no uuid or serial"
        if given:
            listed = " and ".join(f"{key} {text!r}" for key, text in given.items())
            lack = f"the inventory gives its bmc only a factory placeholder ({listed})"
        if not known:
            return (
                f"{lack}. This BMC reports nothing that tells its server from another; "
                "write a serial number into its FRU with the maker's tool, and add that"
            )
        return f"{lack}. This BMC reports {said}; if it is the right server, add that"
    for key, text in wanted.items():
        shown = [value for place, value in known.items() if (place == "uuid") == (key == "uuid")]
        if not any(_spellings(text) & _spellings(value) for value in shown):
            return f"its BMC reports {said}, but the inventory's {key} is {text}"
    return None


def is_placeholder(number: str) -> bool:
    """Whether many servers leave the factory with this serial number or UUID."""
    plain = _letters_and_digits(number)
    if is_blank(number) or _NO_SERIAL.fullmatch(plain):
        return True
    if counted := _COUNTED.fullmatch(plain):
        digits, letters = counted["digits"], counted["letters"]
        return ("1234567890" * len(digits)).startswith(digits) and "abcdefghij".startswith(letters)
    return any(_spellings(number) & _spellings(each) for each in _FACTORY_UUIDS)


def is_blank(text: str) -> bool:
    """Whether this text, such as "N/A", stands for no value at all."""
    return bool(_NO_VALUE.fullmatch(_letters_and_digits(text)))


def _letters_and_digits(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def _spellings(number: str) -> set[str]:
    """Return a number's spellings. A UUID has RFC 4122's, SMBIOS's and IPMI's byte orders."""
    try:
        parsed = uuid.UUID(number.strip())
    except ValueError:
        return {number.strip().lower()}
    orders = (parsed.bytes, parsed.bytes_le)
    return {each.hex() for order in orders for each in (order, order[::-1])}


# The names that hypervisors and emulators give as a server's maker or model.
_EMULATED = re.compile(
    r"\b(qemu|bochs|kubevirt|vmware|virtualbox|innotek|proxmox|contoso|emulator|simulator"
    r"|virtual (machine|server))\b|^(kvm|xen)$",
    re.IGNORECASE,
)


def make_identity(
    uuid: object,
    serial: object,
    firmware: Mapping[str, object],
    *,
    other_serials: Mapping[str, object] | None = None,
    maker: object = None,
    model: object = None,
    virtual: str | None = None,
) -> BmcIdentity:
    """Make an identity of a BMC's raw values, without padding or the factory's placeholders."""
    known_uuid, known_serial = _number(uuid), _number(serial)
    others: dict[str, str] = {}
    for place, given in (other_serials or {}).items():
        if (number := _number(given)) and number not in (known_serial, *others.values()):
            others[place] = number
    names = {"maker": _name(maker), "model": _name(model)}
    signs = (f"its {key} is {name}" for key, name in names.items() if _EMULATED.search(name or ""))
    return BmcIdentity(
        uuid=known_uuid.lower() if known_uuid else None,
        serial=known_serial,
        firmware={part: text for part, given in firmware.items() if (text := _name(given))},
        other_serials=others,
        maker=names["maker"],
        model=names["model"],
        virtual=virtual or next(signs, None),
    )


def _name(value: object) -> str | None:
    text = "".join(filter(str.isprintable, value)).strip() if isinstance(value, str) else ""
    return None if is_blank(text) else text


def _number(value: object) -> str | None:
    text = _name(value)
    return text if text and not is_placeholder(text) else None
