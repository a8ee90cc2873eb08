"""The IPMI driver against OpenIPMI's simulator, with ipmitool as the reference."""

import contextlib
import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.ipmi_sim import PASSWORD, fru, simulator
from support.rack import PATIENCE

from hil.bmc_identity import mismatch
from hil.clock import CLOCK
from hil.drivers.ipmi import bmc as ipmi
from hil.drivers.ipmi import console as ipmi_console
from hil.drivers.ipmi import session
from hil.errors import BmcError, BmcUnavailable
from hil.model import Power
from hil.secret import Secret


@pytest.fixture
def sim(tmp_path):
    with simulator(tmp_path) as running:
        yield running


def open_sessions(sim):
    """Beside ipmitool's own."""
    return int(sim.fields("session", "info", "active")["active sessions"]) - 1


def test_identity_is_what_ipmitool_reads(sim):
    identity, listed = sim.bmc().identity(), sim.fields("fru", "print", "0")
    assert identity.uuid == sim.fields("mc", "guid", "smbios")["System GUID"]
    assert identity.firmware == {"bmc": sim.fields("mc", "info")["Firmware Revision"]}
    assert identity.serial == listed["Product Serial"] == "PR0001"
    assert identity.other_serials == {
        "chassis serial": listed["Chassis Serial"],
        "board serial": listed["Board Serial"],
    }
    assert identity.maker == listed["Product Manufacturer"]
    assert identity.model == listed["Product Name"]
    assert identity.virtual is None
    assert sim.commands() == []


@pytest.mark.parametrize("order", ["smbios", "rfc4122", "ipmi"])
def test_the_uuid_may_be_copied_from_any_of_ipmitools_byte_orders(sim, order):
    shown = sim.fields("mc", "guid", order)["System GUID"]
    identity = sim.bmc().identity()
    assert mismatch(sim.access(uuid=shown), identity) is None
    assert mismatch(sim.access(uuid=f"ff{shown[2:]}"), identity)


@pytest.mark.parametrize(
    ("options", "serial"),
    [
        pytest.param({"size": 256}, "PR0001", id="small chip"),
        pytest.param({"size": 8192}, "PR0001", id="large chip"),
        pytest.param({"image": fru("LONG01" * 10)}, "LONG01" * 10, id="longer than a read"),
        pytest.param({"image": fru(language=1)}, "PR0001", id="another language"),
        pytest.param({"image": fru(b"\x86\x29\xdc\xa6\x11\xd4\x50")}, "IPMI10-4", id="six bits"),
        pytest.param({"image": fru(b"\x03\x01\xab\x07")}, "01ab07", id="binary"),
    ],
)
def test_serials_in_each_form_are_what_ipmitool_reads(tmp_path, options, serial):
    with simulator(tmp_path, **options) as sim:
        listed = sim.fields("fru", "print", "0")
        assert sim.bmc().identity().serial == listed["Product Serial"] == serial


def test_a_placeholder_in_the_product_area_leaves_the_other_numbers(tmp_path):
    with simulator(tmp_path, fru("0123456789")) as sim:
        identity = sim.bmc().identity()
        assert identity.serial is None
        assert mismatch(sim.access(serial="ch0001"), identity) is None
        assert mismatch(sim.access(serial="BO0001"), identity) is None
        assert "placeholder" in mismatch(sim.access(serial="0123456789"), identity)


@pytest.mark.parametrize("image", [b"", b"\xff" * 64], ids=["no chip", "blank chip"])
def test_without_a_fru_the_uuid_is_still_read(tmp_path, image):
    with simulator(tmp_path, image) as sim:
        identity = sim.bmc().identity()
        assert identity.uuid and not identity.serial and not identity.other_serials


def test_the_simulator_with_its_own_ids_is_known_as_one(tmp_path):
    with simulator(tmp_path, maker="0x1291") as sim:
        assert "OpenIPMI" in sim.bmc().identity().virtual


def test_power_is_what_ipmitool_reads_and_is_set_once(sim):
    bmc = sim.bmc()
    assert bmc.obstacles() == []
    for state in (Power.OFF, Power.ON, Power.ON, Power.OFF):
        bmc.set_power(state)
        assert bmc.power() is state
        assert sim.ipmitool("power", "status").split()[-1] == state.value
    sim.ipmitool("power", "on")
    assert bmc.power() is Power.ON
    bmc.shut_down()
    bmc.shut_down()
    assert sim.commands() == ["set power 1", "set power 0", "set power 1", "set shutdown 1"]


def test_the_locator_gets_what_ipmitool_sends(sim):
    bmc = sim.bmc()
    assert bmc.set_locator(True) and bmc.set_locator(False)
    sim.ipmitool("chassis", "identify", "force")
    sim.ipmitool("chassis", "identify", "0")
    assert sim.commands()[:2] == sim.commands()[2:] != []


def test_bad_logins_name_their_cause(sim, tmp_path):
    (tmp_path / "wrong").write_text("planted-wrong-one")
    for changes, words in [
        ({"password": Secret(file=tmp_path / "wrong")}, "refused the password of 'operator'"),
        ({"username": "nobody"}, "does not know the user 'nobody'"),
    ]:
        with pytest.raises(BmcError, match=words) as caught:
            sim.bmc(**changes).power()
        assert caught.type is BmcError


def test_each_request_is_logged_without_the_password(sim, caplog):
    caplog.set_level(logging.DEBUG, "hil")
    sim.bmc().set_power(Power.ON)
    assert "answered 0x00 to netfn 0x00 command 0x02 [01]" in caplog.text
    assert PASSWORD not in caplog.text


def test_a_session_is_given_back_when_closed_or_idle(sim, monkeypatch):
    bmc = sim.bmc()
    bmc.power()
    assert open_sessions(sim) == 1
    bmc.close()
    assert open_sessions(sim) == 0
    monkeypatch.setattr(ipmi, "IDLE_LOGOUT", 0.1)
    bmc.power()
    CLOCK.wait_for("the logout", lambda: open_sessions(sim) == 0, PATIENCE)
    assert bmc.power() is Power.OFF


def test_a_bmc_that_has_restarted_is_logged_in_to_again(sim, monkeypatch):
    bmc = sim.bmc()
    bmc.power()
    sim.stop()
    sim.start()
    monkeypatch.setattr(session, "WAITS", (0.2, 0.2, 0.5, 1))
    bmc.set_power(Power.ON)
    assert sim.commands() == ["set power 1"]


def test_many_sessions_need_no_process_and_a_silent_bmc_holds_up_no_other(sim):
    def children():
        return {pid for f in Path("/proc/self/task").glob("*/children") for pid in read(f).split()}

    def read(file):
        with contextlib.suppress(OSError):
            return file.read_text()
        return ""

    before = children()
    with socket.socket(type=socket.SOCK_DGRAM) as mute, ThreadPoolExecutor(33) as pool:
        mute.bind(("127.0.0.1", 0))
        mute.settimeout(PATIENCE)
        silent = sim.bmc(port=mute.getsockname()[1])
        waiting = pool.submit(silent.power)
        mute.recv(100)
        bmcs = [sim.bmc() for _ in range(32)]
        assert set(pool.map(lambda bmc: bmc.identity().serial, bmcs)) == {"PR0001"}
        assert children() == before
        assert not waiting.done()
        start = time.monotonic()
        silent.close()
        with pytest.raises(BmcUnavailable, match="was closed"):
            waiting.result()
        assert time.monotonic() - start < 5


def test_a_name_that_is_never_resolved_runs_into_the_limit(sim, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: released.wait(PATIENCE))
    monkeypatch.setattr("hil.drivers.ipmi.client.ATTEMPT_TIMEOUT", 0.1)
    with pytest.raises(BmcUnavailable, match="name was not resolved in time"):
        sim.bmc(address="localhost").power()
    released.set()


def shows(console, words):
    CLOCK.wait_for(f"{words!r} on the console", lambda: words in console.text, PATIENCE, 0.05)


def test_the_console_is_kept_as_plain_masked_text_beside_other_calls(sim):
    bmc = sim.bmc()
    with contextlib.closing(bmc.console()) as console:
        lines = [f"line {number}" for number in range(200)]
        sim.print(b"\x1b[2J\x1b[1;32mBooting\x1b[0m\r\n" + f"pw={PASSWORD}\r\n".encode())
        bmc.set_power(Power.ON)
        sim.print("\r\n".join([*lines, "login:"]).encode())
        shows(console, "login:")
    assert console.text.splitlines() == ["Booting", "pw=***", *lines, "login:"]
    assert console.trouble is None
    bmc.close()
    assert open_sessions(sim) == 0
    bmc.console().close()


def test_a_console_that_someone_has_open_is_left_to_them(sim):
    with contextlib.closing(sim.bmc().console()) as theirs:
        with pytest.raises(BmcError, match="no serial console: another client has it open"):
            sim.bmc().console()
        sim.print(b"still here")
        shows(theirs, "still here")
        assert theirs.trouble is None


def test_a_bmc_without_a_console_says_so(tmp_path):
    with simulator(tmp_path, console=False) as sim:
        with pytest.raises(BmcError, match="gives no serial console") as caught:
            sim.bmc().console()
        assert caught.type is BmcError
        assert open_sessions(sim) == 0


@pytest.mark.parametrize("loss", ["deactivated", "restarted"])
def test_a_lost_console_is_opened_again_and_the_gap_is_admitted(sim, monkeypatch, loss):
    monkeypatch.setattr(ipmi_console, "CHECK_INTERVAL", 0.2)
    monkeypatch.setattr(session, "WAITS", (0.2, 0.2, 0.5, 1))
    with contextlib.closing(sim.bmc().console()) as console:
        sim.print(b"before\n")
        shows(console, "before")
        if loss == "deactivated":
            sim.ipmitool("sol", "deactivate")
        else:
            sim.stop()
            sim.start()
        CLOCK.wait_for("the loss", lambda: console.trouble, PATIENCE)
        CLOCK.wait_for("more", lambda: sim.print(b"after\n") or "after" in console.text, PATIENCE)
    assert console.text.startswith("before\n")
