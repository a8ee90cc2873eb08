"""Ironic and Neutron against a model of the spec. See docs/tests.md."""

from dataclasses import replace

from tempest import config
from tempest.lib import decorators

from hil.model import Mac
from mac_update_tempest.tests.api.ironic.nodes import NodeTest
from mac_update_tempest.tests.api.model import builder, ironic_moves
from mac_update_tempest.tests.api.model.base import ModelTest
from mac_update_tempest.tests.api.model.live import LiveIronic
from mac_update_tempest.tests.marks import needs, proves

CONF = config.CONF


class IronicModelTest(ModelTest, NodeTest):
    @proves("nic-replacement", "valid-unique")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("5c1e9d37-84a2-4f6b-b0d3-2e7f9a6c4d18")
    def test_sequences_match_the_model(self) -> None:
        """Seeded sequences on ports, port groups and VIFs, with both services read after each."""
        stage, known = self.set_stage(set(), ipv6_modes=1)
        # Locally administered, so that no real card in the cloud's inventory has one of them.
        stage = replace(stage, mac_prefix=Mac.random("3e")[:8])
        rounds = CONF.mac_update.model_rounds

        def explore() -> None:
            self.explore(
                LiveIronic(
                    stage, {**known, "$node": self.active_node()}, self.caller, self.ironic()
                ),
                lambda seed: builder.build_sequence(
                    stage,
                    seed,
                    rounds,
                    ironic_moves.opening,
                    ironic_moves.MOVES,
                    ironic_moves.LATER,
                ),
                {"$node": ironic_moves.node_commands(self.interface)},
            )

        self.run_rounds(self.preferring("flat"), explore)
