"""Whatever a person types, the cloud ends with the MAC that is on each cable of a two-port card."""

import pytest
from support.lab import booted
from support.server import Server, read_until, record_of

from hil.model import Mac

pytestmark = pytest.mark.slow

STRANGER = Mac("02:00:5e:10:77:01")
# A server that is found running gets this long to answer before it is restarted.
IMPATIENT = {"timeouts": {"boot": 90, "rejoin": 10}}


@pytest.fixture(scope="module")
def lab():
    with booted("--servers", "namespace", "--card-ports", 2) as started:
        yield started


@pytest.fixture
def server(lab, tmp_path):
    """Each test leaves it in service, with whichever card."""
    return Server(lab, tmp_path)


def adopt(server, entry, *flags):
    inventory, *scenario = server.arguments(entry, scenario=IMPATIENT)
    return server.run("adopt", inventory, server.name, *scenario, "--json", *flags)


def assert_all_agree(server):
    server.assert_in_service(server.mac)
    assert server.listed() == server.rack.fitted()


@pytest.mark.parametrize(
    "says",
    [lambda card: card[::-1], lambda card: [card[0], STRANGER]],
    ids=["crossed", "second-mistyped"],
)
def test_the_guest_puts_a_technicians_answer_right(server, says):
    swap = server.send_technician(**IMPATIENT)
    server.fit_and_confirm(says)
    warnings = " ".join(record_of(swap)["warnings"])
    assert f"the guest shows {server.rack.fitted()[1]} as nic1" in warnings
    assert_all_agree(server)


@pytest.mark.parametrize("wrong", ["old", "unknown"])
def test_an_answer_is_corrected_while_the_run_waits(server, wrong):
    typed = server.rack.fitted() if wrong == "old" else server.another_card()
    swap = server.send_technician(**IMPATIENT)
    card = server.fit_and_confirm(lambda card: typed)
    read_until(swap.stderr, f"{card} is asking for a lease")
    assert server.run("confirm", "--mac", *server.rack.fitted()).returncode == 0
    record_of(swap)
    assert_all_agree(server)


def test_a_second_port_that_the_inventory_puts_on_no_card_joins_with_the_answer(server):
    entry = server.entry_by_hand()
    for nic in entry["nics"]:
        del nic["slot"]
    swap = server.send_technician(entry=entry, **IMPATIENT)
    server.fit_and_confirm()
    assert [change["nic"] for change in record_of(swap)["changes"]] == ["nic0", "nic1"]
    assert_all_agree(server)


def test_adopt_takes_the_inventorys_order_whichever_nic_names_the_card(server):
    entry, card = server.entry(), server.another_card()
    server.replace_card(*card)
    assert not record_of(adopt(server, entry, "--nic", "nic1", "--mac", *card))["rerun"]
    assert_all_agree(server)


def test_the_guest_puts_a_typo_in_adopt_right(server):
    entry, card = server.entry(), server.another_card()
    server.replace_card(*card)
    slip = Mac(f"{card[1][:-2]}{int(card[1][-2:], 16) ^ 0x80:02x}")
    record = record_of(adopt(server, entry, "--mac", card[0], slip))
    assert f"the guest shows {card[1]} as nic1" in " ".join(record["warnings"])
    assert_all_agree(server)


def test_with_no_login_or_wire_a_server_that_answers_with_its_old_card_is_not_adopted(server):
    entry = {key: value for key, value in server.entry().items() if key not in ("ssh", "wire")}
    server.assert_answers(server.mac)
    before = server.footprint()
    record = record_of(adopt(server, entry, "--mac", *server.another_card()), 1)
    assert f"neighbour table shows {server.mac}" in record["error"]
    assert server.footprint() == before
