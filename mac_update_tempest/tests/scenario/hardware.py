"""The base of the tests that swap a server's NIC."""

import contextlib
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from oslo_log import log as logging
from tempest import clients, config

from hil.model import Doubt, Inventory, Node
from hil.snapshot import Rights
from mac_update_tempest.tests import base, tempest_internals

if TYPE_CHECKING:
    from hil.record import SwapRecord
    from mac_update_tempest.cloud import OpenStack

CONF = config.CONF
LOG = logging.getLogger(__name__)


class HardwareTest(base.MacUpdateMixin, tempest_internals.BaseTestCase):
    """The harness is imported on use: listing tests must stay quick, and need no extra."""

    credentials = ["admin"]
    os_system_admin: ClassVar[clients.Manager]
    cloud: ClassVar["OpenStack"]
    inventory: ClassVar[Inventory]
    console: ClassVar[bytes] = b""  # of the last swap, if its server stayed silent

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if not CONF.mac_update_hil.inventory:
            raise cls.skipException("[mac_update_hil] inventory is not set")

    @classmethod
    def setup_credentials(cls) -> None:
        cls.set_network_resources()
        if CONF.mac_update_hil.system_scope:
            cls.credentials = [*cls.credentials, "system_admin"]
        super().setup_credentials()

    @classmethod
    def setup_clients(cls) -> None:
        from hil import inventory
        from mac_update_tempest.cloud import OpenStack

        super().setup_clients()
        manager = cls.os_system_admin if CONF.mac_update_hil.system_scope else cls.os_admin
        facts = cls._cloud_facts
        cls.cloud = OpenStack(
            base.ironic_client(manager),
            cls.os_admin.ports_client,
            cls.os_admin.servers_client if CONF.service_available.nova else None,
            lambda: _rights(manager),
            lambda: {key: facts()[key] for key in ("endpoint", "region", "release_source")},
        )
        cls.inventory = inventory.load(Path(CONF.mac_update_hil.inventory))

    @classmethod
    def run_swap(cls, node: Node, **settings: Any) -> tuple["SwapRecord", bytes]:
        """Swap as `mac-update swap` does, with `settings` over the configured scenario's.

        Returns the record and the capture.
        """
        from hil import inventory
        from hil.swap import locks, rig, run_folder, runner, scenario
        from hil.swap.steps.inventory import WANTED

        options = CONF.mac_update_hil
        path, chosen = Path(options.inventory).absolute(), scenario.load(options.scenario)
        # To name a node is to consent to its outage.
        accept = (*chosen.accept, Doubt.DEPLOYED) if options.node else chosen.accept
        chosen = dataclasses.replace(chosen, accept=accept, **settings)
        state_dir = Path(options.state_dir or run_folder.default_state_dir())
        with (
            contextlib.closing(locks.Locks(cls.inventory, state_dir)) as node_locks,
            rig.Rig(node, cls.cloud) as connections,
        ):
            if chosen.swap_back and not connections.swapper.reverts:
                chosen = dataclasses.replace(chosen, swap_back=False)
            if keeps_card := not chosen.swap_back:
                inventory.check_writable(path, {node.name: [nic.name for nic in connections.card]})
            swaps = runner.SwapRunner(
                state_dir,
                node_locks,
                origin={"inventory": str(path), WANTED: "yes" if keeps_card else None},
                say=lambda message: LOG.info("%s: %s", node.name, message),
            )
            record = swaps.swap(connections, chosen, cls.tolerance())
            cls.console = connections.console_log
            return record, connections.capture()


def _rights(manager: clients.Manager) -> Rights:
    _, token = manager.auth_provider.get_auth()
    roles = frozenset(role["name"] for role in token.get("roles", ()))
    return Rights(roles, token.get("project", {}).get("id"))
