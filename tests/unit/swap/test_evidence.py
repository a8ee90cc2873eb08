"""What a pass rests on, with any addressing and with few witnesses."""

from dataclasses import replace

import pytest
from support.fake_drivers import FakeObserver
from support.sample_server import NEW, NODE, OLD, PIN
from support.swaps import check, when_step_begins

from hil.checks import registry
from hil.model import Doubt, Fidelity, WireAccess
from hil.record import Blame, Outcome, Verdict
from hil.swap.scenario import Pins

ALL_SKIPPED = [one.name for one in registry.all_checks() if one.skippable]


def test_a_static_server_passes_and_the_lease_checks_say_why_they_do_not_apply(world, swap):
    world.static = True
    record = swap()
    assert record.verdict is Verdict.PASS
    assert "not get its IPv4 address by DHCP" in record.inapplicable["dhcp-lease"]


def test_without_a_capture_host_the_guest_is_the_witness(swap):
    record = swap(replace(NODE, wire=None))
    assert record.verdict is Verdict.PASS
    assert record.changes[0].witnesses == ["guest"]
    assert "guest" in check(record, "dhcp-lease").message


def test_skipped_checks_stay_in_the_record_and_do_not_prevent_a_pass(swap):
    record = swap(skip_checks=ALL_SKIPPED)
    assert record.verdict is Verdict.PASS
    assert [one.name for one in record.checks if one.skipped] == ALL_SKIPPED


def test_skipped_checks_do_not_hide_a_swap_that_never_happened(world, swap, monkeypatch):
    world.static = True
    world.bugs.add("idle-swapper")
    # A switch that filters nothing lets the old card go on working.
    monkeypatch.setattr(world, "port_of", lambda mac: world.neutron)
    record = swap(skip_checks=ALL_SKIPPED)
    assert record.verdict is Verdict.FAIL
    assert "still has the old NIC" in record.error
    assert world.in_service_with(OLD)


def test_a_server_that_is_up_without_a_lease_is_not_waited_for(world, runner, swap):
    when_step_begins(runner, "swap-nic", lambda: setattr(world, "static", True))
    record = swap()
    assert check(record, "dhcp-lease").outcome is Outcome.FAIL
    [waited] = [step for step in record.steps if step.name == "await-address"]
    assert waited.end - waited.start < 5


@pytest.mark.parametrize(("route", "verdict"), [("direct", "pass"), ("via", "incomplete")])
def test_ping_alone_does_not_show_the_card(world, swap, route, verdict):
    world.route = route
    record = swap(replace(NODE, ssh=None, wire=None), pins=Pins.IGNORE)
    assert (record.verdict, record.held) == (verdict, False)
    assert ("nothing has shown" in record.node_state) == (route == "via")


def test_a_deployed_server_that_nothing_saw_working_is_no_pass(world, swap):
    world.bmc_lists_macs, world.route = True, None
    unseen = {"baseline": False, "accept": [Doubt.UNSEEN]}
    record = swap(replace(NODE, ssh=None, wire=None), **unseen)
    assert (record.verdict, record.held) == (Verdict.INCOMPLETE, False)
    assert record.changes[0].witnesses == ["bmc"]
    assert "nothing showed that the server works" in check(record, "ping").message


def test_an_address_that_answers_while_the_server_is_off_is_not_believed(world, swap, monkeypatch):
    world.route = "via"
    monkeypatch.setattr(world, "ping", lambda address: True)
    record = swap(replace(NODE, ssh=None, wire=None), pins=Pins.IGNORE)
    assert check(record, "ping").outcome is Outcome.NOT_RUN


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize(("dhcp", "outcome"), [("ovn", "not run"), ("dnsmasq", "pass")])
def test_no_probe_is_forged_unless_the_inventory_allows_it(world, swap, dhcp, outcome, static):
    world.bugs.add(dhcp)
    world.static = static
    record = swap(replace(NODE, wire=WireAccess("probe")))
    assert (record.verdict, world.forged) == (Verdict.PASS, [])
    if "old-mac-refused" not in record.inapplicable:
        assert check(record, "old-mac-refused").outcome == outcome


def test_an_offer_from_the_inspection_pool_is_no_failure(world, swap):
    world.bugs.add("inspection")
    assert check(swap(), "old-mac-refused").outcome is Outcome.PASS


def test_one_lost_probe_before_the_swap_skips_no_check(world, swap):
    world.bugs.add("first-probe-lost")
    assert check(swap(), "old-mac-refused").outcome is Outcome.PASS


@pytest.mark.parametrize("probed", [OLD, NEW], ids=["before the swap", "before the power-on"])
def test_no_mac_is_forged_once_someone_has_switched_the_server_on(world, swap, monkeypatch, probed):
    probe = FakeObserver.probe_dhcp
    # The new MAC is probed only for a server that takes no lease.
    world.static = probed == NEW

    def lost_while_it_starts(observer, mac, *arguments):
        offer = probe(observer, mac, *arguments)
        return world.boot() if mac == probed and world.forged.count(mac) == 1 else offer

    monkeypatch.setattr(FakeObserver, "probe_dhcp", lost_while_it_starts)
    swap()
    assert probed in world.forged
    assert not world.hazards


def test_a_capture_that_does_not_hear_the_server_leaves_the_guest_as_evidence(world, swap):
    world.bugs.add("deaf")
    record = swap()
    assert record.verdict is Verdict.PASS
    assert any("does not hear nic0" in warning for warning in record.warnings)
    assert "guest's own lease" in check(record, "dhcp-lease").message
    assert check(record, "wire-mac").skipped


def test_a_node_without_a_vif_has_ironic_updated(world, swap):
    world.ironic_nic, world.ports, world.static = replace(world.ironic_nic, vif=None), {}, True
    record = swap(replace(NODE, ssh=replace(NODE.ssh, address=world.own_addresses[0])))
    assert record.verdict is Verdict.PASS
    assert "neutron-mac" in record.inapplicable
    assert world.ironic_nic.mac == NEW


@pytest.mark.parametrize("wire", [NODE.wire, None])
def test_the_announcement_ends_the_outage(world, swap, wire):
    assert swap(replace(NODE, wire=wire), announce=False, swap_back=True).outage.seconds > 30
    world.peer_cache.clear()
    record = swap(replace(NODE, wire=wire))
    assert "announced" in check(record, "outage").message
    assert record.outage.seconds < 30
    if wire:
        assert record.outage.stale_arp_seconds < 2
        assert "no-gratuitous-arp" in check(record, "outage").message


def test_a_silent_server_has_no_witness(world, swap):
    world.pins = [PIN]  # so it stays silent
    world.static = True
    record = swap(replace(NODE, ssh=None), pins=Pins.IGNORE)
    assert OLD in world.forged
    assert record.changes[0].witnesses == []


@pytest.mark.parametrize(
    ("platform", "login", "fidelity"),
    [
        (None, NODE.ssh, Fidelity.PHYSICAL),
        ("it runs on KVM", NODE.ssh, Fidelity.VIRTUAL),
        (None, None, Fidelity.VIRTUAL),
    ],
)
def test_a_declared_fidelity_is_capped_by_what_was_seen(world, swap, platform, login, fidelity):
    world.bugs.add("boasts")
    world.virtual = platform
    record = swap(replace(NODE, ssh=login), pins=Pins.IGNORE)
    assert (record.declared_fidelity, record.fidelity) == (Fidelity.PHYSICAL, fidelity)


@pytest.mark.parametrize("way_back", ["works", "one-way"])
def test_an_interrupted_round_trip_is_no_pass(world, runner, swap, way_back):
    world.bugs.add(way_back)
    when_step_begins(runner, "restore-nic", runner.stop.set)
    record = swap(swap_back=True)
    assert check(record, "new-mac-seen").outcome is Outcome.PASS
    assert record.verdict is not Verdict.PASS


@pytest.mark.parametrize("world", [{"instance": True}], indirect=True)
@pytest.mark.parametrize(
    ("bug", "outcome", "blame"),
    [
        ("none", Outcome.PASS, None),
        ("no-reboot", Outcome.FAIL, Blame.CLOUD),
        ("one-boot-only", Outcome.FAIL, Blame.GUEST),
    ],
)
def test_the_reboot_through_nova_is_judged(world, swap, bug, outcome, blame):
    world.bugs.add(bug)
    result = check(swap(reboot_through_nova=True), "reboot")
    assert (result.outcome, result.blame) == (outcome, blame)
