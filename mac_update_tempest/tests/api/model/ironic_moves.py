"""The deck for Ironic."""

from mac_update_tempest.tests.api.model import forms
from mac_update_tempest.tests.api.model.dealer import Dealer, Move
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

NODE_COMMANDS = """\
node=$(openstack baremetal node create --driver fake-hardware --network-interface flat \
--boot-interface fake --deploy-interface fake --management-interface fake --power-interface fake \
--driver-info fail_on_binding_failure=false -f value -c uuid)
openstack baremetal node manage $node --wait
openstack baremetal node adopt $node --wait
openstack baremetal node maintenance set $node"""


def _is_free(nic: Resource) -> bool:
    return not (nic["vif"] or nic["portgroup_uuid"])


def _free_nic(deal: Dealer) -> Found:
    if not (name := deal.pick("nic", _is_free)):
        yield Enrol(name := deal.name("nic"), {"address": deal.mac()})
    return name


def _free_port(deal: Dealer) -> Found:
    vifs = [one.get("vif") for one in deal.model.resources.values()]
    if not (name := deal.pick("port", lambda port: port["id"] not in vifs)):
        yield Create({(name := deal.name("port")): new_port(deal)})
    return name


def _plugged_nic(deal: Dealer) -> Found:
    if not (name := deal.pick("nic", lambda nic: nic["vif"])):
        name = yield from _free_nic(deal)
        yield Attach((yield from _free_port(deal)), name)
    return name


def _replace(deal: Dealer, name: str) -> Readdress:
    mac = deal.draw("case", [str.lower, str.upper])(deal.mac())
    return Readdress(name, mac, deal.draw("extra", [{}, {"serial": "replaced"}]))


def opening(deal: Dealer) -> Steps:
    """A NIC whose VIF has every attribute in use."""
    # A pair left on the old MAC would stop Ironic's bind, which is a deviation with its own test.
    rich = {**forms.rich(deal), PAIRS: [forms.VRRP_PAIR]}
    yield Create({(port := deal.name("port")): new_port(deal, HOME, rich)})
    yield Enrol(nic := deal.name("nic"), {"address": deal.mac()})
    yield Attach(port, nic)
    yield Readdress(nic, deal.mac().upper(), {"serial": "first"})


def second_nic(deal: Dealer) -> Steps:
    nic = yield from _free_nic(deal)
    yield Attach((yield from _free_port(deal)), nic)
    yield _replace(deal, nic)


def there_and_back(deal: Dealer) -> Steps:
    nic = yield from _plugged_nic(deal)
    yield _replace(deal, nic)
    yield Update(deal.model[nic]["vif"], {"name": "renamed"})
    yield Readdress(nic, FormerMacOf(nic))


def refused(deal: Dealer) -> Steps:
    """By Ironic itself, and by Neutron."""
    nic, holder = (yield from _plugged_nic(deal)), (yield from _free_port(deal))
    yield Readdress(nic, deal.draw("invalid", forms.INVALID), {"serial": "refused"})
    yield Readdress(nic, MacOf(holder), {"serial": "refused"})


def duplicate(deal: Dealer) -> Steps:
    """The spare's address is refused. Once the spare is gone, the card can have it."""
    nic, spare = (yield from _plugged_nic(deal)), (yield from _free_nic(deal))
    yield _replace(deal, spare)
    yield Readdress(nic, MacOf(spare))
    yield Remove(spare)
    yield Readdress(nic, MacOf(spare))


def in_service(deal: Dealer) -> Steps:
    nic = yield from _plugged_nic(deal)
    yield Maintenance(on=False)
    yield _replace(deal, nic)
    yield Maintenance(on=True)


def next_tenant(deal: Dealer) -> Steps:
    """A replaced card outlives its VIF, and the next one gets its address."""
    nic = yield from _plugged_nic(deal)
    port = deal.model[nic]["vif"]
    yield Detach(port)
    if deal.draw("deleted", [True, False]):
        yield Delete(port)
    yield Attach((yield from _free_port(deal)), nic)


def bond(deal: Dealer) -> Steps:
    """It starts without an address, then takes its member's, and keeps that when the card goes."""
    group, member = deal.name("bond"), deal.name("nic")
    yield Enrol(group, {"address": None})
    yield Enrol(member, {"address": deal.mac(), "portgroup_uuid": group})
    port = yield from _free_port(deal)
    yield Attach(port, group)
    yield Readdress(group, MacOf(member))
    yield _replace(deal, member)
    if deal.draw("detached", [True, False]):
        yield Detach(port)


DECK: list[Move] = [refused, duplicate, in_service, next_tenant, bond]
LATER: list[Move] = [there_and_back, second_nic]
