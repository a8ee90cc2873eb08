"""The connection to a Redfish service: its log, its closing and its certificate."""

import hashlib
import logging
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.scripted_redfish import SYSTEM, opened, scripted_bmc

from hil.errors import BmcError, BmcUnavailable
from hil.model import Power


def test_each_request_is_logged_without_the_password(scripted, caplog):
    caplog.set_level(logging.DEBUG, "hil")
    scripted.bmc.set_power(Power.ON)
    assert f'answered 200 to POST {SYSTEM}/Actions/ComputerSystem.Reset {{"Reset' in caplog.text
    assert "planted-password" not in caplog.text and "Basic" not in caplog.text


def test_closing_ends_the_call_under_way_and_no_later_one(scripted):
    arrived, released = threading.Event(), threading.Event()
    system, scripted.tree[SYSTEM] = (
        scripted.tree[SYSTEM],
        lambda _: arrived.set() or released.wait(60),
    )
    with ThreadPoolExecutor() as pool:
        call = pool.submit(scripted.bmc.set_power, Power.ON)
        assert arrived.wait(60)
        scripted.bmc.close()
        with pytest.raises(BmcUnavailable, match="was closed"):
            call.result(10)
    released.set()
    scripted.tree[SYSTEM] = system
    assert scripted.bmc.power() is Power.OFF
    assert scripted.writes == []


def test_redfish_has_no_console(scripted):
    with pytest.raises(BmcError, match="carries no console"):
        scripted.bmc.console()


def certificate(path, name):
    argv = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    argv += ["-nodes", "-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}"]
    subprocess.run([*argv, "-keyout", f"{path}.key", "-out", path], check=True, capture_output=True)
    return path


def test_an_unusable_certificate_gets_the_advice_that_fits(tmp_path):
    own, another = (certificate(tmp_path / name, f"{name}.example") for name in ("bmc7", "ca"))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(own, f"{own}.key")
    with scripted_bmc(tmp_path, tls) as scripted:
        for ca_file, words in [
            (own, r"for 'bmc7.example', not for 127.0.0.1: use a name that the certificate has"),
            (another, f"not trusted by the ca_file {another}"),
        ]:
            with pytest.raises(BmcError, match=words) as caught:
                opened(scripted, ca_file=ca_file).power()
            assert "give its ca_file" not in str(caught.value)


def test_https_to_a_plain_port_is_named(scripted):
    with pytest.raises(BmcError, match="does not speak TLS"):
        opened(scripted, address=scripted.access.address.replace("http", "https")).power()


def test_a_redirect_to_another_port_keeps_to_tls_and_to_the_pinned_certificate(tmp_path):
    contexts = {}
    for name in ("own", "another"):
        path = certificate(tmp_path / name, "bmc.example")
        contexts[name] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        contexts[name].load_cert_chain(path, f"{path}.key")
    pin = hashlib.sha256(ssl.PEM_cert_to_DER_cert((tmp_path / "own").read_text())).hexdigest()
    for tls, words in ((None, "which is not on it"), (contexts["another"], "not the pinned")):
        with (
            scripted_bmc(tmp_path, contexts["own"]) as first,
            scripted_bmc(tmp_path, tls) as other,
        ):
            first.tree = {path: other.access.address + path for path in other.tree}
            requests = []
            other.gate = requests.append
            with pytest.raises(BmcError, match=words):
                opened(first, fingerprint=pin).power()
            assert requests == []
