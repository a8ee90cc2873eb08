from typing import ClassVar

from tempest import config
from tempest.lib import decorators

from hil.errors import InputError
from hil.model import Node
from hil.record import CheckResult, Outcome, SwapRecord
from mac_update_tempest import evidence
from mac_update_tempest.report import account
from mac_update_tempest.tests.features import Feature, Features
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario import hardware

CONF = config.CONF

# What a test's own message should lead with, since the other failures follow from it.
FIRST_CAUSE = "dhcp-lease"


def _why_no_pair(test: type["NicReplacementTest"]) -> str | None:
    if "address-pairs" in test.swap.inapplicable:
        return f"the port of {test.node.name} has no allowed address pair"
    return None


class NicReplacementTest(hardware.HardwareTest):
    """Replace the NIC of a server from the inventory, once for all the tests here.

    1. Lock the node, make sure that it is the right one, and see it work.
    2. Put it in maintenance, shut it down and swap its NIC.
    3. Give Ironic the new MAC, working around what is known to be broken.
    4. Switch it on, and watch the wire, the guest, Ironic and Neutron.
    5. Put the old NIC back, unless told not to, and end the maintenance.
    """

    features: ClassVar[Features] = {"address-pair": Feature(_why_no_pair)}
    node: ClassVar[Node]
    swap: ClassVar[SwapRecord]
    capture: ClassVar[bytes]
    checks: ClassVar[dict[str, CheckResult]]

    @classmethod
    def resource_setup(cls) -> None:
        super().resource_setup()
        options = CONF.mac_update_hil
        wanted = options.node
        nodes = [n for n in cls.inventory.nodes if (n.name == wanted if wanted else n.allow_swap)]
        if not nodes:
            missing = f"node {wanted}" if wanted else "node with 'allow_swap: true'"
            raise InputError(f"{options.inventory} has no {missing}")
        if nodes[1:]:
            raise InputError(
                f"{len(nodes)} nodes of {options.inventory} have opted in: "
                "name one as [mac_update_hil] node"
            )
        [cls.node] = nodes
        reboot = {"reboot_through_nova": True} if options.reboot_through_nova else {}
        cls.swap, cls.capture = cls.run_swap(cls.node, swap_back=options.restore, **reboot)
        cls.checks = {check.name: check for check in cls.swap.checks}

    def setUp(self) -> None:
        super().setUp()
        self.attach_swap(self.swap)

    def assert_checks(self, *names: str) -> None:
        """Fail unless each was measured and passed. A known deviation ends the test its own way."""
        if not self.checks:
            self.fail(f"The NIC of {self.node.name} was not swapped: {self.swap.error}")
        found = [self.checks[name] for name in names if name in self.checks]
        unexplained = [check for check in found if not (check.deviation or check.skipped)]
        if wrong := [check for check in unexplained if check.outcome is not Outcome.PASS]:
            self.fail(self._explain(wrong))
        for check in found:
            if check.deviation:
                self.deviates(check.deviation, f"{check.seen}.")
        reasons = self.swap.inapplicable | {c.name: c.message for c in found if c.skipped}
        for name in names:
            if name in reasons or name not in self.checks:
                self.skipTest(f"this swap left out the check {name}: {reasons.get(name)}")

    def _explain(self, wrong: list[CheckResult]) -> str:
        lines = [
            f"{check.name}: {check.outcome.value}: {account.explain(check)}"
            for check in sorted(wrong, key=lambda check: check.name != FIRST_CAUSE)
        ]
        if self.swap.error:
            lines.append(f"The swap stopped: {self.swap.error}")
        return "\n".join([*lines, f"{self.node.name} is {self.swap.node_state}."])

    def require(self, field: str) -> None:
        if not getattr(self.node, field):
            self.skipTest(f"the inventory gives {self.node.name} no {field}")

    @decorators.attr(type="slow")
    @proves("nic-replacement", "update")
    @decorators.idempotent_id("332d0394-da28-476b-9c78-4450faf759ce")
    def test_server_keeps_its_address(self) -> None:
        """With its new NIC, the same machine answers ping and SSH at the same address.

        Ironic, Neutron and the guest show the new MAC, and the port is otherwise as it was.
        """
        if self.console:
            self.attach(evidence.CONSOLE_DETAIL, self.console)
        failed = [c for c in self.swap.checks if c.outcome is Outcome.FAIL and not c.deviation]
        if failed or self.swap.error:
            self.fail(self._explain(failed))
        self.require("ssh")
        if self.swap.shortfalls:
            self.fail(" ".join([*self.swap.shortfalls, self._explain([])]))
        self.assert_checks(
            "ironic-mac",
            "neutron-mac",
            "port-kept",
            "binding-kept",
            "ping",
            "same-machine",
            "guest-mac",
        )

    @decorators.attr(type="slow")
    @proves("nic-replacement")
    @decorators.idempotent_id("05c35884-ccc5-4447-a06d-0a3f67095f8d")
    def test_ironic_updates_the_port_unaided(self) -> None:
        """One patch of Ironic's port is enough: the Neutron port follows, and stays bound."""
        self.assert_checks("ironic-update")

    @decorators.attr(type="slow")
    @proves("dhcp", "nic-replacement")
    @decorators.idempotent_id("b7095991-cb36-415b-96cf-af6512ac1f7a")
    def test_new_nic_is_leased_the_same_address(self) -> None:
        """The wire shows the new NIC asking for an address, and getting the port's."""
        self.require("wire")
        self.attach("capture", self.capture)
        self.assert_checks("dhcp-lease", "wire-mac")

    @decorators.attr(type="slow")
    @proves("dhcp")
    @decorators.idempotent_id("7b3a6ba6-1ba1-4cdb-8d71-51e76d4d25b1")
    def test_old_nic_is_offered_nothing(self) -> None:
        """A DHCP probe as the old MAC gets no offer, although it got one before the swap."""
        self.require("wire")
        self.assert_checks("old-mac-refused")

    @decorators.attr(type="slow")
    @needs("address-pair")
    @proves("address-pairs")
    @decorators.idempotent_id("0bcd0e7f-83d4-44b9-980d-be4016f8e9fd")
    def test_address_pairs_follow_the_nic(self) -> None:
        """A pair that had the port's MAC moves with it. One with its own MAC stays."""
        self.assert_checks("address-pairs")
