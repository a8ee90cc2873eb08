"""What a sequence may ask of Neutron."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from mac_update_tempest.tests.api import base
from mac_update_tempest.tests.api.base import HOST, VIF_TYPE, VNIC_TYPE
from mac_update_tempest.tests.api.model import commands, spec
from mac_update_tempest.tests.api.model.spec import GROUPS, MAC, OPTIONS, PAIRS
from mac_update_tempest.tests.api.model.stage import HOME
from mac_update_tempest.tests.api.model.state import (
    AddressesOf,
    Model,
    NeutronCall,
    Observation,
    Outcome,
    Plan,
    Reference,
    Resource,
    Step,
    require,
    resolved,
)

ACCEPTED: Outcome = (200, None)
NEW_PORT: Resource = {
    "name": "",
    "admin_state_up": True,
    "device_id": "",
    "device_owner": "",
    "tags": [],
    "revision_number": 1,
    spec.PORT_SECURITY: True,
    GROUPS: [],
    PAIRS: [],
    OPTIONS: [],
    HOST: "",
    VIF_TYPE: "unbound",
    VNIC_TYPE: "normal",
}
_ESSENTIAL = ("network_id", "project_id", "fixed_ips", MAC)


@dataclass(frozen=True)
class Create(Step):
    """Create one port, or several in one bulk request, of which all are made or none."""

    prepares = True

    ports: Mapping[str, Resource]

    def plan(self, model: Model) -> Plan:
        require(not model.at_quota)
        requests = resolved(dict(self.ports), model)
        refusals = {
            refusal
            for name, request in requests.items()
            for refusal in spec.conflicts(model, name, request, request)
        }
        for name, request in requests.items():
            require(request.get(spec.PORT_SECURITY, True) or request.get(GROUPS, []) == [])
            spec.updated(
                model, name, {**NEW_PORT, **request, "fixed_ips": []}, request, Observation()
            )

        def create(model: Model, observed: Observation) -> None:
            for name, request in requests.items():
                defaults = (observed.seen or {}).get(name, NEW_PORT)
                blank = {"id": name, "network_id": request["network_id"], MAC: request[MAC]}
                model.resources[name] = {**defaults, **blank, "fixed_ips": []}
                spec.store(model, name, request, observed)

        def answer(model: Model) -> list[Resource]:
            return [{key: model[name][key] for key in _ESSENTIAL} for name in requests]

        bodies = list(requests.values())
        body = {"ports": bodies} if len(bodies) > 1 else {"port": bodies[0]}
        call = NeutronCall("POST", "ports", body, makes=tuple(requests))
        return Plan(call, commands.create_ports(call), create, refusals, answer=answer)

    def simpler(self) -> Iterator[Step]:
        if len(self.ports) > 1:
            for name in self.ports:
                yield Create({key: one for key, one in self.ports.items() if key != name})
        for name, request in self.ports.items():
            for less in _subsets(request, _ESSENTIAL):
                yield Create({**self.ports, name: less})


@dataclass(frozen=True)
class Update(Step):
    port: str
    request: Resource
    by: str = "admin"
    if_match: Literal["current", "stale"] | None = None

    def plan(self, model: Model) -> Plan:
        port, request = model[self.port], resolved(self.request, model)
        require(request and (self.by == "admin" or port["project_id"] == "$project"))
        refusals = spec.refusals(model, self.port, port, request)
        changes = spec.changes_mac(port, request)
        deviations: dict[Outcome, str] = {}
        if changes and any("subnet_id" not in one for one in request.get("fixed_ips", [])):
            deviations[base.SERVER_ERROR] = "fixed-ips-500"
        if refusals != {base.BAD_REQUEST}:
            spec.require_specified(model, self.port, request)
        # Stock Neutron judges such a port by its new owner, and the spec is silent.
        require(not (changes and spec.is_networks_own(port) and "device_owner" in request))
        headers = {}
        if self.if_match:
            # An agent may raise the revision of a port that has a host at any moment.
            require(changes and not port.get(HOST))
            revision = port["revision_number"] - (1 if self.if_match == "stale" else 0)
            headers["If-Match"] = f"revision_number={revision}"
            if self.if_match == "stale":
                refusals.add((412, "RevisionNumberConstraintFailed"))
        if MAC in request and self.by not in ("admin", "service"):
            require(changes and not refusals)
            refusals = {base.FORBIDDEN}
            if self.by == "manager":
                owns_network = port["network_id"] == HOME
                deviations[ACCEPTED] = "manager-allowed" if owns_network else "foreign-manager"
        call = NeutronCall("PUT", f"ports/{self.port}", {"port": request}, self.by, headers)
        return Plan(
            call,
            commands.update_port(call),
            lambda model, observed: spec.store(model, self.port, request, observed),
            refusals,
            deviations=deviations,
            touches=[self.port],
            answer=lambda model: [model[self.port]],
        )

    def simpler(self) -> Iterator[Step]:
        if self.if_match:
            yield replace(self, if_match=None)
        if self.by != "admin" and base.PROFILE not in self.request:
            yield replace(self, by="admin")
        for less in _subsets(self.request, [MAC]):
            yield replace(self, request=less)


@dataclass(frozen=True)
class Delete(Step):
    """Delete a port, a trunk or a floating IP."""

    name: str

    def plan(self, model: Model) -> Plan:
        target = model[self.name]
        collection, noun = commands.kind_of(self.name)
        parent = target["port_id"] if collection == "trunks" else None
        require(not target.get("trunk_details") and not (parent and model[parent].get(HOST)))

        def delete(model: Model, observed: Observation) -> None:
            model.deleted[self.name] = model.resources.pop(self.name)
            if parent:
                del model[parent]["trunk_details"]
            for floating in model.all("floating").values():
                if floating["port_id"] == self.name:
                    floating.update(port_id=None, fixed_ip_address=None)
                    floating.pop("port_mac", None)

        call = NeutronCall("DELETE", f"{collection}/{self.name}")
        command = f"openstack {noun} delete {self.name}"
        return Plan(call, command, delete, touches=[target.get("port_id", self.name)])


@dataclass(frozen=True)
class Tag(Step):
    prepares = True

    port: str
    tags: tuple[str, ...]

    def plan(self, model: Model) -> Plan:
        require(model[self.port] and "tags" in model.stage.attributes)
        return Plan(
            NeutronCall("PUT", f"ports/{self.port}/tags", {"tags": list(self.tags)}),
            f"openstack port set {self.port} --no-tag --tag " + " --tag ".join(self.tags),
            lambda model, observed: model[self.port].update(tags=list(self.tags)),
            touches=[self.port],
        )


@dataclass(frozen=True)
class Find(Step):
    """Search a network for a MAC, in upper case."""

    network: str
    mac: Reference

    def plan(self, model: Model) -> Plan:
        mac = self.mac.value(model)
        holders = [port for port in model.neighbours("", self.network) if port[MAC] == mac]
        return Plan(
            NeutronCall("GET", f"ports?network_id={self.network}&mac_address={mac.upper()}"),
            f"openstack port list --network {self.network} --mac-address {mac.upper()}",
            answer=lambda model: holders,
        )


@dataclass(frozen=True)
class Trunk(Step):
    """Make the port a trunk's parent. The subport is the stage's, so there is one at a time."""

    prepares = True

    name: str
    port: str

    def plan(self, model: Model) -> Plan:
        port = model[self.port]
        require("trunk" in model.stage.features and not model.all("trunk"))
        require(not port[HOST] and port[VNIC_TYPE] == "normal" and not model.at_quota)
        link = {"port_id": "$subport", "segmentation_type": "vlan", "segmentation_id": 7}
        trunk = {"port_id": self.port, "sub_ports": [link]}

        def create(model: Model, observed: Observation) -> None:
            model.resources[self.name] = dict(trunk)
            model[self.port]["trunk_details"] = {"trunk_id": self.name, "sub_ports": ["$subport"]}

        body = {"trunk": {**trunk, "project_id": port["project_id"], "name": "$label"}}
        command = commands.captured(
            self.name,
            f"network trunk create --project {port['project_id']} --parent-port {self.port} "
            "--subport port=$subport,segmentation-type=vlan,segmentation-id=7 trunk",
        )
        call = NeutronCall("POST", "trunks", body, makes=(self.name,))
        return Plan(call, command, create, touches=[self.port])


@dataclass(frozen=True)
class Float(Step):
    """Give the port a floating IP."""

    prepares = True

    name: str
    port: str

    def plan(self, model: Model) -> Plan:
        port = model[self.port]
        require("floating-ips" in model.stage.features and not model.at_quota)
        require(all(one["port_id"] != self.port for one in model.all("floating").values()))
        require(port["project_id"] == "$project")
        address = AddressesOf(self.port, subnet="$ipv4").value(model)[0]["ip_address"]
        floating = {"port_id": self.port, "fixed_ip_address": address}

        def create(model: Model, observed: Observation) -> None:
            chosen = observed.chose(self.name, "floating_ip_address", "")
            model.resources[self.name] = {**floating, "floating_ip_address": chosen}
            if "fip-port-details" in model.stage.features:
                model[self.name]["port_mac"] = port[MAC]

        body = {**floating, "floating_network_id": "$public", "project_id": "$project"}
        command = commands.captured(
            self.name,
            f"floating ip create --project $project --port {self.port} "
            f"--fixed-ip-address {address} $public",
        )
        request = {"floatingip": {**body, "description": "$label"}}
        call = NeutronCall("POST", "floatingips", request, makes=(self.name,))
        return Plan(call, command, create, touches=[self.port])


@dataclass(frozen=True)
class Quota(Step):
    """Leave the project no room for another port, or lift that limit."""

    prepares = True

    full: bool

    def plan(self, model: Model) -> Plan:
        require({"own-project", "quota_details"} <= set(model.stage.features))
        require(self.full != model.at_quota)
        limit = "$in_use" if self.full else -1
        command = f"openstack quota set --ports {limit} $project"
        if self.full:
            count = "openstack port list --project $project -f value -c ID | wc -l"
            command = f"in_use=$({count})\n{command}"
        return Plan(
            NeutronCall("PUT", "quotas/$project", {"quota": {"port": limit}}),
            command,
            lambda model, observed: setattr(model, "at_quota", self.full),
        )


def _subsets(request: Resource, essential: list[str] | tuple[str, ...]) -> Iterator[Resource]:
    """The essential keys alone, then without each half of the others, then without each one."""
    spare = [key for key in request if key not in essential]
    half = len(spare) // 2
    for dropped in dict.fromkeys(
        map(tuple, [spare, spare[:half], spare[half:], *([key] for key in spare)])
    ):
        if dropped:
            yield {key: value for key, value in request.items() if key not in dropped}
