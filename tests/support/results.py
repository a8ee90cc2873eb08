"""Made-up suites, subunit streams and swap records, for tests of the certification."""

import io
import itertools
import json
import uuid
from datetime import datetime, timezone
from unittest import mock

import subunit

from hil.model import Fidelity
from hil.record import ChangeRecord, CheckResult, Outage, Outcome, Sighting, StepRecord, SwapRecord
from mac_update_tempest import evidence
from mac_update_tempest.certify import profiles, stream, suite
from mac_update_tempest.certify.judge import judge
from mac_update_tempest.cli.main import main

START = 1_800_000_000
CLOUD = {
    "id": "0123456789ab",
    "release": "2026.2",
    "backend": "ovn",
    "strict": False,
    "versions": {"neutron": "29.0.0"},
}
PCAP = bytes.fromhex("d4c3b2a1020004000000000000000000ffff000001000000")
OLD_MAC, NEW_MAC = "52:54:00:00:00:01", "52:54:00:00:00:02"
ADDRESS_KEPT = [
    CheckResult(name, "nic-replacement", Outcome.PASS, "It held.")
    for name in ("neutron-mac", "port-kept", "ping")
]

_ticks = itertools.count(START)


def case(name, *proves, needs=()):
    return suite.Case(name, str(uuid.uuid5(uuid.NAMESPACE_OID, name)), proves, needs)


KEEPS_IP = case("api.test_update.Update.test_keeps_ip", "update")
FREES_MAC = case("api.test_update.Update.test_frees_mac", "update")
ODD_INPUT = case("api.test_invalid.Invalid.test_odd", "update", "valid-unique")
TRUNK = case("api.test_trunk.Trunk.test_parent", "update", needs=("trunk",))
IRONIC = case("api.ironic.test_ports.Ports.test_change", "nic-replacement", needs=("ironic",))
SWAP = case("scenario.test_baremetal.Swap.test_swap", "dhcp", "nic-replacement")
VM = case("scenario.test_vm.Vm.test_detach", "vm", needs=("nova",))
API = (KEEPS_IP, FREES_MAC, ODD_INPUT, TRUNK)
CASES = (*API, IRONIC, SWAP, VM)


def full_id(test):
    tags = [f"id-{test.id}"]
    tags += [evidence.NEEDS_TAG + name for name in test.needs]
    tags += [evidence.PROVES_TAG + name for name in test.proves]
    return f"{suite.PACKAGE}{test.name}[{','.join(tags)}]"


def entry(test, status="success", files=None, cloud=CLOUD, deviations=(), swaps=(), **more):
    """The packets of one run of a case, or of a raw id. Each call happens after the last."""
    files = dict(files or {})
    if isinstance(test, suite.Case):
        test = full_id(test)
        record = {
            "version": evidence.FORMAT_VERSION,
            "cloud": cloud,
            "deviations": [
                {"id": name, "tolerated": status != "fail", "seen": "Seen."} for name in deviations
            ],
            "swaps": [one.to_json() for one in swaps],
            **more,
        }
        files.setdefault(evidence.RECORD_DETAIL, record)
    output = io.BytesIO()
    writer = subunit.StreamResultToBytes(output)
    writer.status(test, "inprogress", timestamp=_now())
    for name, value in files.items():
        if isinstance(value, str):
            kind, data = "text/plain; charset=utf8", value.encode()
        elif isinstance(value, bytes):
            kind, data = "application/octet-stream", value
        else:
            kind, data = "application/json", json.dumps(value).encode()
        writer.status(test, file_name=name, file_bytes=data, mime_type=kind, eof=True)
    if status != "inprogress":
        writer.status(test, status, timestamp=_now())
    return output.getvalue()


def passed(*tests, **options):
    return b"".join(entry(test, **options) for test in tests)


def failed(test, message="the port lost its address", files=None, **options):
    trace = f'Traceback (most recent call last):\n  File "x.py"\n    f()\nAssertionError: {message}'
    return entry(test, "fail", {"traceback": trace, **(files or {})}, **options)


def skipped(test, reason="not here", **options):
    return entry(test, "skip", {"reason": reason}, **options)


def deviated(test, name, **options):
    return skipped(test, f"{evidence.DEVIATION_SKIP}{name}: Seen.", deviations=[name], **options)


def objected(test, name, **options):
    """A deviation that the run did not tolerate."""
    message = f"Seen. This is the deviation {name}, but it is not known here."
    return failed(test, message, deviations=[name], **options)


def fixture(stage, test):
    return f"{stage}Class ({suite.PACKAGE}{test.name.rpartition('.')[0]})"


def swap(outcome=Outcome.PASS, deviation=None, **fields):
    spans = [("power off", 0, 3), ("swap", 3, 4), ("power on", 4, 20)]
    defaults = {
        "run_id": "run-1",
        "node": "node-0",
        "scenario": "nic-replacement",
        "swapper": "command",
        "fidelity": Fidelity.VIRTUAL,
        "old_mac": OLD_MAC,
        "new_mac": NEW_MAC,
        "firmware": {"bmc": "2.81"},
        "steps": [StepRecord(name, START + begin, START + end) for name, begin, end in spans],
        "checks": [
            CheckResult("lease", "dhcp", outcome, "Checked the lease.", None, deviation),
            *ADDRESS_KEPT,
        ],
        "before": {"neutron": Sighting(OLD_MAC, ["192.0.2.5"])},
        "after": dict.fromkeys(("guest", "neutron"), Sighting(NEW_MAC, ["192.0.2.5"])),
        "outage": Outage(START + 2, START + 18, 4.0),
        "node_state": "working",
        "changes": [ChangeRecord("eno1", OLD_MAC, NEW_MAC, ["guest", "wire"])],
        "declared_fidelity": fields.get("fidelity", Fidelity.VIRTUAL),
    }
    return SwapRecord(**{**defaults, **fields})


def save(folder, *streams):
    paths = [folder / f"run-{number}.subunit" for number in range(len(streams))]
    for path, content in zip(paths, streams, strict=True):
        path.write_bytes(content)
    return paths


def judged(folder, *streams, profile="api", **options):
    run = stream.read(save(folder, *streams))
    return judge(run, profiles.load(profile, CASES), CASES, **options)


def result_of(report, test):
    return next(result for result in report.results if result.id == test.id)


def _now():
    return datetime.fromtimestamp(next(_ticks), timezone.utc)


def certify(folder, *streams, profile="api", out="bundle", options=()):
    """Run the command on the made-up suite, and return its exit status."""
    arguments = ["--profile", profile, "--out", folder / out, *options]
    with mock.patch.object(suite, "installed", lambda: CASES):
        return command("certify", *save(folder, *streams), *arguments)


def command(*arguments):
    return main(list(map(str, arguments)))
