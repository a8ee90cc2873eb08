"""Make a sequence from a seed, without a cloud.

Steps drawn one by one at random seldom reach the states that matter. So they come in moves of a few
steps, and the moves are shuffled: a short sequence meets every move, and the seed decides their
order, their ports, the spelling of each MAC and the attributes that are sent beside it.
"""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from mac_update_tempest.tests.api.model import search
from mac_update_tempest.tests.api.model.stage import POOL, Stage
from mac_update_tempest.tests.api.model.state import Model, Resource, Step

Item = TypeVar("Item")


class SequenceBuilder:
    """Gives a move its names, MACs and random choices, and a model that is up to date."""

    def __init__(self, stage: Stage, seed: int) -> None:
        self.stage = stage
        self.model = Model(stage)
        self.random = random.Random(seed)
        self._serial = itertools.count(1)
        self._unused: dict[str, list[Any]] = {}

    def has(self, feature: str) -> bool:
        return feature in self.stage.features

    def name(self, kind: str) -> str:
        return f"${kind}{next(self._serial)}"

    def draw(self, topic: str, items: Iterable[Item]) -> Item:
        """One of the items at random, but none twice for a topic before all have been drawn."""
        if not self._unused.get(topic):
            self._unused[topic] = list(items)
            self.random.shuffle(self._unused[topic])
        item: Item = self._unused[topic].pop()
        return item

    def mac(self) -> str:
        octets = [next(self._serial) % 256, *self.random.randbytes(2)]
        return ":".join([self.stage.mac_prefix, *(f"{octet:02x}" for octet in octets)])

    def address(self, subnet: str) -> Resource:
        index = self.draw(subnet, range(POOL[1] + 1, 2 * POOL[1]))
        return {"subnet_id": subnet, "ip_address": self.stage.subnets[subnet].address(index)}

    def supported(self, request: Resource) -> Resource:
        return {key: value for key, value in request.items() if key in self.stage.attributes}

    def pick(self, kind: str, fits: Callable[[Resource], object]) -> str | None:
        names = [name for name, one in self.model.all(kind).items() if fits(one)]
        return self.random.choice(names) if names else None


Move = Callable[[SequenceBuilder], Iterator[Step]]


def build_sequence(
    stage: Stage,
    seed: int,
    rounds: int,
    opening: Move,
    moves: Sequence[Move],
    later: Sequence[Move] = (),
) -> list[Step]:
    """The opening, then all the moves for each round. `later` joins them after the first."""
    builder, steps = SequenceBuilder(stage, seed), []
    for number in range(rounds):
        order = [*moves, *later] if number else list(moves)
        builder.random.shuffle(order)
        for move in order if number else [opening, *order]:
            for step in move(builder):
                if search.rehearse(builder.model, step):
                    steps.append(step)
    return steps
