"""Reading one of the guest's files, byte for byte."""

from dataclasses import dataclass, field

from hil.guest.script import GuestError, run_script
from hil.protocols import Shell

LARGEST = 128 << 10
# od is in every BusyBox, and base64 is not.
HEX_OF = """
hex_of() { od -An -v -tx1 "$@" | tr -d ' \\n'; }
"""
_READ = f"""
path=$1
[ -e "$path" ] && path=$(readlink -f "$path")
printf '%s\\n' "$path"
folder=${{path%/*}}
while [ -n "$folder" ] && [ ! -e "$folder" ]; do folder=${{folder%/*}}; done
[ -w "$folder/" ] && {{ [ -w "$path" ] || [ ! -e "$path" ]; }} && echo writable || echo fixed
[ -e "$path" ] || {{ echo absent; exit 0; }}
[ -r "$path" ] && command -v od >/dev/null || {{ echo "no access, or no od" >&2; exit 1; }}
hex_of -N {LARGEST + 1} "$path"
echo
"""


@dataclass(frozen=True)
class GuestFile:
    path: str  # with links followed
    writable: bool
    text: str | None = field(repr=False)  # None if there is no such file. It may hold secrets


def read_file(shell: Shell, path: str) -> GuestFile:
    said = run_script(shell, f"read {path}", HEX_OF + _READ, path, root=True, secret_output=True)
    try:
        real, access, digits = said.split("\n")[:3]
        content = None if digits == "absent" else bytes.fromhex(digits)
    except ValueError:
        raise GuestError(f"the guest's answer for {path} was damaged") from None
    if content and len(content) > LARGEST:
        raise GuestError(f"the guest's {path} is larger than {LARGEST >> 10} KiB")
    text = None if content is None else content.decode(errors="surrogateescape")
    return GuestFile(real, access == "writable", text)


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
