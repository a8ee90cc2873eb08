"""Nova servers as guests. They are reached through the APIs and SSH alone."""

import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import paramiko
from tempest import config
from tempest.common import compute
from tempest.lib import exceptions

from hil import guest, snapshot
from hil.clock import CLOCK
from hil.drivers import open_shell
from hil.errors import DeadlineExceeded, HostKeyMismatch, ShellError, ShellUnavailable
from hil.model import Mac, SshAccess
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.features import Feature, Features, option
from mac_update_tempest.tests.scenario.dataplane import DataPlaneTest, shared
from mac_update_tempest.tests.scenario.guest import Guest
from mac_update_tempest.tests.scenario.networks import Networks
from mac_update_tempest.tests.tempest_internals import Json

CONF = config.CONF

OFFLOADED = "SHELVED_OFFLOADED"


class Vm(Guest):
    """A server with one port, which was made beforehand: Nova deletes the ports that it makes."""

    def __init__(
        self,
        clients: Any,
        ports_client: Any,
        network: Json,
        port: Json,
        floating_ip: Json,
        key_file: Path,
    ) -> None:
        self._access = SshAccess(
            CONF.validation.image_ssh_user, floating_ip["floating_ip_address"], key_file=key_file
        )
        super().__init__(open_shell(self._access), ports_client, network, port)
        self.clients, self.floating_ip = clients, floating_ip
        self.id: str | None = None
        self.pins: Sequence[guest.Pin] = []

    def server(self) -> Json:
        return self.clients.servers_client.show_server(self.id)["server"]

    def wait_for_status(self, *wanted: str) -> str:
        def reached() -> str | None:
            server = self.server()
            if server["status"] == "ERROR":
                raise AssertionError(f"server {self.id} went to ERROR: {server.get('fault')}")
            idle = not server.get("OS-EXT-STS:task_state")
            return server["status"] if idle and server["status"] in wanted else None

        what = f"server {self.id} to be {' or '.join(wanted)}"
        # The guest's boot comes next in any case, and each reading slows a small cloud down.
        return CLOCK.wait_for(what, reached, CONF.compute.build_timeout, interval=1)

    def log_in(self) -> None:
        """Return once SSH works from outside, through the floating IP."""

        def works() -> bool:
            try:
                return self.shell.run(["true"], CONF.validation.connect_timeout).status == 0
            except HostKeyMismatch:
                raise
            except ShellError as error:  # A booting guest may refuse the key for a moment.
                raise ShellUnavailable(str(error)) from None

        try:
            what = f"SSH to {self} at {self._access.address}"
            CLOCK.wait_for(what, works, CONF.validation.ssh_timeout)
        except DeadlineExceeded as error:
            pins = "; ".join(map(str, self.pins))
            blame = f". The fault is the guest's: it is pinned to the old MAC by {pins}"
            raise AssertionError(f"{error}{blame if pins else ''}") from None

    def log_in_after_boot(self) -> None:
        """Log in again, and accept the new host key of an image that keeps nothing on its disk."""
        self.shell.close()
        self.shell = open_shell(self._access)
        self.log_in()

    def unplug(self, next_mac: Mac) -> None:
        self._look_for_pins()
        guest.renew_lease_when_plugged(self.shell, next_mac)
        self.shell.close()
        self.clients.interfaces_client.delete_interface(self.id, self.port["id"])
        self.wait_for_port("device_id", "")
        self.wait_for_port("binding:vif_type", "unbound")

    def plug(self) -> None:
        self.clients.interfaces_client.create_interface(self.id, port_id=self.port["id"])
        self.wait_for_port("status", "ACTIVE")
        self.log_in()

    def shelve(self, next_mac: Mac) -> None:
        self._look_for_pins()
        self.run("sync")
        self.clients.servers_client.shelve_server(self.id)
        at_once = CONF.compute.shelved_offload_time == 0
        if not at_once and self.wait_for_status("SHELVED", OFFLOADED) == "SHELVED":
            self.clients.servers_client.shelve_offload_server(self.id)
        self.wait_for_status(OFFLOADED)
        self.wait_for_port("binding:vif_type", "unbound")

    def unshelve(self) -> None:
        self.clients.servers_client.unshelve_server(self.id)
        self.wait_for_status("ACTIVE")
        self.wait_for_port("status", "ACTIVE")
        self.log_in_after_boot()

    def as_nova_lists_it(self) -> Json:
        """Each fixed address with its MAC, in the interface list and in the server's record."""
        attached = self.clients.interfaces_client.list_interfaces(self.id)["interfaceAttachments"]
        return {
            "interfaces": sorted(
                (fixed["ip_address"], Mac(each["mac_addr"]))
                for each in attached
                for fixed in each["fixed_ips"]
            ),
            "addresses": sorted(
                (each["addr"], Mac(each["OS-EXT-IPS-MAC:mac_addr"]))
                for network in self.server()["addresses"].values()
                for each in network
                if each["OS-EXT-IPS:type"] == "fixed"
            ),
        }

    def _look_for_pins(self) -> None:
        try:
            self.pins = guest.find_pins(self.shell, self.mac)
        except guest.GuestError:
            self.pins = []  # They only explain a failure, and never excuse one.


def _why_no_nova(test: "type[VmTest]") -> str | None:
    if CONF.network.shared_physical_network:
        return "[network] shared_physical_network is true, so servers get no project network"
    wanted = (
        option("service_available", "nova"),
        option("compute", "image_ref"),
        option("network", "public_network_id"),
        option("network-feature-enabled", "floating_ips"),
    )
    return next(filter(None, (check(test) for check in wanted)), None)


class VmTest(DataPlaneTest):
    features: ClassVar[Features] = {
        "nova": Feature(_why_no_nova),
        "interface-attach": Feature(option("compute-feature-enabled", "interface_attach")),
        "shelve": Feature(option("compute-feature-enabled", "shelve")),
    }

    @classmethod
    @shared
    def router(cls) -> Json:
        gateway = {"network_id": CONF.network.public_network_id}
        return cls.for_class.router(external_gateway_info=gateway)

    @classmethod
    @shared
    def key(cls) -> tuple[str, Path]:
        """A key pair's name and private file. ECDSA, since an old Dropbear fails on RSA."""
        folder = tempfile.TemporaryDirectory()
        cls.addClassResourceCleanup(folder.cleanup)
        key, name, path = paramiko.ECDSAKey.generate(), new_name("key"), Path(folder.name, "key")
        key.write_private_key_file(str(path))
        public = f"{key.get_name()} {key.get_base64()}"
        cls.keypairs_client.create_keypair(name=name, public_key=public)
        cls.for_class.remove_later(cls.keypairs_client.delete_keypair, name)
        return name, path

    @classmethod
    def launch(cls, networks: Networks, network: Json, **attributes: Any) -> Vm:
        """A VM that is still being built, so that several can boot at once. See `wait_for`."""
        if CONF.network.port_vnic_type:
            attributes["binding:vnic_type"] = CONF.network.port_vnic_type
        port = networks.port(network, **{**cls.open_group(), **attributes})
        key_name, key_file = cls.key()
        floating_ip = networks.floating_ip(port)
        vm = Vm(cls.os_primary, cls.os_admin.ports_client, network, port, floating_ip, key_file)
        server, _ = compute.create_test_server(
            cls.os_primary,
            name=new_name("vm"),
            key_name=key_name,
            networks=[{"port": port["id"]}],
        )
        vm.id = server["id"]
        networks.remove_later(cls._delete, vm)
        return vm

    @classmethod
    def _delete(cls, vm: Vm) -> None:
        vm.shell.close()
        cls.servers_client.delete_server(vm.id)
        # Ends with NotFound, which `remove_later` takes for success.
        timeout = CONF.compute.build_timeout
        CLOCK.wait_for(f"server {vm.id} to go", lambda: not vm.server(), timeout)

    def wait_for(self, *vms: Vm) -> None:
        for vm in vms:
            self.addOnException(functools.partial(self._attach_console, vm))
            vm.wait_for_status("ACTIVE")
            vm.log_in()
            vm.read_port()

    def _attach_console(self, vm: Vm, exception_info: tuple[Any, ...]) -> None:
        if CONF.compute_feature_enabled.console_output and exception_info[0] != self.skipException:
            try:
                console = self.servers_client.get_console_output(vm.id, length=100)["output"]
            except exceptions.TempestException as error:
                console = f"unavailable: {error}"
            self.attach(f"console of {vm.address}", console.splitlines())

    def assert_all_agree(self, vm: Vm) -> None:
        """Nova and the guest have the port's MAC and addresses, and the floating IP is kept."""
        addresses = snapshot.addresses_of(vm.read_port())
        expected = sorted((address, vm.mac) for address in addresses)
        self.assert_becomes(
            {"interfaces": expected, "addresses": expected}, vm.as_nova_lists_it, "Nova's view"
        )
        self.assertEqual(vm.id, vm.port["device_id"])
        nic = vm.nic()
        self.attach("the guest's view", vars(nic))
        self.assertIn(vm.address, nic.addresses)
        floating = self.floating_ips_client.show_floatingip(vm.floating_ip["id"])["floatingip"]
        for field in ("floating_ip_address", "fixed_ip_address", "port_id"):
            self.assertEqual(vm.floating_ip[field], floating[field], f"the floating IP's {field}")
