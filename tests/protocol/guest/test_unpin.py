"""Editing a guest's files and putting them back, on Debian's tools and on BusyBox alone."""

import logging
import re

import pytest
from support.guest_box import Box
from support.pinned_files import (
    FILES,
    KEYFILE,
    LINK,
    NETPLAN,
    NETWORK,
    NEW,
    NEW2,
    OLD,
    OLD2,
    RULES,
)

from hil import guest
from hil.errors import InputError, Refused
from hil.guest import GuestError
from hil.guest.pins import backup
from hil.guest.pins.files import read_file
from hil.guest.pins.naming_rules import PATH as NAMING_RULES

RUN = "20260101T000000-node-0"
# Stands in for a program, and kills the whole script just before the chosen call.
TRIPWIRE = """#!/bin/sh
read -r left </run/left
echo $((left - 1)) >/run/left
[ $left = 0 ] && kill -KILL 0
PATH=${PATH#*:} exec "${0##*/}" "$@"
"""
IN_MEMORY = """
mkdir /run/upper /run/work
mount -t overlay none -o lowerdir=/etc/netplan,upperdir=/run/upper,workdir=/run/work /etc/netplan
"""
SECOND_FILE = "echo 'network: {ethernets: {uplink: {%s}}}' >/etc/netplan/90-more.yaml"


def pin(box, *paths):
    box.fit("lan0", OLD)
    for path in paths:
        box.write(path, FILES[path])
        box.sh(f"touch -d tomorrow '{path}'")


def text_of(box, path):
    return box.read(f"'{path}'").decode()


@pytest.mark.parametrize(("shell", "new"), [("debian", None), ("busybox", NEW)], indirect=["shell"])
def test_every_format_is_planned_edited_and_restored(box, shell, new):
    pin(box, *FILES)
    box.sh(f"chown 7:8 '{KEYFILE}'; chmod 600 '{KEYFILE}'")
    before = box.snapshot()

    plan = guest.plan_unpin(shell, {OLD: new})
    assert {edit.path for edit in plan} == {*FILES, NAMING_RULES} - {RULES, LINK}
    assert box.snapshot() == before

    assert guest.unpin(shell, {OLD: new}, RUN) == plan
    assert not any(one.cuts_off for one in guest.find_pins(shell, OLD, new))
    assert box.sh(f"stat -c %u:%g:%a '{KEYFILE}'") == "7:8:600\n"
    edited = box.snapshot()
    assert guest.unpin(shell, {OLD: new}, RUN) == plan
    assert box.snapshot() == edited

    assert guest.restore_pins(shell, RUN) == sorted(edit.path for edit in plan)
    assert box.snapshot() == before
    assert guest.restore_pins(shell, RUN) == []


def test_a_forgotten_backup_restores_nothing_and_the_next_swap_builds_on_the_edit(box):
    box.fit("lan1", OLD2, port=1)
    pin(box, NETPLAN)
    second = FILES[NETPLAN].replace("uplink", "b").replace("lan0", "lan1").replace(OLD, OLD2)
    box.write("/etc/netplan/60-second.yaml", second)
    user = box.as_user(sudo=True)
    guest.unpin(user, {OLD: NEW, OLD2: NEW2}, RUN)
    for _ in range(2):
        guest.forget_backup(user, RUN)
    assert guest.restore_pins(user, RUN) == []
    assert not [line for line in box.snapshot() if backup.BACKUPS in line]

    box.remove_cards()
    box.fit("lan0", NEW)
    third = "02:00:5e:10:0c:05"
    assert not any(one.cuts_off for one in guest.find_pins(user, NEW, OLD))
    assert [edit.path for edit in guest.unpin(user, {NEW: third}, "next")] == [NAMING_RULES]
    assert f'"{OLD}|{NEW}|{third}", NAME:="lan0"' in text_of(box, NAMING_RULES)
    assert f'"{OLD2}|{NEW2}", NAME:="lan1"' in text_of(box, NAMING_RULES)


def test_a_guest_is_readied_for_any_card_until_that_is_undone(box, shell):
    pin(box, NETPLAN)
    box.fit("lan1", OLD2, pci="0000:00:04.0")
    box.write(NETWORK, FILES[NETWORK].replace(OLD, OLD2))
    before, plan = box.snapshot(), guest.plan_ready(shell)
    assert guest.ready(shell) == plan
    assert not any(one.cuts_off for mac in (OLD, OLD2) for one in guest.find_pins(shell, mac, NEW))
    assert guest.plan_ready(shell) == []
    assert guest.ready(shell) == plan
    assert guest.undo_ready(shell, pytest.fail) == sorted([NETPLAN, NETWORK, NAMING_RULES])
    assert box.snapshot() == before
    assert guest.undo_ready(shell, pytest.fail) == []


def test_a_readied_guest_is_not_pinned_to_a_card_that_has_vanished(box):
    pin(box, NETPLAN, RULES)
    guest.ready(box)
    box.remove_cards()
    assert [one.cuts_off for one in guest.find_pins(box, OLD, NEW)] == [False, False]


def test_readying_is_not_undone_once_the_card_has_changed(box):
    pin(box, NETPLAN)
    guest.ready(box)
    box.remove_cards()
    box.fit("lan0", NEW)
    before = box.snapshot()
    with pytest.raises(Refused, match="cards have changed"):
        guest.undo_ready(box, pytest.fail)
    assert box.snapshot() == before


def test_a_link_stays_a_link_and_odd_bytes_stay(box, shell):
    pin(box)
    box.sh(rf"""
        mkdir /etc/systemd/network
        printf '# gr\366\337e 100%% \\n $(id)\r\n[Match]\r\nMACAddress={OLD}' >"/etc/it's here"
        ln -s "/etc/it's here" {NETWORK}
    """)
    before, content = box.snapshot(), box.read(NETWORK)
    guest.unpin(shell, {OLD: NEW}, RUN)
    assert box.read(NETWORK) == content + f" {NEW}".encode()
    assert box.sh(f"readlink {NETWORK}") == "/etc/it's here\n"
    guest.restore_pins(shell, RUN)
    assert box.snapshot() == before


def test_what_someone_changed_after_the_edit_is_kept_aside(box, shell):
    pin(box, NETPLAN, NETWORK)
    guest.unpin(shell, {OLD: NEW}, RUN)
    box.write(NETPLAN, "theirs\n")
    told = []
    guest.restore_pins(shell, RUN, tell=told.append)
    assert text_of(box, NETPLAN) == FILES[NETPLAN]
    [aside] = box.sh(f"find {backup.BACKUPS} -type f").split()
    assert text_of(box, aside) == "theirs\n"
    [sentence] = told
    assert f"{NETPLAN} since" in sentence
    assert sentence.endswith(aside)


def test_a_file_that_changed_since_it_was_read_is_not_overwritten(box):
    pin(box, NETWORK)
    rewrite = backup.Rewrite(read_file(box, NETWORK), "ours\n", "")
    box.write(NETWORK, "theirs\n")
    with pytest.raises(GuestError, match="changed by someone else"):
        backup.write_files(box, [rewrite], RUN)
    assert text_of(box, NETWORK) == "theirs\n"


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        (f"echo ifname=lan0:{OLD} >/etc/default/grub", r"/etc/default/grub:1 \(kernel command"),
        ("mount -o bind,ro /etc/netplan /etc/netplan", "50-cloud-init.yaml.*cannot be written"),
        ("mount -o bind,ro /etc/udev /etc/udev", "70-mac-update.rules cannot be written"),
        (f"ip link set lan0 address {OLD2}", "has no NIC with the MAC"),
        (f"echo ip link set lan0 address {OLD} >/etc/boot.sh", r"/etc/boot.sh:1 \(other"),
        ("rm -r /run/udev", "runs no udev"),
        ("echo ip=dhcp >/run/cmdline", "initramfs bring the network up"),
        ("mount -t tmpfs none /etc/udev", "70-mac-update.rules is not known to lie on a disk"),
        (IN_MEMORY, "50-cloud-init.yaml is not known to lie on a disk"),
        (SECOND_FILE % "wakeonlan: true", "90-more.yaml.*no longer apply wakeonlan"),
        (SECOND_FILE % "tcp-segmentation-offload: false", "90-more.yaml.*segmentation-offload"),
        (SECOND_FILE % "match: {driver: ixgbe}", "90-more.yaml.*by driver"),
    ],
)
def test_one_file_that_cannot_be_edited_leaves_all_alone(box, trouble, said):
    pin(box, NETPLAN, NETWORK)
    box.sh(f"mkdir -p /etc/udev; {trouble}")
    before = box.snapshot()
    with pytest.raises(Refused, match=said):
        guest.unpin(box, {OLD: NEW}, RUN)
    assert box.snapshot() == before


@pytest.mark.parametrize("new", [NEW, None])
def test_a_name_of_the_kernels_lasts_only_while_there_is_one_card(box, new):
    box.fit("eth0", OLD)
    box.fit("eth1", OLD2, pci="0000:00:03.1")
    box.write(KEYFILE, FILES[KEYFILE])
    assert KEYFILE in [edit.path for edit in guest.plan_unpin(box, {OLD: new})]
    box.fit("eth2", NEW2, pci="0000:00:04.0")
    with pytest.raises(Refused, match="the kernel gives eth0 to whichever card it finds first"):
        guest.plan_unpin(box, {OLD: new})


def test_another_nic_that_goes_by_a_name_of_the_kernels_is_not_put_at_risk(box):
    pin(box, NETPLAN)
    box.fit("eth1", OLD2, pci="0000:00:04.0")
    assert guest.plan_unpin(box, {OLD: NEW})
    box.write("/etc/network/interfaces", "iface eth1 inet dhcp\n")
    with pytest.raises(Refused, match="interfaces, which goes by the name eth1"):
        guest.plan_unpin(box, {OLD: NEW})
    box.sh(f"rm {NETPLAN}")
    assert "the name eth1" in guest.card_demand(box, OLD)


def test_the_rules_of_the_first_release_are_carried_over(box):
    pin(box)
    box.fit("lan1", OLD2, pci="0000:00:04.0")
    start = 'SUBSYSTEM=="net", ACTION=="add", DRIVERS=="?*"'
    box.write(
        NAMING_RULES,
        f'{start}, ATTR{{address}}=="{NEW2}|{OLD}", NAME="lan0"\n'
        f'{start}, DEVPATH=="*/0000:00:04.0/*", ATTR{{dev_port}}=="0", NAME="lan1"\n',
    )
    guest.unpin(box, {OLD: NEW}, RUN)
    rules = text_of(box, NAMING_RULES)
    assert f'"{NEW2}|{OLD}|{NEW}", NAME:="lan0"' in rules
    assert re.search(r'DEVPATH=="\*/0000:00:04.0/.*NAME:="lan1"', rules)


def test_a_new_mac_that_is_in_the_server_already_is_refused(box):
    pin(box, NETPLAN)
    box.fit("lan1", NEW, pci="0000:00:04.0")
    with pytest.raises(Refused, match="already, as lan1"):
        guest.plan_unpin(box, {OLD: NEW})


def test_a_full_disk_changes_no_file(box):
    pin(box, NETPLAN, NETWORK)
    box.sh("mount -t tmpfs -o size=4k none /var/lib")
    before = box.snapshot()
    with pytest.raises(GuestError, match="could not edit"):
        guest.unpin(box, {OLD: NEW}, RUN)
    assert [text_of(box, path) for path in (NETPLAN, NETWORK)] == [FILES[NETPLAN], FILES[NETWORK]]
    guest.restore_pins(box, RUN)
    assert box.snapshot() == before


def test_changes_that_arrive_cut_short_change_nothing(box):
    class Dropped(Box):
        def run(self, argv, timeout, stdin=""):
            return super().run(argv, timeout, stdin[: stdin.rfind("commit")])

    pin(box, NETPLAN, NETWORK)
    before = box.snapshot()
    with pytest.raises(GuestError):
        guest.unpin(Dropped(box.prefix), {OLD: NEW}, RUN)
    assert box.snapshot() == before


@pytest.mark.parametrize("run_id", ["", "..", "a/b", "-r", "a b", "a~", "a,displaced"])
def test_a_run_id_cannot_lead_out_of_the_backups(run_id):
    for call in (guest.restore_pins, guest.forget_backup):
        with pytest.raises(InputError, match="cannot name a backup"):
            call(None, run_id)


def test_a_files_secrets_are_in_no_plan_log_or_command(box, caplog):
    class Recorded(Box):
        def run(self, argv, timeout, stdin=""):
            logging.getLogger(__name__).debug("%s", argv)
            return super().run(argv, timeout, stdin)

    caplog.set_level(logging.DEBUG)
    pin(box)
    box.write(KEYFILE, FILES[KEYFILE] + "[802-1x]\npassword=planted-secret\n")
    said = repr(guest.unpin(Recorded(box.prefix), {OLD: NEW}, RUN)) + caplog.text
    assert "asking the guest to edit" in said
    assert "planted" not in said
    assert b"planted".hex() not in said
    assert "planted" not in box.as_user(sudo=False).sh(f"grep -rs . {backup.BACKUPS} || true")


def killed_at(box, call, work):
    box.sh(f"echo {call} >/run/left")
    try:
        work(Box([*box.prefix, "env", "PATH=/run/tripwire:/usr/bin:/bin"]))
    except GuestError:
        assert int(box.sh("cat /run/left")) < 0
        return True
    return False


@pytest.mark.parametrize("stride", [13, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("victim", ["unpin", "restore"])
def test_a_kill_at_any_moment_leaves_whole_files_that_can_be_restored(box, victim, stride):
    pin(box, NETPLAN, NETWORK)
    box.write("/run/tripwire/sync", TRIPWIRE)
    box.sh("cd /run/tripwire; chmod +x sync; for p in cp mv rm rmdir mkdir ln; do ln sync $p; done")
    before = box.snapshot()
    paths = NAMING_RULES, NETPLAN, NETWORK

    def texts():
        return [text_of(box, path) for path in paths]

    def unpin(shell):
        guest.unpin(shell, {OLD: NEW}, RUN)

    def restore(shell):
        guest.restore_pins(shell, RUN)

    old = texts()
    unpin(box)
    new = texts()
    restore(box)
    for call in range(0, 200, stride):
        if victim == "restore":
            unpin(box)
        if not killed_at(box, call, unpin if victim == "unpin" else restore):
            break
        now = texts()
        assert all(text in pair for text, *pair in zip(now, old, new, strict=True))
        assert now[0] == new[0] or now[1] == old[1], "netplan relies on a name that nothing gives"
        if victim == "unpin" and call % 2:
            unpin(box)
            assert texts() == new
        restore(box)
        assert box.snapshot() == before, f"after a kill at call {call}"
    assert 14 < call < 190


def test_a_restore_waits_for_an_edit_that_outlived_its_harness(box):
    pin(box, RULES, NETWORK)
    guest.unpin(box, {OLD: NEW}, RUN)
    box.write(
        "/run/edit",
        f"""
        ln -s $$:$(cut -d' ' -f22 /proc/$$/stat) /run/mac-update.lock
        sleep 1
        grep -c {NEW} {NETWORK} >/run/seen
    """,
    )
    box.start("sh /run/edit")
    box.wait_for("the lock", lambda: box.sh("readlink /run/mac-update.lock || true"))
    guest.restore_pins(box, RUN)
    assert (box.read("/run/seen"), text_of(box, NETWORK)) == (b"1\n", FILES[NETWORK])
