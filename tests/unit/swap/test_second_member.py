"""What is said when a bond's second member is replaced, and the bond keeps its MAC."""

from dataclasses import replace
from unittest.mock import Mock

import pytest
from support.fake_drivers import FakeGuestTools
from support.sample_server import NEW_2, NODE, OLD, OLD_2

from hil.catalog import Tolerance
from hil.errors import ShellError
from hil.guest import Interface
from hil.model import Nic
from hil.record import Verdict
from hil.swap.scenario import Scenario


@pytest.mark.parametrize("guest_can_announce", [True, False])
@pytest.mark.parametrize("world", [{"ports": 2}], indirect=True)
def test_no_rename_is_reported_and_the_bonds_mac_is_not_called_new(
    world, runner, monkeypatch, guest_can_announce
):
    def interfaces(self, shell):
        shell.run(["ip"], 1)
        members = [
            Interface(f"eth{number}", OLD, (), True, permanent_mac=mac, master="bond0")
            for number, mac in enumerate(world.card)
        ]
        return [*members, Interface("bond0", OLD, (world.held[OLD],), True, software=True)]

    monkeypatch.setattr(FakeGuestTools, "interfaces", interfaces)
    if not guest_can_announce:
        monkeypatch.setattr(FakeGuestTools, "announce", Mock(side_effect=ShellError("no arping")))
    world.nics = [replace(nic, group="bond", group_mac=OLD, vif="vif-0") for nic in world.nics]
    del world.ports["vif-1"], world.held[OLD_2]
    node = replace(NODE, nics=(Nic("nic1", OLD_2, NEW_2), Nic("nic0", OLD)))
    record = runner.swap(world.rig(node), Scenario(), Tolerance())
    said = "\n".join(check.message for check in record.checks) + "\n".join(record.warnings)
    assert record.verdict is Verdict.PASS
    assert f"the guest has {NEW_2} on eth1, and" in said
    assert f"the unchanged MAC {OLD}" in said
    assert f"new MAC {OLD}" not in said
    assert "announced" not in said
