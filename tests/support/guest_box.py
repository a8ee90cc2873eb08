"""A stand-in server: private network, mount and process namespaces on this machine's kernel."""

import contextlib
import os
import shlex
import subprocess

from hil.clock import CLOCK
from hil.drivers.local import LocalShell

NOBODY = 65534

# Whatever runs inside writes to memory, and ends with the box's first process.
SET_UP = """
set -e
mount -t tmpfs none /run
mount -t tmpfs none /var/lib
mkdir /run/upper /run/work /run/netns /var/lib/dhcp /var/lib/dhcpcd /var/lib/NetworkManager
mount -t overlay none -o lowerdir=${1:+$1/etc:}/etc,upperdir=/run/upper,workdir=/run/work /etc
[ -z "$1" ] || mount -t overlay none -o lowerdir=$1/usr:/usr /usr
for folder in /boot /var/log; do [ ! -d $folder ] || mount -t tmpfs none $folder; done
# The box has none of this machine's disks.
mkdir /run/dev
mount -t tmpfs -o mode=755 none /run/dev
cp -a /dev/null /dev/zero /dev/random /dev/urandom /dev/fd /dev/std* /run/dev/
mount -n --move /run/dev /dev
rm -rf /etc/netplan /etc/network /etc/systemd/network /etc/udev/rules.d /etc/cloud
rm -rf /etc/NetworkManager /etc/sysconfig /etc/sudoers.d/* /etc/dhcp/*-hooks.d
# Read-only, it tells networkd and NetworkManager not to wait for udev.
mount -t sysfs -o ro none /sys
echo 127.0.0.1 localhost $(hostname) >> /etc/hosts
ip link set lo up
echo ready
exec cat
"""
BUSYBOX_ROOT = """
mkdir -p /run/root/bin /run/root/etc /run/root/proc /run/root/dev /run/root/run
mkdir -p /run/root/sys /run/root/var/lib
cp "$(command -v busybox)" /run/root/bin/
for applet in sh id ip grep tr readlink sleep udhcpc; do ln -s busybox /run/root/bin/$applet; done
mount -t proc none /run/root/proc
mount --rbind /dev /run/root/dev
for folder in /etc /sys /var/lib; do mount --bind $folder /run/root$folder; done
"""
# This kernel's virtual links have no device behind them, so a made-up sysfs gives them one.
CARD = """
name=$1 mac=$2 pci=$3 port=$4
ip link add $name address $mac type veth peer name far$(echo $mac | tr -d :)
if [ ! -d /run/sys ]; then
    mkdir -p /run/sys/class/net /run/sys/bus/pci/drivers/ixgbe
    for sys in /sys /run/root/sys; do [ ! -d $sys ] || mount --bind /run/sys $sys; done
fi
device=/sys/devices/pci0000:00/$pci link=/sys/devices/pci0000:00/$pci/net/$name
index=$(ip -o link show $name | cut -d: -f1)
mkdir -p $link
ln -sfn ../../../bus/pci $device/subsystem
ln -sfn ../../../bus/pci/drivers/ixgbe $device/driver
echo DRIVER=ixgbe >$device/uevent
ln -s ../../../$pci $link/device
ln -s ../../../../../class/net $link/subsystem
printf 'INTERFACE=%s\\nIFINDEX=%s\\n' $name $index >$link/uevent
cd $link
echo $index >ifindex; echo $index >iflink; echo $mac >address; echo $port >dev_port; echo 1 >type
ln -s ../..${link#/sys} /sys/class/net/$name
"""
SNAPSHOT = """
cd /
find /etc/ /var/lib -mtime -1 -type f -exec md5sum {} + | sort
find /etc/ /var/lib -type d -printf '%p %m %u\\n' -o -printf '%p %m %u %Ts %s %l\\n' | sort
"""


class Box(LocalShell):
    def __init__(self, prefix):
        self.prefix = prefix

    def run(self, argv, timeout, stdin=""):
        return super().run([*self.prefix, *argv], timeout, stdin)

    def sh(self, script):
        result = self.run(["sh", "-ec", script], timeout=60)
        assert result.status == 0, result
        return result.stdout

    def start(self, command):
        self.sh(f"setsid {command} >>/run/daemons.log 2>&1 </dev/null &")

    def start_dbus(self):
        self.sh("mkdir /run/dbus; dbus-uuidgen > /etc/machine-id; dbus-daemon --system")

    def start_networkd(self):
        self.start_dbus()
        self.sh("mkdir -p /run/systemd/system")
        self.start("/lib/systemd/systemd-networkd")

    def write(self, path, text):
        target = shlex.quote(path)
        self.sh(f'mkdir -p "$(dirname {target})"; printf %s {shlex.quote(text)} > {target}')

    def read(self, pattern):
        """The bytes of the matching files, or none while there is no such file."""
        script = f"cat {pattern} 2>/dev/null | od -An -v -tx1"
        return bytes.fromhex(self.sh(script))

    def fit(self, name, mac, pci="0000:00:03.0", port=0):
        self.sh(f"set -- {name} {mac} {pci} {port}\n{CARD}")

    def remove_cards(self):
        self.sh("""
            for link in /sys/class/net/*; do
                ip link del "$(ip -o link | sed -n "s/^$(cat $link/ifindex): \\([^@]*\\).*/\\1/p")"
            done
            rm -r /sys/devices /sys/class/net/*
        """)

    def snapshot(self):
        """Every file and folder that an edit could touch, with mode, owner, time and content."""
        return self.sh(SNAPSHOT).splitlines()

    def wait_for(self, what, probe):
        try:
            return CLOCK.wait_for(what, probe, timeout=60, interval=0.05)
        except Exception:
            print(self.read("/run/daemons.log /run/dnsmasq.log").decode())
            raise

    def busybox(self):
        """The same box, with nothing in it but a few of BusyBox's applets."""
        self.sh(BUSYBOX_ROOT)
        return Box([*self.prefix, "chroot", "/run/root", "/bin/busybox", "env", "PATH=/bin"])

    def as_user(self, sudo):
        if sudo:
            self.write("/etc/sudoers.d/box", "nobody ALL=(ALL) NOPASSWD: ALL\n")
        drop = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        return Box([*self.prefix, *drop, "env", "PATH=/usr/bin:/bin"])


@contextlib.contextmanager
def open_box(tools=""):
    """`tools` is a tree whose etc and usr are laid over the box's."""
    become = [] if os.geteuid() == 0 else ["sudo", "-n"]
    path = ["env", f"PATH={os.environ['PATH']}:/usr/sbin:/sbin"]
    unshare = ["unshare", "--net", "--mount", "--uts", "--pid", "--mount-proc", "--kill-child"]
    # The outer shell becomes unshare, so its id leads to the namespaces with or without sudo.
    argv = [*become, *path, "sh", "-c", 'echo $$; exec "$@"', "sh", *unshare, "sh", "-c", SET_UP]
    argv += ["sh", str(tools)]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as first:
        pid = first.stdout.readline().strip()
        assert first.stdout.readline() == "ready\n", "these tests need root, or sudo"
        enter = ["nsenter", f"-t{pid}", "-n", "-m", "-u", f"--pid=/proc/{pid}/ns/pid_for_children"]
        yield Box([*become, *path, *enter])
