"""A node's NICs and their VIFs: change one in Ironic, read both services and judge them."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from tempest import config
from tempest.lib import exceptions

from mac_update_tempest.services.ironic import IronicClient, fault_string
from mac_update_tempest.tests import preparation
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import base, real_values, rule
from mac_update_tempest.tests.api.ironic import nodes
from mac_update_tempest.tests.api.neutron import Answer
from mac_update_tempest.tests.api.resources import new_mac
from mac_update_tempest.tests.features import Feature
from mac_update_tempest.tests.tempest_internals import Json, OnCleanup

CONF = config.CONF

# Ironic reports each of Neutron's refusals as its own failure.
NEUTRON_REFUSED = (400, 409, 500)
LINK = "local_link_connection"
LINKS = "local_link_information"
# From this release on, Ironic names a NIC's physical network in the binding.
_PHYSNET_BOUND_SINCE = "2026.2"
_SWITCH_PORTS = itertools.count(1)


@dataclass(frozen=True)
class Patch:
    """One change of a port or port group in Ironic, with both services' state before and after."""

    uuid: str
    fields: Json  # as Ironic must store them
    status: int
    answer: Json | str  # the resource, or the words of a refusal
    listed_before: dict[str, Json]  # the NIC and its neighbours
    listed_after: dict[str, Json]
    after: Json  # the one that was patched, read on its own
    neutron: rule.Update

    @property
    def before(self) -> Json:
        # A list of port groups can have fields of a newer microversion, which a read hides.
        return {key: one for key, one in self.listed_before[self.uuid].items() if key in self.after}


def new_link() -> Json:
    return real_values.unknown_link(next(_SWITCH_PORTS))


def outcome(request: Callable[[], Any]) -> tuple[int, Any]:
    """200 and Ironic's answer, or the status and words of its refusal."""
    try:
        return 200, dict(request() or {})
    except exceptions.RestClientException as refusal:
        if not hasattr(refusal, "resp"):
            raise
        return refusal.resp.status, fault_string(refusal)


def _why_no_link(_: type["IronicTest"]) -> str | None:
    if CONF.mac_update.baremetal_link and CONF.mac_update.baremetal_network_id:
        return None
    return "[mac_update] baremetal_link and baremetal_network_id are not both set"


class IronicTest(nodes.NodeTest):
    """A NIC is one of Ironic's ports or port groups, with its collection under "kind"."""

    features = {"baremetal-link": Feature(_why_no_link)}

    _shared: ClassVar[dict[tuple[str, str], tuple[Json, Json]]]  # by interface and kind

    @classmethod
    def resource_setup(cls) -> None:
        super().resource_setup()
        cls._shared = {}

    def physical_network(self) -> str:
        """One on which a NIC may carry the class's network."""
        return self.network.get("provider:physical_network") or "mac-update"

    def create_nic(
        self, node: str, kind: str = "ports", cleanup: OnCleanup | None = None, **fields: Any
    ) -> Json:
        """An Ironic port, or a port group. A port is cabled, as the neutron interface demands."""
        usual = (
            {LINK: new_link()}
            if kind == "ports"
            else {"name": new_name("bond"), **real_values.BOND}
        )
        fields = {"node_uuid": node, "address": new_mac(), **usual, **fields}
        nic = {**self.ironic().create_resource(kind, **fields), "kind": kind}
        (cleanup or self.addCleanup)(self._delete_nic, nic)
        self.assert_no(rule.differences("the new NIC", {**nic, **fields}, nic), "its enrolment")
        return nic

    def read_nic(self, nic: Json) -> Json:
        return {**self.ironic().show_resource(nic["kind"], nic["uuid"]), "kind": nic["kind"]}

    def members(self, bond: Json) -> list[Json]:
        listed = self.ironic().list_resources("ports", portgroup=bond["uuid"])
        return [{**port, "kind": "ports"} for port in listed]

    def instance_port(self, cleanup: OnCleanup | None = None, **attributes: Any) -> Json:
        """A Neutron port with the values that Nova and Ironic give an instance's."""
        real = {
            key: one for key, one in real_values.INSTANCE_PORT.items() if key in self.other_port
        }
        own = {"network_id": self.network["id"], "device_id": self.device_id}
        attributes = {"name": new_name("port"), **own, **real, **attributes}
        return self.create("ports", cleanup or self.addCleanup, **attributes)

    def attach_vif(
        self, nic: Json, vif: Json, by: IronicClient | None = None, placed: bool = True
    ) -> Json:
        """Attach the Neutron port, and return it as it then is.

        Unless it is `placed` on that NIC, Ironic chooses one of the node's, as it does for Nova.
        """
        place = {nic["kind"].removesuffix("s") + "_uuid": nic["uuid"]} if placed else {}
        preparation.note_mac_update()  # Ironic gives the port the NIC's MAC.
        (by or self.ironic()).attach_vif(nic["node_uuid"], vif["id"], **place)
        return self.show(vif)

    def plug(
        self, nic: Json, port: Json, by: IronicClient | None = None, placed: bool = True
    ) -> Json:
        """Like `attach_vif`, and the port must have taken the NIC's MAC and kept its addresses."""
        vif = self.attach_vif(nic, port, by, placed)
        self.assertEqual(nic["address"], vif["mac_address"], "the VIF did not get the NIC's MAC")
        self.assertCountEqual(port["fixed_ips"], vif["fixed_ips"])
        return vif

    def plug_active(self, nic: Json, port: Json, by: IronicClient | None = None) -> Json:
        """Like `plug`, on an active node, where the binding must describe the NIC too."""
        vif = self.plug(nic, port, by)
        self.assertEqual(
            (nic["node_uuid"], "baremetal"), (vif[base.HOST], vif[base.VNIC_TYPE]), "the binding"
        )
        self.assert_no(self.profile_complaints(nic, vif), "the attach")
        return vif

    def profile_complaints(self, nic: Json, vif: Json) -> list[str]:
        """How the VIF's binding profile differs from what Ironic knows of the NIC."""
        seen, is_bond = vif[base.PROFILE], nic["kind"] == "portgroups"
        ports = self.members(nic) if is_bond else [nic]
        true: Json = {LINKS: [port[LINK] for port in ports]}
        if is_bond:
            true["local_group_information"] = {
                "id": nic["uuid"],
                "name": nic["name"],
                "bond_mode": nic["mode"],
                "bond_properties": {f"bond_{key}": one for key, one in nic["properties"].items()},
            }
        is_due = all(name >= _PHYSNET_BOUND_SINCE for name in self.tolerance().releases)
        if ports[0]["physical_network"] and (is_due or "physical_network" in seen):
            true["physical_network"] = ports[0]["physical_network"]
        # A switch's driver may add keys of its own.
        return rule.differences("the binding profile", {**seen, **true}, seen)

    def shared_nic(self) -> tuple[Json, Json]:
        """A port of the active node and its VIF, whose binding failed. Tests leave them plugged."""
        return self._share("ports")

    def shared_bond(self) -> tuple[Json, Json]:
        """Like `shared_nic`, but a port group of two ports, with the address of the first."""
        return self._share("portgroups")

    def _share(self, kind: str) -> tuple[Json, Json]:
        if (self.interface, kind) not in self._shared:
            node, keep = self.active_node(), self.addClassResourceCleanup
            create = functools.partial(self.create_nic, node, cleanup=keep)
            cabled: Json = {"physical_network": self.physical_network()}
            if kind == "ports":
                nic = create(**cabled)
            else:
                nic = create(kind)
                for address in (nic["address"], new_mac()):
                    create(address=address, portgroup_uuid=nic["uuid"], **cabled)
            self._shared[self.interface, kind] = (
                nic,
                self.plug_active(nic, self.instance_port(keep)),
            )
        nic, vif = self._shared[self.interface, kind]
        return self.read_nic(nic), self.show(vif)

    def bound_nic(self) -> tuple[Json, Json]:
        """A NIC whose VIF a switch's driver has really bound."""
        nic = self.create_nic(
            self.active_node(), local_link_connection=CONF.mac_update.baremetal_link
        )
        vif = self.plug(nic, self.instance_port(network_id=CONF.mac_update.baremetal_network_id))
        self.assertNotIn(vif[base.VIF_TYPE], rule.UNPLUGGED, "check [mac_update] baremetal_link")
        return nic, self.wait_until_first_active(vif)

    def neighbours(self, nic: Json) -> dict[str, Json]:
        """The ports of the NIC's node, and its port groups too if the NIC is one or is in one."""
        is_bonded = nic["kind"] == "portgroups" or nic["portgroup_uuid"]
        return {
            one["uuid"]: one
            for kind in (("ports", "portgroups") if is_bonded else ("ports",))
            for one in self.ironic().list_resources(kind, node=nic["node_uuid"])
        }

    def patch(  # type: ignore[override]
        self, nic: Json, vif: Json, by: IronicClient | None = None, **fields: Any
    ) -> Patch:
        """Set those fields, as the system's administrator unless `by` is given. None removes."""
        nics, ports = self.neighbours(nic), self.list_ports(vif)
        preparation.note_mac_update()
        status, answer = outcome(
            lambda: (by or self.ironic()).update_resource(nic["kind"], nic["uuid"], **fields)
        )
        port = self.show(vif)
        address = {"address": fields["address"].lower()} if fields.get("address") else {}
        request = {"mac_address": address.get("address", ports[vif["id"]]["mac_address"])}
        seen = rule.Update(vif["id"], request, Answer(200, port), ports, self.list_ports(vif), port)
        after = self.ironic().show_resource(nic["kind"], nic["uuid"])
        listed = self.neighbours(nic)
        patch = Patch(nic["uuid"], {**fields, **address}, status, answer, nics, listed, after, seen)
        self.attach(
            "patch",
            {
                "network_interface": self.interface,
                "request": fields,
                "status": status,
                "error": "" if status == 200 else answer,
                "ironic": {"before": patch.before, "after": after},
                "neutron": {"before": seen.before, "after": port},
            },
        )
        return patch

    def assert_ironic_stored(self, patch: Patch) -> None:
        """The answer, a read and a list have what was sent, and all else is as it was."""
        if isinstance(patch.answer, str):
            self.fail(f"PATCH {patch.fields} got {patch.status}: {patch.answer}")
        expected = {**patch.before, **patch.fields}
        complaints = rule.differences("the answer", expected, patch.answer, ["updated_at"])
        complaints += _nic_complaints(patch, {**expected, "updated_at": patch.after["updated_at"]})
        self.assert_no(complaints, f"PATCH {patch.fields}")

    def assert_both_stored(self, patch: Patch, expect: Json | None = None) -> None:
        """`expect` has what must change on the VIF besides its MAC."""
        self.assert_ironic_stored(patch)
        self.assert_stored(patch.neutron, expect)

    def assert_only_ironic_stored(self, patch: Patch) -> None:
        self.assert_ironic_stored(patch)
        self.assert_neutron_untouched(patch)

    def assert_ironic_refused(self, patch: Patch, *statuses: int) -> None:
        self.assertIn(patch.status, statuses, f"PATCH {patch.fields}: {patch.answer}")
        self.assert_no(_nic_complaints(patch, patch.before), f"the refusal of {patch.fields}")

    def assert_neither_changed(self, patch: Patch, *statuses: int) -> None:
        self.assert_ironic_refused(patch, *statuses)
        self.assert_neutron_untouched(patch)

    def assert_neutron_as_before(self, patch: Patch) -> None:
        """The port is as it was, but for its revision: Ironic may have unbound and bound it."""
        self.assert_stored(patch.neutron, {"mac_address": patch.neutron.before["mac_address"]})

    def assert_neutron_untouched(self, patch: Patch) -> None:
        self.assert_rule_holds(rule.change_complaints, patch.neutron, f"PATCH {patch.fields}")

    @classmethod
    def _delete_nic(cls, nic: Json) -> None:
        # In maintenance a NIC may be deleted with its VIF, which is much quicker than a detach.
        cls.begin_maintenance(nic["node_uuid"])
        cls.ironic().delete_resource(nic["kind"], nic["uuid"])


def _nic_complaints(patch: Patch, expected: Json) -> list[str]:
    """How the NIC differs from `expected`, and how the node's other NICs have changed."""
    complaints = rule.differences("Ironic's NIC", expected, patch.after)
    listed = {**patch.listed_before, patch.uuid: patch.listed_before[patch.uuid] | expected}
    for uuid in sorted({*listed, *patch.listed_after}):
        what = "the NIC in a list" if uuid == patch.uuid else f"the other NIC {uuid}"
        complaints += rule.differences(what, listed.get(uuid, {}), patch.listed_after.get(uuid, {}))
    return complaints
