"""The IPMI driver against BMCs with odd habits, and the rack's BMC against ipmitool."""

import contextlib
import itertools
import signal
import sys
from pathlib import Path

import pytest
import support.rack
from support.rack import PATIENCE, daemon, running_rack

from hil.clock import CLOCK
from hil.drivers import open_bmc
from hil.drivers.ipmi import console as ipmi_console
from hil.errors import BmcError, BmcUnavailable
from hil.lab.rack import host
from hil.model import BmcAccess, BmcIdentity, Power
from hil.secret import Secret

PORTS = itertools.count(7000)


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with running_rack(tmp_path_factory.mktemp("rack"), servers="namespace") as benches:
        yield benches[0]


@pytest.fixture
def odd_bmc(bench, tmp_path):
    """Gives the driver, and a function that lists the chassis controls which the BMC got."""
    log, password = tmp_path / "log", tmp_path / "password"
    password.write_text("planted-password\n")

    def start(habit, **more):
        port = next(PORTS)
        script = Path(support.rack.__file__).with_name("odd_ipmi_bmc.py")
        # Isolated, so that the files beside the script hide no module.
        argv = [sys.executable, "-I", script, str(port), habit]
        stack.enter_context(daemon(argv, stdout=stack.enter_context(log.open("w"))))
        CLOCK.wait_for("the BMC", log.read_text, PATIENCE)
        access = BmcAccess("ipmi", "127.0.0.1", "admin", Secret(file=password), port, **more)
        bmc = open_bmc(access)
        stack.callback(bmc.close)
        return bmc, lambda: log.read_text().split()[1:]

    with contextlib.ExitStack() as stack:
        yield start


def test_ipmitool_reads_the_same_identity(bench):
    login = ["-H", "127.0.0.1", "-p", str(bench.real.bmc_port), "-U", "admin"]
    ipmitool = ["ipmitool", "-I", "lanplus", "-C", "3", *login, "-f", bench.real.password_file]
    identity = bench.bmc().identity()
    assert identity.uuid in host.run(*ipmitool, "mc", "guid", "smbios")
    assert identity.serial in host.run(*ipmitool, "fru", "print", "0")


def test_the_cipher_suite_can_be_chosen(bench):
    assert bench.bmc(cipher_suite=3).power() is Power.OFF
    with pytest.raises(BmcError, match="refused cipher suite 17"):
        bench.bmc(cipher_suite=17).power()


def test_the_racks_console_arrives_whole_and_only_its_end_is_kept(bench, monkeypatch):
    monkeypatch.setattr(ipmi_console, "KEPT_BYTES", 2000)
    lines = [f"line {number:04}" for number in range(500)]
    for _ in range(2):
        with contextlib.closing(bench.bmc().console()) as console:
            with bench.real.console_file.open("a") as printed:
                printed.write("\n".join(lines))
            CLOCK.wait_for("the last line", lambda: console.text.endswith(lines[-1]), PATIENCE)
        assert console.text.splitlines() == lines[-200:]
        assert console.trouble is None


def test_an_interrupted_call_leaves_no_answer_for_the_next(bench):
    bmc = bench.bmc()
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    with daemon(["sh", "-c", "sleep 0.05; kill -VTALRM $PPID"]), pytest.raises(KeyboardInterrupt):
        while True:
            bmc.identity()
    signal.signal(signal.SIGVTALRM, previous)
    assert bmc.power() is Power.OFF


def test_a_bmc_that_says_yes_to_any_cipher_suite_and_lacks_the_optional_commands(odd_bmc):
    bmc, _ = odd_bmc("none")
    identity = bmc.identity()
    assert identity == BmcIdentity(None, None, {"bmc": "1.00"}, virtual=identity.virtual)
    assert "VirtualBMC" in identity.virtual
    assert bmc.set_locator(True) is False


@pytest.mark.parametrize(
    "habit",
    [
        "none",
        "obeys-and-refuses",
        "first-session-fails",
        "silent-at-suite-17",
        "operator-by-name",
        "loses-a-request",
    ],
)
def test_field_cases_11_and_12_power_is_read_first_and_set_once(odd_bmc, habit):
    bmc, controls = odd_bmc(habit)
    for state in (Power.OFF, Power.ON, Power.ON, Power.OFF):
        bmc.set_power(state)
        assert bmc.power() is state
    assert controls() == ["1", "0"]


@pytest.mark.parametrize(
    ("habit", "kind", "words"),
    [
        ("names-unknown-users", BmcError, "does not know the user 'admin'"),
        ("read-only-user", BmcError, "needs the operator role"),
        ("always-busy", BmcUnavailable, "busy.*0xc0"),
        ("supplies-not-ready", BmcUnavailable, "busy.*0xd5"),
        ("version-1.5", BmcError, "speaks only IPMI 1.5"),
    ],
)
def test_refusals_name_their_cause(odd_bmc, habit, kind, words):
    bmc, _ = odd_bmc(habit)
    with pytest.raises(BmcError, match=words) as caught:
        bmc.set_power(Power.ON)
    assert caught.type is kind


def test_a_refused_login_is_not_repeated_by_any_call(odd_bmc, tmp_path):
    bmc, logins = odd_bmc("counts-logins")
    assert bmc.power() is Power.OFF
    bmc.close()
    (tmp_path / "password").write_text("another-password")
    errors = set()
    for call in (bmc.power, bmc.power, bmc.console, bmc.identity, bmc.shut_down):
        with pytest.raises(BmcError, match="refused the password") as caught:
            call()
        errors.add((caught.type, str(caught.value)))
        bmc.close()
    assert [kind for kind, _ in errors] == [BmcError]
    assert logins() == ["login"] * 2


def test_a_login_that_the_console_was_refused_is_not_repeated(odd_bmc, tmp_path):
    bmc, logins = odd_bmc("counts-logins")
    (tmp_path / "password").write_text("another-password")
    for call in (bmc.console, bmc.console, bmc.power):
        with pytest.raises(BmcError, match="refused the password"):
            call()
    assert logins() == ["login"]


@pytest.mark.parametrize("habit", ["user-role-at-login", "user-role-afterwards"])
def test_an_account_that_may_only_read_is_found_out_beforehand(odd_bmc, habit):
    bmc, controls = odd_bmc(habit)
    (obstacle,) = bmc.obstacles()
    assert "needs the operator role" in obstacle
    assert controls() == []


def test_a_busy_fru_is_waited_for_only_if_the_serial_is_needed(odd_bmc):
    with pytest.raises(BmcUnavailable, match="busy"):
        odd_bmc("busy-fru", serial="EX1")[0].identity()
    assert odd_bmc("busy-fru", uuid="some")[0].identity().serial is None


def test_a_light_that_cannot_stay_on_gets_the_longest_time(odd_bmc):
    bmc, controls = odd_bmc("timed-light")
    assert bmc.set_locator(True)
    assert controls() == ["0001", "ff"]


def test_cipher_suite_17(odd_bmc, tmp_path):
    bmc, _ = odd_bmc("suite-17-only")
    bmc.set_power(Power.ON)
    # ipmitool shows that this BMC speaks the real suite, and not only pyghmi's idea of it.
    login = ["-H", "127.0.0.1", "-p", str(bmc._access.port), "-U", "admin"]
    ipmitool = ["ipmitool", "-I", "lanplus", "-C", "17", *login, "-f", tmp_path / "password"]
    assert "Power is on" in host.run(*ipmitool, "power", "status")
    with pytest.raises(BmcError, match="refused cipher suite 3"):
        odd_bmc("suite-17-only", cipher_suite=3)[0].power()


def test_a_refused_shutdown_is_an_error(odd_bmc):
    bmc, _ = odd_bmc("none")
    bmc.set_power(Power.ON)
    with pytest.raises(BmcError, match="0xd5"):
        bmc.shut_down()
