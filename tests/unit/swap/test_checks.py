"""Each check fails when the thing that it checks is broken."""

import copy
from dataclasses import replace

import pytest
from support.sample_server import ADDRESS, NEW, OLD, PAIR_ADDRESS
from support.world import World

from hil.catalog import Tolerance
from hil.checks import cloud, guest, wire
from hil.model import Mac, WireEvent
from hil.record import Blame, Outcome, Sighting

THIRD = Mac("52:54:00:00:00:03")
BEFORE = World().neutron
NIC = World().ironic_nic


def pairs(*macs):
    return [{"ip_address": PAIR_ADDRESS, "mac_address": mac} for mac in macs]


def after(**changes):
    return {
        **copy.deepcopy(BEFORE),
        "mac_address": NEW,
        "allowed_address_pairs": pairs(NEW),
        **changes,
    }


def test_a_right_port_passes():
    assert cloud.port_kept(BEFORE, after(revision_number=9), NEW).outcome is Outcome.PASS
    assert cloud.binding_kept(BEFORE, after(), {}).outcome is Outcome.PASS


@pytest.mark.parametrize(
    "changes",
    [
        {"id": "another"},
        {"fixed_ips": []},
        {"fixed_ips": [{"ip_address": "192.0.2.11"}]},
        {"allowed_address_pairs": pairs(OLD)},
        {"qos_policy_id": "new"},
    ],
)
def test_any_other_change_fails(changes):
    assert cloud.port_kept(BEFORE, after(**changes), NEW).outcome is Outcome.FAIL


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ("2001:db8::5054:ff:fe00:1", "2001:db8::5054:ff:fe00:2", Outcome.PASS),
        ("2001:db8::5054:ff:fe00:1", "2001:db8::5054:ff:fe00:1", Outcome.FAIL),
        ("2001:db8::10", "2001:db8::10", Outcome.PASS),
    ],
)
def test_only_slaac_addresses_follow_the_mac(old, new, outcome):
    before = {**BEFORE, "fixed_ips": [{"ip_address": old}]}
    assert cloud.port_kept(before, after(fixed_ips=[{"ip_address": new}]), NEW).outcome is outcome


@pytest.mark.parametrize(
    ("changes", "link"),
    [
        ({"binding:host_id": ""}, {}),
        ({"binding:vif_type": "binding_failed"}, {}),
        ({"binding:profile": {}}, {}),
        ({"status": "DOWN"}, {}),
        ({}, {"port_id": "p2"}),
    ],
)
def test_a_changed_binding_fails(changes, link):
    assert cloud.binding_kept(BEFORE, after(**changes), link).outcome is Outcome.FAIL


def test_a_service_left_on_the_old_mac_fails():
    group = replace(NIC, group="bond", group_mac=OLD)
    for result in (
        cloud.neutron_mac(BEFORE, NEW),
        cloud.ironic_mac(NIC, NIC, NEW),
        cloud.ironic_mac(NIC, replace(NIC, mac=NEW, vif=None), NEW),
        cloud.ironic_mac(group, replace(group, mac=NEW), NEW),
    ):
        assert result.outcome is Outcome.FAIL


@pytest.mark.parametrize(
    ("found", "outcome"),
    [
        (pairs(NEW, THIRD), Outcome.PASS),
        (pairs(OLD, THIRD), Outcome.DEVIATION),
        (pairs(NEW), Outcome.FAIL),
        (pairs(OLD), Outcome.FAIL),
        (pairs(OLD, NEW, THIRD), Outcome.FAIL),
    ],
)
def test_pairs_are_tolerated_only_in_the_known_form(found, outcome):
    before = {**BEFORE, "allowed_address_pairs": pairs(OLD, THIRD)}
    result = cloud.address_pairs(before, after(allowed_address_pairs=found), NEW, Tolerance())
    assert result.outcome is outcome


def packet(kind, mac=NEW, address=None, transaction=1, probe=False):
    return WireEvent(0, kind, mac, address, transaction=transaction, probe=probe)


@pytest.mark.parametrize(
    "events",
    [
        [],
        [packet("dhcp-discover"), packet("dhcp-offer", address=ADDRESS)],
        [packet("dhcp-request"), packet("dhcp-ack", address="192.0.2.11")],
        [packet("dhcp-request"), packet("dhcp-ack", address=ADDRESS, transaction=2)],
        [packet("dhcp-request", probe=True), packet("dhcp-ack", address=ADDRESS, probe=True)],
        [packet("dhcp-request", OLD), packet("dhcp-ack", OLD, ADDRESS)],
    ],
)
def test_only_the_servers_own_lease_of_the_address_counts(events):
    assert wire.dhcp_lease(events, NEW, [ADDRESS], []).outcome is Outcome.FAIL


def test_another_claimant_of_the_address_fails():
    ours = packet("arp-reply", NEW, ADDRESS)
    assert wire.wire_mac([ours], NEW, ADDRESS).outcome is Outcome.PASS
    assert wire.wire_mac([], NEW, ADDRESS).outcome is Outcome.FAIL
    assert OLD in wire.wire_mac([ours, packet("arp-reply", OLD, ADDRESS)], NEW, ADDRESS).message


def test_the_guest_needs_the_mac_and_the_address():
    def judge(mac, addresses, bonded=False):
        return guest.guest_mac({"eth0": Sighting(mac, addresses)}, NEW, [ADDRESS], None, bonded)

    assert judge(NEW, [ADDRESS]).outcome is Outcome.PASS
    assert judge(OLD, [ADDRESS]).blame is Blame.LAB
    assert judge(NEW, []).blame is Blame.GUEST
    assert judge(OLD, [ADDRESS], bonded=True).outcome is Outcome.NOT_RUN


def test_the_host_key_must_be_known_and_the_same():
    assert guest.same_machine("ssh-ed25519 A comment", "ssh-ed25519 A").outcome is Outcome.PASS
    assert guest.same_machine("ssh-ed25519 A", "ssh-ed25519 B").outcome is Outcome.FAIL
    assert guest.same_machine(None, "ssh-ed25519 A").outcome is Outcome.NOT_RUN
