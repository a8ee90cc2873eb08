"""What a BMC says about its server, without the placeholders that identify nothing."""

import re
from collections.abc import Mapping

from hil._bmc_identity import is_blank, is_placeholder
from hil.model import BmcIdentity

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
    """The values are as the BMC gave them: of any type, padded, or filled in by the factory."""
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
