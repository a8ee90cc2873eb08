"""Sign a manifest, and check its signature, with `ssh-keygen -Y`."""

import subprocess
from pathlib import Path

from hil.errors import InputError

NAMESPACE = "mac-update-bundle"
TIMEOUT = 120  # time to type a passphrase or touch a security key


class BadSignature(Exception):
    """The signature does not hold."""


def sign(manifest: Path, key: Path) -> None:
    """Write the signature beside the manifest, under its name plus `.sig`."""
    done = _ssh_keygen("sign", "-n", NAMESPACE, "-f", key, manifest)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().splitlines() or ["no reason given"]
        raise InputError(f"cannot sign with {key}: {reason[-1]}")


def signer(manifest: bytes, signature: Path, allowed_signers: Path | None) -> str | None:
    """Who signed it. Without a list of signers, only check that it fits the manifest."""
    signed = ("-n", NAMESPACE, "-s", signature)
    if _ssh_keygen("check-novalidate", *signed, message=manifest).returncode:
        raise BadSignature("the signature does not fit the manifest")
    if not allowed_signers:
        return None
    found = _ssh_keygen("find-principals", "-f", allowed_signers, "-s", signature)
    for name in found.stdout.decode(errors="replace").splitlines():
        arguments = ("-f", allowed_signers, "-I", name, *signed)
        if not _ssh_keygen("verify", *arguments, message=manifest).returncode:
            return name
    raise BadSignature(f"the signature is by a key that {allowed_signers} does not allow")


def _ssh_keygen(*arguments: str | Path, message: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    command = ["ssh-keygen", "-Y", *map(str, arguments)]
    try:
        return subprocess.run(command, input=message, capture_output=True, timeout=TIMEOUT)
    except FileNotFoundError:
        raise InputError("signatures need ssh-keygen; install openssh-client") from None
    except subprocess.TimeoutExpired:
        raise InputError(f"ssh-keygen did not finish within {TIMEOUT} s") from None
