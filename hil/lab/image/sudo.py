"""An ordinary user who may use the real sudo without a password."""

from pathlib import Path

from hil.lab.image import initrd
from hil.lab.image.tools import find

USER = "maintainer"
# No account of this machine has this id, so none can reach into the user's processes.
USER_ID = 60999
POLICY_PLUGIN = Path("/usr/libexec/sudo/sudoers.so")
SUDOERS = f"""\
Defaults !fqdn, !syslog, !pam_acct_mgmt, !pam_session, !pam_setcred
Defaults secure_path=/usr/sbin:/usr/bin:/sbin:/bin
{USER} ALL=(ALL) NOPASSWD: ALL
"""


def accounts(home: str) -> dict[str, str]:
    """The files of /etc, by name, for a system that has only root and the user."""
    return {
        "passwd": f"root:*:0:0::/root:/bin/sh\n{USER}:*:{USER_ID}:{USER_ID}::{home}:/bin/sh\n",
        "group": f"root:*:0:\n{USER}:*:{USER_ID}:\n",
        "sudoers": SUDOERS,
    }


def guest_files(authorized_key: str) -> dict[str, bytes]:
    """What the small guest needs for the user to log in and use sudo, by path."""
    home = f"/home/{USER}"
    return {
        **{f"etc/{name}": text.encode() for name, text in accounts(home).items()},
        f"{home}/.ssh/authorized_keys": authorized_key.encode(),
        "etc/pam.d/sudo": b"",
        "bin/sudo": Path(find("sudo")).read_bytes(),
        str(POLICY_PLUGIN): POLICY_PLUGIN.read_bytes(),
        **initrd.libraries(find("sudo")),
        **initrd.libraries(POLICY_PLUGIN),
    }
