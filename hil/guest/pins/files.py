"""Read one of the guest's files, byte for byte."""

from dataclasses import dataclass, field

from hil.guest.script import GuestError, run_script
from hil.protocols import Shell

LARGEST = 128 << 10
# od is in every BusyBox, and base64 is not.
HEX_OF = """
hex_of() { od -An -v -tx1 "$@" | tr -d ' \\n'; }
"""
# The numbers are those of tmpfs, ramfs and overlayfs. An overlay lasts if its upper folder does.
_IN_MEMORY = """
in_memory() {
    case $(stat -f -c %t "$1" 2>/dev/null) in
        1021994|858458f6) return 0 ;;
        794c7630) [ -z "$2" ] || return 0 ;;
        *) return 1 ;;
    esac
    upper=
    while read -r _ at type options _; do
        case $type:$1 in overlay:"${at%/}"/*) upper=${options##*upperdir=} ;; esac
    done </proc/mounts
    [ -n "$upper" ] || return 1
    upper=${upper%%,*}
    [ -d "$upper" ] || upper=${upper#/sysroot}
    [ ! -d "$upper" ] || in_memory "$upper" below
}
"""
_READ = f"""
{HEX_OF}
{_IN_MEMORY}
path=$1
[ -e "$path" ] && path=$(readlink -f "$path")
printf '%s\\n' "$path"
folder=${{path%/*}}
while [ -n "$folder" ] && [ ! -e "$folder" ]; do folder=${{folder%/*}}; done
if [ ! -w "$folder/" ] || {{ [ -e "$path" ] && [ ! -w "$path" ]; }}; then echo fixed
elif in_memory "$folder/"; then echo volatile
else echo writable
fi
[ -e "$path" ] || {{ echo absent; exit 0; }}
[ -r "$path" ] && command -v od >/dev/null || {{ echo "no access, or no od" >&2; exit 1; }}
hex_of -N {LARGEST + 1} "$path"
echo
"""
_OBSTACLES = {
    "fixed": "cannot be written: that takes root or sudo without a password, and a writable disk",
    "volatile": "is not known to lie on a disk, so the next boot would undo the edit: change "
    "whatever the guest makes it from",
}


@dataclass(frozen=True)
class GuestFile:
    path: str  # with links followed
    obstacle: str | None  # why it cannot be edited for good, in words that follow its path
    text: str | None = field(repr=False)  # None if there is no such file. It may hold secrets


def read_file(shell: Shell, path: str) -> GuestFile:
    """Read a file as root if that is allowed, and learn whether it can be edited."""
    said = run_script(shell, f"read {path}", _READ, path, root=True, secret_output=True)
    try:
        real, access, digits = said.split("\n")[:3]
        content = None if digits == "absent" else bytes.fromhex(digits)
    except ValueError:
        raise GuestError(f"the guest's answer for {path} was damaged") from None
    if content and len(content) > LARGEST:
        raise GuestError(f"the guest's {path} is larger than {LARGEST >> 10} KiB")
    text = None if content is None else content.decode(errors="surrogateescape")
    return GuestFile(real, _OBSTACLES.get(access), text)


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
