"""What a sequence may ask of Ironic. Its node is active, and no switch driver binds its VIFs.

"$nic1" is a port of Ironic's and "$bond1" a port group. Either has a `vif`, or None.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from mac_update_tempest.tests.api import real_values
from mac_update_tempest.tests.api.base import HOST, PROFILE, VIF_TYPE, VNIC_TYPE
from mac_update_tempest.tests.api.model import commands, spec
from mac_update_tempest.tests.api.model.spec import MAC
from mac_update_tempest.tests.api.model.state import (
    IronicCall,
    Model,
    Observation,
    Outcome,
    Plan,
    Resource,
    Step,
    require,
    resolved,
)

INVALID: Outcome = (400, None)
CONFLICT: Outcome = (409, None)
# Ironic reports each of Neutron's refusals as its own failure.
NEUTRON_REFUSED: set[Outcome] = {INVALID, CONFLICT, (500, None)}
# How Ironic binds a VIF differs by release and network interface.
_BINDING = (HOST, PROFILE, VIF_TYPE, VNIC_TYPE, "binding:vif_details", "status")


@dataclass(frozen=True)
class Enrol(Step):
    """A new NIC or bond."""

    name: str
    fields: Resource

    def plan(self, model: Model) -> Plan:
        fields = resolved(self.fields, model)
        if bond := fields.get("portgroup_uuid"):
            require(model[bond])
        collection, noun = commands.kind_of(self.name)
        address = fields["address"] and fields["address"].lower()
        # The neutron interface attaches nothing to a port without a link.
        link = real_values.unknown_link(1) if collection == "ports" else {}
        if link:
            fields = {**fields, "local_link_connection": link}

        def create(model: Model, observed: Observation) -> None:
            defaults = (observed.seen or {}).get(self.name, {"portgroup_uuid": None})
            stored = {**fields, "uuid": self.name, "address": address, "vif": None}
            model.resources[self.name] = {**defaults, **stored}

        words = f"{noun} create --node $node" + (f" --port-group {bond}" if bond else "")
        words += "".join(f" --local-link-connection {key}={one}" for key, one in link.items())
        if address:
            words += " " if collection == "ports" else " --address "
            words += fields["address"]
        return Plan(
            IronicCall(
                "create_resource", (collection,), {"node_uuid": "$node", **fields}, (self.name,)
            ),
            commands.captured(self.name, words, "uuid"),
            create,
            [CONFLICT] if _is_taken(model, self.name, address) else [],
        )


@dataclass(frozen=True)
class Readdress(Step):
    """Change an address in Ironic. Both services take it, or neither does."""

    name: str
    address: Any
    extra: Resource = field(default_factory=dict)

    def plan(self, model: Model) -> Plan:
        nic, sent = model[self.name], resolved(self.address, model)
        collection, noun = commands.kind_of(self.name)
        address, vif = sent.lower(), nic["vif"]
        # The spec asks for maintenance only before a port's address changes.
        require(not model.in_service or (collection == "ports" and address != nic["address"]))
        passed_on = vif and address != nic["address"]
        refusals: set[Outcome] = set()
        taken = _is_taken(model, self.name, address)
        if not re.fullmatch(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}", address):
            refusals = {INVALID}
        elif model.in_service:
            refusals = {CONFLICT}
        elif passed_on and spec.refusals(model, vif, model[vif], {MAC: address}):
            refusals = NEUTRON_REFUSED
        may_split = taken and passed_on and not refusals
        fields: Resource = {"address": sent, **({"extra": self.extra} if self.extra else {})}

        def store(model: Model, observed: Observation) -> None:
            if address != nic["address"] and nic["address"]:
                model.former_macs[self.name] = nic["address"]
            model[self.name].update(fields, address=address)
            if passed_on:
                spec.store(model, vif, {MAC: address}, observed)

        def split(model: Model, observed: Observation) -> None:
            if may_split and observed.shows(
                "ironic-duplicate-splits", vif, lambda seen: seen.get(MAC) == address
            ):
                spec.store(model, vif, {MAC: address}, observed)

        extra = "".join(f" --extra {key}={value}" for key, value in self.extra.items())
        return Plan(
            IronicCall("update_resource", (collection, self.name), fields),
            f"openstack {noun} set {self.name} --address {commands.quoted(sent)}{extra}",
            store,
            refusals | ({CONFLICT} if taken else set()),
            split,
            touches=[vif],
        )

    def simpler(self) -> Iterator[Step]:
        if self.extra:
            yield replace(self, extra={})


@dataclass(frozen=True)
class Attach(Step):
    """Attach a VIF, which takes the address of its NIC or bond, if that has one."""

    port: str
    name: str

    def plan(self, model: Model) -> Plan:
        port, nic = model[self.port], model[self.name]
        require(not (nic["vif"] or nic.get("portgroup_uuid") or port[HOST]))
        require(not _holder(model, self.port))
        is_bond = self.name.startswith("$bond")
        require(not is_bond or _members(model, self.name))
        request = {MAC: nic["address"]} if nic["address"] else {}
        refused = spec.refusals(model, self.port, port, request)

        def attach(model: Model, observed: Observation) -> None:
            model[self.name]["vif"] = self.port
            spec.store(model, self.port, request, observed)
            stock = {HOST: "$node", VIF_TYPE: "binding_failed", VNIC_TYPE: "baremetal"}
            for key in _BINDING:
                model[self.port][key] = observed.chose(self.port, key, stock.get(key))

        place = "portgroup_uuid" if is_bond else "port_uuid"
        return Plan(
            IronicCall("attach_vif", ("$node", self.port), {place: self.name}),
            f"openstack baremetal node vif attach $node {self.port} --vif-info {place}={self.name}",
            attach,
            NEUTRON_REFUSED if refused else (),
            touches=[self.port],
        )


@dataclass(frozen=True)
class Detach(Step):
    """Detach a VIF, which is unbound and gives the card's MAC back."""

    port: str

    def plan(self, model: Model) -> Plan:
        holder = _holder(model, self.port)
        require(holder)

        def detach(model: Model, observed: Observation) -> None:
            model[holder]["vif"] = None
            spec.store(model, self.port, {HOST: "", PROFILE: {}, MAC: None}, observed)

        return Plan(
            IronicCall("detach_vif", ("$node", self.port)),
            f"openstack baremetal node vif detach $node {self.port}",
            detach,
            touches=[self.port],
        )


@dataclass(frozen=True)
class Remove(Step):
    """Delete a NIC or a bond that is not in use."""

    name: str

    def plan(self, model: Model) -> Plan:
        nic = model[self.name]
        require(not (nic["vif"] or _members(model, self.name) or model.in_service))
        collection, noun = commands.kind_of(self.name)

        def delete(model: Model, observed: Observation) -> None:
            model.deleted[self.name] = model.resources.pop(self.name)

        call = IronicCall("delete_resource", (collection, self.name))
        return Plan(call, f"openstack {noun} delete {self.name}", delete)


@dataclass(frozen=True)
class Maintenance(Step):
    on: bool

    def plan(self, model: Model) -> Plan:
        require(self.on == model.in_service)
        call = IronicCall("clear_maintenance", ("$node",))
        if self.on:
            call = IronicCall("set_maintenance", ("$node", "a test of MAC updates"))
        return Plan(
            call,
            f"openstack baremetal node maintenance {'set' if self.on else 'unset'} $node",
            lambda model, observed: setattr(model, "in_service", not self.on),
        )


def _is_taken(model: Model, name: str, address: str | None) -> bool:
    """Whether another of its kind has the address.

    Ports and port groups are counted apart: a bond usually has its first member's address.
    """
    others = model.all(name.strip("$0123456789")).items()
    return bool(address) and any(key != name and one["address"] == address for key, one in others)


def _holder(model: Model, port: str) -> str:
    return next((name for name, one in model.resources.items() if one.get("vif") == port), "")


def _members(model: Model, bond: str) -> list[str]:
    return [name for name, nic in model.all("nic").items() if nic["portgroup_uuid"] == bond]
