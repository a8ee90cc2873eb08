"""All that identifies a card besides its address, which changes with it or must stay."""

from dataclasses import replace

from tempest.lib import decorators

from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import base, real_values, rule
from mac_update_tempest.tests.api.ironic.base import (
    LINK,
    NEUTRON_REFUSED,
    IronicTest,
    Patch,
    new_link,
)
from mac_update_tempest.tests.api.ironic.nodes import (
    NEUTRON_INTERFACES,
    NOOP,
    on_each_interface,
    on_one_interface,
)
from mac_update_tempest.tests.api.resources import new_mac
from mac_update_tempest.tests.base import ironic_client
from mac_update_tempest.tests.features import Feature, option
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.tempest_internals import Json

OPTIONS = "extra_dhcp_opts"
# Higher than any Ironic's, so that the client falls back on the cloud's highest.
NEWEST_MICROVERSION = "1.9999"
# The fields that newer microversions show, each used if the cloud's ports have it.
NEWER_FIELDS = {"description": "slot 3, left", "vendor": "0x15b3", "category": "data"}


def _infiniband_card() -> Json:
    mac = new_mac()
    return {"address": mac, "extra": {"client-id": real_values.client_id(mac)}}


def _options_of(card: Json) -> list[Json]:
    """The DHCP options of an instance's port on this InfiniBand card."""
    own = {"opt_name": real_values.CLIENT_ID_OPTION, "opt_value": card["extra"]["client-id"]}
    return [*real_values.BOOT_OPTIONS, {**own, "ip_version": 4}]


class Cases(IronicTest):
    features = {
        "neutron-dhcp": Feature(
            option("mac_update_feature_enabled", "ironic_neutron_dhcp"), needs=("extra_dhcp_opt",)
        ),
    }

    def assert_found_by_its_new_address(self, nic: Json, vif: Json, patch: Patch) -> None:
        """A search of either service finds the new address, and no longer the old one."""
        for address, is_new in ((patch.fields["address"], True), (nic["address"], False)):
            nics = self.ironic().list_resources(nic["kind"], address=address)
            ports = self.admin.get("ports", mac_address=address)
            found = [one["uuid"] for one in nics], [one["id"] for one in ports]
            expected = ([nic["uuid"]], [vif["id"]]) if is_new else ([], [])
            self.assertEqual(expected, found, f"a search for {address}")

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("48d34422-f30c-4751-99f4-f274af31b1ac")
    @on_each_interface
    def test_address_with_the_cards_other_fields(self) -> None:
        """One request describes the whole new card. Searches find it, and its node is as it was."""
        nic, vif = self.shared_nic()
        node = self.ironic().show_resource("nodes", nic["node_uuid"])

        patch = self.patch(
            nic,
            vif,
            address=new_mac(),
            pxe_enabled=not nic["pxe_enabled"],
            physical_network=None if nic["physical_network"] else self.physical_network(),
            extra={"serial": new_name("card")},
        )

        self.assert_both_stored(patch)
        self.assert_found_by_its_new_address(nic, vif, patch)
        now = self.ironic().show_resource("nodes", nic["node_uuid"])
        # Ironic's periodic tasks lock a node, and read its power.
        ignored = ["reservation", "updated_at", "power_state"]
        self.assert_no(rule.differences("the node", node, now, ignored), "the PATCH")

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("39f2b0ce-c2ce-44bd-93fa-4e83c2294763")
    def test_smart_nic_keeps_every_field(self) -> None:
        """So do the fields that only the cloud's newest microversion shows."""
        newest = ironic_client(self.get_client_manager(credential_type="system_admin"))
        newest.microversion = NEWEST_MICROVERSION

        def replace_card() -> None:
            fields: Json = {
                "is_smartnic": True,
                LINK: {"hostname": "mac-update-no-such-host", "port_id": "pf0hpf"},
                "pxe_enabled": False,
                "physical_network": self.physical_network(),
                "extra": {"serial": "MT2113X00000"},
            }
            nic = self.create_nic(self.active_node(), **fields)
            shown = newest.show_resource("ports", nic["uuid"])
            newer = {"name": new_name("nic"), **NEWER_FIELDS}
            newer = {key: value for key, value in newer.items() if key in shown}
            newest.update_resource("ports", nic["uuid"], **fields, **newer)

            patch = self.patch(nic, self.other_port, address=new_mac())

            self.assert_only_ironic_stored(patch)
            now, expected = newest.show_resource("ports", nic["uuid"]), {**shown, **newer}
            complaints = rule.differences("the NIC", expected | patch.fields, now, ["updated_at"])
            self.assert_no(complaints, "the PATCH")

        self.run_rounds(self.enabled(*NEUTRON_INTERFACES, NOOP), replace_card)

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("23ffeec9-dad6-47d8-8478-a16bc2943817")
    @on_one_interface
    def test_cabling_needs_maintenance_and_notes_do_not(self) -> None:
        """Nor does the address that the port already has, which tools send with the rest."""
        (nic, vif), (bond, _) = self.shared_nic(), self.shared_bond()
        self.end_maintenance()

        for fields in (
            {LINK: new_link()},
            {"pxe_enabled": not nic["pxe_enabled"]},
            {"physical_network": "mac-update-other"},
            {"portgroup_uuid": bond["uuid"], "physical_network": self.physical_network()},
        ):
            self.assert_neither_changed(self.patch(nic, vif, **fields), 409)

        noted = self.patch(nic, vif, address=nic["address"], extra={"serial": new_name("card")})
        self.assert_only_ironic_stored(noted)

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("90c2c362-ba4a-49ee-a1a6-a98b2a80f54b")
    @on_one_interface
    def test_card_on_another_switch_port(self) -> None:
        """The VIF's binding names the new switch port, for a NIC and for a member of a bond."""
        (nic, vif), (bond, bond_vif) = self.shared_nic(), self.shared_bond()
        member = self.members(bond)[-1]

        stale = []
        for port, holder, its_vif in ((nic, nic, vif), (member, bond, bond_vif)):
            patch = self.patch(port, its_vif, address=new_mac(), local_link_connection=new_link())
            self.assert_ironic_stored(patch)
            now = patch.neutron.after
            if complaints := self.profile_complaints(self.read_nic(holder), now):
                stale += complaints
                profile = its_vif[base.PROFILE]
            else:
                profile = now[base.PROFILE]
            mac = (patch.fields if port is holder else bond)["address"]
            self.assert_stored(patch.neutron, {"mac_address": mac, base.PROFILE: profile})

        if stale:
            # The workaround: attach the VIF again.
            self.ironic().detach_vif(nic["node_uuid"], vif["id"])
            self.plug_active(self.read_nic(nic), vif)
            self.deviates("ironic-link-stale", "The VIF's binding still names the old switch port.")

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware", "neutron-dhcp")
    @decorators.idempotent_id("ce7a8366-fb87-4770-a3f2-43e9b06baf3d")
    @on_one_interface
    def test_infiniband_card(self) -> None:
        """DHCP knows such a card by its client-id, which must follow it to the VIF and back off."""
        # It has no link, since the subnet manager knows the fabric.
        nic = self.create_nic(self.active_node(), **_infiniband_card(), local_link_connection={})
        vif = self.plug_active(nic, self.instance_port())
        self.assertCountEqual(_options_of(nic), vif[OPTIONS])
        card = _infiniband_card()

        whole = real_values.infiniband_address(card["address"])
        self.assert_neither_changed(self.patch(nic, vif, **{**card, "address": whole}), 400)
        refused = self.patch(nic, vif, **{**card, "address": self.other_port["mac_address"]})
        self.assert_ironic_refused(refused, *NEUTRON_REFUSED)
        self.assert_neutron_as_before(refused)

        self.assert_both_stored(self.patch(nic, vif, **card), {OPTIONS: _options_of(card)})

        noted = {**card["extra"], "serial": "MT2113X00000"}
        self.assert_only_ironic_stored(self.patch(nic, vif, extra=noted))
        self.assert_both_stored(self.patch(nic, vif, extra={}), {OPTIONS: real_values.BOOT_OPTIONS})

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("71e8d012-20ea-4214-ae83-8682180cc907")
    @on_one_interface
    def test_port_group_loses_its_address_and_gets_another(self) -> None:
        """The VIF keeps its MAC in between, and a port group needs no maintenance for either."""
        bond, vif = self.shared_bond()
        self.end_maintenance()

        self.assert_only_ironic_stored(self.patch(bond, vif, address=None))
        patch = self.patch(bond, vif, address=new_mac().upper())

        self.assert_both_stored(patch)
        self.assert_found_by_its_new_address(bond, vif, patch)

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("f8346f36-f5ca-4336-aeec-4b4b16be0db1")
    @on_one_interface
    def test_address_with_a_change_that_a_port_group_forbids(self) -> None:
        """Where members cannot stand alone, none may boot from the network or have a VIF."""
        closed: Json = {"standalone_ports_supported": False}
        group = self.create_nic(self.active_node(), "portgroups", **closed)
        alike = {"physical_network": self.shared_nic()[0]["physical_network"]}
        self.create_nic(
            self.active_node(), portgroup_uuid=group["uuid"], pxe_enabled=False, **alike
        )

        split = False
        for (nic, vif), fields in (
            (self.shared_nic(), {"portgroup_uuid": group["uuid"]}),
            (self.shared_bond(), closed),
        ):
            patch = self.patch(nic, vif, **fields, address=new_mac())
            self.assert_ironic_refused(patch, 409)
            if patch.neutron.after["mac_address"] == patch.fields["address"]:
                split = True
                self.assert_stored(patch.neutron)
                # The workaround: the address alone.
                self.assert_both_stored(self.patch(nic, vif, address=patch.fields["address"]))
            else:
                self.assert_neutron_as_before(patch)

        if split:
            seen = "Ironic refused the request with 409, but Neutron has stored its address."
            self.deviates("ironic-bond-rule-splits", seen)

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("c8a3b4a8-e899-4126-a4fa-df9518c40328")
    @on_one_interface
    def test_new_card_joins_a_port_group(self) -> None:
        """The address comes first in the request, as `openstack baremetal port set` sends it."""
        group = self.create_nic(self.active_node(), "portgroups")
        nic, joined = self.create_nic(self.active_node()), {"portgroup_uuid": group["uuid"]}

        patch = self.patch(nic, self.other_port, address=new_mac(), **joined)

        if patch.status == 200 and not patch.after["portgroup_uuid"]:
            self.assert_only_ironic_stored(
                replace(patch, fields={"address": patch.fields["address"]})
            )
            # The workaround: the port group in a request of its own.
            self.assert_only_ironic_stored(self.patch(nic, self.other_port, **joined))
            seen = "Ironic answered 200 and stored the address, but not the port group."
            self.deviates("ironic-port-group-ignored", seen)
        self.assert_only_ironic_stored(patch)

    @proves("nic-replacement", "valid-unique")
    @needs("ironic", "noop-interface")
    @decorators.idempotent_id("0a3ada71-bf1a-4dcb-89a6-6e59d1eacdcc")
    def test_noop_interface_leaves_neutron_alone(self) -> None:
        """Ironic's own rules for an address still hold there."""

        def replace_card() -> None:
            nic, spare = (
                self.create_nic(self.active_node(), local_link_connection={}) for _ in range(2)
            )
            port = self.show(self.instance_port())
            self.assert_no(rule.changes("the port", port, self.attach_vif(nic, port)), "the attach")

            self.assert_only_ironic_stored(self.patch(nic, port, address=new_mac().upper()))

            self.assert_neither_changed(self.patch(nic, port, address=spare["address"]), 409)
            self.end_maintenance()
            self.assert_neither_changed(self.patch(nic, port, address=new_mac()), 409)

        self.run_rounds([NOOP], replace_card)
