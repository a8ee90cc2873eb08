"""Change a guest's files so that they can be put back, whenever either side is killed.

The backup is a folder in the guest with an entry for each file. An entry appears whole, reaches
the disk before its file changes, and is never overwritten.
"""

import hashlib
import logging
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from hil.errors import InputError
from hil.guest.pins.files import HEX_OF, GuestFile, as_bytes
from hil.guest.script import NEEDS_ROOT, run_script
from hil.protocols import Shell

_LOG = logging.getLogger(__name__)

BACKUPS = "/var/lib/mac-update"

_PLACE = f"""
backups={BACKUPS}
backup=$backups/$1
lock=/run/mac-update.lock
[ -d /run ] || lock=/tmp/mac-update.lock
"""
# A script outlives a harness that is killed, so the next one waits for it.
_TAKE_TURN = f"""
{NEEDS_ROOT}
trap '' HUP PIPE
set -e
umask 022
# A living process's id and start time, for an id alone may be given out again.
living() {{
    {{ read -r stat <"/proc/$1/stat"; }} 2>/dev/null || return 0
    set -- $stat
    [ "$3" = Z ] || echo "$1:${{22}}"
}}
read -r me _ </proc/self/stat
patience=40
until ln -s "$(living $me)" $lock 2>/dev/null; do
    [ $((patience -= 1)) -gt 0 ] || {{ echo "cannot take $lock" >&2; exit 1; }}
    holder=$(readlink $lock) || continue
    if [ "$(living "${{holder%:*}}")" = "$holder" ]; then sleep 1; else rm -f $lock; fi
done
# A plain sync also waits for every other disk of a busy server.
flush() {{ sync -f "$1" 2>/dev/null || sync; }}
{HEX_OF}
fingerprint() {{ echo "x$(hex_of "$1")"; }}
# No program reads a hidden file whose name ends in a tilde.
draft_of() {{ draft=${{1%/*}}/.${{1##*/}}.mac-update~; }}
tidy() {{
    for entry in "$backup"/*.entry; do
        [ -d "$entry" ] && draft_of "$(cat "$entry/path")" && rm -f "$draft"
    done
    rm -f $lock
}}
trap 'set +e; tidy' EXIT
"""
# The changes come on standard input, for they may hold secrets. If they are cut short, their
# closing brace is missing and none of them runs.
_WRITE = """
unchanged() {
    if [ -e "$1" ]; then now=$(hex_of "$1"); else now=absent; fi
    [ "$now" = "$2" ] || { echo "$1 was changed by someone else meanwhile" >&2; exit 1; }
}
keep() {
    entry=$backup/$2.entry
    [ -d "$entry" ] && return
    mkdir -p $backups
    [ -d "$backup" ] || mkdir -m 700 "$backup"
    rm -rf "$entry.part"
    mkdir "$entry.part"
    printf '%s\\n' "$1" >"$entry.part/path"
    printf '%s\\n' "$3" >"$entry.part/summary"
    if [ -e "$1" ]; then
        cp -a "$1" "$entry.part/original"
        fingerprint "$1" >"$entry.part/known"
    fi
    folder=${1%/*}
    while [ ! -e "$folder/" ]; do
        printf '%s\\n' "$folder" >>"$entry.part/folders"
        folder=${folder%/*}
    done
    flush "$backup"
    mv "$entry.part" "$entry"
}
stage() {
    draft_of "$1"
    mkdir -p "${1%/*}"
    rm -f "$draft"
    [ ! -e "$1" ] || cp -a "$1" "$draft"
    printf "$3" >"$draft"
    fingerprint "$draft" >>"$backup/$2.entry/known"
    flush "$backup"
    flush "$draft"
}
commit() { draft_of "$1"; mv -f "$draft" "$1"; flush "$1"; }
eval "$(cat)"
for entry in "$backup"/*.entry; do
    [ ! -d "$entry" ] || cat "$entry/path" "$entry/summary"
done
"""
_IF_KEPT = """
[ -e $backups ] || [ -L $lock ] || exit 0
"""
# Edited files go back before those that we made go, for the edits may rely on ours.
_RESTORE = """
for entry in "$backup"/*.entry; do
    [ -d "$entry" ] && path=$(cat "$entry/path") && [ -f "$path" ] || continue
    fingerprint "$path" | grep -qsxF -f "$entry/known" && continue
    [ -d "$backup,displaced" ] || mkdir -m 700 "$backup,displaced"
    mkdir -p "$backup,displaced${path%/*}"
    cp -a "$path" "$backup,displaced$path"
    flush "$backup"
    printf 'displaced %s\\n' "$path"
done
for entry in "$backup"/*.entry; do
    [ -e "$entry/original" ] || continue
    path=$(cat "$entry/path")
    draft_of "$path"
    mkdir -p "${path%/*}"
    rm -f "$draft"
    cp -a "$entry/original" "$draft"
    flush "$draft"
    mv -f "$draft" "$path"
    flush "$path"
    printf '%s\\n' "$path"
done
for entry in "$backup"/*.entry; do
    [ -d "$entry" ] && [ ! -e "$entry/original" ] || continue
    path=$(cat "$entry/path")
    draft_of "$path"
    rm -f "$path" "$draft"
    flush "${path%/*}"
    printf '%s\\n' "$path"
done
cat "$backup"/*.entry/folders 2>/dev/null | sort -r | while IFS= read -r folder; do
    rmdir "$folder" 2>/dev/null || true
done
"""
# The rename ends the backup at one stroke: half of one must never be restored.
_FORGET = """
rm -rf "$backup~"
[ ! -e "$backup" ] || mv "$backup" "$backup~"
flush ${backups%/*}
rm -rf "$backup~"
rmdir $backups 2>/dev/null || true
"""


@dataclass(frozen=True)
class Edit:
    """A change to one of the guest's files. It holds none of the file's text."""

    path: str
    summary: str


@dataclass(frozen=True)
class Rewrite:
    """A file as it was read, and the text that is to replace it."""

    before: GuestFile
    text: str = field(repr=False)
    summary: str

    @property
    def edit(self) -> Edit:
        return Edit(self.before.path, self.summary)


def write_files(shell: Shell, rewrites: Sequence[Rewrite], run_id: str) -> list[Edit]:
    """Replace the files in this order, and return all that the run has edited so far."""
    script = _PLACE + _TAKE_TURN + _WRITE
    changes = "{ :\n" + "".join(f"{shlex.join(call)}\n" for call in _calls(rewrites)) + "}\n"
    purpose = "edit its network settings"
    said = run_script(shell, purpose, script, check_run_id(run_id), root=True, stdin=changes)
    lines = said.split("\n")
    paths, summaries = lines[0::2], lines[1::2]
    kept = {path: Edit(path, summary) for path, summary in zip(paths, summaries, strict=False)}
    return sorted((kept | {one.edit.path: one.edit for one in rewrites}).values(), key=str)


def _calls(rewrites: Sequence[Rewrite]) -> list[list[str]]:
    """The calls of `_WRITE`'s functions. No file changes before all are backed up and drafted."""
    checks, backups, drafts, commits = [], [], [], []
    for one in rewrites:
        path, before = one.before.path, one.before.text
        checks.append(["unchanged", path, "absent" if before is None else as_bytes(before).hex()])
        entry = hashlib.sha256(as_bytes(path)).hexdigest()[:16]
        escaped = "".join(f"\\{byte:03o}" for byte in as_bytes(one.text))
        backups.append(["keep", path, entry, one.summary])
        drafts.append(["stage", path, entry, escaped])
        commits.append(["commit", path])
    return [*checks, *backups, *drafts, *commits]


def restore_pins(
    shell: Shell, run_id: str, tell: Callable[[str], None] = _LOG.warning
) -> list[str]:
    """Put back every file that the run edited, remove its backup, and return the paths.

    A file that someone has changed since is put back too. Their version is kept aside, and `tell`
    gets a sentence that says where.
    """
    script = _PLACE + _IF_KEPT + _TAKE_TURN + _RESTORE + _FORGET
    purpose = "restore its network settings"
    said = run_script(shell, purpose, script, check_run_id(run_id), root=True)
    for path in re.findall("^displaced (.*)", said, re.MULTILINE):
        aside = f"{BACKUPS}/{run_id},displaced{path}"
        tell(
            f"Someone had changed the guest's {path} since it was edited. Their version is {aside}"
        )
    return sorted(re.findall("^/.*", said, re.MULTILINE))


def forget_backup(shell: Shell, run_id: str) -> None:
    """Remove the run's backup, so that its edits stay for good."""
    script = _PLACE + _IF_KEPT + _TAKE_TURN + _FORGET
    run_script(shell, "remove the backup of its settings", script, check_run_id(run_id), root=True)


def check_run_id(run_id: str) -> str:
    """Return the id, or refuse one that could lead out of the folder of backups."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.:+@-]{0,199}", run_id):
        raise InputError(f"{run_id!r} cannot name a backup: use letters, digits, dots and dashes")
    return run_id
