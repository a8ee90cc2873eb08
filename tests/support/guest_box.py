"""A stand-in server: private network, mount and process namespaces on this machine's kernel."""

import contextlib
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from hil.clock import CLOCK
from hil.drivers.local import LocalShell

NOBODY = 65534

# Whatever runs inside writes to memory or to the box's disk, and ends with its first process.
SET_UP = """
set -e
tools=$1 disk=$2 lower=/etc
[ -z "$tools" ] || lower=$tools/etc:/etc
[ -d $disk/etc ] && first= || first=yes
mount -t tmpfs none /run
mkdir -p /run/netns $disk/etc $disk/work $disk/lib/dhcp $disk/lib/dhcpcd $disk/lib/NetworkManager
mount --bind $disk/lib /var/lib
mount -t overlay none -o lowerdir=$lower,upperdir=$disk/etc,workdir=$disk/work /etc
[ -z "$tools" ] || mount -t overlay none -o lowerdir=$tools/usr:/usr /usr
echo quiet >/run/cmdline
mount --bind /run/cmdline /proc/cmdline
for folder in /boot /var/log /var/spool /usr/local/sbin; do
    [ ! -d $folder ] || mount -t tmpfs -o mode=755 none $folder
done
# The box has none of this machine's disks.
mkdir /run/dev
mount -t tmpfs -o mode=755 none /run/dev
cp -a /dev/null /dev/zero /dev/random /dev/urandom /dev/fd /dev/std* /run/dev/
mount -n --move /run/dev /dev
if [ -n "$first" ]; then
    rm -rf /etc/netplan /etc/network /etc/systemd/network /etc/udev/rules.d /etc/cloud
    rm -rf /etc/NetworkManager /etc/sysconfig /etc/sudoers.d/* /etc/dhcp/*-hooks.d /etc/openvswitch
    echo 127.0.0.1 localhost $(hostname) >> /etc/hosts
fi
# Read-only, it tells networkd and NetworkManager not to wait for udev.
mount -t sysfs -o ro none /sys
ip link set lo up
echo ready
exec cat
"""
BUSYBOX_ROOT = """
mkdir -p /run/root/bin /run/root/etc /run/root/proc /run/root/dev /run/root/run/udev
mkdir -p /run/root/sys /run/root/var/lib /run/root/var/tmp
cp "$(command -v busybox)" /run/root/bin/
for applet in sh id ip grep tr readlink sleep udhcpc; do ln -s busybox /run/root/bin/$applet; done
mount -t proc none /run/root/proc
mount --bind /run/cmdline /run/root/proc/cmdline
mount --rbind /dev /run/root/dev
for folder in /etc /sys /var/lib /var/tmp; do mount --bind $folder /run/root$folder; done
"""
# This kernel's virtual links have no device behind them, so a made-up sysfs gives them one.
CARD = """
name=$1 mac=$2 pci=$3 port=$4 driver=$5 port_name=$6
ip link add $name address $mac type veth peer name far$(echo $mac | tr -d :)
if [ ! -d /run/sys ]; then
    mkdir -p /run/sys/class/net /run/sys/bus/pci/devices /run/udev
    for sys in /sys /run/root/sys; do [ ! -d $sys ] || mount --bind /run/sys $sys; done
fi
device=/sys/devices/pci0000:00/$pci link=/sys/devices/pci0000:00/$pci/net/$name
index=$(ip -o link show $name | cut -d: -f1)
mkdir -p $link /sys/bus/pci/drivers/$driver
ln -sfn ../../..${device#/sys} /sys/bus/pci/devices/$pci
cd $device
ln -sfn ../../../bus/pci subsystem
ln -sfn ../../../bus/pci/drivers/$driver driver
echo DRIVER=$driver >uevent; echo 0x020000 >class; echo 0x8086 >vendor; echo 0x10fb >device
head -c 64 /dev/zero >config
cd $link
ln -s ../../../$pci device
ln -s ../../../../../class/net subsystem
printf 'INTERFACE=%s\\nIFINDEX=%s\\n' $name $index >uevent
echo $index >ifindex; echo $index >iflink; echo $mac >address; echo $port >dev_port; echo 1 >type
echo 0 >addr_assign_type; echo 1 >name_assign_type; echo 6 >addr_len
[ -z "$port_name" ] || echo $port_name >phys_port_name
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
        self.sh("mkdir /run/dbus; dbus-uuidgen >/etc/machine-id; dbus-daemon --system")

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

    def fit(self, name, mac, pci="0000:00:03.0", port=0, driver="ixgbe", port_name=""):
        self.sh(f"set -- {name} {mac} {pci} {port} {driver} {port_name}\n{CARD}")

    def remove_cards(self):
        self.sh("""
            for link in /sys/class/net/*; do
                ip link del "$(ip -o link | sed -n "s/^$(cat $link/ifindex): \\([^@]*\\).*/\\1/p")"
            done
            rm -r /sys/devices /sys/class/net/* /sys/bus/pci/devices/*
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


def _as_root():
    return [] if os.geteuid() == 0 else ["sudo", "-n"]


@contextlib.contextmanager
def new_disk():
    """A folder for a box's /etc and /var/lib. It is not in /tmp, which may be in memory."""
    folder = tempfile.mkdtemp(prefix="guest-box-", dir="/var/tmp")
    Path(folder).chmod(0o755)
    try:
        yield folder
    finally:
        subprocess.run([*_as_root(), "rm", "-rf", folder], check=True, timeout=60)


@contextlib.contextmanager
def open_box(tools="", disk=None):
    """`tools` is a tree whose etc and usr are laid over the box's. A `disk` can start again."""
    path = ["env", f"PATH={os.environ['PATH']}:/usr/sbin:/sbin"]
    unshare = ["unshare", "--net", "--mount", "--uts", "--pid", "--mount-proc", "--kill-child"]
    # The outer shell becomes unshare, so its id leads to the namespaces with or without sudo.
    argv = [*_as_root(), *path, "sh", "-c", 'echo $$; exec "$@"', "sh", *unshare]
    with contextlib.ExitStack() as stack:
        argv += ["sh", "-c", SET_UP, "sh", str(tools), disk or stack.enter_context(new_disk())]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        first = stack.enter_context(subprocess.Popen(argv, text=True, **pipes))
        pid = first.stdout.readline().strip()
        assert first.stdout.readline() == "ready\n", "these tests need root, or sudo"
        enter = ["nsenter", f"-t{pid}", "-n", "-m", "-u", f"--pid=/proc/{pid}/ns/pid_for_children"]
        yield Box([*_as_root(), *path, *enter])
