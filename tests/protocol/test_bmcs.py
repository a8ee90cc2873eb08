"""What both BMC drivers promise, against pyghmi's BMC and sushy-tools."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.rack import PATIENCE, running_rack, visible_to_others

from hil.clock import CLOCK
from hil.errors import BmcError, BmcUnavailable, SwapperError
from hil.model import Mac, Power
from hil.secret import Secret

NODES = 8
DELAY = 2


@pytest.fixture(scope="module", params=["ipmi", "redfish"])
def rack(request, tmp_path_factory):
    options = {"nodes": NODES, "servers": "namespace", "power_on_delay": DELAY}
    with running_rack(tmp_path_factory.mktemp("rack"), bmc=request.param, **options) as benches:
        yield benches


def test_identity_and_host_macs(rack):
    bench = rack[0]
    bmc, over_ipmi = bench.bmc(), bench.real.bmc == "ipmi"
    assert bmc.identity().uuid == bench.real.uuid
    assert bmc.identity().virtual
    assert bmc.obstacles() == []
    assert bmc.identity().serial == bench.real.serial
    assert bmc.host_macs() == (() if over_ipmi else (bench.real.macs[0],))
    bench.real.fit(0, Mac(bench.real.spare_mac))
    assert bmc.host_macs() == (() if over_ipmi else (bench.real.spare_mac,))
    assert bench.real.commands() == bench.real.commands("read")


def test_locator(rack):
    bmc = rack[0].bmc()
    for lit in (True, False):
        assert bmc.set_locator(lit)
        assert rack[0].real.flag("locator") is lit


def test_asking_for_the_present_state_sends_no_command(rack):
    bench = rack[1]
    bmc = bench.bmc()
    bmc.set_power(Power.OFF)
    bmc.shut_down()
    assert bench.boot() == bench.real.macs[0]
    bmc.set_power(Power.ON)
    bmc.shut_down()
    CLOCK.wait_for("the shutdown", lambda: bmc.power() is Power.OFF, PATIENCE)
    assert bench.real.commands("power") == ["power on", "power soft"]


def test_a_delayed_power_on_blocks_nothing_but_the_lid(rack):
    bench = rack[2]
    bmc = bench.bmc()
    bench.switch(Power.ON)
    bmc.set_power(Power.OFF)
    start = time.monotonic()
    bmc.set_power(Power.ON)
    with pytest.raises(SwapperError, match="powered on"):
        bench.real.fit(0, Mac(bench.real.spare_mac))
    CLOCK.wait_for("power", lambda: bmc.power() is Power.ON, PATIENCE)
    assert time.monotonic() - start >= DELAY
    assert bench.real.commands("power") == ["power on", "power off", "power on"]


def test_bad_logins_and_dead_bmcs_end_in_a_clear_error(rack, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    bench, leaving = rack[3:5]
    wrong = tmp_path / "wrong"
    wrong.write_text("planted-wrong-one")
    passwords = (wrong.read_text(), bench.real.password_file.read_text())
    leaving.switch(Power.ON)
    in_session = leaving.bmc()
    assert in_session.power() is Power.ON
    leaving.real.set_flag("bmc-away", True)
    cases = [
        (bench.bmc(password=Secret(file=wrong)), BmcError, f"password .*{wrong}"),
        (bench.bmc(username="nobody"), BmcError, "'nobody': check the username"),
        (bench.bmc(port=9), BmcUnavailable, "127.0.0.1:9 does not answer"),
        (in_session, BmcUnavailable, "does not answer"),
    ]

    def fail(bmc, kind, words):
        start = time.monotonic()
        with pytest.raises(BmcError, match=words) as caught:
            bmc.set_power(Power.ON)
        assert caught.type is kind or not issubclass(caught.type, BmcUnavailable)
        assert isinstance(caught.value, kind)
        assert time.monotonic() - start < 30
        return repr(caught.value)

    with ThreadPoolExecutor(len(cases)) as pool:
        failing = [pool.submit(fail, *case) for case in cases]
        exposed = visible_to_others()
        exposed += "".join(each.result() for each in failing) + caplog.text
    assert not any(password in exposed for password in passwords)
    assert bench.real.commands("power") == []

    leaving.real.set_flag("bmc-away", False)
    assert in_session.power() is Power.ON
    assert leaving.real.commands("power") == ["power on"]


def test_many_bmcs_from_many_threads(rack):
    bmcs = [bench.bmc() for bench in rack]
    with ThreadPoolExecutor(2 * NODES) as pool:
        found = list(pool.map(lambda bmc: bmc.identity().uuid, bmcs * 3))
    assert found == [bench.real.uuid for bench in rack] * 3
    assert rack[0].real.password_file.read_text() not in visible_to_others()
