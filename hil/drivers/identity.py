"""What a BMC says about its server, without the placeholders that identify nothing."""

from collections.abc import Mapping

from hil.model import BmcIdentity

# Boards leave the factory with these. Matching one would prove nothing about which server it is.
PLACEHOLDERS = {
    "00000000-0000-0000-0000-000000000000",
    "ffffffff-ffff-ffff-ffff-ffffffffffff",
    "03000200-0400-0500-0006-000700080009",
    "0123456789",
    "default string",
    "not specified",
    "to be filled by o.e.m.",
}


def make_identity(uuid: object, serial: object, firmware: Mapping[str, object]) -> BmcIdentity:
    known_uuid = _meaningful(uuid)
    return BmcIdentity(
        uuid=known_uuid.lower() if known_uuid else None,
        serial=_meaningful(serial),
        firmware={part: text for part, given in firmware.items() if (text := _meaningful(given))},
    )


def _meaningful(value: object) -> str | None:
    text = value.strip(" \0") if isinstance(value, str) else ""
    return text if text and text.lower() not in PLACEHOLDERS else None
