"""The moves for Ironic."""

from mac_update_tempest.tests.api.model import forms
from mac_update_tempest.tests.api.model.builder import Move, SequenceBuilder
from mac_update_tempest.tests.api.model.ironic_steps import (
    Attach,
    Detach,
    Enrol,
    Maintenance,
    Readdress,
    Remove,
)
from mac_update_tempest.tests.api.model.moves import Found, Steps, new_port
from mac_update_tempest.tests.api.model.spec import PAIRS
from mac_update_tempest.tests.api.model.stage import HOME
from mac_update_tempest.tests.api.model.state import FormerMacOf, MacOf, Resource
from mac_update_tempest.tests.api.model.steps import Create, Delete, Update


def node_commands(interface: str) -> str:
    return f"""\
node=$(openstack baremetal node create --driver fake-hardware --network-interface {interface} \
--boot-interface fake --deploy-interface fake --management-interface fake --power-interface fake \
--driver-info fail_on_binding_failure=false -f value -c uuid)
openstack baremetal node manage $node --wait
openstack baremetal node adopt $node --wait
openstack baremetal node maintenance set $node"""


def _is_free(nic: Resource) -> bool:
    return not (nic["vif"] or nic["portgroup_uuid"])


def _free_nic(builder: SequenceBuilder) -> Found:
    if not (name := builder.pick("nic", _is_free)):
        yield Enrol(name := builder.name("nic"), {"address": builder.mac()})
    return name


def _free_port(builder: SequenceBuilder) -> Found:
    vifs = [one.get("vif") for one in builder.model.resources.values()]
    if not (name := builder.pick("port", lambda port: port["id"] not in vifs)):
        yield Create({(name := builder.name("port")): new_port(builder)})
    return name


def _plugged_nic(builder: SequenceBuilder) -> Found:
    if not (name := builder.pick("nic", lambda nic: nic["vif"])):
        name = yield from _free_nic(builder)
        yield Attach((yield from _free_port(builder)), name)
    return name


def _replace(builder: SequenceBuilder, name: str) -> Readdress:
    mac = builder.draw("case", [str.lower, str.upper])(builder.mac())
    return Readdress(name, mac, builder.draw("extra", [{}, {"serial": "replaced"}]))


def opening(builder: SequenceBuilder) -> Steps:
    """A NIC whose VIF has every attribute in use."""
    # A pair left on the old MAC would stop Ironic's bind, which is a deviation with its own test.
    rich = {**forms.rich(builder), PAIRS: [forms.VRRP_PAIR]}
    yield Create({(port := builder.name("port")): new_port(builder, HOME, rich)})
    yield Enrol(nic := builder.name("nic"), {"address": builder.mac()})
    yield Attach(port, nic)
    yield Readdress(nic, builder.mac().upper(), {"serial": "first"})


def second_nic(builder: SequenceBuilder) -> Steps:
    nic = yield from _free_nic(builder)
    yield Attach((yield from _free_port(builder)), nic)
    yield _replace(builder, nic)


def there_and_back(builder: SequenceBuilder) -> Steps:
    nic = yield from _plugged_nic(builder)
    yield _replace(builder, nic)
    yield Update(builder.model[nic]["vif"], {"name": "renamed"})
    yield Readdress(nic, FormerMacOf(nic))


def refused(builder: SequenceBuilder) -> Steps:
    """Changes of address that Ironic itself refuses, and that Neutron does."""
    nic, holder = (yield from _plugged_nic(builder)), (yield from _free_port(builder))
    yield Readdress(nic, builder.draw("invalid", forms.INVALID), {"serial": "refused"})
    yield Readdress(nic, MacOf(holder), {"serial": "refused"})


def duplicate(builder: SequenceBuilder) -> Steps:
    """The spare's address is refused. Once the spare is gone, the card can have it."""
    nic, spare = (yield from _plugged_nic(builder)), (yield from _free_nic(builder))
    yield _replace(builder, spare)
    yield Readdress(nic, MacOf(spare))
    yield Remove(spare)
    yield Readdress(nic, MacOf(spare))


def in_service(builder: SequenceBuilder) -> Steps:
    nic = yield from _plugged_nic(builder)
    yield Maintenance(on=False)
    yield _replace(builder, nic)
    yield Maintenance(on=True)


def next_tenant(builder: SequenceBuilder) -> Steps:
    """A replaced card outlives its VIF, and the next one gets its address."""
    nic = yield from _plugged_nic(builder)
    port = builder.model[nic]["vif"]
    yield Detach(port)
    if builder.draw("deleted", [True, False]):
        yield Delete(port)
    yield Attach((yield from _free_port(builder)), nic)


def bond(builder: SequenceBuilder) -> Steps:
    """A bond starts without an address, takes its member's, and keeps it when the card goes."""
    group, member = builder.name("bond"), builder.name("nic")
    yield Enrol(group, {"address": None})
    yield Enrol(member, {"address": builder.mac(), "portgroup_uuid": group})
    port = yield from _free_port(builder)
    yield Attach(port, group)
    yield Readdress(group, MacOf(member))
    yield _replace(builder, member)
    if builder.draw("detached", [True, False]):
        yield Detach(port)


MOVES: list[Move] = [refused, duplicate, in_service, next_tenant, bond]
LATER: list[Move] = [there_and_back, second_nic]
