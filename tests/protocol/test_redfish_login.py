"""Logging in to a Redfish service: sessions, refusals and redirects."""

import base64
import dataclasses
import json
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.scripted_redfish import NIC, SPARE, SYSTEM, link, scripted_bmc

from hil.drivers import open_swapper
from hil.drivers.redfish.login import ROOT, SESSIONS
from hil.errors import BmcError, BmcUnavailable
from hil.model import Power, SwapperChoice


class Gate:
    """Checks each request's login, as a BMC with or without basic authentication does."""

    def __init__(self, scripted, basic, sessions=SESSIONS):
        self.basic, self.path, self.password = basic, sessions, "planted-password"
        self.tokens, self.logins, self.refused, self.requests, self.full = set(), 0, 0, 0, False
        scripted.gate, scripted.tree[ROOT] = self, {"Links": {"Sessions": link(sessions)}}

    def __call__(self, request):
        self.requests += 1
        token = request.headers["X-Auth-Token"]
        basic = "Basic " + base64.b64encode(f"admin:{self.password}".encode()).decode()
        if request.command == "POST" and request.path in (self.path, SESSIONS):
            self.log_in(request)
        elif request.command == "DELETE" and request.path == f"{self.path}/{token}":
            self.tokens.discard(token)
            request.answer(200)
        elif (
            token in self.tokens
            or (self.basic and request.headers["Authorization"] == basic)
            or request.path == ROOT
        ):
            return False
        else:
            self.refuse(request)
        return True

    def log_in(self, request):
        account = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        if request.path != self.path:
            request.answer(404)
        elif self.full:
            request.answer(400, {"error": {"code": "Base.1.8.SessionLimitExceeded"}})
        elif account != {"UserName": "admin", "Password": self.password}:
            self.refuse(request)
        else:
            self.logins += 1
            self.tokens.add(token := f"planted-token-{self.logins}")
            request.answer(201, {}, **{"X-Auth-Token": token, "Location": f"{self.path}/{token}"})

    def refuse(self, request):
        self.refused += 1
        request.answer(401, {"error": {"code": "Base.1.0.ResourceInUse"}})


def assert_refused_for_good(scripted, gate):
    bmc, swapper = scripted.bmc, open_swapper(SwapperChoice("redfish"))
    with pytest.raises(BmcError, match="refused the login of 'admin'") as first:
        bmc.power()
    assert not isinstance(first.value, BmcUnavailable)
    requests = gate.requests
    for call in (bmc.power, bmc.host_macs, bmc.identity, lambda: swapper.observe(scripted.job)):
        bmc.close()
        with pytest.raises(first.type) as again:
            call()
        assert str(again.value) == str(first.value)
    assert gate.requests == requests


@pytest.mark.parametrize("basic", [True, False])
def test_a_wrong_password_costs_two_refusals_in_all(scripted, basic):
    gate = Gate(scripted, basic)
    gate.password = "another"
    with ThreadPoolExecutor(4) as pool:
        assert all(call.exception() for call in [pool.submit(scripted.bmc.power) for _ in range(4)])
    assert_refused_for_good(scripted, gate)
    assert gate.refused == 2


@pytest.mark.parametrize(("basic", "refusals"), [(True, 1), (False, 2)])
def test_a_password_that_was_changed_meanwhile_is_tried_once(scripted, basic, refusals):
    gate = Gate(scripted, basic)
    assert scripted.bmc.power() is Power.OFF
    gate.password, gate.tokens, gate.refused = "another", set(), 0
    assert_refused_for_good(scripted, gate)
    assert gate.refused == refusals


def test_a_swapper_with_a_login_of_its_own_does_not_repeat_it_either(scripted):
    gate, swapper = Gate(scripted, basic=False), open_swapper(SwapperChoice("redfish"))
    job = dataclasses.replace(scripted.job, bmc=None)
    assert swapper.apply(job).mac == SPARE
    assert gate.tokens == set()
    gate.password, gate.refused = "another", 0
    for _ in range(3):
        with pytest.raises(BmcError, match="refused the login"):
            swapper.observe(job)
    assert gate.refused == 1


@pytest.mark.parametrize("sessions", [SESSIONS, "/redfish/v1/Sessions"])
def test_without_basic_authentication_one_session_serves_and_is_ended(scripted, sessions, caplog):
    caplog.set_level(logging.DEBUG, "hil")
    gate = Gate(scripted, basic=False, sessions=sessions)
    assert scripted.bmc.identity().serial == "CN123"
    open_swapper(SwapperChoice("redfish")).apply(scripted.job)
    assert scripted.writes == [(NIC, {"MACAddress": SPARE})]
    scripted.bmc.close()
    assert (gate.logins, gate.refused, gate.tokens) == (1, 1, set())
    assert scripted.bmc.power() is Power.OFF
    assert (gate.logins, gate.refused) == (2, 1)
    assert "planted" not in caplog.text and "Password" not in caplog.text


def test_basic_authentication_holds_no_session(scripted):
    gate = Gate(scripted, basic=True)
    scripted.bmc.identity()
    assert (gate.logins, gate.refused) == (0, 0)


def test_a_session_that_expired_is_opened_again(scripted):
    gate = Gate(scripted, basic=False)
    for logins in (1, 2, 3):
        assert scripted.bmc.power() is Power.OFF
        assert gate.logins == logins
        gate.tokens.clear()


def test_a_session_that_never_works_is_not_opened_again(scripted):
    gate = Gate(scripted, basic=False)
    scripted.gate = lambda request: gate.tokens.clear() or gate(request)
    assert_refused_for_good(scripted, gate)
    assert gate.logins == 1


def test_a_bmc_that_is_out_of_sessions_is_waited_for(scripted):
    gate = Gate(scripted, basic=False)
    gate.full = True
    with pytest.raises(BmcUnavailable, match="SessionLimitExceeded"):
        scripted.bmc.power()
    gate.full = False
    assert scripted.bmc.power() is Power.OFF
    assert gate.refused == 1


@pytest.mark.parametrize("basic", [True, False])
def test_a_401_for_one_resource_is_no_refused_login(scripted, basic):
    Gate(scripted, basic)
    scripted.tree[f"{ROOT}AccountService"] = lambda request: request.answer(401)
    scripted.tree[SYSTEM]["Actions"] = {"#ComputerSystem.Reset": {}}
    assert scripted.bmc.obstacles() == []
    assert scripted.bmc.power() is Power.OFF


def test_a_bmc_may_serve_redfish_on_another_port(scripted, tmp_path):
    with scripted_bmc(tmp_path) as real:
        scripted.tree = {path: real.access.address + path for path in real.tree}
        scripted.bmc.set_power(Power.ON)
        assert [body for _, body in real.writes] == [{"ResetType": "On"}]
        assert scripted.writes == []


def test_a_redirect_to_another_host_is_not_followed(scripted, tmp_path):
    with scripted_bmc(tmp_path) as other:
        gate, elsewhere = Gate(other, basic=True), f"http://localhost:{other.server_port}"
        scripted.tree = {path: elsewhere + path for path in other.tree}
        with pytest.raises(BmcError, match="not on it: give the inventory the address"):
            scripted.bmc.power()
        assert gate.requests == 0
