"""What the model knows, and what a step tells the runner. There is no I/O here.

A resource goes by a name such as "$port1" wherever the cloud has its id. So a sequence can be made
without a cloud and replayed on any, and the names are the variables of its reproducer.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from mac_update_tempest.tests.api.model.stage import Stage

Resource = dict[str, Any]
Resources = dict[str, Resource]
Outcome = tuple[int, str | None]


class Inapplicable(Exception):
    """The step makes no sense in this state, or the spec does not say how it must end."""


def require(condition: object) -> None:
    if not condition:
        raise Inapplicable


@dataclass
class Model:
    stage: Stage
    resources: Resources = field(default_factory=dict)
    # What no read shows follows. Deleted ports stay here, as they last were.
    deleted: Resources = field(default_factory=dict)
    former_macs: dict[str, str] = field(default_factory=dict)
    # For each port, the addresses of the pairs that took their MAC from it.
    defaulted_pairs: dict[str, set[str]] = field(default_factory=dict)
    # The ports whose address is, or has been, in another port's pair.
    virtual_ips: set[str] = field(default_factory=set)
    at_quota: bool = False
    in_service: bool = False  # the node is out of maintenance

    def __getitem__(self, name: str) -> Resource:
        require(name in self.resources)
        return self.resources[name]

    def all(self, kind: str) -> Resources:
        return {name: one for name, one in self.resources.items() if name.startswith(f"${kind}")}

    def neighbours(self, name: str, network: str) -> list[Resource]:
        """The other ports of the network."""
        ports = self.all("port").items()
        return [port for key, port in ports if key != name and port["network_id"] == network]


@dataclass
class Observation:
    """What was read after a step. It settles only what the spec leaves to the cloud.

    Without a reading, as while a sequence is made, it answers as stock OpenStack would.
    """

    seen: Resources | None = None
    tolerated: Callable[[str], bool] = lambda deviation: True
    deviations: set[str] = field(default_factory=set)

    def chose(
        self, name: str, attribute: str, example: Any, legal: Callable[[Any], object] | None = None
    ) -> Any:
        """The cloud's value if it is legal. Otherwise the example, which then will not match."""
        seen = (self.seen or {}).get(name, {})
        if attribute in seen and (legal is None or legal(seen[attribute])):
            return seen[attribute]
        return example

    def shows(self, deviation: str, name: str, wrong: Callable[[Resource], object]) -> bool:
        """Whether the resource is wrong in just this known way, and that is tolerated here."""
        if self.tolerated(deviation) and (self.seen is None or wrong(self.seen.get(name, {}))):
            self.deviations.add(deviation)
            return True
        return False


@dataclass(frozen=True)
class NeutronCall:
    method: str
    path: str
    body: Resource | None = None
    by: str = "admin"
    headers: Mapping[str, str] = field(default_factory=dict)
    makes: tuple[str, ...] = ()  # the names of what it creates


@dataclass(frozen=True)
class IronicCall:
    method: str  # of IronicClient
    arguments: tuple[str, ...]
    fields: Resource = field(default_factory=dict)
    makes: tuple[str, ...] = ()


Effect = Callable[[Model, Observation], None]


def nothing(model: Model, observed: Observation) -> None:
    """The effect of a request that changes nothing."""


@dataclass(frozen=True)
class Plan:
    """A step in one state: what to send, and how the spec says that it ends."""

    call: NeutronCall | IronicCall
    command: str
    accepted: Effect = nothing
    # If there are any, it must be refused with one of them.
    refusals: Collection[Outcome] = ()
    refused: Effect = nothing
    # Other ends, each of which is a known deviation.
    deviations: Mapping[Outcome, str] = field(default_factory=dict)
    # The ports whose revision may move if it is accepted, or if Ironic refuses it.
    touches: Collection[str] = ()
    # What the response must hold, given the model after the step.
    answer: Callable[[Model], list[Resource]] | None = None


class Step:
    # Whether it only sets things up, so that its refusal alone says nothing about MAC updates.
    prepares: ClassVar[bool] = False

    def plan(self, model: Model) -> Plan:
        """What to send and expect in this state. Raise Inapplicable to be left out."""
        raise NotImplementedError

    def simpler(self) -> Iterator["Step"]:
        """Variants that ask for less, for shrinking."""
        return iter(())


class Reference:
    """A value that is looked up when its step runs, so that it survives shrinking."""

    def value(self, model: Model) -> Any:
        raise NotImplementedError


def resolved(value: Any, model: Model) -> Any:
    if isinstance(value, Reference):
        return value.value(model)
    if isinstance(value, dict):
        return {key: resolved(item, model) for key, item in value.items()}
    if isinstance(value, list):
        return [resolved(item, model) for item in value]
    return value


@dataclass(frozen=True)
class MacOf(Reference):
    """The MAC of a port or a NIC, or the last that a deleted one had."""

    name: str
    upper: bool = False

    def value(self, model: Model) -> Any:
        holder = model.deleted.get(self.name) or model[self.name]
        require(mac := holder.get("mac_address") or holder["address"])
        return mac.upper() if self.upper else mac


@dataclass(frozen=True)
class FormerMacOf(Reference):
    name: str

    def value(self, model: Model) -> Any:
        require(self.name in model.former_macs)
        return model.former_macs[self.name]


@dataclass(frozen=True)
class AddressesOf(Reference):
    """A port's fixed_ips, with only these keys in each, and only in one subnet if it is named."""

    name: str
    keys: tuple[str, ...] = ("subnet_id", "ip_address")
    subnet: str | None = None

    def value(self, model: Model) -> Any:
        held = (model.deleted.get(self.name) or model[self.name])["fixed_ips"]
        chosen = [one for one in held if self.subnet in (None, one["subnet_id"])]
        require(chosen)
        chosen.sort(key=lambda one: one["ip_address"])
        return [{key: one[key] for key in self.keys} for one in chosen]
