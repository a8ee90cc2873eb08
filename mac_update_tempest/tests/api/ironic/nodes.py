"""Ironic nodes without hardware, and a test's rounds with each network interface."""

import contextlib
import functools
import unittest
from collections.abc import Callable, Sequence
from typing import Any

from tempest import config

from hil.clock import CLOCK
from mac_update_tempest import evidence
from mac_update_tempest.services.ironic import IronicClient
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import base
from mac_update_tempest.tests.base import ironic_client
from mac_update_tempest.tests.features import Feature
from mac_update_tempest.tests.tempest_internals import Json, OnCleanup

CONF = config.CONF

DRIVER = "fake-hardware"
# The interfaces that tell Neutron about a node's NICs.
NEUTRON_INTERFACES = ("flat", "neutron")
NOOP = "noop"

Test = Callable[[Any], None]


def on_each_interface(test: Test) -> Test:
    """Run the test once with each of `NEUTRON_INTERFACES` that the cloud has enabled."""

    @functools.wraps(test)
    def rounds(self: "NodeTest") -> None:
        self.run_rounds(self.enabled(*NEUTRON_INTERFACES), functools.partial(test, self))

    return rounds


def on_one_interface(test: Test) -> Test:
    """Like `on_each_interface`, but by default `neutron` stands for both, to save time.

    It is for what the two share their code for, or what the model-based test does with `flat`.
    """

    @functools.wraps(test)
    def one_round(self: "NodeTest") -> None:
        self.run_rounds(self.preferring("neutron"), functools.partial(test, self))

    return one_round


def _needs_one_of(*interfaces: str) -> Feature:
    reason = f"Ironic has no {DRIVER} driver with the {' or '.join(interfaces)} network interface"
    return Feature(lambda test: None if test.enabled(*interfaces) else reason)


class NodeTest(base.PortUpdateTest):
    features = {
        "fake-hardware": _needs_one_of(*NEUTRON_INTERFACES),
        "noop-interface": _needs_one_of(NOOP),
    }

    interface: str  # of the round that is running
    _round: contextlib.ExitStack | None = None

    @classmethod
    def set_up_network(cls) -> None:
        # Without Ironic every test skips, each under its own id.
        if not cls.lacks("ironic"):
            super().set_up_network()

    @classmethod
    @functools.cache
    def ironic(cls) -> IronicClient:
        return ironic_client(cls.get_client_manager(credential_type="system_admin"))

    @classmethod
    @functools.cache
    def _interfaces(cls) -> list[str]:
        drivers = (one for one in cls.ironic().list_resources("drivers") if one["name"] == DRIVER)
        return sorted({name for one in drivers for name in one["enabled_network_interfaces"]})

    @classmethod
    def enabled(cls, *interfaces: str) -> list[str]:
        return [name for name in interfaces if name in cls._interfaces()]

    @classmethod
    def preferring(cls, interface: str) -> list[str]:
        """The interfaces for a test that by default runs with only one."""
        enabled = cls.enabled(*NEUTRON_INTERFACES)
        alone = interface in enabled and not CONF.mac_update.ironic_every_interface
        return [interface] if alone else enabled

    def run_rounds(self, interfaces: Sequence[str], body: Callable[[], None]) -> None:
        """Run `body` with each network interface, and clean up in between.

        A tolerated deviation ends only its own round, since the next may show a real failure.
        """
        ran: list[str] = []
        self._record["network_interfaces"] = {"enabled": self._interfaces(), "run": ran}
        deviation = None
        for interface in interfaces:
            if self._round:
                self._round.close()
            self.interface, self._round = interface, contextlib.ExitStack()
            super().addCleanup(self._round.close)
            try:
                body()
            except unittest.SkipTest as skip:
                if not str(skip).startswith(evidence.DEVIATION_SKIP):
                    raise
                deviation = skip
            except self.failureException as failure:
                ran.append(interface)
                words = f"With the {interface} network interface: {failure}"
                raise self.failureException(words).with_traceback(failure.__traceback__) from None
            ran.append(interface)
        if deviation:
            raise deviation

    def addCleanup(self, function: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
        """Inside a round, clean up when the round ends: the next needs the same switch port."""
        (self._round.callback if self._round else super().addCleanup)(function, *args, **kwargs)

    @classmethod
    def driver_info(cls, network_id: str | None = None) -> Json:
        """A node's settings. Ironic looks its networks up before it changes any port.

        They are the tests' own, since a cloud may name these only on its nodes.
        """
        network_id = network_id or cls.network_ids[0]
        networks = dict.fromkeys(("cleaning_network", "provisioning_network"), network_id)
        return {**networks, "fail_on_binding_failure": False}

    @classmethod
    def _create_node(cls, interface: str, cleanup: OnCleanup) -> str:
        node = cls.ironic().create_resource(
            "nodes",
            name=new_name("node"),
            driver=DRIVER,
            network_interface=interface,
            # Anything but the fake interfaces would look for a machine.
            **{f"{kind}_interface": "fake" for kind in ("boot", "deploy", "management", "power")},
            driver_info=cls.driver_info(),
        )
        cleanup(cls._delete_node, node["uuid"])
        return node["uuid"]

    def idle_node(self) -> str:
        """A node of the test's own, which is only enrolled."""
        return self._create_node(self.interface, self.addCleanup)

    def available_node(self) -> str:
        """Like `idle_node`, but ready for an instance. It has no resource class, so gets none."""
        node = self.idle_node()
        self.ironic().update_resource("nodes", node, automated_clean=False)
        self._move(node, "provide", "available")
        return node

    def active_node(self) -> str:
        """An active node in maintenance, as for a repair. The class's tests share it."""
        return self._active_node(self.interface)

    @classmethod
    @functools.cache
    def _active_node(cls, interface: str) -> str:
        node = cls._create_node(interface, cls.addClassResourceCleanup)
        cls._move(node, "adopt", "active")
        cls.begin_maintenance(node)
        return node

    @classmethod
    def _move(cls, node: str, last_verb: str, last_state: str) -> None:
        """Take an enrolled node to that state."""
        for verb, state in (("manage", "manageable"), (last_verb, last_state)):
            cls.ironic().set_provision_state(node, verb)
            CLOCK.wait_for(
                f"node {node} to be {state}",
                functools.partial(cls._has_reached, node, state),
                CONF.network.build_timeout,
            )

    @classmethod
    def begin_maintenance(cls, node: str) -> None:
        cls.ironic().set_maintenance(node, "a test of MAC updates")

    def end_maintenance(self) -> None:
        """Put the active node into service for the rest of the round."""
        self.addCleanup(self.begin_maintenance, self.active_node())
        self.ironic().clear_maintenance(self.active_node())

    @classmethod
    def _has_reached(cls, node: str, state: str) -> bool:
        now = cls.ironic().show_resource("nodes", node)
        if now["last_error"] or now["provision_state"].endswith("failed"):
            raise cls.failureException(
                f"node {node} is {now['provision_state']}, not {state}: {now['last_error']}"
            )
        return now["provision_state"] == state and not now["reservation"]

    @classmethod
    def _delete_node(cls, node: str) -> None:
        # In maintenance a node may be deleted from any state.
        cls.begin_maintenance(node)
        cls.ironic().delete_resource("nodes", node)
