"""A guest's settings, started by the programs that read them: does each card get its address?

Each start is a new box on the same disk. Its cards are veths behind a made-up sysfs, which the real
udev names. This kernel may have no bonds and no VLANs, so a bridge and a macvlan stand in for them.
"""

import contextlib
import json
import re
from dataclasses import dataclass, field, replace

import pytest
from support import debian_tools
from support.guest_box import new_disk, open_box
from support.pinned_files import (
    FILES,
    INTERFACES,
    KEYFILE,
    LINK,
    NETPLAN,
    NETWORK,
    NEW,
    NEW2,
    OLD,
    OLD2,
    RULES,
    SEED,
    network_data,
)

from hil import guest

ADDRESS, ADDRESS2 = "192.0.2.10", "192.0.2.11"
slow = pytest.mark.slow


@dataclass(frozen=True)
class Card:
    mac: str
    pci: str = "0000:3b:00.0"
    port: int = 0
    driver: str = "ixgbe"
    port_name: str = ""


FIRST, OTHER = Card(OLD), Card(OLD2, "0000:18:00.0")
SAME_MODEL = Card(NEW)
OTHER_DRIVER = Card(NEW, driver="ice", port_name="p0")
OTHER_SLOT = replace(OTHER_DRIVER, pci="0000:5e:00.0")

# A veth has no permanent address to match.
NETPLAN_GENERATE = """
[ -d /etc/netplan ] || exit 0
chmod 600 /etc/netplan/*
/usr/libexec/netplan/generate
sed -i s/PermanentMACAddress/MACAddress/ /run/systemd/network/*
"""
# udevadm renames the interface, but only lists the programs that udevd would then run.
UDEV_ADD = """
SYSTEMD_DEVICE_VERIFY_SYSFS=0 udevadm test --action=add /sys/class/net/$1 >/run/udev.log 2>&1
sed -n "s/^run: '\\(.*mac-update.*\\)'$/\\1/p" /run/udev.log | sh || true
rm -r /run/udev/data
"""
FOLLOW_RENAMES = """
for link in /sys/class/net/*; do
    index=$(cat $link/ifindex) old=$(readlink -f $link)
    name=$(ip -o link | sed -n "s/^$index: \\([^@]*\\).*/\\1/p")
    [ $name != ${link##*/} ] || continue
    new=${old%/*}/$name
    mv $old $new; rm $link; ln -s ../..${new#/sys} /sys/class/net/$name
    printf 'INTERFACE=%s\\nIFINDEX=%s\\n' $name $index >$new/uevent
    echo 4 >$new/name_assign_type
done
"""
CONNECT = """
umount /sys
for far in $(ip -o link | grep -o ' far[0-9a-f]*'); do ip link set $far up; done
"""
# networkd would wait for a router before it calls a link configured.
NO_IPV6 = """
for file in /etc/systemd/network/*.network /run/systemd/network/*.network; do
    folder=/run/systemd/network/${file##*/}.d
    mkdir -p "$folder"
    printf '[Network]\\nIPv6AcceptRA=no\\nLinkLocalAddressing=no\\n' >"$folder/box.conf"
done
"""


def networkd(box):
    box.sh(NO_IPV6)
    box.start_networkd()

    def decided():
        links = [one for one in guest.interfaces(box) if not one.name.startswith("far")]
        states = box.sh("networkctl --no-legend list || true")
        done = "(unmanaged|configured)$"
        return all(re.search(rf" {one.name} .*{done}", states, re.MULTILINE) for one in links)

    box.wait_for("networkd's decisions", decided)


def network_manager(box):
    box.start_dbus()
    settings = "[main]\nauth-polkit=false\ndns=none\nno-auto-default=*\n[device]\nmanaged=true\n"
    box.write("/run/NetworkManager/conf.d/box.conf", settings)
    box.sh("chmod 600 /etc/NetworkManager/system-connections/*")
    box.start("NetworkManager --debug")
    box.wait_for("NetworkManager", lambda: "connected" in box.sh("nmcli device || true"))
    box.run(["nmcli", "connection", "up", "lan"], 60)


def ifupdown(box):
    box.sh("mkdir -p /run/network /etc/network/if-pre-up.d /etc/network/if-up.d")
    print(box.run(["ifup", "--all"], 60))


def udev(box, before=":"):
    box.write("/run/add", UDEV_ADD)
    for name in box.sh("ls /sys/class/net").split():
        box.sh(f"unshare --mount sh -c '{before}; sh /run/add {name}'")
    box.sh(FOLLOW_RENAMES)


@dataclass(frozen=True)
class System:
    files: dict
    manager: object = networkd
    holder: str | None = None  # the interface that must have the address, if not the card
    initramfs: bool = False
    others: dict = field(default_factory=dict)  # cards that stay, and their addresses

    @contextlib.contextmanager
    def started(self, disk, *cards):
        with open_box(debian_tools.unpacked(), disk) as box:
            if not box.read("/etc/installed"):
                for path, text in {**self.files, "/etc/installed": "yes"}.items():
                    box.write(path, text)
                box.sh("mkdir -p /etc/udev/rules.d; cp -a /etc/udev/rules.d /var/lib/initramfs")
            for number, card in enumerate([*cards, *self.others]):
                box.fit(f"eth{number}", *vars(card).values())
            if self.initramfs:
                udev(box, before="mount --bind /var/lib/initramfs /etc/udev/rules.d")
            box.sh(NETPLAN_GENERATE)
            udev(box)
            if CLOUD_CFG in self.files:
                print(box.run(["cloud-init", "init", "--local"], 120).stderr[-1000:])
                box.sh(FOLLOW_RENAMES)
                box.sh(NETPLAN_GENERATE)
            box.sh(CONNECT)
            self.manager(box)
            if self.holder:
                box.sh(f"[ ! -e /sys/class/net/{self.holder} ] || sh /run/add {self.holder}")
            box.sh("mount --bind /run/sys /sys")
            yield box

    def works(self, box, mac):
        """Whether each address is on the right interface, and is sent from its card's MAC."""
        present = guest.interfaces(box)
        print(*present, sep="\n")
        held = {ip: one for one in present for ip in one.addresses if ":" not in ip}
        wanted = {ADDRESS: mac} | {address: card.mac for card, address in self.others.items()}
        if {address: one.mac for address, one in held.items()} != wanted:
            return False
        return held[ADDRESS].name == (self.holder or guest.find_card_port(present, mac).name)

    def works_with(self, disk, card):
        with self.started(disk, card) as box:
            return self.works(box, card.mac)


def pinned(*paths):
    return {path: FILES[path] for path in paths}


def by_name(name):
    return {INTERFACES: f"auto {name}\niface {name} inet static\n  address {ADDRESS}/24\n"}


def matching(*lines):
    return "\n".join(["[Match]", *lines, "[Network]", f"Address={ADDRESS}/24", ""])


CLOUD_CFG = "/etc/cloud/cloud.cfg"


def deployed(renderer):
    settings = {
        "datasource_list": ["ConfigDrive"],
        "system_info": {"distro": "debian", "network": {"renderers": [renderer], "activators": []}},
    }
    files = {
        CLOUD_CFG: json.dumps(settings),
        f"{SEED}/meta_data.json": json.dumps({"uuid": "5fb06bd0-0bb0-4ffb-85f1-d6edd65f3e03"}),
        f"{SEED}/network_data.json": network_data(OLD, OLD2, named=True),
    }
    return System(files, others={OTHER: ADDRESS2})


ENX = f"enx{OLD.replace(':', '')}"
CLASSIC_RULE = {RULES: FILES[RULES].replace("NAME=", 'KERNEL=="eth*", NAME=')}
TAGGED = {
    "/etc/systemd/network/a.netdev": "[NetDev]\nName=tag\nKind=macvlan\n[MACVLAN]\nMode=passthru\n",
    "/etc/systemd/network/a.network": matching(f"MACAddress={OLD}", "Name=tag"),
    "/etc/systemd/network/b.network": f"[Match]\nMACAddress={OLD}\n[Network]\nMACVLAN=tag\n",
}
TEAMED = {
    NETPLAN: f"""
network:
  version: 2
  ethernets:
    a: {{match: {{macaddress: "{OLD}"}}, set-name: lan0}}
    b: {{match: {{macaddress: "{OLD2}"}}, set-name: lan1}}
  bridges:
    team: {{interfaces: [a, b], macaddress: "{OLD}", addresses: [{ADDRESS}/24]}}
"""
}
NO_DEFAULT = {"/etc/NetworkManager/NetworkManager.conf": f"[main]\nno-auto-default={OLD},\n"}
SYSTEMS = {
    "netplan": System(pinned(NETPLAN)),
    "networkd": System(pinned(NETWORK)),
    "networkd-link": System(pinned(LINK) | {NETWORK: matching("Name=lan0")}),
    "networkd-mac-and-name": System({NETWORK: matching(f"MACAddress={OLD}", "Name=enp59s0")}),
    "networkd-vlan": System(TAGGED, holder="tag"),
    "NetworkManager": System(pinned(KEYFILE) | NO_DEFAULT, network_manager),
    "udev-and-ifupdown": System(pinned(RULES, INTERFACES), ifupdown),
    "name-alone": System(by_name("enp59s0"), ifupdown),
    "name-from-the-mac": System(
        {LINK: "[Match]\nOriginalName=eth*\n[Link]\nNamePolicy=mac\n"} | by_name(ENX), ifupdown
    ),
    "initramfs": System(CLASSIC_RULE | by_name("lan0"), ifupdown, initramfs=True),
    "cloud-init-netplan": deployed("netplan"),
    "cloud-init-networkd": deployed("networkd"),
}
QUICK = {("cloud-init-networkd", NEW), ("initramfs", None), ("netplan", None)}


@pytest.fixture
def disk():
    with new_disk() as folder:
        yield folder


@pytest.mark.parametrize(
    ("kind", "new"),
    [
        pytest.param(kind, new, marks=() if (kind, new) in QUICK else slow)
        for kind in SYSTEMS
        for new in (NEW, None)
    ],
)
def test_unpinned_settings_fit_the_old_card_and_another_model_in_another_slot(disk, kind, new):
    system = SYSTEMS[kind]
    with system.started(disk, FIRST) as box:
        assert system.works(box, OLD)
        guest.unpin(box, {OLD: new}, "run-1")
        assert not any(pin.cuts_off for pin in guest.find_pins(box, OLD, new))
        assert guest.card_demand(box, OLD) is None
    assert system.works_with(disk, OTHER_SLOT)
    assert system.works_with(disk, FIRST)


@slow
@pytest.mark.parametrize("kind", SYSTEMS)
def test_the_same_settings_left_alone_strand_the_guest_and_that_is_foreseen(disk, kind):
    system = SYSTEMS[kind]
    with system.started(disk, FIRST) as box:
        cut_off = any(pin.cuts_off for pin in guest.find_pins(box, OLD, NEW))
        assert cut_off == (kind != "name-alone")
        assert cut_off or "driver ixgbe" in guest.card_demand(box, OLD)
    assert not system.works_with(disk, OTHER_DRIVER)
    assert system.works_with(disk, SAME_MODEL) == (not cut_off)


@pytest.mark.parametrize(
    "kind",
    [
        "initramfs",
        *(
            pytest.param(kind, marks=slow)
            for kind in ("cloud-init-netplan", "networkd", "NetworkManager", "udev-and-ifupdown")
        ),
    ],
)
def test_the_lines_for_the_console_mend_a_guest_that_was_not_readied(disk, kind):
    system = SYSTEMS[kind]
    assert system.works_with(disk, FIRST)
    with system.started(disk, OTHER_SLOT) as box:
        assert not system.works(box, NEW)
        *lines, last = guest.console_lines({OLD: NEW})
        assert last == "reboot"
        assert box.run(["busybox", "sh"], 60, stdin="\n".join(lines)).stderr == ""
    assert system.works_with(disk, OTHER_SLOT)


def names(box, *macs):
    present = guest.interfaces(box)
    return [guest.find_card_port(present, mac).name for mac in macs]


BY_FUNCTION = Card(OLD), Card(OLD2, "0000:3b:00.1")
BY_PORT = Card(OLD, driver="mlx4_core"), Card(OLD2, port=1, driver="mlx4_core")


@pytest.mark.parametrize(
    ("old", "new"),
    [(BY_FUNCTION, BY_PORT), pytest.param(BY_PORT, BY_FUNCTION, marks=slow)],
    ids=["to-one-function", "to-two-functions"],
)
def test_each_port_of_an_unknown_card_gets_its_name_however_the_driver_counts(disk, old, new):
    system = System({}, manager=lambda box: None)
    with system.started(disk, *old) as box:
        known_as = names(box, OLD, OLD2)
        guest.unpin(box, {OLD: None, OLD2: None}, "run-1")
    new = [replace(card, mac=mac) for card, mac in zip(new, (NEW, NEW2), strict=True)]
    with system.started(disk, *reversed(new)) as box:
        assert names(box, NEW, NEW2) == known_as


def test_a_card_that_has_moved_gets_its_name_although_a_disk_has_its_address(disk):
    system = System({}, manager=lambda box: None)
    with system.started(disk, FIRST) as box:
        guest.unpin(box, {OLD: None}, "run-1")
    with system.started(disk, OTHER) as box:
        box.write(f"/sys/bus/pci/devices/{FIRST.pci}/class", "0x010000\n")
        box.sh("ip link del enp59s0; rm /sys/class/net/enp59s0")
        box.fit("eth7", *vars(OTHER_SLOT).values())
        udev(box)
        assert names(box, NEW) == ["enp59s0"]


def test_a_card_that_is_added_takes_no_other_cards_name(disk):
    system = System({}, manager=lambda box: None)
    with system.started(disk, FIRST) as box:
        guest.unpin(box, {OLD: None}, "run-1")
    with system.started(disk, OTHER, SAME_MODEL) as box:
        assert names(box, OLD2, NEW) == ["enp24s0", "enp59s0"]


@pytest.mark.parametrize("new", [None, pytest.param(NEW, marks=slow)])
def test_a_bridge_has_the_mac_of_the_fitted_card_and_keeps_it_while_that_is_dead(disk, new):
    system = System(TEAMED, holder="team")
    with system.started(disk, FIRST, OTHER) as box:
        assert system.works(box, OLD)
        guest.unpin(box, {OLD: new}, "run-1")
        assert guest.plan_unpin(box, {OLD: new}) == []
    for cards, mac in (([OTHER, OTHER_DRIVER], NEW), ([OTHER], NEW), ([FIRST, OTHER], OLD)):
        with system.started(disk, *cards) as box:
            assert system.works(box, mac)


@slow
def test_a_bridge_keeps_its_mac_when_its_other_member_is_replaced(disk):
    system = System(TEAMED, holder="team")
    with system.started(disk, FIRST, OTHER) as box:
        guest.unpin(box, {OLD2: NEW2}, "run-1")
    with system.started(disk, replace(OTHER, mac=NEW2), FIRST) as box:
        assert system.works(box, OLD)
        assert guest.find_card_port(guest.interfaces(box), NEW2).master == "team"
