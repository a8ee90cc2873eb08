"""Changing a guest's files so that they can be put back, whenever either side is killed.

The backup is a folder in the guest with an entry for each file. An entry appears whole, reaches
the disk before its file changes, and is never overwritten.
"""

import hashlib
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from hil.errors import InputError
from hil.guest.files import HEX_OF, GuestFile, as_bytes
from hil.guest.script import NEEDS_ROOT, run_script
from hil.protocols import Shell

BACKUPS = "/var/lib/mac-update"

_PLACE = f"""
backups={BACKUPS}
backup=$backups/$1
"""
# A script outlives a harness that is killed, so the next one waits for it.
_TAKE_TURN = f"""
{NEEDS_ROOT}
trap '' HUP PIPE
set -e
umask 022
lock=/run/mac-update.lock patience=40
[ -d /run ] || lock=/tmp/mac-update.lock
until ln -s $$ $lock 2>/dev/null; do
    [ $((patience -= 1)) -gt 0 ] || {{ echo "cannot take $lock" >&2; exit 1; }}
    if kill -0 "$(readlink $lock)" 2>/dev/null; then sleep 1; else rm -f $lock; fi
done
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
    [ ! -e "$1" ] || cp -a "$1" "$entry.part/original"
    folder=${1%/*}
    while [ ! -e "$folder/" ]; do
        printf '%s\\n' "$folder" >>"$entry.part/folders"
        folder=${folder%/*}
    done
    sync
    mv "$entry.part" "$entry"
}
stage() {
    draft_of "$1"
    mkdir -p "${1%/*}"
    rm -f "$draft"
    [ ! -e "$1" ] || cp -a "$1" "$draft"
    printf "$2" >"$draft"
}
commit() { draft_of "$1"; mv -f "$draft" "$1"; sync; }
eval "$(cat)"
for entry in "$backup"/*.entry; do
    [ ! -d "$entry" ] || cat "$entry/path" "$entry/summary"
done
"""
_IF_KEPT = """
[ -e "$backup" ] || [ -e "$backup~" ] || exit 0
"""
# Edited files go back before those that we made go, for the edits may rely on ours.
_RESTORE = """
for entry in "$backup"/*.entry; do
    [ -e "$entry/original" ] || continue
    path=$(cat "$entry/path")
    draft_of "$path"
    mkdir -p "${path%/*}"
    rm -f "$draft"
    cp -a "$entry/original" "$draft"
    sync
    mv -f "$draft" "$path"
    printf '%s\\n' "$path"
done
sync
for entry in "$backup"/*.entry; do
    [ -d "$entry" ] && [ ! -e "$entry/original" ] || continue
    path=$(cat "$entry/path")
    draft_of "$path"
    rm -f "$path" "$draft"
    printf '%s\\n' "$path"
done
cat "$backup"/*.entry/folders 2>/dev/null | sort -r | while IFS= read -r folder; do
    rmdir "$folder" 2>/dev/null || true
done
sync
"""
# The rename ends the backup at one stroke: half of one must never be restored.
_FORGET = """
rm -rf "$backup~"
[ ! -e "$backup" ] || mv "$backup" "$backup~"
sync
rm -rf "$backup~"
rmdir $backups 2>/dev/null || true
sync
"""


@dataclass(frozen=True)
class Edit:
    """A change to one of the guest's files. It holds none of the file's text."""

    path: str
    summary: str


@dataclass(frozen=True)
class Rewrite:
    before: GuestFile
    text: str = field(repr=False)
    summary: str

    @property
    def edit(self) -> Edit:
        return Edit(self.before.path, self.summary)


def write_files(shell: Shell, rewrites: Sequence[Rewrite], run_id: str) -> list[Edit]:
    """Replace the files in this order, and return all that the run has edited so far."""
    script = _PLACE + _TAKE_TURN + HEX_OF + _WRITE
    changes = "{\n" + "".join(f"{shlex.join(call)}\n" for call in _calls(rewrites)) + "}\n"
    purpose = "edit its network settings"
    said = run_script(shell, purpose, script, check_run_id(run_id), root=True, stdin=changes)
    lines = said.split("\n")
    kept = {path: Edit(path, summary) for path, summary in zip(*[iter(lines)] * 2, strict=False)}
    return sorted((kept | {one.edit.path: one.edit for one in rewrites}).values(), key=str)


def _calls(rewrites: Sequence[Rewrite]) -> list[list[str]]:
    checks, backups, drafts, commits = [], [], [], []
    for one in rewrites:
        path, before = one.before.path, one.before.text
        checks.append(["unchanged", path, "absent" if before is None else as_bytes(before).hex()])
        backups.append(["keep", path, hashlib.sha256(as_bytes(path)).hexdigest()[:16], one.summary])
        drafts.append(["stage", path, "".join(f"\\{byte:03o}" for byte in as_bytes(one.text))])
        commits.append(["commit", path])
    return [*checks, *backups, *drafts, ["sync"], *commits]


def restore_pins(shell: Shell, run_id: str) -> list[str]:
    """Put back every file that the run edited, remove its backup, and return the paths."""
    script = _PLACE + _IF_KEPT + _TAKE_TURN + _RESTORE + _FORGET
    purpose = "restore its network settings"
    return sorted(run_script(shell, purpose, script, check_run_id(run_id), root=True).splitlines())


def forget_backup(shell: Shell, run_id: str) -> None:
    """Keep the run's edits for good."""
    script = _PLACE + _IF_KEPT + _TAKE_TURN + _FORGET
    run_script(shell, "remove the backup of its settings", script, check_run_id(run_id), root=True)


def check_run_id(run_id: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.:+@-]{0,199}", run_id):
        raise InputError(f"{run_id!r} cannot name a backup: use letters, digits, dots and dashes")
    return run_id
