"""The real cloud, seen in the model's names."""

import email.utils
import json
import re
from collections.abc import Callable, Collection, Mapping
from datetime import timedelta
from typing import Any

from tempest.lib import exceptions

from mac_update_tempest.services.ironic import IronicClient, fault_string
from mac_update_tempest.tests import preparation
from mac_update_tempest.tests.api import rule
from mac_update_tempest.tests.api.base import HOST
from mac_update_tempest.tests.api.model import spec
from mac_update_tempest.tests.api.model.compare import Reading
from mac_update_tempest.tests.api.model.stage import AWAY, HOME, SUBPORT, Stage
from mac_update_tempest.tests.api.model.state import IronicCall, NeutronCall, Resource, Resources
from mac_update_tempest.tests.api.neutron import Answer, Neutron

_NAME = re.compile(r"\$[a-z_]+\d*")
_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_DETAILS = "binding:vif_details"
# Schedulers and agents fill these in, in their own time.
_UNSTEADY = ("status", "availability_zones", *rule.VERSION_FIELDS)
# The Date header may come from another controller than the one that dates the update.
_CLOCK_SKEW = timedelta(seconds=1)


class LiveNeutron:
    """Sends the model's calls to Neutron, and reads the result.

    `known` gives the value of each name that the stage has. `caller` logs in with a role.
    """

    def __init__(
        self, stage: Stage, known: Mapping[str, str], caller: Callable[[str], Neutron]
    ) -> None:
        self.stage = stage
        self._known = known
        self._caller = caller
        self._admin = caller("admin")
        self._made: dict[str, str] = {}
        # The trunks and floating IPs that a reading has shown to be deleted.
        self._gone: set[str] = set()
        self._usual_quota: int | None = None

    def send(self, call: NeutronCall | IronicCall) -> Answer:
        assert isinstance(call, NeutronCall)
        path, body = self.outward([call.path, call.body])
        if call.path.startswith("quotas/"):
            body = {"quota": {"port": self._port_quota(path, full=body["quota"]["port"] != -1)}}
        answer = self._caller(call.by).ask(call.method, path, body, dict(call.headers))
        if call.makes:
            preparation.skip_if_over_quota(answer.body)
        many = isinstance(answer.body, list)
        returned: Any = answer.body if many else [answer.body]
        if answer.status < 400:
            self._made.update(zip(call.makes, (one["id"] for one in returned), strict=False))
        shown = self.inward(returned)
        if answer.status < 400 and call.path.startswith("ports") and "/tags" not in call.path:
            shown = [self._port(port) for port in shown]
        return Answer(answer.status, shown if many else shown[0])

    def read(self) -> Reading:
        listing = self._list_ports()
        ports: Any = self.inward(listing.body)
        found = {port["id"]: self._port(port) for port in ports if _is_ours(port)}
        for kind, collection, view in (
            ("$trunk", "trunks", _trunk),
            ("$floating", "floatingips", _floating),
        ):
            if ids := self._made_ids(kind):
                listed = self._admin.get(collection, id=ids)
                self._gone |= set(ids) - {one["id"] for one in listed}
                found |= {one["id"]: view(one) for one in self.inward(listed)}
        passed = email.utils.parsedate_to_datetime(listing.headers["date"]) - _CLOCK_SKEW
        return Reading(found, passed.strftime("%Y-%m-%dT%H:%M:%SZ"))

    def read_stage(self) -> Resources:
        wanted: dict[str, list[str]] = {}
        for fixture in self.stage.fixtures():
            wanted.setdefault(fixture.collection, []).append(self._known[fixture.name])
        return {
            one["id"]: _subport(one) if one["id"] == SUBPORT else _without(one, _UNSTEADY)
            for collection, ids in wanted.items()
            for one in self.inward(self._admin.get(collection, id=ids))
        }

    def clear(self) -> None:
        if self._usual_quota is not None:
            self.send(NeutronCall("PUT", "quotas/$project", {"quota": {"port": -1}}))
        for identifier in self._made_ids("$floating"):
            self._admin.delete(f"floatingips/{identifier}")
        for identifier in self._made_ids("$trunk"):
            self._admin.delete(f"trunks/{identifier}")
        ports: Any = self._list_ports().body
        for port in ports:
            if _is_ours(self.inward(port)):
                self._admin.delete(f"ports/{port['id']}")
        self._made.clear()
        self._usual_quota = None

    def outward(self, value: Any) -> Any:
        values = {**self._known, **self._made}
        return json.loads(_NAME.sub(lambda name: values.get(name[0], name[0]), json.dumps(value)))

    def inward(self, value: Any) -> Any:
        # The first name of an id wins: a class without a member has one project for both.
        values = {**self._known, **self._made}
        names = {identifier: name for name, identifier in reversed(values.items())}
        return json.loads(_ID.sub(lambda found: names.get(found[0], found[0]), json.dumps(value)))

    def _made_ids(self, kind: str) -> list[str]:
        made = [identifier for name, identifier in self._made.items() if name.startswith(kind)]
        return [identifier for identifier in made if identifier not in self._gone]

    def _list_ports(self) -> Answer:
        networks = self.outward(f"network_id={HOME}&network_id={AWAY}")
        return self._admin.require("GET", f"ports?{networks}")

    def _port_quota(self, path: str, full: bool) -> int:
        ports = self._admin.get(f"{path}/details")["port"]
        if self._usual_quota is None:
            self._usual_quota = ports["limit"]
        return int(ports["used"] if full else self._usual_quota)

    def _port(self, port: Resource) -> Resource:
        port = dict(port)
        if "$host" in self._known and port.get(HOST) == self._known["$host"]:
            port[HOST] = "$host"
        # OVN notes here, in its own time, which host uses a virtual IP.
        if port.get(_DETAILS):
            port[_DETAILS] = _without(port[_DETAILS], ["parent_hostname"])
        # The domain is the cloud's own.
        if port.get("dns_assignment"):
            port["dns_assignment"] = [_without(one, ["fqdn"]) for one in port["dns_assignment"]]
        if details := port.pop("trunk_details", None):
            subports = [subport["port_id"] for subport in details["sub_ports"]]
            port["trunk_details"] = {**details, "sub_ports": subports}
        return port


class LiveIronic(LiveNeutron):
    """Adds the ports and port groups of the node "$node"."""

    def __init__(
        self,
        stage: Stage,
        known: Mapping[str, str],
        caller: Callable[[str], Neutron],
        ironic: IronicClient,
    ) -> None:
        super().__init__(stage, known, caller)
        self._ironic = ironic
        self._node = known["$node"]

    def send(self, call: NeutronCall | IronicCall) -> Answer:
        if isinstance(call, NeutronCall):
            return super().send(call)
        arguments, fields = self.outward([call.arguments, call.fields])
        try:
            returned = getattr(self._ironic, call.method)(*arguments, **fields)
        except exceptions.RestClientException as refusal:
            if not hasattr(refusal, "resp"):
                raise
            return Answer(refusal.resp.status, self.inward(fault_string(refusal)))
        for name in call.makes:
            self._made[name] = returned["uuid"]
        return Answer(200, None)

    def read(self) -> Reading:
        neutron = super().read()
        nics = {
            nic["uuid"]: _nic(nic)
            for kind in ("ports", "portgroups")
            for nic in self.inward(self._ironic.list_resources(kind, node=self._node))
        }
        return Reading({**neutron.resources, **nics}, neutron.passed)

    def clear(self) -> None:
        # In maintenance a NIC may be deleted with its VIF.
        self._ironic.set_maintenance(self._node, "a test of MAC updates")
        for kind in ("ports", "portgroups"):
            for nic in self._ironic.list_resources(kind, node=self._node):
                self._ironic.delete_resource(kind, nic["uuid"])
        super().clear()


def _is_ours(port: Resource) -> bool:
    """Whether the model must account for the port.

    Agents add ports of their own. Any other that the sequence did not make is a finding.
    """
    named = port["id"].startswith("$")
    return port["id"] != SUBPORT and (named or not spec.is_networks_own(port))


def _without(resource: Resource, keys: Collection[str]) -> Resource:
    return {key: value for key, value in resource.items() if key not in keys}


def _subport(port: Resource) -> Resource:
    """What must not change of the subport. Its binding and owner follow its trunk."""
    return {key: port[key] for key in (spec.MAC, "fixed_ips")}


def _trunk(trunk: Resource) -> Resource:
    return {key: trunk[key] for key in ("port_id", "sub_ports")}


def _floating(floating: Resource) -> Resource:
    view = {key: floating[key] for key in ("port_id", "fixed_ip_address", "floating_ip_address")}
    details = floating.get("port_details")
    return {**view, "port_mac": details[spec.MAC]} if details else view


def _nic(nic: Resource) -> Resource:
    vif = nic["internal_info"].get("tenant_vif_port_id")
    return {**_without(nic, ["internal_info", "links", "ports", "updated_at"]), "vif": vif}
