"""The base of the tests that swap a server's NIC."""

import contextlib
import dataclasses
from pathlib import Path

from oslo_log import log as logging
from tempest import config, test

from mac_update_tempest.tests import base

CONF = config.CONF
LOG = logging.getLogger(__name__)


class HardwareTest(base.MacUpdateMixin, test.BaseTestCase):
    """The harness is imported on use: listing tests must stay quick, and need no extra."""

    credentials = ["admin"]

    @classmethod
    def skip_checks(cls):
        super().skip_checks()
        if not CONF.mac_update_hil.inventory:
            raise cls.skipException("[mac_update_hil] inventory is not set")

    @classmethod
    def setup_credentials(cls):
        cls.set_network_resources()
        if CONF.mac_update_hil.system_scope:
            cls.credentials = [*cls.credentials, "system_admin"]
        super().setup_credentials()

    @classmethod
    def setup_clients(cls):
        from hil import inventory
        from mac_update_tempest.cloud import OpenStack

        super().setup_clients()
        manager = cls.os_system_admin if CONF.mac_update_hil.system_scope else cls.os_admin
        cls.cloud = OpenStack(base.ironic_client(manager), cls.os_admin.ports_client)
        cls.inventory = inventory.load(Path(CONF.mac_update_hil.inventory))

    @classmethod
    def run_swap(cls, node, **settings):
        """Swap as `mac-update swap` does, with `settings` over the configured scenario's.

        Returns the record and the capture.
        """
        from hil.swap import journal, locks, procedure, rig, scenario

        options = CONF.mac_update_hil
        chosen = dataclasses.replace(scenario.load(options.scenario), **settings)
        state_dir = Path(options.state_dir or journal.default_state_dir())
        with (
            contextlib.closing(locks.Locks(cls.inventory, state_dir)) as node_locks,
            rig.Rig(node, cls.cloud) as connections,
        ):
            operator = procedure.Operator(
                state_dir,
                node_locks,
                origin={"inventory": str(Path(options.inventory).absolute())},
                say=lambda message: LOG.info("%s: %s", node.name, message),
            )
            return operator.swap(connections, chosen, cls.tolerance()), connections.capture()
