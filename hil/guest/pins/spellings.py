"""How configuration files spell a MAC."""

import re

from hil.model import Mac

_COMMENT = re.compile(r"^[ \t]*;.*|(?:^|(?<=\s))#.*", re.MULTILINE)
_CLIENT_ID = re.compile(r"(client[-_]?id\w*|duid\w*)\W+(\w\w?:)*$", re.IGNORECASE)


def pattern(mac: Mac) -> str:
    """Any spelling. It means the same to `grep -E` and to Python, if both ignore case."""
    octets = mac.split(":")
    return "|".join(
        (
            "[-:._ ]?".join(octets),  # also 0200.5e10.0001 and enx02005e100001
            "[-:]".join(re.sub("^0", "0?", octet) for octet in octets),  # 2:0:5e:10:0:1
            ";".join(str(int(octet, 16)) for octet in octets),  # NetworkManager's list of bytes
        )
    )


def spells(text: str, mac: Mac) -> bool:
    return bool(re.fullmatch(f"(?:{pattern(mac)});?", text, re.IGNORECASE))


def without_comments(text: str) -> str:
    """Comments become spaces, so that every position stays."""
    return _COMMENT.sub(lambda comment: " " * len(comment[0]), text)


def mentions(text: str, mac: Mac) -> list[re.Match[str]]:
    """A longer run of digits, such as a DUID or a UUID, is no reference to the card."""
    before, after = r"(?<![0-9a-f])(?<!\b\w\w:[0-9a-f]{2}:)", r"(?![0-9a-f]|:[0-9a-f]{2}\b)"
    return list(re.finditer(f"{before}(?:{pattern(mac)}){after}", without_comments(text), re.I))


def is_client_id(mention: re.Match[str]) -> bool:
    """A DHCP client may go on calling itself by the old MAC: servers reserve by the frame's."""
    line = mention.string[: mention.start()].rpartition("\n")[2]
    return bool(_CLIENT_ID.search(line[-100:]))
