"""The pretend cloud of the unit tests and of the search answers as the real one does."""

from support.fake_cloud import FakeCloud
from support.world import World

from hil.clock import CLOCK
from hil.errors import CloudError
from hil.model import Mac
from hil.snapshot import HOST, VIF_TYPE, mac_of, pairs_of

NEW = Mac("52:54:00:c0:47:ac")


def account_of(cloud, name):
    """Each request's outcome and the state after it, in words that fit any cloud."""
    uuid, [nic] = cloud.node(name).uuid, cloud.ironic_ports(name)
    vif, first, account = nic.vif, cloud.port(nic.vif), []
    macs = {nic.mac: "old", NEW: "new"}

    def ask(what, request, *arguments):
        try:
            request(*arguments)
            outcome = "done"
        except CloudError as error:
            outcome = f"{type(error).__name__} {error.status}"
        port = CLOCK.settle(
            lambda: cloud.port(vif), lambda now: bool(now[HOST]) == (now["status"] == "ACTIVE"), 20
        )
        node, [now] = cloud.node(name), cloud.ironic_ports(name)
        state = {
            "ironic": (macs[now.mac], bool(now.vif), node.maintenance_reason, node.power),
            "mark": node.mark,
            "neutron": macs.get(mac_of(port), "random"),
            "binding": (port[HOST] == first[HOST], port[VIF_TYPE], port["status"]),
            "profile": bool(port["binding:profile"].get("local_link_information")),
            "pairs": sorted(macs[mac] for _, mac in pairs_of(port)),
        }
        account.append((what, outcome, state))

    ask("maintenance", cloud.set_maintenance, uuid, "contract")
    ask("mark", cloud.set_mark, uuid, {"run": "contract", "technician": False})
    ask("Ironic's MAC while bound", cloud.set_nic_mac, nic.uuid, NEW)
    ask("Neutron's MAC while bound", cloud.update_port, vif, {"mac_address": NEW})
    stale = cloud.port(vif)["revision_number"]
    ask("unbind", cloud.update_port, vif, {HOST: ""}, stale)
    ask("a stale revision", cloud.update_port, vif, {"mac_address": NEW}, stale)
    ask("Ironic's MAC while unbound", cloud.set_nic_mac, nic.uuid, NEW)
    ask("the old MAC again", cloud.set_nic_mac, nic.uuid, nic.mac)
    ask("bind", cloud.update_port, vif, {HOST: first[HOST]})
    ask("detach", cloud.detach_vif, uuid, vif)
    ask("attach", cloud.attach_vif, uuid, vif, nic)
    ask("no mark", cloud.set_mark, uuid, None)
    ask("end of maintenance", cloud.set_maintenance, uuid, None)
    return account


def test_the_model_answers_as_the_lab_does(server):
    with server.cloud() as cloud:
        real = account_of(cloud, server.name)
    assert account_of(FakeCloud(World()), "node-0") == real
    assert {outcome for _, outcome, _ in real} > {"done", "PortChanged 412"}
    server.assert_in_service(server.mac)
