"""How configuration files spell a MAC."""

import re

from hil.model import Mac

_COMMENT = re.compile(r"^[ \t]*;.*|(?:^|(?<=\s))#.*", re.MULTILINE)
# What stands before a MAC that does no harm. A DHCP client may go on calling itself by the old
# MAC, for servers reserve by the frame's. no-auto-default only stops a default profile from being
# made. The rest are labels.
_HARMLESS = re.compile(
    r"(?i:client[-_]?id\w*|duid\w*)\W+(\w\w?:)*$|^\s*(no-auto-default|id|Description)\s*="
)


def pattern(mac: Mac) -> str:
    """A pattern for any spelling. It means the same to `grep -iE` and to Python's re.I."""
    octets = mac.split(":")
    return "|".join(
        (
            "[-:._ ]?".join(octets),  # also 0200.5e10.0001 and enx02005e100001
            "[-:]".join(re.sub("^0", "0?", octet) for octet in octets),  # 2:0:5e:10:0:1
            ";".join(str(int(octet, 16)) for octet in octets),  # NetworkManager's list of bytes
        )
    )


def spells(text: str, mac: Mac) -> bool:
    """Whether the whole text is the MAC, in any spelling."""
    return bool(re.fullmatch(f"(?:{pattern(mac)});?", text, re.IGNORECASE))


def without_comments(text: str) -> str:
    """The text with spaces in place of its comments, so that every position stays."""
    return _COMMENT.sub(lambda comment: " " * len(comment[0]), text)


def mentions(text: str, mac: Mac) -> list[re.Match[str]]:
    """Where the text names the MAC, outside comments and longer ids such as a DUID or a UUID."""
    before = r"(?<![0-9a-f])(?<!\b\w\w:[0-9a-f]{2}:)(?<!-[0-9a-f]{4}-[0-9a-f]{4}-)"
    after = r"(?![0-9a-f]|:[0-9a-f]{2}\b)"
    return list(re.finditer(f"{before}(?:{pattern(mac)}){after}", without_comments(text), re.I))


def is_harmless(mention: re.Match[str]) -> bool:
    """Whether the MAC stands in a setting that works with any card."""
    line = mention.string[: mention.start()].rpartition("\n")[2]
    return bool(_HARMLESS.search(line[-300:]))


def interface_name(mention: re.Match[str]) -> str | None:
    """The name, if the MAC is part of one that udev makes from it, such as enx02005e100001."""
    start = max(mention.start() - len("enx"), 0)
    name = mention.string[start : mention.end()]
    return name if re.fullmatch("enx[0-9a-f]{12}", name) else None
