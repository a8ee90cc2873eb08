"""The deck for Neutron. A move only asks; the model says how each of its steps must end."""

from collections.abc import Callable, Generator, Iterator
from typing import Any

from mac_update_tempest.tests.api.base import HOST, PROFILE, VNIC_TYPE
from mac_update_tempest.tests.api.model import forms, spec
from mac_update_tempest.tests.api.model.dealer import Dealer, Move
from mac_update_tempest.tests.api.model.spec import GROUPS, MAC, PAIRS, PORT_SECURITY
from mac_update_tempest.tests.api.model.stage import AWAY, HOME, NO_SUCH_GROUP, NO_SUCH_HOST
from mac_update_tempest.tests.api.model.state import (
    AddressesOf,
    FormerMacOf,
    MacOf,
    Resource,
    Step,
)
from mac_update_tempest.tests.api.model.steps import (
    Create,
    Delete,
    Find,
    Float,
    Quota,
    Tag,
    Trunk,
    Update,
)

Steps = Iterator[Step]
Found = Generator[Step, None, str]

DECK: list[Move] = []
# Moves that cost too much time for the gate.
LATER: list[Move] = []


def move(function: Move) -> Move:
    DECK.append(function)
    return function


def later(function: Move) -> Move:
    LATER.append(function)
    return function


def new_port(deal: Dealer, network: str = HOME, attributes: Resource | None = None) -> Resource:
    addresses = [deal.address("$ipv4")] if network == HOME else []
    port = {"network_id": network, "project_id": "$project", MAC: deal.mac()}
    return {**port, "fixed_ips": addresses, **deal.supported(attributes or {})}


def some_port(
    deal: Dealer,
    network: str | None = None,
    fits: Callable[[Resource], object] = lambda port: True,
    otherwise: Resource | None = None,
) -> Found:
    """An ordinary port of the project that fits. If there is none, one is made."""

    def usable(port: Resource) -> object:
        ordinary = port["project_id"] == "$project" and not spec.is_networks_own(port)
        return ordinary and network in (None, port["network_id"]) and fits(port)

    if name := deal.pick("port", usable):
        return name
    name = deal.name("port")
    yield Create({name: new_port(deal, network or AWAY, otherwise)})
    return name


def change(deal: Dealer, port: str, beside: Resource | None = None, **how: Any) -> Update:
    """A new MAC in some spelling. Unless told what goes with it, every other one has company."""
    if beside is None:
        beside = forms.company(deal) if deal.draw("company", [True, False]) else {}
    return Update(port, {MAC: forms.spelt(deal, deal.mac()), **deal.supported(beside)}, **how)


def changed_port(deal: Dealer) -> Found:
    port = yield from some_port(deal, HOME)
    yield change(deal, port)
    return port


def _created_together(deal: Dealer, *ports: Resource) -> Steps:
    """Create the ports in one bulk request, or one by one on a cloud where that fails."""
    named = {deal.name("port"): port for port in ports}
    if deal.has("bulk-ports"):
        yield Create(named)
    else:
        yield from (Create({name: port}) for name, port in named.items())


def opening(deal: Dealer) -> Steps:
    """A port with every attribute in use and, in one bulk request, others of several kinds."""
    rich = deal.name("port")
    yield Create({rich: new_port(deal, HOME, forms.rich(deal))})
    yield Tag(rich, ("rack-7", "replaceable"))
    idle = {"device_owner": "network:dhcp", "admin_state_up": False}
    others = [
        new_port(deal, HOME, {"device_id": forms.DEVICE, "device_owner": "compute:mac-update"}),
        new_port(deal, AWAY),
        new_port(deal, AWAY, idle),
        {**new_port(deal, AWAY), "project_id": "$admin_project"},
    ]
    yield from _created_together(deal, *others)
    yield change(deal, rich, {})
    yield Find(HOME, MacOf(rich))
    yield Find(HOME, FormerMacOf(rich))


@move
def there_and_back(deal: Dealer) -> Steps:
    port = yield from some_port(deal, AWAY)
    yield change(deal, port)
    yield Update(port, {MAC: FormerMacOf(port)})
    yield Update(port, {"name": "renamed"}, by="member" if deal.has("member") else "admin")


@move
def generated_mac(deal: Dealer) -> Steps:
    if deal.has("port-mac-address-regenerate"):
        yield Update((yield from some_port(deal, HOME)), {MAC: None})


@move
def invalid_macs(deal: Dealer) -> Steps:
    port = yield from some_port(deal)
    for mac in ("ff:ff:ff:ff:ff:ff", deal.draw("invalid", forms.INVALID)):
        yield Update(port, {MAC: mac, **forms.company(deal)})


@move
def duplicates(deal: Dealer) -> Steps:
    """Of another project's port or of any, by an update and in a bulk request."""
    port = yield from some_port(deal, AWAY)
    foreign = deal.pick("port", lambda one: one["project_id"] != "$project")
    yield Update(port, {MAC: MacOf(foreign or port), **forms.company(deal)})
    holder = yield from changed_port(deal)
    harmless, duplicate = new_port(deal), {**new_port(deal), MAC: MacOf(holder)}
    yield from _created_together(deal, harmless, duplicate)


@move
def twins(deal: Dealer) -> Steps:
    """One MAC on two networks, and in a pair of its first port's twin."""
    first = yield from some_port(deal, HOME)
    twin = yield from some_port(deal, AWAY, _is_secured)
    pairs = {PAIRS: [{"ip_address": "192.0.2.13", MAC: MacOf(first)}]}
    yield Update(twin, {MAC: MacOf(first), **deal.supported(pairs)})
    yield change(deal, first)
    yield Update(twin, deal.supported({PAIRS: []}))


@move
def virtual_ip(deal: Dealer) -> Steps:
    """One port reserves an address, and another has it in a pair. Each changes in turn."""
    member = yield from some_port(deal, HOME, _is_secured)
    # OVN replaces such a port's binding in its own time, so no other move may use it.
    yield Create({(holder := deal.name("port")): new_port(deal)})
    address = AddressesOf(holder, ("ip_address",), "$ipv4")
    yield change(deal, member, {PAIRS: address})
    yield change(deal, holder, {})
    yield change(deal, member, {PAIRS: None})
    yield Delete(holder)


@move
def every_form(deal: Dealer) -> Steps:
    """Each legal form of each attribute, and each VNIC type, goes with a MAC once."""
    port = yield from some_port(deal, AWAY, lambda one: _is_plain(one) and _is_secured(one))
    for request in forms.sweep(deal):
        yield change(deal, port, request)


@move
def server(deal: Dealer) -> Steps:
    """Nova attaches a changed port and detaches it. Its pair was sent again with the MAC."""
    if not deal.has("binding-host"):
        return
    port = yield from some_port(deal, HOME, lambda one: _is_plain(one) and _is_secured(one))
    yield change(deal, port, {PAIRS: [{"ip_address": "192.0.2.11"}], "admin_state_up": True})
    yield Update(port, {"device_id": forms.DEVICE, "device_owner": "compute:nova", HOST: "$host"})
    yield Update(port, {MAC: MacOf(port, upper=deal.has("spellings"))})
    if deal.has("port-mac-address-regenerate"):
        yield Update(port, {MAC: None, **deal.supported({PAIRS: []})})
    yield Update(port, {"device_id": "", "device_owner": "", HOST: None})


@move
def bound(deal: Dealer) -> Steps:
    """A disabled port is bound with its new MAC, and takes no other until it is unbound."""
    if not deal.has("binding-host"):
        return
    port = yield from some_port(deal, AWAY, lambda one: _is_plain(one) and _is_secured(one))
    pairs = [{"ip_address": "192.0.2.11"}]
    yield change(deal, port, {HOST: "$host", PAIRS: pairs, "admin_state_up": False})
    yield change(deal, port, {PAIRS: pairs, "name": "refused"})
    yield change(deal, port, {HOST: deal.draw("host", ["", None, NO_SUCH_HOST]), PAIRS: pairs})
    yield Update(port, {MAC: MacOf(port), HOST: deal.draw("unbound", ["", None])})
    if deal.draw("changed after unbinding", [True, False]):
        yield change(deal, port)


@move
def bare_metal(deal: Dealer) -> Steps:
    """As Ironic leaves a port that no driver binds."""
    kind = {VNIC_TYPE: "baremetal", "device_owner": "baremetal:none"}
    port = yield from some_port(deal, AWAY, lambda one: one[VNIC_TYPE] == "baremetal", kind)
    if deal.has("service"):
        yield change(deal, port, {HOST: NO_SUCH_HOST, PROFILE: forms.LINK}, by="service")
    else:
        yield change(deal, port, {HOST: NO_SUCH_HOST})
    yield change(deal, port)
    if deal.has("member"):
        yield change(deal, port, {"name": "refused"}, by="member")


@move
def switched_off(deal: Dealer) -> Steps:
    """No default comes back: not port security, and then not the default group."""
    port = yield from some_port(deal, AWAY, _is_plain)
    nothing: list[str] | None = deal.draw("nothing", [[], None])
    off = {PORT_SECURITY: False, GROUPS: nothing, PAIRS: nothing, "admin_state_up": False}
    yield change(deal, port, off)
    yield change(deal, port, {})
    yield Update(port, deal.supported({PORT_SECURITY: True}))
    yield change(deal, port, {"name": "no group"})


@move
def callers(deal: Dealer) -> Steps:
    for role, network in (("reader", None), ("manager", AWAY), ("manager", HOME)):
        if deal.has(role):
            yield change(deal, (yield from some_port(deal, network)), {}, by=role)


@move
def networks_own(deal: Dealer) -> Steps:
    if own := deal.pick("port", spec.is_networks_own):
        yield change(deal, own, {})
    port = yield from some_port(deal, fits=_is_plain)
    for owner in forms.NETWORK_OWNERS:
        yield change(deal, port, {"device_owner": owner})


@move
def conditional(deal: Dealer) -> Steps:
    if deal.has("revision-if-match"):
        port = yield from some_port(deal, AWAY, _is_plain)
        yield change(deal, port, {}, if_match="stale")


@move
def addresses_beside_the_mac(deal: Dealer) -> Steps:
    """Without their subnets, without their addresses, and another port's."""
    port = yield from some_port(deal, HOME)
    other = yield from some_port(deal, HOME, lambda one: one["id"] != port)
    for keys in (("subnet_id",), ("ip_address",)):
        yield change(deal, port, {"fixed_ips": AddressesOf(port, keys)})
    taken = AddressesOf(port, subnet="$ipv4")
    yield change(deal, other, {"fixed_ips": taken})


@move
def full_subnet(deal: Dealer) -> Steps:
    """The holder of a subnet's one address changes, and nobody else gets it."""
    wanted = {"fixed_ips": [deal.address("$ipv4"), {"subnet_id": "$tiny"}]}
    holder = yield from some_port(deal, HOME, _is_in_tiny, wanted)
    yield change(deal, holder)
    other = yield from some_port(deal, HOME, lambda one: not _is_in_tiny(one))
    yield change(deal, other, {"fixed_ips": [deal.address("$ipv4"), {"subnet_id": "$tiny"}]})


@move
def full_quota(deal: Dealer) -> Steps:
    port = yield from some_port(deal, AWAY)
    yield Quota(full=True)
    yield change(deal, port)
    yield Quota(full=False)


@move
def trunk(deal: Dealer) -> Steps:
    """A trunk outlasts a refusal that comes after Neutron has written the MAC, and an update."""
    port = yield from some_port(deal, fits=lambda one: _is_plain(one) and _is_secured(one))
    yield Trunk(name := deal.name("trunk"), port)
    yield change(deal, port, {GROUPS: [NO_SUCH_GROUP]})
    yield change(deal, port)
    yield Delete(name)


@move
def end_of_life(deal: Dealer) -> Steps:
    """A deleted port's heirs get its address, its MAC and the MAC that it had before."""
    port = yield from changed_port(deal)
    yield Delete(port)
    heir = {**new_port(deal), MAC: MacOf(port), "fixed_ips": AddressesOf(port, subnet="$ipv4")}
    second = {**new_port(deal), MAC: FormerMacOf(port)}
    yield from _created_together(deal, heir, second)


@move
def physical_function(deal: Dealer) -> Steps:
    """Nova attaches and detaches it."""
    attached = {"device_id": forms.OTHER_DEVICE, "device_owner": "compute:mac-update"}
    port = yield from some_port(deal, AWAY, _is_plain)
    yield change(deal, port, {VNIC_TYPE: "direct-physical", **attached})
    yield Update(
        port, {"device_id": "", "device_owner": "", **deal.supported({VNIC_TYPE: "normal"})}
    )


@later
def floating_ip(deal: Dealer) -> Steps:
    port = yield from some_port(deal, HOME)
    other = yield from some_port(deal, HOME, lambda one: one["id"] != port)
    yield Float(name := deal.name("floating"), port)
    yield Update(port, {MAC: MacOf(other)})
    yield change(deal, port)
    if deal.draw("port goes first", [True, False]):
        yield Delete(port)
    yield Delete(name)


@later
def edits(deal: Dealer) -> Steps:
    """Whatever comes, with and without a MAC."""
    for _ in range(6):
        port = yield from some_port(deal)
        request = {**forms.company(deal), **forms.company(deal)}
        yield deal.random.choice([Update(port, request), change(deal, port, request)])


@later
def new_address(deal: Dealer) -> Steps:
    """It is traded in with the MAC, and the old one goes to a new port."""
    port = yield from some_port(deal, HOME)
    old = [one for one in deal.model[port]["fixed_ips"] if one["subnet_id"] == "$ipv4"]
    condition = "current" if deal.has("revision-if-match") else None
    yield change(deal, port, {"fixed_ips": [deal.address("$ipv4")]}, if_match=condition)
    yield Create({(heir := deal.name("port")): {**new_port(deal), "fixed_ips": old}})
    yield Delete(heir)


def _is_plain(port: Resource) -> bool:
    return port[VNIC_TYPE] == "normal" and not port[HOST] and not port.get("trunk_details")


def _is_secured(port: Resource) -> bool:
    return bool(port[PORT_SECURITY])


def _is_in_tiny(port: Resource) -> bool:
    return any(address["subnet_id"] == "$tiny" for address in port["fixed_ips"])
