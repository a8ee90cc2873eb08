"""The bundle: a folder of reports and captures, with a manifest that shows any later change."""

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hil.errors import InputError
from mac_update_tempest.report import scrub, signing

FORMAT_VERSION = 1
HEADER = "# mac-update bundle, version "  # a comment to `sha256sum --check`
MANIFEST = "SHA256SUMS"
SIGNATURE = MANIFEST + ".sig"
RECORD = "record.json"
HTML = "report.html"
JUNIT = "junit.xml"
_STAGING = ".bundle-"


@dataclass
class Verification:
    problems: list[str] = field(default_factory=list)
    files: int = 0
    signed: bool = False
    signer: str | None = None  # known only where a list of allowed signers was given


def check_destination(folder: Path) -> None:
    """Raise InputError unless a bundle can go there and nothing but an old bundle is lost."""
    try:
        if folder.exists() and _entries(folder):
            if not _is_bundle(folder):
                raise InputError(f"{folder} is not empty and not a bundle; choose another folder")
            found = _compare(folder).problems
            if changes := [
                p for p in found if not (p.endswith("removed") or p.startswith(_STAGING))
            ]:
                raise InputError(
                    f"the bundle in {folder} is not replaced, because {changes[0]}; "
                    "choose another folder"
                )
        place = folder.resolve()
        with tempfile.TemporaryDirectory(
            dir=next(p for p in (place, *place.parents) if p.exists())
        ):
            pass
    except OSError as error:
        raise InputError(f"cannot write a bundle to {folder}: {error.strerror}") from None


def write(folder: Path, files: Mapping[str, bytes], key: Path | None = None) -> None:
    """Build the bundle aside, and move it in. After an error the folder is as it was.

    The folder itself is never renamed, since it may be a mount point.
    """
    check_destination(folder)
    try:
        with contextlib.ExitStack() as failed:
            if not folder.exists():
                folder.mkdir(parents=True)
                failed.callback(folder.rmdir)
            with tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder) as staging:
                new = Path(staging, "new")
                lines = [f"{HEADER}{FORMAT_VERSION}"]
                for name, content in sorted(files.items()):
                    _save(new / name, content)
                    lines.append(f"{hashlib.sha256(content).hexdigest()}  {name}")
                _save(new / MANIFEST, "".join(line + "\n" for line in lines).encode())
                if key:
                    signing.sign(new / MANIFEST, key)
                _move_in(new, folder, Path(staging, "old"))
            failed.pop_all()
    except OSError as error:
        raise InputError(f"cannot write a bundle to {folder}: {error.strerror}") from None


def verify(folder: Path, allowed_signers: Path | None = None) -> Verification:
    try:
        if allowed_signers:
            allowed_signers.read_bytes()  # to tell a wrong path from a wrong key
        if not _is_bundle(folder):
            if (folder / RECORD).exists():
                return Verification([f"{MANIFEST} was removed or replaced"])
            raise InputError(f"{folder} is not a bundle: it has no {MANIFEST} from mac-update")
        found = _compare(folder)
        found.signed = (folder / SIGNATURE).is_file()
        if found.signed:
            manifest = (folder / MANIFEST).read_bytes()
            try:
                found.signer = signing.signer(manifest, folder / SIGNATURE, allowed_signers)
            except signing.BadSignature as error:
                found.problems.append(str(error))
        elif allowed_signers:
            found.problems.append("the bundle is not signed")
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    return found


def _save(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _move_in(new: Path, folder: Path, old: Path) -> None:
    """Exchange the folder's entries for the new ones. Half of a bundle has no manifest."""
    old.mkdir()
    leaving = sorted(_entries(folder), key=lambda entry: entry.name != MANIFEST)
    coming = sorted(new.iterdir(), key=lambda entry: entry.name == MANIFEST)
    with contextlib.ExitStack() as undo:
        for entry, place in [*((one, old) for one in leaving), *((one, folder) for one in coming)]:
            undo.callback(entry.rename(place / entry.name).rename, entry)
        undo.pop_all()


def _entries(folder: Path) -> list[Path]:
    """List the folder, without what a killed `write` or the file system itself has left there."""
    return [one for one in folder.iterdir() if not one.name.startswith((_STAGING, "lost+found"))]


def _is_bundle(folder: Path) -> bool:
    manifest = folder / MANIFEST
    return manifest.is_file() and manifest.read_bytes().startswith(HEADER.encode())


def _compare(folder: Path) -> Verification:
    """Walk the folder, never the manifest's paths, so that nothing outside it is read."""
    header, *lines = (folder / MANIFEST).read_text("utf-8", "replace").splitlines()
    if (version := header.removeprefix(HEADER)) != str(FORMAT_VERSION):
        raise InputError(
            f"{folder} is a bundle of version {version!r}; it needs a newer mac-update"
        )
    listed, problems = {}, []
    for number, line in enumerate(lines, 2):
        match = re.fullmatch(r"([0-9a-f]{64})  (.+)", line)
        if match and match[2] not in listed:
            listed[match[2]] = match[1]
        else:
            problems.append(f"line {number} of {MANIFEST} was edited")
    present = {
        path.relative_to(folder).as_posix(): path
        for path in folder.rglob("*")
        if path.is_symlink() or not path.is_dir()
    }
    for name in sorted({*present, *listed, RECORD, HTML, JUNIT} - {MANIFEST, SIGNATURE}):
        if name not in present:
            problems.append(f"{name} was removed")
        elif name not in listed:
            problems.append(f"{name} was added")
        elif _digest(present[name]) != listed[name]:
            problems.append(f"{name} was edited")
    return Verification([scrub.text(problem) for problem in problems], len(listed))


def _digest(path: Path) -> str | None:
    regular = path.is_file() and not path.is_symlink()
    return hashlib.sha256(path.read_bytes()).hexdigest() if regular else None
