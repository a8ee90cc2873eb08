import contextlib
import dataclasses
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import ClassVar

from tempest import config
from tempest.lib import decorators
from tempest.lib.common.utils import data_utils

from hil.clock import CLOCK
from hil.errors import InputError, Refused
from hil.model import Doubt, Node
from hil.record import Outcome, SwapRecord, Verdict
from hil.snapshot import addresses_of
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.features import Feature, Features, option
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario import hardware
from mac_update_tempest.tests.tempest_internals import Json

CONF = config.CONF

# Each includes Ironic's cleaning, where that is switched on.
PROVISION_TIMEOUT = 3600
HTTP_TIMEOUT = 30


class NetbootTest(hardware.HardwareTest):
    """Deploy a server that runs from a ramdisk, and so boots over iPXE every time it starts."""

    features: ClassVar[Features] = {"netboot": Feature(option("mac_update_hil", "netboot_node"))}

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if reason := cls.lacks("netboot"):
            raise cls.skipException(reason)

    def setUp(self) -> None:
        from hil.swap import locks, rig, run_folder, runner, scenario

        super().setUp()
        self.options, self.ironic = CONF.mac_update_hil, self.cloud.ironic
        self.scenario = scenario.load(self.options.scenario)
        # The one instance that the swap may interrupt is the one that this test makes.
        self.node = dataclasses.replace(self._configured_node(), instance=data_utils.rand_uuid())
        self.rig = rig.Rig(self.node, self.cloud)
        self.addCleanup(self.rig.close)
        state_dir = Path(self.options.state_dir or run_folder.default_state_dir())
        node_locks = locks.Locks(self.inventory, state_dir)
        self.addCleanup(node_locks.close)
        inventory = str(Path(self.options.inventory).absolute())
        self.runner = runner.SwapRunner(state_dir, node_locks, {"inventory": inventory})

    @decorators.attr(type="slow")
    @needs("netboot")
    @proves("nic-replacement")
    @decorators.idempotent_id("6f0d7c0e-58a4-4b0f-9c0d-3b1e7a52d914")
    def test_netbooted_server_starts_with_its_new_nic(self) -> None:
        """Ironic's boot file follows the MAC, so a server that boots from the network comes back.

        The server is seen to boot with its old NIC both before and after.
        """
        port = self._deploy(self._spare_node())
        boot_seconds = self._wait_for_ssh(port)
        old_mac = self.rig.nic.mac
        self.assertEqual(200, _boot_file_status(port, old_mac), "no boot file before the swap")

        swap = self._swap(patience=2 * boot_seconds + 30)
        try:
            macs = filter(None, (old_mac, swap.new_mac))
            served = {mac: _boot_file_status(port, mac) for mac in macs}
            self.attach("boot-files", served)
        finally:
            restored = self._put_back(swap)

        self.assertTrue(swap.new_mac, f"The NIC was not swapped: {swap.error}")
        checks = {check.name: check for check in swap.checks}
        for name in ("ironic-mac", "neutron-mac", "port-kept", "binding-kept"):
            self.assertIs(Outcome.PASS, checks[name].outcome, f"{name}: {checks[name].message}")
        if checks["same-machine"].outcome is Outcome.PASS:
            self.attach_swap(swap)
            self.assertIsNot(Verdict.FAIL, swap.verdict, _failures(swap))
            return

        self.assertTrue(restored, f"{self.node.name} did not boot again with its old NIC")
        self.assertEqual({old_mac: 200, swap.new_mac: 404}, served, _failures(swap))
        if self.node.wire and "dhcp-lease" in checks:
            # The firmware had its address, so the boot file is all that it lacked.
            self.assertIs(Outcome.PASS, checks["dhcp-lease"].outcome, checks["dhcp-lease"].message)
        self.deviates(
            "ironic-netboot-stale",
            f"Ironic still served the boot file of {old_mac} and none for {swap.new_mac}, so the "
            "server did not start until it had its old NIC back.",
        )

    def _configured_node(self) -> Node:
        for name in ("netboot_network_id", "netboot_kernel", "netboot_ramdisk"):
            if not self.options[name]:
                raise InputError(f"[mac_update_hil] netboot_node needs {name} too")
        for node in self.inventory.nodes:
            if node.name == self.options.netboot_node and node.ssh:
                return node
        raise InputError(
            f"{self.options.inventory} has no node {self.options.netboot_node} with an ssh login"
        )

    def _spare_node(self) -> str:
        """Its UUID, once it is certain that this is the right server and that nobody uses it."""
        from hil.swap import guard

        guard.opted_in(self.node)
        seen = self.cloud.node(self.node.ironic_node or self.node.name)
        guard.free_to_use(self.node, seen)
        guard.same_bmc(self.rig)
        node = self.ironic.show_resource("nodes", seen.uuid)
        wanted = {
            "provision_state": "available",
            "maintenance": False,
            "instance_info": {},
            "boot_interface": "ipxe",
            "deploy_interface": "ramdisk",
        }
        if wrong := [
            f"{field} {value!r}" for field, value in wanted.items() if node[field] != value
        ]:
            raise Refused(f"to be deployed, {self.node.name} must have {' and '.join(wrong)}")
        if self.ironic.list_vifs(seen.uuid):
            raise Refused(f"{self.node.name} has a VIF, so someone is about to use it")
        return seen.uuid

    def _deploy(self, uuid: str) -> Json:
        nics = [nic for nic in self.cloud.ironic_ports(uuid) if nic.mac == self.rig.nic.mac]
        self.assertTrue(nics, f"Ironic has no port {self.rig.nic.mac} on {self.node.name}")
        ports = self.os_admin.ports_client
        port_id = ports.create_port(
            name=new_name("netboot"),
            network_id=self.options.netboot_network_id,
            **{"binding:vnic_type": "baremetal"},
        )["port"]["id"]
        self.addCleanup(ports.delete_port, port_id)
        image = {
            "kernel": self.options.netboot_kernel,
            "ramdisk": self.options.netboot_ramdisk,
            "ramdisk_kernel_arguments": self.options.netboot_kernel_arguments,
        }
        # Ironic refuses a second instance, so this also claims the node.
        self.ironic.update_resource(
            "nodes", uuid, instance_uuid=self.node.instance, instance_info=image
        )
        self.addCleanup(self._undeploy, uuid)
        self.ironic.attach_vif(uuid, port_id, port_uuid=nics[0].uuid)
        self._provision(uuid, "active", "active")
        return self.cloud.port(port_id)

    def _undeploy(self, uuid: str) -> None:
        node = self.ironic.show_resource("nodes", uuid)
        # Someone may have their hands in it.
        self.assertFalse(node["maintenance"], f"left deployed: {node['maintenance_reason']}")
        if node["provision_state"] != "available":
            self._provision(uuid, "deleted", "available")
            return
        for vif in self.ironic.list_vifs(uuid):
            self.ironic.detach_vif(uuid, vif)
        self.ironic.update_resource("nodes", uuid, instance_uuid=None, instance_info={})

    def _provision(self, uuid: str, verb: str, wanted: str) -> None:
        self.ironic.set_provision_state(uuid, verb)
        node = CLOCK.settle(
            lambda: self.ironic.show_resource("nodes", uuid),
            lambda node: (
                node["provision_state"].endswith(("failed", "error"))
                or not (node["target_provision_state"] or node["reservation"])
            ),
            PROVISION_TIMEOUT,
            interval=1,
        )
        self.assertEqual(wanted, node["provision_state"], node["last_error"] or "time ran out")

    def _wait_for_ssh(self, port: Json) -> float:
        """Return how long that took. Ping would not do, because iPXE answers it too."""
        start, address = CLOCK.monotonic(), addresses_of(port)[0]
        shell = self.rig.guest(address)
        assert shell, "the node was chosen for its ssh login"
        with contextlib.closing(shell):
            CLOCK.wait_for(
                f"{self.node.name} to boot from the network",
                lambda: shell.run(["true"], HTTP_TIMEOUT),
                self.scenario.timeouts.boot,
                interval=1,
            )
        return CLOCK.monotonic() - start

    def _swap(self, patience: float) -> SwapRecord:
        """A server that does not start is held as it is, so that its boot files can be seen."""
        timeouts = self.scenario.timeouts
        scenario = dataclasses.replace(
            self.scenario,
            swap_back=True,
            hold_on_failure=True,
            flush_peer_arp=True,
            # With no operating system running, nothing answers the power button.
            cut_power=True,
            # The instance is the test's own, and no Nova has it.
            accept=(Doubt.NETBOOT, Doubt.UNLOCKED),
            timeouts=dataclasses.replace(
                timeouts, boot=min(timeouts.boot, patience), shutdown=min(timeouts.shutdown, 10)
            ),
        )
        swap = self.runner.swap(self.rig, scenario, self.tolerance())
        self.attach("swap", swap.to_json())
        self.attach("capture", self.rig.capture())
        return swap

    def _put_back(self, swap: SwapRecord) -> bool:
        """Return whether the server was seen to work with its old NIC again."""
        from hil.swap import journal, run_folder

        directory = run_folder.run_directory(self.runner.state_dir, swap.run_id)
        if not directory.exists():
            return False  # it was refused
        run = journal.Journal.load(directory)
        if not run.closed:
            run = self.runner.recover(self.rig, directory)
        return run.ending is journal.Ending.RESTORED


def _boot_file_status(port: Json, mac: str) -> int:
    """Ask for what iPXE asks for: the MAC's file, beside the script that DHCP names."""
    values = [option["opt_value"] for option in port["extra_dhcp_opts"]]
    scripts = [value for value in values if value.startswith(("http://", "https://"))]
    if not scripts:
        raise InputError(f"Ironic gave the port {port['id']} no iPXE script as a DHCP option")
    url = urllib.parse.urljoin(scripts[0], f"pxelinux.cfg/{mac.replace(':', '-')}")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(url, timeout=HTTP_TIMEOUT) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError as error:
        raise InputError(f"the test must be able to fetch {url}: {error}") from None


def _failures(swap: SwapRecord) -> str:
    failed = [f"{c.name}: {c.message}" for c in swap.checks if c.outcome is Outcome.FAIL]
    return "\n".join(filter(None, [*failed, swap.error]))
