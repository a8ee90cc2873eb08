import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hil.catalog import BACKENDS, RELEASES, Tolerance, deviations, requirements
from hil.errors import InputError
from hil.model import Mac
from hil.secret import Secret, redact

QUICK = settings(derandomize=True, max_examples=100, deadline=None)


@QUICK
@given(st.binary(min_size=6, max_size=6))
def test_every_spelling_of_a_mac_is_the_same_mac(octets):
    spellings = [*map(octets.hex, ":- "), octets.hex(".", 2)]
    spellings += [octets.hex(), ":".join(f"{octet:x}" for octet in octets)]
    found = {Mac(f" {spelling.upper()}\n") for spelling in spellings} | set(map(Mac, spellings))
    assert found == {octets.hex(":")}


@QUICK
@given(st.text("0123456789abcdefABCDEFg:-. \n", max_size=26))
def test_text_is_a_mac_or_an_input_error(text):
    try:
        assert len(Mac(text)) == 17
    except InputError as error:
        assert "not a MAC address" in str(error)


@pytest.mark.parametrize(
    "value",
    [41135085045, None, "", "52540012304", "02:00:5e", "200.5e10.1", "02:00:00:00:00:00:00:01"],
)
def test_near_misses_are_not_macs(value):
    with pytest.raises(InputError):
        Mac(value)


def test_a_secret_comes_from_any_of_its_places_and_is_then_redacted(tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTED", "pa$$ word")
    (tmp_path / "secret").write_text("pa$$ word\r\n", "utf-8-sig")
    for secret in (
        Secret(env="PLANTED"),
        Secret(file=tmp_path / "secret"),
        Secret(command=("printenv", "PLANTED")),
    ):
        assert secret.reveal() == "pa$$ word"
        assert "pa$$" not in f"{secret} {secret!r}"
    assert redact("login with pa$$ word failed") == "login with *** failed"


def test_a_secret_that_cannot_be_had_is_named_but_not_shown(tmp_path):
    leaky = Secret(command=(sys.executable, "-c", "print('hun' + 'ter2'); exit(3)"))
    for secret in (Secret(env="NOT_SET_ANYWHERE"), Secret(file=tmp_path / "absent"), leaky):
        with pytest.raises(InputError) as caught:
            secret.reveal()
        assert str(secret) in str(caught.value)
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("deviation", deviations().values(), ids=lambda deviation: deviation.id)
def test_a_deviation_names_only_what_exists(deviation):
    assert deviation.requirement in requirements()
    assert set(deviation.releases) <= set(RELEASES)
    assert set(deviation.backends) <= set(BACKENDS)


def test_a_deviation_is_tolerated_only_where_it_is_known():
    assert Tolerance("2026.2", "ovn").objection("pair-blocks-rebind") is None
    for elsewhere in (
        Tolerance("2025.1", "ovn"),
        Tolerance("2026.2", "ovs"),
        Tolerance("2026.2", None),
        Tolerance("2026.2", "ovn", strict=True),
    ):
        assert elsewhere.objection("pair-blocks-rebind")
