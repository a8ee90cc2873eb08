"""What a pass rests on, with any addressing and with few witnesses."""

from dataclasses import replace

import pytest
from support.sample_server import NEW, NODE, OLD, PIN, STALE_SECONDS
from support.swaps import check, when_step_begins

from hil.model import Fidelity
from hil.record import Blame, Outcome, Verdict
from hil.swap.scenario import SKIPPABLE

ALL_SKIPPED = [one.name for one in SKIPPABLE]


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
    assert "no card was changed" in check(record, "new-mac-seen").message
    assert world.in_service_with(OLD)


@pytest.mark.parametrize("swapper", ["idle-swapper", "works"])
def test_a_server_that_is_up_without_a_lease_is_not_waited_for(
    world, operator, swap, monkeypatch, swapper
):
    world.bugs.add(swapper)
    monkeypatch.setattr(world, "port_of", lambda mac: world.neutron)
    when_step_begins(operator, "swap-nic", lambda: setattr(world, "static", True))
    record = swap()
    assert check(record, "dhcp-lease").outcome is Outcome.FAIL
    [waited] = [step for step in record.steps if step.name == "await-address"]
    assert waited.end - waited.start < 5


def test_the_clouds_own_records_are_no_evidence(swap):
    record = swap(replace(NODE, ssh=None, wire=None), skip_checks=ALL_SKIPPED)
    assert record.verdict is Verdict.INCOMPLETE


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
    if wire:
        assert record.outage.stale_arp_seconds < 2
        assert "no-gratuitous-arp" in check(record, "outage").message
    else:
        # The harness can reach the guest only once its own peer has forgotten the old MAC.
        assert record.outage.seconds < STALE_SECONDS + 5


def test_the_harnesss_own_frames_are_no_evidence(world, swap):
    world.pins = [PIN]  # so it stays silent
    record = swap(replace(NODE, ssh=None))
    assert any(event.mac == NEW and event.probe for event in world.packets)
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
    record = swap(replace(NODE, ssh=login))
    assert (record.declared_fidelity, record.fidelity) == (Fidelity.PHYSICAL, fidelity)


@pytest.mark.parametrize("way_back", ["works", "one-way"])
def test_an_interrupted_round_trip_is_no_pass(world, operator, swap, way_back):
    world.bugs.add(way_back)
    when_step_begins(operator, "restore-nic", operator.stop.set)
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
