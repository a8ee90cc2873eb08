"""When cloud-init acts on a MAC that it was given, and how to make it leave the network alone."""

from hil.guest.pins.backup import Rewrite
from hil.guest.pins.files import read_file
from hil.guest.script import run_script
from hil.protocols import Shell

SETTING = "/etc/cloud/cloud.cfg.d/99-mac-update.cfg"
# cloud-init reads the config drive, and fails on a MAC that is gone, before it looks whether its
# networking is disabled. Only this file of its own stops it earlier.
MARKER = "/var/lib/cloud/data/upgraded-network"

# Conditions for the guest's shell.
_READS_NETWORK_DATA = f"""command -v cloud-init >/dev/null && [ ! -e {MARKER} ] &&
    [ ! -e /etc/cloud/cloud-init.disabled ] && ! grep -qsw cloud-init=disabled /proc/cmdline"""
CONFIGURES_NETWORK = f"""{_READS_NETWORK_DATA} &&
    ! grep -qsw network-config=disabled /proc/cmdline &&
    ! grep -qsE "^([^#]*[{{ ])?[\\"']?config[\\"']?: *[\\"']?disabled" \\
        /etc/cloud/cloud.cfg /etc/cloud/cloud.cfg.d/*.cfg"""

# The marker comes last, for once it is there a repeat finds nothing left to do.
_FILES = (
    (
        SETTING,
        "# Written by mac-update: cloud-init's network data names a card that was replaced.\n"
        "network: {config: disabled}\n",
        "so that cloud-init leaves the network settings as they are",
    ),
    (MARKER, "", "so that cloud-init no longer looks for the MACs on the config drive"),
)


def stop_networking(shell: Shell) -> list[Rewrite]:
    """The files that keep cloud-init from undoing an edit. None where it does not run."""
    script = f"if {_READS_NETWORK_DATA}; then echo reads; fi"
    if not run_script(shell, "say whether cloud-init runs", script, root=True).strip():
        return []
    return [
        Rewrite(before, text, f"Create {path}, {reason}.")
        for path, text, reason in _FILES
        if (before := read_file(shell, path)).text != text
    ]
