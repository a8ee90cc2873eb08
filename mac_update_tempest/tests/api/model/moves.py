"""The moves for Neutron. A move only asks; the model says how each of its steps must end."""

from collections.abc import Callable, Generator, Iterator
from typing import Any

from mac_update_tempest.tests.api.base import HOST, PROFILE, VNIC_TYPE
from mac_update_tempest.tests.api.model import forms, spec
from mac_update_tempest.tests.api.model.builder import Move, SequenceBuilder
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

MOVES: list[Move] = []
# Moves that cost too much time for the gate.
LATER: list[Move] = []


def move(function: Move) -> Move:
    MOVES.append(function)
    return function


def later(function: Move) -> Move:
    LATER.append(function)
    return function


def new_port(
    builder: SequenceBuilder, network: str = HOME, attributes: Resource | None = None
) -> Resource:
    addresses = [builder.address("$ipv4")] if network == HOME else []
    port = {"network_id": network, "project_id": "$project", MAC: builder.mac()}
    return {**port, "fixed_ips": addresses, **builder.supported(attributes or {})}


def some_port(
    builder: SequenceBuilder,
    network: str | None = None,
    fits: Callable[[Resource], object] = lambda port: True,
    otherwise: Resource | None = None,
) -> Found:
    """An ordinary port of the project that fits. If there is none, one is made."""

    def usable(port: Resource) -> object:
        ordinary = port["project_id"] == "$project" and not spec.is_networks_own(port)
        return ordinary and network in (None, port["network_id"]) and fits(port)

    if name := builder.pick("port", usable):
        return name
    name = builder.name("port")
    yield Create({name: new_port(builder, network or AWAY, otherwise)})
    return name


def change(
    builder: SequenceBuilder, port: str, beside: Resource | None = None, **how: Any
) -> Update:
    """An update to a new MAC. Unless `beside` is given, every other one has more attributes."""
    if beside is None:
        beside = forms.other_attributes(builder) if builder.draw("company", [True, False]) else {}
    return Update(
        port, {MAC: forms.spelt(builder, builder.mac()), **builder.supported(beside)}, **how
    )


def changed_port(builder: SequenceBuilder) -> Found:
    port = yield from some_port(builder, HOME)
    yield change(builder, port)
    return port


def _created_together(builder: SequenceBuilder, *ports: Resource) -> Steps:
    """Create the ports in one bulk request, or one by one on a cloud where that fails."""
    named = {builder.name("port"): port for port in ports}
    if builder.has("bulk-ports"):
        yield Create(named)
    else:
        yield from (Create({name: port}) for name, port in named.items())


def opening(builder: SequenceBuilder) -> Steps:
    """A port with every attribute in use and, in one bulk request, others of several kinds."""
    rich = builder.name("port")
    yield Create({rich: new_port(builder, HOME, forms.rich(builder))})
    yield Tag(rich, ("rack-7", "replaceable"))
    idle = {"device_owner": "network:dhcp", "admin_state_up": False}
    others = [
        new_port(builder, HOME, {"device_id": forms.DEVICE, "device_owner": "compute:mac-update"}),
        new_port(builder, AWAY),
        new_port(builder, AWAY, idle),
        {**new_port(builder, AWAY), "project_id": "$admin_project"},
    ]
    yield from _created_together(builder, *others)
    yield change(builder, rich, {})
    yield Find(HOME, MacOf(rich))
    yield Find(HOME, FormerMacOf(rich))


@move
def there_and_back(builder: SequenceBuilder) -> Steps:
    port = yield from some_port(builder, AWAY)
    yield change(builder, port)
    yield Update(port, {MAC: FormerMacOf(port)})
    yield Update(port, {"name": "renamed"}, by="member" if builder.has("member") else "admin")


@move
def generated_mac(builder: SequenceBuilder) -> Steps:
    if builder.has("port-mac-address-regenerate"):
        yield Update((yield from some_port(builder, HOME)), {MAC: None})


@move
def invalid_macs(builder: SequenceBuilder) -> Steps:
    port = yield from some_port(builder)
    for mac in ("ff:ff:ff:ff:ff:ff", builder.draw("invalid", forms.INVALID)):
        yield Update(port, {MAC: mac, **forms.other_attributes(builder)})


@move
def duplicates(builder: SequenceBuilder) -> Steps:
    """Ask for another port's MAC, by an update and in a bulk request."""
    port = yield from some_port(builder, AWAY)
    foreign = builder.pick("port", lambda one: one["project_id"] != "$project")
    yield Update(port, {MAC: MacOf(foreign or port), **forms.other_attributes(builder)})
    holder = yield from changed_port(builder)
    harmless, duplicate = new_port(builder), {**new_port(builder), MAC: MacOf(holder)}
    yield from _created_together(builder, harmless, duplicate)


@move
def twins(builder: SequenceBuilder) -> Steps:
    """One MAC on two networks, and in a pair of its first port's twin."""
    first = yield from some_port(builder, HOME)
    twin = yield from some_port(builder, AWAY, _is_secured)
    pairs = {PAIRS: [{"ip_address": "192.0.2.13", MAC: MacOf(first)}]}
    yield Update(twin, {MAC: MacOf(first), **builder.supported(pairs)})
    yield change(builder, first)
    yield Update(twin, builder.supported({PAIRS: []}))


@move
def virtual_ip(builder: SequenceBuilder) -> Steps:
    """One port reserves an address, and another has it in a pair. Each changes in turn."""
    member = yield from some_port(builder, HOME, _is_secured)
    # OVN replaces such a port's binding in its own time, so no other move may use it.
    yield Create({(holder := builder.name("port")): new_port(builder)})
    address = AddressesOf(holder, ("ip_address",), "$ipv4")
    yield change(builder, member, {PAIRS: address})
    yield change(builder, holder, {})
    yield change(builder, member, {PAIRS: None})
    yield Delete(holder)


@move
def every_form(builder: SequenceBuilder) -> Steps:
    """Each legal form of each attribute, and each VNIC type, goes with a MAC once."""
    port = yield from some_port(builder, AWAY, lambda one: _is_plain(one) and _is_secured(one))
    for request in forms.sweep(builder):
        yield change(builder, port, request)


@move
def server(builder: SequenceBuilder) -> Steps:
    """Nova attaches a changed port and detaches it. Its pair was sent again with the MAC."""
    if not builder.has("binding-host"):
        return
    port = yield from some_port(builder, HOME, lambda one: _is_plain(one) and _is_secured(one))
    yield change(builder, port, {PAIRS: [{"ip_address": "192.0.2.11"}], "admin_state_up": True})
    yield Update(port, {"device_id": forms.DEVICE, "device_owner": "compute:nova", HOST: "$host"})
    yield Update(port, {MAC: MacOf(port, upper=builder.has("spellings"))})
    if builder.has("port-mac-address-regenerate"):
        yield Update(port, {MAC: None, **builder.supported({PAIRS: []})})
    yield Update(port, {"device_id": "", "device_owner": "", HOST: None})


@move
def bound(builder: SequenceBuilder) -> Steps:
    """A disabled port is bound with its new MAC, and takes no other until it is unbound."""
    if not builder.has("binding-host"):
        return
    port = yield from some_port(builder, AWAY, lambda one: _is_plain(one) and _is_secured(one))
    pairs = [{"ip_address": "192.0.2.11"}]
    yield change(builder, port, {HOST: "$host", PAIRS: pairs, "admin_state_up": False})
    yield change(builder, port, {PAIRS: pairs, "name": "refused"})
    yield change(
        builder, port, {HOST: builder.draw("host", ["", None, NO_SUCH_HOST]), PAIRS: pairs}
    )
    yield Update(port, {MAC: MacOf(port), HOST: builder.draw("unbound", ["", None])})
    if builder.draw("changed after unbinding", [True, False]):
        yield change(builder, port)


@move
def bare_metal(builder: SequenceBuilder) -> Steps:
    """Update a port that no driver binds, as Ironic leaves it."""
    kind = {VNIC_TYPE: "baremetal", "device_owner": "baremetal:none"}
    port = yield from some_port(builder, AWAY, lambda one: one[VNIC_TYPE] == "baremetal", kind)
    if builder.has("service"):
        yield change(builder, port, {HOST: NO_SUCH_HOST, PROFILE: forms.LINK}, by="service")
    else:
        yield change(builder, port, {HOST: NO_SUCH_HOST})
    yield change(builder, port)
    if builder.has("member"):
        yield change(builder, port, {"name": "refused"}, by="member")


@move
def switched_off(builder: SequenceBuilder) -> Steps:
    """No default comes back: not port security, and then not the default group."""
    port = yield from some_port(builder, AWAY, _is_plain)
    nothing: list[str] | None = builder.draw("nothing", [[], None])
    off = {PORT_SECURITY: False, GROUPS: nothing, PAIRS: nothing, "admin_state_up": False}
    yield change(builder, port, off)
    yield change(builder, port, {})
    yield Update(port, builder.supported({PORT_SECURITY: True}))
    yield change(builder, port, {"name": "no group"})


@move
def callers(builder: SequenceBuilder) -> Steps:
    for role, network in (("reader", None), ("manager", AWAY), ("manager", HOME)):
        if builder.has(role):
            yield change(builder, (yield from some_port(builder, network)), {}, by=role)


@move
def networks_own(builder: SequenceBuilder) -> Steps:
    if own := builder.pick("port", spec.is_networks_own):
        yield change(builder, own, {})
    port = yield from some_port(builder, fits=_is_plain)
    for owner in forms.NETWORK_OWNERS:
        yield change(builder, port, {"device_owner": owner})


@move
def conditional(builder: SequenceBuilder) -> Steps:
    if builder.has("revision-if-match"):
        port = yield from some_port(builder, AWAY, _is_plain)
        yield change(builder, port, {}, if_match="stale")


@move
def addresses_beside_the_mac(builder: SequenceBuilder) -> Steps:
    """Send addresses without their subnets, subnets alone, and another port's address."""
    port = yield from some_port(builder, HOME)
    other = yield from some_port(builder, HOME, lambda one: one["id"] != port)
    for keys in (("subnet_id",), ("ip_address",)):
        yield change(builder, port, {"fixed_ips": AddressesOf(port, keys)})
    taken = AddressesOf(port, subnet="$ipv4")
    yield change(builder, other, {"fixed_ips": taken})


@move
def full_subnet(builder: SequenceBuilder) -> Steps:
    """The holder of a subnet's one address changes, and nobody else gets it."""
    wanted = {"fixed_ips": [builder.address("$ipv4"), {"subnet_id": "$tiny"}]}
    holder = yield from some_port(builder, HOME, _is_in_tiny, wanted)
    yield change(builder, holder)
    other = yield from some_port(builder, HOME, lambda one: not _is_in_tiny(one))
    yield change(builder, other, {"fixed_ips": [builder.address("$ipv4"), {"subnet_id": "$tiny"}]})


@move
def full_quota(builder: SequenceBuilder) -> Steps:
    port = yield from some_port(builder, AWAY)
    yield Quota(full=True)
    yield change(builder, port)
    yield Quota(full=False)


@move
def trunk(builder: SequenceBuilder) -> Steps:
    """A trunk outlasts a refusal that comes after Neutron has written the MAC, and an update."""
    port = yield from some_port(builder, fits=lambda one: _is_plain(one) and _is_secured(one))
    yield Trunk(name := builder.name("trunk"), port)
    yield change(builder, port, {GROUPS: [NO_SUCH_GROUP]})
    yield change(builder, port)
    yield Delete(name)


@move
def end_of_life(builder: SequenceBuilder) -> Steps:
    """A deleted port's heirs get its address, its MAC and the MAC that it had before."""
    port = yield from changed_port(builder)
    yield Delete(port)
    heir = {**new_port(builder), MAC: MacOf(port), "fixed_ips": AddressesOf(port, subnet="$ipv4")}
    second = {**new_port(builder), MAC: FormerMacOf(port)}
    yield from _created_together(builder, heir, second)


@move
def physical_function(builder: SequenceBuilder) -> Steps:
    """Attach and detach a direct-physical port, as Nova does."""
    attached = {"device_id": forms.OTHER_DEVICE, "device_owner": "compute:mac-update"}
    port = yield from some_port(builder, AWAY, _is_plain)
    yield change(builder, port, {VNIC_TYPE: "direct-physical", **attached})
    yield Update(
        port, {"device_id": "", "device_owner": "", **builder.supported({VNIC_TYPE: "normal"})}
    )


@later
def floating_ip(builder: SequenceBuilder) -> Steps:
    port = yield from some_port(builder, HOME)
    other = yield from some_port(builder, HOME, lambda one: one["id"] != port)
    yield Float(name := builder.name("floating"), port)
    yield Update(port, {MAC: MacOf(other)})
    yield change(builder, port)
    if builder.draw("port goes first", [True, False]):
        yield Delete(port)
    yield Delete(name)


@later
def edits(builder: SequenceBuilder) -> Steps:
    """Make random updates, with and without a MAC."""
    for _ in range(6):
        port = yield from some_port(builder)
        request = {**forms.other_attributes(builder), **forms.other_attributes(builder)}
        yield builder.random.choice([Update(port, request), change(builder, port, request)])


@later
def new_address(builder: SequenceBuilder) -> Steps:
    """Change the address along with the MAC, and give the old one to a new port."""
    port = yield from some_port(builder, HOME)
    old = [one for one in builder.model[port]["fixed_ips"] if one["subnet_id"] == "$ipv4"]
    condition = "current" if builder.has("revision-if-match") else None
    yield change(builder, port, {"fixed_ips": [builder.address("$ipv4")]}, if_match=condition)
    yield Create({(heir := builder.name("port")): {**new_port(builder), "fixed_ips": old}})
    yield Delete(heir)


def _is_plain(port: Resource) -> bool:
    return port[VNIC_TYPE] == "normal" and not port[HOST] and not port.get("trunk_details")


def _is_secured(port: Resource) -> bool:
    return bool(port[PORT_SECURITY])


def _is_in_tiny(port: Resource) -> bool:
    return any(address["subnet_id"] == "$tiny" for address in port["fixed_ips"])
