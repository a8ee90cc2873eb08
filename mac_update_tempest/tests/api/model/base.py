"""What the model-based tests share: the stage in the real cloud, and the search."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import netaddr
from tempest import config

from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import base
from mac_update_tempest.tests.api.model import commands, search, stage
from mac_update_tempest.tests.api.model.live import LiveNeutron
from mac_update_tempest.tests.api.model.stage import Stage
from mac_update_tempest.tests.api.model.state import Resource, Step
from mac_update_tempest.tests.api.neutron import Neutron
from mac_update_tempest.tests.preparation import SetUpFailed

CONF = config.CONF


class ModelTest(base.PortUpdateTest):
    """Goes through [mac_update] model_seeds, and fails with the first failure, shrunk."""

    @classmethod
    def set_up_network(cls) -> None:
        """Make no network. Each test sets its stage, so that one which skips makes nothing."""
        cls.network_ids = []

    @classmethod
    def caller(cls, role: str) -> Neutron:
        return cls.admin

    def set_stage(self, features: set[str], ipv6_modes: int) -> tuple[Stage, dict[str, str]]:
        """Make what sequences start from. Returns it, and the id behind each of its names."""
        ipv4 = _blocks(CONF.network.project_network_cidr, 26)
        ipv6 = _blocks(CONF.network.project_network_v6_cidr, 64)
        ipv6 = itertools.islice(ipv6, 0 if self.lacks("ipv6") else ipv6_modes)
        draft = Stage(stage.subnets(ipv4, ipv6), features)
        known = {"$project": self.owner.project_id, "$admin_project": self.admin.project_id}
        known["$label"] = new_name("model")
        cloud, made = LiveNeutron(draft, known, self.caller), {}
        for fixture in draft.fixtures():
            made[fixture.name] = self._make(fixture, cloud.outward(fixture.attributes))
            known[fixture.name] = made[fixture.name]["id"]
        # What a real port shows decides: OVN lists some extensions whose drivers are not loaded.
        needed = {"qos_policy_id": "qos", "security_groups": "security-group"}
        absent = {key for key, extension in needed.items() if extension not in features}
        return Stage(draft.subnets, features, made[stage.SUBPORT].keys() - absent), known

    def _make(self, fixture: stage.Fixture, attributes: Resource) -> Resource:
        if fixture.collection == "networks":
            return self.create_network(project_id=attributes["project_id"])
        if "name" in attributes:
            attributes["name"] = new_name(attributes["name"])
        made = self.admin.create(fixture.collection, **attributes)
        if not fixture.goes_with_its_owner:
            self.addCleanup(self.admin.delete, f"{fixture.collection}/{made['id']}")
        return made

    def explore(
        self,
        cloud: search.Cloud,
        sequence_for: Callable[[int], list[Step]],
        making: Mapping[str, str],
    ) -> None:
        """Run the sequence of each seed, and fail with the first that fails, shrunk.

        `making` has the commands that give a value to names outside the stage.
        """
        options, tolerance = CONF.mac_update, self.tolerance()

        def run(steps: list[Step]) -> search.Trial:
            return search.run(cloud, steps, lambda name: not tolerance.objection(name))

        sequences: list[dict[str, Any]] = []
        self.addCleanup(self.attach, "sequences", sequences)
        for seed in range(options.model_first_seed, options.model_first_seed + options.model_seeds):
            whole = run(sequence_for(seed))
            seen = sorted(whole.deviations)
            sequences.append({"seed": seed, "steps": len(whole.steps), "deviations": seen})
            for name in seen:
                self.allowed_for(name, f"The sequence of seed {seed} met it.")
            if whole.complaints:
                short = search.shrink(whole, run, options.model_shrink_time)
                script = commands.script(cloud.stage, making, short.commands)
                failure = SetUpFailed if short.failed_in_set_up else self.failureException
                raise failure(
                    f"Seed {seed} failed at step {len(whole.steps)}. "
                    f"These {len(short.steps)} steps show it:\n\n{script}\n\nAfter the last:\n  "
                    + "\n  ".join(short.complaints)
                )


def _blocks(cidr: str, length: int) -> Iterator[str]:
    return (str(block) for block in netaddr.IPNetwork(cidr).subnet(length))
