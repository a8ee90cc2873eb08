"""The lab's small servers, really started: nothing ties them to their cards."""

import pytest
from support.rack import running_rack

from hil import guest


@pytest.mark.parametrize(
    ("servers", "login"),
    [
        ("namespace", "sudo"),
        pytest.param("namespace", "root", marks=pytest.mark.slow),
        pytest.param("qemu", "root", marks=pytest.mark.slow),
        pytest.param("qemu", "sudo", marks=pytest.mark.slow),
    ],
)
def test_they_have_no_pin_make_no_demand_and_need_no_edit(tmp_path, servers, login):
    with running_rack(tmp_path, servers=servers, login=login) as (server,):
        mac, shell = server.boot(), server.shell()
        assert guest.find_card_port(guest.interfaces(shell), mac)
        assert guest.find_pins(shell, mac) == []
        assert guest.card_demand(shell, mac) is None
        assert guest.plan_unpin(shell, {mac: None}) == []
