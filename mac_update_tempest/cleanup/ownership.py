"""Decide which resources are a test run's, and whether they may go. There is no I/O."""

import enum
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mac_update_tempest.cleanup.ledger import Entry


class Kind(enum.Enum):
    """The kinds of resource, in the order of removal."""

    SERVER = "server"
    KEY_PAIR = "key pair"
    NODE = "bare-metal node"
    FLOATING_IP = "floating IP"
    TRUNK = "trunk"
    LOCAL_IP = "local IP"
    NDP_PROXY = "NDP proxy"
    ROUTER = "router"
    PORT = "port"
    SUBNET = "subnet"
    NETWORK = "network"
    SUBNET_POOL = "subnet pool"
    ADDRESS_SCOPE = "address scope"
    METERING_LABEL = "metering label"
    SECURITY_GROUP = "security group"
    ADDRESS_GROUP = "address group"
    QOS_POLICY = "QoS policy"
    QUOTA = "network quota"
    ROLE = "role"
    USER = "user"
    PROJECT = "project"


@dataclass
class Resource:
    kind: Kind
    id: str
    name: str = ""
    stamp: str | None = None  # the run that its name, description or tags claim
    project: str | None = None
    network: str | None = None  # of a port
    user: str | None = None  # of a key pair
    uses: set[str] = field(default_factory=set)  # what it would miss
    serves: set[str] = field(default_factory=set)  # what would miss it: VIFs, routed networks

    def __str__(self) -> str:
        named = self.name and self.name != self.id
        return f"{self.kind.value} {self.id}" + (f" {self.name!r}" if named else "")


class State(enum.Enum):
    ENDED = "ended"
    RUNNING = "running"
    UNKNOWN = "unknown"  # this machine has no ledger of it


@dataclass
class Leftovers:
    run: str
    state: State
    resources: list[Resource]
    # What ties them to other people's resources. While anything does, none is removed.
    ties: list[str]


def sort_out(
    resources: Sequence[Resource], ledgers: Mapping[str, Entry], ended: Collection[str] = ()
) -> list[Leftovers]:
    """Group the resources by the run that made them.

    `ended` names runs without a ledger that the user knows to be over.
    """
    by_run = defaultdict(list)
    for resource, run in _owners(resources, ledgers):
        by_run[run].append(resource)
    order = list(Kind)
    found = []
    for run, owned in sorted(by_run.items()):
        owned.sort(key=lambda resource: order.index(resource.kind))
        if run in ledgers:
            state = State.RUNNING if ledgers[run].running else State.ENDED
        else:
            state = State.ENDED if run in ended else State.UNKNOWN
        found.append(Leftovers(run, state, owned, list(_ties(owned, resources))))
    return found


def _owners(
    resources: Sequence[Resource], ledgers: Mapping[str, Entry]
) -> Iterator[tuple[Resource, str]]:
    projects = {one.id: one.stamp for one in resources if one.kind is Kind.PROJECT}

    def maker(resource: Resource) -> str | None:
        if run := projects.get(resource.project or ""):
            return run
        # A copy of a name in a project that the run never used is not the run's work.
        entry = ledgers.get(resource.stamp or "")
        if entry and not entry.running and resource.project not in {None, *entry.projects}:
            return None
        return resource.stamp

    networks = {(one.id, one.project): maker(one) for one in resources if one.kind is Kind.NETWORK}
    for resource in resources:
        # Some tests must leave a port without a name.
        if run := maker(resource) or networks.get((resource.network or "", resource.project)):
            yield resource, run


def _ties(owned: Sequence[Resource], resources: Sequence[Resource]) -> Iterator[str]:
    ours = {resource.id: resource for resource in owned}
    others = {resource.id: resource for resource in resources if resource.id not in ours}
    for other in others.values():
        for used in sorted(other.uses & ours.keys()):
            yield f"{other} uses {ours[used]}"
    for resource in owned:
        for served in sorted(resource.serves & others.keys()):
            yield f"{others[served]} uses {resource}"
