"""OVN's databases."""

from tempest.lib import decorators

from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend.base import HostsTest


class OvnTest(HostsTest):
    """Read a port's rows before the update, while it is unbound, and once it is plugged in."""

    @classmethod
    def lacks_ovn_databases(cls):
        if cls.backend() != "ovn":
            return "the backend is not OVN"
        return cls.lacks_key("ovn_northbound")

    def rows(self, guest):
        """The words of each column that holds the port's addresses."""
        host, port_id = self.hosts_with("ovn_northbound")[0], guest.port["id"]
        north = ("ovn-nbctl", f"--db={host.ovn_northbound}")
        south = ("ovn-sbctl", f"--db={host.ovn_southbound}")

        def read(tool, table, key, column):
            options = ("--timeout=30", "--no-leader-only", "--bare", f"--columns={column}")
            return sorted(host.run(*tool, *options, "find", table, f"{key}={port_id}").split())

        return {
            "north addresses": read(north, "Logical_Switch_Port", "name", "addresses"),
            "north port_security": read(north, "Logical_Switch_Port", "name", "port_security"),
            "south mac": read(south, "Port_Binding", "logical_port", "mac"),
        }

    def check_rows(self, guest, when):
        expected = dict.fromkeys(self.rows(guest), sorted([guest.mac, guest.address]))
        self.assert_becomes(expected, lambda: self.rows(guest), f"OVN's rows {when}")

    @decorators.idempotent_id("8f24e7a5-8afb-4197-ac5a-8b4e9c67e5a6")
    @proves("dhcp", "security-groups")
    @needs("ovn-databases")
    def test_rows_name_only_the_new_mac(self):
        """The addresses and the port security of the logical port move to the new MAC."""
        guest = self.start_guest(self.new_network())
        self.check_rows(guest, "before the update")
        self.update_mac(guest)
        self.check_rows(guest, "while unbound")
        guest.plug()
        self.check_rows(guest, "when plugged in again")
