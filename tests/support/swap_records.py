"""Records of swaps that ended in each way, worded as the engine words them."""

from support.results import ADDRESS_KEPT, START, swap

from hil.model import Fidelity
from hil.record import Blame, ChangeRecord, CheckResult, Outage, Outcome, StepRecord

WARNING = "the token sees only its own project's nodes, so the search for a duplicate is partial"
WORKED_AROUND = {
    "ironic-bound-port": "the run unbound the port, updated it and bound it again",
    "pair-keeps-old-mac": "the run moved the address pair to the new MAC",
}
DEVIATIONS = [
    CheckResult(name, "update", Outcome.DEVIATION, seen, deviation=deviation)
    for name, deviation, seen in (
        ("ironic-update", "ironic-bound-port", "Ironic answered 500"),
        ("address-pairs", "pair-keeps-old-mac", "192.0.2.103 stayed on the old MAC"),
    )
]
STEPS = [("guard", 0, 2), ("power-off", 2, 5), ("swap-nic", 5, 15), ("power-on", 15, 48)]


def old_mac(server=0, port=0):
    return f"3c:ec:ef:10:0{server}:0{port}"


def new_mac(server=0, port=0):
    return f"b8:59:9f:20:0{server}:0{port}"


def good(server=0, ports=1, kept=True, **fields):
    changes = [
        ChangeRecord(
            f"eno{port + 1}",
            old_mac(server, port),
            new_mac(server, port),
            ["guest", "wire", "bmc"],
            new_mac(server, port) if kept else old_mac(server, port),
            addresses=[f"192.0.2.{server + 1}{port}"],
        )
        for port in range(ports)
    ]
    card = f"{'new' if kept else 'old'} NIC {', '.join(one.fitted_mac for one in changes)}"
    defaults = {
        "run_id": f"run-{server}",
        "node": f"node-{server}",
        "old_mac": old_mac(server),
        "new_mac": new_mac(server),
        "changes": changes,
        "steps": [StepRecord(name, START + begin, START + end) for name, begin, end in STEPS],
        "outage": Outage(START + 3, START + 44.5, 4.0),
        "checks": [*DEVIATIONS, *ADDRESS_KEPT],
        "node_state": f"out of maintenance, with the {card}",
        "warnings": [WARNING],
        "worked_around": WORKED_AROUND,
    }
    return swap(**defaults | fields)


def held(server=0, **fields):
    error = "the server does not work with the new NIC"
    way_on = f"Put that right, then run 'mac-update resume run-{server}'"
    checks = [
        CheckResult("dhcp-lease", "dhcp", Outcome.FAIL, "it asked for no lease", Blame.LAB),
        *(
            CheckResult(name, "dhcp", Outcome.FAIL, "waited 900 s for it to answer", Blame.LAB)
            for name in ("ping", "same-machine", "wire-mac")
        ),
        CheckResult("guest-mac", "dhcp", Outcome.NOT_RUN, "the swap did not get that far"),
    ]
    defaults = {
        "held": True,
        "error": error,
        "outage": None,
        "checks": checks,
        "node_state": f"in maintenance: {error}. {way_on}",
        "next_step": way_on,
    }
    return good(server, **defaults | fields)


def refused(server=0, **fields):
    defaults = {
        "error": "refused: it has not opted in: the inventory must say 'allow_swap: true'",
        "node_state": "untouched",
        "fidelity": Fidelity.PHYSICAL,
        "procedure": "adopt",
        "swapper": "none",
        **dict.fromkeys(("new_mac", "outage")),
        **{name: [] for name in ("changes", "steps", "checks", "warnings")},
        **{name: {} for name in ("before", "after", "worked_around", "firmware")},
    }
    return good(server, **defaults | fields)
