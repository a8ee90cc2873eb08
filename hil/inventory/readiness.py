"""What a valid entry still lacks for a swap, as far as this machine alone can tell."""

import os
from collections.abc import Iterator
from pathlib import Path

from hil.model import Node, SshAccess
from hil.secret import Secret


def lacks(node: Node) -> list[str]:
    parts = {"bmc": node.bmc or node.power == "ironic", "ssh": node.ssh}
    found = [part for part, given in parts.items() if not given]
    needs: list[Secret | Path | None] = [*_ssh_needs(node.ssh)]
    if node.wire:
        needs += _ssh_needs(node.wire.ssh)
    if node.bmc:
        needs += [node.bmc.password, node.bmc.ca_file]
        if not (node.bmc.uuid or node.bmc.serial):
            found.append("bmc.uuid or bmc.serial")
    for need in needs:
        if isinstance(need, Secret) and need.env and not os.environ.get(need.env):
            found.append(f"variable {need.env}")
        file = need.file if isinstance(need, Secret) else need
        if file and not os.access(file, os.R_OK):
            found.append(f"file {file}")
    return list(dict.fromkeys(found))


def _ssh_needs(ssh: SshAccess | None) -> Iterator[Secret | Path | None]:
    while ssh:
        yield from (ssh.key_file, ssh.passphrase, ssh.password)
        ssh = ssh.jump
