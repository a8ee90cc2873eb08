"""OVN's databases."""

import json
from typing import ClassVar

from tempest.lib import decorators, exceptions

from hil import snapshot
from hil.model import Mac
from mac_update_tempest.tests import preparation
from mac_update_tempest.tests.api.twins import comparison
from mac_update_tempest.tests.features import Feature, Features
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend import port_kinds
from mac_update_tempest.tests.scenario.backend.base import HostsTest
from mac_update_tempest.tests.scenario.backend.cost import CostChecks
from mac_update_tempest.tests.scenario.backend.namespaces import NamespaceGuest
from mac_update_tempest.tests.scenario.backend.twins import ovsdb, state
from mac_update_tempest.tests.tempest_internals import Json

_REPORTED_LATER = comparison.Harmless(
    r"^northbound Logical_Switch_Port .* (?:up|external_ids neutron:host_id) = .*",
    "OVN reports a new port's state in its own time.",
)


def _why_no_databases(test: type[HostsTest]) -> str | None:
    return (
        test.why_no_host_with("ovn_northbound")
        if test.backend() == "ovn"
        else "the backend is not OVN"
    )


class OvnTest(CostChecks, HostsTest):
    """Read a port's rows before the update, while it is unbound, and once it is plugged in."""

    features: ClassVar[Features] = {"ovn-databases": Feature(_why_no_databases)}

    def rows(self, port: Json) -> dict[str, list[str]]:
        """The words of each column that holds the port's addresses."""
        host, port_id = self.hosts_with("ovn_northbound")[0], port["id"]
        north = ("ovn-nbctl", f"--db={host.ovn_northbound}")
        south = ("ovn-sbctl", f"--db={host.ovn_southbound}")

        def read(tool: tuple[str, str], table: str, key: str, column: str) -> list[str]:
            options = ("--timeout=30", "--no-leader-only", "--bare", f"--columns={column}")
            return sorted(host.run(*tool, *options, "find", table, f"{key}={port_id}").split())

        return {
            "north addresses": read(north, "Logical_Switch_Port", "name", "addresses"),
            "north port_security": read(north, "Logical_Switch_Port", "name", "port_security"),
            "south mac": read(south, "Port_Binding", "logical_port", "mac"),
        }

    def check_rows(self, guest: NamespaceGuest, when: str) -> None:
        expected = dict.fromkeys(self.rows(guest.port), sorted([guest.mac, guest.address]))
        self.assert_becomes(expected, lambda: self.rows(guest.port), f"OVN's rows {when}")

    @decorators.idempotent_id("8f24e7a5-8afb-4197-ac5a-8b4e9c67e5a6")
    @proves("dhcp", "security-groups")
    @needs("ovn-databases")
    def test_rows_name_only_the_new_mac(self) -> None:
        """The addresses and the port security of the logical port move to the new MAC."""
        guest = self.start_guest(self.new_network())
        self.check_rows(guest, "before the update")
        self.update_mac(guest)
        self.check_rows(guest, "while unbound")
        guest.plug()
        self.check_rows(guest, "when plugged in again")

    @decorators.idempotent_id("b427479d-b892-4b84-90d3-b70ca3501a3d")
    @proves("update")
    @needs("ovn-databases")
    def test_rows_of_each_kind_of_port_change_only_in_the_mac(self) -> None:
        """That includes what another service, such as a load balancer's, has noted in them."""
        host, ports = self.hosts_with("ovn_northbound")[0], port_kinds.create(self)
        ids = {kind: port["id"] for kind, port in ports.items()}
        notes = [
            word
            for port_id in ids.values()
            for word in (
                "--",
                "set",
                "Logical_Switch_Port",
                port_id,
                "external_ids:mac-update=kept",
            )
        ]
        host.run("ovn-nbctl", f"--db={host.ovn_northbound}", "--timeout=30", *notes)

        def facts() -> comparison.Facts:
            macs = {f"MAC of {kind}": port["mac_address"] for kind, port in ports.items()}
            names = comparison.Names(ids, macs)
            tables = ovsdb.parse(state.dump(host, str(host.ovn_northbound), "OVN_Northbound"))
            reading = {"northbound": ovsdb.rows_of(tables, names)}
            return comparison.facts(reading, names, (*state.HARMLESS, _REPORTED_LATER))

        before = facts()
        preparation.note_mac_update()
        for kind, port_id in ids.items():
            try:
                answer = self.os_admin.ports_client.update_port(port_id, mac_address=Mac.random())
            except exceptions.Conflict as refusal:
                # The spec has another service's port refused, and only stock Neutron accepts it.
                if ports[kind]["device_owner"] and "UnsupportedPortDeviceOwner" in str(refusal):
                    continue
                raise
            self.assertNotEqual(ports[kind]["mac_address"], answer["port"]["mac_address"], kind)
            ports[kind] = answer["port"]

        self.assert_becomes([], lambda: comparison.differences(before, facts()), "OVN's changes")

    @decorators.idempotent_id("79369e86-86a7-4963-ac58-ae521a7be01b")
    @proves("cost")
    @needs("ovn-databases")
    def test_rows_follow_a_mac_as_soon_as_an_address(self) -> None:
        """A new MAC does not take clearly longer than a new address to reach both databases."""

        def applied(port: Json) -> bool:
            words = sorted([snapshot.mac_of(port), *snapshot.addresses_of(port)])
            return self.rows(port)["south mac"] == words

        port = self.port_to_time(self.for_test.network())
        self.check_cost(port, "the southbound database has the port's MAC and address", applied)

    @decorators.idempotent_id("df85ce77-ceff-44d5-ba4f-242e0a41e48a")
    @proves("update")
    @needs("ovn-databases")
    def test_metadata_lookup_finds_the_instance_by_its_new_mac(self) -> None:
        """The metadata agent's records name the instance for its address and its new MAC only.

        The agent knows a client by its address, and a link-local one by its MAC. Nothing is sent.
        """
        guest = self.start_guest(self.new_network())
        self._check_metadata(guest, Mac.random(), "before the update")
        self._check_metadata(guest, self.replace_nic(guest), "after the update")

    def _check_metadata(self, guest: NamespaceGuest, stranger: str, when: str) -> None:
        instance = [guest.port["device_id"], guest.port["project_id"]]
        expected = {guest.address: [instance], guest.mac: [instance], stranger: []}

        def lookups() -> dict[str, list[list[str]]]:
            clients = self._metadata_clients(guest.network["id"])
            return {key: [who for keys, who in clients if key in keys] for key in expected}

        self.assert_becomes(expected, lookups, f"whom the metadata agent would find {when}")

    def _metadata_clients(self, network_id: str) -> list[tuple[list[str], list[str]]]:
        """The MAC and addresses of each bound port of the network, and its instance and project."""
        host = self.hosts_with("ovn_southbound")[0]
        said = host.run(
            *("ovn-sbctl", f"--db={host.ovn_southbound}", "--timeout=30", "--no-leader-only"),
            *("--format=json", "--columns=mac,external_ids", "find", "Port_Binding", "chassis!=[]"),
            f'external_ids:"neutron:network_name"=neutron-{network_id}',
        )
        clients = []
        for entries, (_, pairs) in json.loads(said)["data"]:
            # OVSDB writes a set of one bare. The agent reads the first entry only.
            first = entries if isinstance(entries, str) else next(iter(entries[1]), "")
            ids = dict(pairs)
            clients.append((first.split(), [ids["neutron:device_id"], ids["neutron:project_id"]]))
        return clients
