"""What an audit says of one server. The fields are the keys of `--json`."""

import enum
from dataclasses import dataclass, field

from hil.model import Mac


class Topic(str, enum.Enum):
    """A column of the table."""

    IRONIC = "ironic"
    NEUTRON = "neutron"
    BMC = "bmc"
    GUEST = "guest"
    INVENTORY = "inventory"
    PAIRS = "pairs"
    PINS = "pins"


class State(str, enum.Enum):
    """How a topic or a server stands, the worst first."""

    DIFFERS = "differs"
    UNSEEN = "unseen"  # it was asked, and gave no answer that settles the matter
    PINNED = "pinned"
    OK = "ok"
    UNCHECKED = "unchecked"  # there was nothing to ask, or nothing to compare


class Kind(enum.Enum):
    """What a finding is about, and the state that it gives its topic."""

    CARD = "card", State.DIFFERS
    CARD_OUT = "card-out", State.DIFFERS
    OTHER_MACHINE = "other-machine", State.DIFFERS
    INVENTORY = "inventory", State.DIFFERS
    GROUP = "port-group", State.DIFFERS
    ADDRESS = "address", State.DIFFERS
    VIF = "vif", State.DIFFERS
    VIF_GONE = "vif-gone", State.DIFFERS
    SUBPORT = "subport", State.DIFFERS
    PAIR = "pair", State.DIFFERS
    UNSEEN = "unseen", State.UNSEEN
    PIN = "pin", State.PINNED
    UNLISTED = "unlisted", State.UNCHECKED
    PRESUMED = "presumed-deliberate", State.UNCHECKED

    def __init__(self, label: str, state: State) -> None:
        self.label, self.state = label, state


@dataclass(frozen=True)
class Finding:
    topic: Topic
    kind: Kind
    message: str
    mac: Mac | None = None  # the one that is wrong, pinned or unseen
    right_mac: Mac | None = None  # what it should be, where that is known
    port: str | None = None  # Neutron's
    port_group: str | None = None
    ip_address: str | None = None


@dataclass
class Row:
    node: str
    uuid: str | None = None
    provision_state: str | None = None
    maintenance: bool = False
    run: str | None = None  # a swap that has not finished with it
    macs: dict[Topic, list[Mac]] = field(default_factory=dict)  # of those that were read
    checked: set[Topic] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)  # shell commands, in the order to run them

    def state(self, topic: Topic) -> State:
        states = {finding.kind.state for finding in self.findings if finding.topic is topic}
        if topic is Topic.IRONIC and any(one.kind is Kind.CARD for one in self.findings):
            return State.DIFFERS
        if topic in self.checked and not states:
            return State.OK
        return next((state for state in State if state in states), State.UNCHECKED)

    @property
    def verdict(self) -> State:
        """The worst of the topics. A pin is no disagreement: it harms only a later swap."""
        states = set(map(self.state, Topic)) - {State.PINNED}
        return next(state for state in State if state in states or state is State.UNCHECKED)
