"""Each check fails when the thing that it checks is broken."""

import copy
from dataclasses import replace

import pytest
from support.sample_server import ADDRESS, NEW, OLD, PAIR_ADDRESS
from support.world import World

from hil.catalog import Tolerance
from hil.change import NicChange, Vif
from hil.checks import cloud, guest, wire
from hil.checks.observed import Observed
from hil.guest import Interface
from hil.model import Mac, WireEvent, WireKind
from hil.record import Blame, Outcome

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


def packet(kind, mac=NEW, address=None, transaction=1, **more):
    return WireEvent(0, WireKind(kind), mac, address, transaction=transaction, **more)


def observed(change=None, **facts):
    vif = Vif(BEFORE, in_use={ADDRESS: "dhcp"}, on_wire=True, dhcp_server="192.0.2.2")
    change = NicChange("nic0", OLD, ironic_port=NIC, vif=vif, new=NEW, **(change or {}))
    return Observed([change], **{"checked": True, "has_login": True, "events": [], **facts})


@pytest.mark.parametrize(
    ("events", "blame"),
    [
        ([], Blame.LAB),
        ([packet("dhcp-discover", firmware=True)], Blame.GUEST),
        ([packet("dhcp-discover"), packet("dhcp-offer", address=ADDRESS)], Blame.CLOUD),
        ([packet("dhcp-request"), packet("dhcp-ack", address="192.0.2.11")], Blame.CLOUD),
        ([packet("dhcp-request"), packet("dhcp-ack", address=ADDRESS, transaction=2)], Blame.CLOUD),
        ([packet("dhcp-request", probe=True), packet("dhcp-ack", address=ADDRESS)], Blame.LAB),
        ([packet("dhcp-request", OLD), packet("dhcp-ack", OLD, ADDRESS)], Blame.LAB),
    ],
)
def test_only_the_servers_own_lease_of_the_address_counts(events, blame):
    result = wire.DHCP_LEASE.judge(observed(events=events))
    assert (result.outcome, result.blame) == (Outcome.FAIL, blame)


@pytest.mark.parametrize(
    "facts",
    [
        {"events": [packet("dhcp-request"), packet("dhcp-ack", address=ADDRESS)]},
        {"events": [packet("dhcp-request", address=ADDRESS)], "pinged": [ADDRESS]},
        {"events": [packet("dhcp-request", address=ADDRESS, firmware=True)], "pinged": [ADDRESS]},
        {"events": [packet("dhcp-discover")], "addressing": {ADDRESS: "dhcp"}},
    ],
)
def test_a_lease_is_shown_by_its_reply_by_its_use_or_by_the_guest(facts):
    assert wire.DHCP_LEASE.judge(observed(**facts)).outcome is Outcome.PASS


def test_the_firmwares_request_does_not_excuse_a_guest_without_a_lease():
    events = [packet("dhcp-request", address=ADDRESS, firmware=True)]
    seen = observed(events=events, pinged=[ADDRESS], addressing={ADDRESS: "static"})
    assert wire.DHCP_LEASE.judge(seen).outcome is Outcome.FAIL


def test_silence_for_the_old_mac_needs_a_dhcp_that_answers_the_new_one():
    def judge(old, new):
        return wire.OLD_MAC_REFUSED.judge(observed(old_offers={OLD: old}, new_offers={OLD: new}))

    assert judge(None, ADDRESS).outcome is Outcome.PASS
    assert judge(None, None).outcome is Outcome.NOT_RUN
    assert judge(ADDRESS, ADDRESS).outcome is Outcome.FAIL


def test_another_claimant_of_the_address_fails():
    def judge(*events):
        return wire.WIRE_MAC.judge(observed(events=events))

    ours = packet("arp-reply", NEW, ADDRESS)
    assert judge(ours).outcome is Outcome.PASS
    assert judge().outcome is Outcome.FAIL
    assert OLD in judge(ours, packet("arp-reply", OLD, ADDRESS)).message


def test_the_guest_needs_the_mac_and_the_address_on_it():
    def judge(**addresses):
        macs = {"new": NEW, "old": OLD}
        found = [Interface(name, macs[name], held, True) for name, held in addresses.items()]
        return guest.GUEST_MAC.judge(observed(interfaces=found))

    assert judge(new=(ADDRESS,)).outcome is Outcome.PASS
    assert judge(old=(ADDRESS,)).blame is Blame.LAB
    assert judge(new=()).blame is Blame.GUEST
    assert judge(new=(), old=(ADDRESS,)).blame is Blame.GUEST


@pytest.mark.parametrize(
    ("up", "master", "outcome"),
    [(True, "bond0", "pass"), (False, "bond0", "fail"), (True, None, "fail")],
)
def test_a_port_keeps_its_carrier_and_its_bond(up, master, outcome):
    before = {"had_carrier": True, "master": "bond0"}
    seen = observed(before, interfaces=[Interface("eth0", NEW, (), up, master=master)])
    assert guest.LINKS_KEPT.judge(seen).outcome == outcome


def test_the_host_key_must_be_known_and_the_same():
    def seen(before, after):
        return observed(address=ADDRESS, interfaces=[], known_host_key=before, host_key=after)

    check = guest.SAME_MACHINE
    assert check.judge(seen("ssh-ed25519 A comment", "ssh-ed25519 A")).outcome is Outcome.PASS
    assert check.judge(seen("ssh-ed25519 A", "ssh-ed25519 B")).outcome is Outcome.FAIL
    assert "no host_key" in check.applies(seen(None, "ssh-ed25519 A"))
