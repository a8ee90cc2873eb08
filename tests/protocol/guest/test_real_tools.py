"""Edited settings, given to the programs that read them: does either card get its address?

Each start is a new box, whose card has a name from the kernel that no file mentions.
"""

import re

import pytest
from support import debian_tools
from support.guest_box import open_box
from support.pinned_files import FILES, INTERFACES, KEYFILE, LINK, NETPLAN, NETWORK, NEW, OLD, RULES

from hil import guest

pytestmark = pytest.mark.slow
ADDRESS = "192.0.2.10"
BY_NAME = {NETWORK: FILES[NETWORK].replace(f"MACAddress={OLD}", "Name=lan0")}
NAME_THE_CARD = """
[ ! -d /etc/netplan ] || /usr/libexec/netplan/generate
SYSTEMD_DEVICE_VERIFY_SYSFS=0 udevadm test --action=add /sys/class/net/eth7 >>/run/daemons.log 2>&1
umount /sys
# No udevd is there to note that the renaming is over.
rm -r /run/udev/data
# networkd would wait for a router before it calls the link configured.
echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6
for far in $(ip -o link | grep -o ' far[0-9a-f]*'); do ip link set $far up; done
"""


def networkd(box, link):
    index = box.sh(f"cat /sys/class/net/{link}/ifindex").strip()
    box.start_networkd()

    def decided():
        state = box.read(f"/run/systemd/netif/links/{index}")
        return re.search(rb"ADMIN_STATE=(unmanaged|configured)", state)

    box.wait_for("networkd's decision", decided)


def network_manager(box, link):
    box.start_dbus()
    settings = "[main]\nauth-polkit=false\ndns=none\nno-auto-default=*\n[device]\nmanaged=true\n"
    box.write("/etc/NetworkManager/NetworkManager.conf", settings)
    box.start("NetworkManager --debug")
    state = f"nmcli -g GENERAL.STATE device show {link} || true"
    box.wait_for("NetworkManager", lambda: "connected" in box.sh(state))
    box.run(["nmcli", "connection", "up", "lan"], 60)


def ifupdown(box, link):
    box.sh("mkdir -p /run/network; cd /etc/network; mkdir if-pre-up.d if-up.d")
    print(box.run(["ifup", "--all"], 60))


def pinned(*paths):
    return {path: FILES[path] for path in paths}


GUESTS = {
    "netplan": (pinned(NETPLAN), networkd),
    "networkd": (pinned(NETWORK), networkd),
    "networkd-link": (pinned(LINK) | BY_NAME, networkd),
    "NetworkManager": (pinned(KEYFILE), network_manager),
    "udev-and-ifupdown": (pinned(RULES, INTERFACES), ifupdown),
}


def write(box, files):
    for path, text in files.items():
        box.write(path, text)
    box.sh("chmod -f 600 /etc/NetworkManager/system-connections/* /etc/netplan/* || true")


def unpinned(files, new):
    with open_box() as box:
        write(box, files)
        box.fit("lan0", OLD)
        edits = guest.unpin(box, {OLD: new}, "run-1")
        return files | {edit.path: box.read(f"'{edit.path}'").decode() for edit in edits}


def gets_its_address(files, configure, mac):
    with open_box(debian_tools.unpacked()) as box:
        write(box, files)
        box.fit("eth7", mac)
        box.sh(NAME_THE_CARD)
        configure(box, guest.find_interface(guest.interfaces(box), mac).name)
        print(box.read("/run/daemons.log").decode())
        card = guest.find_interface(guest.interfaces(box), mac)
        return bool(card and ADDRESS in card.addresses)


# netplan matches the permanent address, which a veth lacks. test_debian_boots has that control.
@pytest.mark.parametrize("kind", [kind for kind in GUESTS if kind != "netplan"])
def test_the_pinned_settings_fit_the_old_card_only(kind):
    assert gets_its_address(*GUESTS[kind], OLD)
    assert not gets_its_address(*GUESTS[kind], NEW)


@pytest.mark.parametrize("new", [NEW, None], ids=["known", "unknown"])
@pytest.mark.parametrize("kind", GUESTS)
def test_the_edited_settings_fit_both_cards(kind, new):
    files, configure = GUESTS[kind]
    edited = unpinned(files, new)
    assert gets_its_address(edited, configure, NEW)
    assert gets_its_address(edited, configure, OLD)
