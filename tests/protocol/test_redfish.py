"""Redfish's TLS against sushy-tools, and what sushy-tools cannot show against a scripted BMC."""

import hashlib
import http.server
import ssl
import time

import pytest
from support.rack import running_rack
from support.scripted_redfish import (
    CHASSIS,
    MANAGER,
    NIC,
    OLD,
    OWN_NIC,
    SPARE,
    SYSTEM,
    SYSTEMS,
    Scripted,
    link,
)

from hil.clock import CLOCK
from hil.drivers import open_swapper
from hil.drivers.redfish import client as redfish_client
from hil.errors import BmcError, BmcUnavailable, InputError, SwapperError
from hil.model import BmcIdentity, Power, SwapperChoice


def swapper(**options):
    return open_swapper(SwapperChoice("redfish", options))


def test_a_certificate_must_be_trusted_or_pinned_before_the_password_is_sent(tmp_path):
    with running_rack(tmp_path, servers="namespace", bmc="redfish") as (bench,):
        der = ssl.PEM_cert_to_DER_cert(bench.node.bmc.ca_file.read_text())
        pin = hashlib.sha256(der).digest().hex(":").upper()
        asked = bench.real.commands()
        with pytest.raises(BmcError, match=r"not trusted.*ca_file or its fingerprint"):
            bench.bmc(ca_file=None).power()
        with pytest.raises(BmcError, match="not the pinned"):
            bench.bmc(ca_file=None, fingerprint="00" * 32).power()
        assert bench.real.commands() == asked
        assert bench.bmc(ca_file=None, fingerprint=pin).power() is Power.OFF


def test_placeholders_blanks_and_pages(scripted):
    assert scripted.bmc.identity() == BmcIdentity(None, "CN123", {"bios": "2.1", "bmc": "7.0"})
    assert scripted.bmc.host_macs() == (OLD,)


def test_the_light_may_be_on_the_chassis_or_nowhere(scripted):
    assert scripted.bmc.set_locator(True)
    assert scripted.writes == [(CHASSIS, {"LocationIndicatorActive": True})]
    scripted.tree[CHASSIS] = {"Id": "1"}
    assert not scripted.bmc.set_locator(True)


def test_a_server_that_is_still_powering_off_is_not_off(scripted):
    scripted.tree[SYSTEM]["PowerState"] = "PoweringOff"
    assert scripted.bmc.power() is Power.ON
    scripted.tree[SYSTEM]["PowerState"] = None
    with pytest.raises(BmcUnavailable):
        scripted.bmc.power()


def test_one_of_several_systems_is_never_guessed(scripted):
    scripted.tree[SYSTEMS]["Members"].append(link(f"{SYSTEMS}/2"))
    with pytest.raises(BmcError, match="has 2 systems"):
        scripted.bmc.set_power(Power.ON)
    assert scripted.writes == []


def test_the_password_follows_no_link_to_another_server(scripted):
    with http.server.HTTPServer(("127.0.0.1", 0), Scripted) as other:
        scripted.tree[SYSTEM] = f"http://127.0.0.1:{other.server_port}{SYSTEM}"
        with pytest.raises(BmcError, match="which is not on it"):
            scripted.bmc.power()


def test_a_password_that_the_bmc_echoes_is_blanked(scripted):
    complaint = {"error": {"@Message.ExtendedInfo": [{"Message": "bad planted-password"}]}}
    scripted.tree[SYSTEM] = lambda request: request.answer(403, complaint)
    with pytest.raises(BmcError, match=r"403 .*: bad \*\*\*$"):
        scripted.bmc.power()


def test_an_answer_that_trickles_runs_into_the_deadline(scripted, monkeypatch):
    def trickle(request):
        request.answer(200)
        for _ in CLOCK.attempts(20, interval=0.05):
            request.wfile.write(b" ")

    monkeypatch.setattr(redfish_client, "REQUEST_TIMEOUT", 1)
    scripted.tree[SYSTEM] = trickle
    start = time.monotonic()
    with pytest.raises(BmcUnavailable, match="did not answer GET"):
        scripted.bmc.power()
    assert time.monotonic() - start < 10


def test_the_swapper_finds_the_nic_and_copes_with_a_weak_etag(scripted):
    assert swapper().apply(scripted.job).mac == SPARE
    assert scripted.writes == [(NIC, {"MACAddress": SPARE})]


def test_the_swapper_can_be_pointed_at_a_device_function(scripted):
    function = f"{CHASSIS}/NetworkAdapters/1/NetworkDeviceFunctions/1"
    scripted.tree[function] = {"Ethernet": {"MACAddress": OLD}}
    assert swapper(interface=function).apply(scripted.job).mac == SPARE
    assert scripted.writes == [(function, {"Ethernet": {"MACAddress": SPARE}})]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({OWN_NIC: {"MACAddress": OLD}}, "the BMC's own interface"),
        ({NIC: f"{MANAGER}/x", f"{MANAGER}/x": {"MACAddress": OLD}}, "the BMC's own interface"),
        ({NIC: {"MACAddress": OLD, **link(OWN_NIC)}}, "the BMC's own interface"),
        (
            {NIC: {"MACAddress": OLD, "@Redfish.Settings": {"SettingsObject": link("/s")}}},
            "only at the next boot",
        ),
        (
            {NIC: lambda request: request.answer(200, {"MACAddress": OLD}, Allow="GET, HEAD")},
            "does not allow changes",
        ),
        ({f"{SYSTEM}/Nics/0": {"MACAddress": SPARE}}, "exactly one NIC"),
    ],
)
def test_the_swapper_refuses_before_it_writes(scripted, changes, words):
    scripted.tree.update(changes)
    for step in (swapper().plan, swapper().apply):
        with pytest.raises(SwapperError, match=words):
            step(scripted.job)
    assert scripted.writes == []


@pytest.mark.parametrize("path", [OWN_NIC, OWN_NIC.lower(), "/redfish/v1/Systems/../%4Danagers/1"])
def test_the_bmcs_own_interface_cannot_be_named(path):
    with pytest.raises(InputError, match="the BMC's own interface"):
        swapper(interface=path)
