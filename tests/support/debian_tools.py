"""Debian's own netplan, udev, NetworkManager, ifupdown and cloud-init, to lay over a box's /usr.

They are unpacked and never installed: installed, they would take over this machine's network.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

PACKAGES = ("cloud-init", "ifupdown", "netplan.io", "network-manager", "udev")
UNPACK = """
mkdir -p debs/partial root/etc root/usr/bin root/usr/sbin root/usr/lib
for folder in bin sbin lib; do ln -s usr/$folder root/$folder; done
apt-get -qqy --download-only --reinstall --no-install-recommends -o Debug::NoLocking=1 \
    -o Dir::Cache::archives="$PWD/debs" -o APT::Sandbox::User=root install "$@"
for package in debs/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C root
done
"""


def unpacked():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mac-update"
    root = cache / "guest-tools" / "+".join(PACKAGES)
    if not root.exists():
        root.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            argv = ["sh", "-ec", UNPACK, "sh", *PACKAGES]
            subprocess.run(argv, cwd=scratch, check=True, timeout=900)
            shutil.move(Path(scratch, "root"), root)
    return root
