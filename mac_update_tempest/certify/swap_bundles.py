"""Take the bundle of a `mac-update swap` as a certification's evidence of a NIC replacement."""

import hashlib
import urllib.parse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hil import catalog
from hil.errors import InputError
from hil.record import CheckResult, Outcome, SwapRecord, Verdict
from mac_update_tempest.certify import attached, attempts
from mac_update_tempest.evidence import CloudFacts
from mac_update_tempest.report import bundle, scrub, stored, swaps
from mac_update_tempest.report.model import Result, Status, modifications

# The tests that make a swap of their own, and the checks of it that each asserts.
SWAP_TESTS = "scenario.test_baremetal.NicReplacementTest."
CHECKS_OF = {
    "test_server_keeps_its_address": (
        *("ironic-mac", "neutron-mac", "port-kept", "binding-kept"),
        *("ping", "same-machine", "guest-mac"),
    ),
    "test_ironic_updates_the_port_unaided": ("ironic-update",),
    "test_new_nic_is_leased_the_same_address": ("dhcp-lease", "wire-mac"),
    "test_old_nic_is_offered_nothing": ("old-mac-refused",),
    "test_address_pairs_follow_the_nic": ("address-pairs",),
}
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@dataclass(frozen=True)
class SwapBundle:
    name: str
    digest: str  # of its manifest
    swaps: list[SwapRecord]
    captures: dict[str, bytes]  # by path, as are the consoles
    consoles: dict[str, str]
    modifications: list[str]  # the fault and the fixes that the cloud ran with
    refusals: list[str]  # why each node that was left untouched was not swapped


def read(folder: Path, allowed_signers: Path | None = None) -> SwapBundle:
    """Read a bundle that matches its manifest, and is signed by an allowed signer if given."""
    with stored.record_of(folder, "used as evidence", allowed_signers) as record:
        if record["profile"] is not None:
            raise InputError(
                f"{folder} is the bundle of a certification; give --swap that of a mac-update swap"
            )
        found = attached.swaps(record["swaps"])
        changed = modifications(record["cloud"])
    refusals = [f"{one.node} was not swapped: {one.error}" for one in found if _was_refused(one)]
    found = [swap for swap in found if not _was_refused(swap)]
    if not found:
        raise InputError(" ".join([f"the bundle in {folder} holds no swap.", *refusals[:1]]))
    captures = {swaps.capture_path(swap.run_id) for swap in found}
    consoles = {swaps.console_path(swap.run_id) for swap in found}
    present = {
        path: (folder / path).read_bytes()
        for path in captures | consoles
        if (folder / path).is_file()
    }
    return SwapBundle(
        name=scrub.text(folder.resolve().name),
        digest=hashlib.sha256((folder / bundle.MANIFEST).read_bytes()).hexdigest(),
        swaps=found,
        captures={path: data for path, data in present.items() if path in captures},
        consoles={path: scrub.console(data) for path, data in present.items() if path in consoles},
        modifications=changed,
        refusals=refusals,
    )


def _was_refused(swap: SwapRecord) -> bool:
    """Whether the run stopped before it changed anything, and so shows nothing about the cloud."""
    return bool(swap.error) and swap.node_state == "untouched" and not swap.checks


def require_same_cloud(
    bundles: Sequence[SwapBundle], cloud: CloudFacts, release: str | None
) -> None:
    """Raise InputError unless every swap was made on the cloud that the tests ran on.

    `release` corrects the one in `cloud`, and a swap may have been given either.
    """
    for one in bundles:
        for swap in one.swaps:
            if difference := _difference(swap, cloud, release):
                raise InputError(f"the swap on {swap.node} in {one.name} {difference}")
        if set(one.modifications) != set(modifications(cloud)):
            then, now = (
                ", ".join(changed) or "no fault or fix"
                for changed in (one.modifications, modifications(cloud))
            )
            raise InputError(f"the swap in {one.name} ran with {then}, but the tests with {now}")


def judged(swap: SwapRecord, tolerance: catalog.Tolerance) -> tuple[SwapRecord, list[Result]]:
    """The swap and its checks on the certification's terms, which may be stricter than its own."""
    objections = {
        check.deviation or "": objection
        for check in swap.checks
        if check.deviation or check.outcome is Outcome.DEVIATION
        if (objection := attempts.objection_to(check.deviation or "", tolerance))
    }

    def anew(check: CheckResult) -> CheckResult:
        if check.outcome is Outcome.DEVIATION and (check.deviation or "") in objections:
            return replace(check, outcome=Outcome.FAIL)
        return check

    swap = replace(swap, checks=[anew(check) for check in swap.checks])
    return swap, list(swaps.results_of(swap, objections))


def stand_in(results: Sequence[Result], records: Sequence[SwapRecord]) -> Iterator[Result]:
    """Excuse a swap test that did not run, where a swap that passed made all of its checks."""
    shown = {
        swap.run_id: {check.name for check in swap.checks if swaps.STATUS[check.outcome].shown}
        for swap in records
        if swap.verdict is Verdict.PASS
    }
    for result in results:
        wanted = CHECKS_OF.get(result.name.removeprefix(SWAP_TESTS))
        ran = any(attempt.status is not Status.NOT_SHOWN for attempt in result.attempts)
        if not wanted or ran or not shown:
            yield result
            continue
        lacking = {run: [one for one in wanted if one not in made] for run, made in shown.items()}
        closest = min(lacking, key=lambda run: len(lacking[run]))
        if lacking[closest]:
            cause = f"The swap {closest} did not check {', '.join(lacking[closest])} either."
            yield replace(result, message=f"{result.message}\n{cause}")
        else:
            message = f"It did not run. The checks of the swap {closest} stand in for it."
            yield replace(result, status=Status.NOT_SHOWN, message=message)


def _difference(swap: SwapRecord, cloud: CloudFacts, release: str | None) -> str | None:
    theirs, ours = swap.cloud.get("endpoint"), cloud.get("endpoint")
    if not theirs:
        return "does not say which cloud it was made on; swap again with this version"
    if not ours:
        return "cannot be matched to the results, which do not say which cloud they are from"
    if _service(theirs) != _service(ours):
        return f"was made on {theirs}, but the results are from {ours}"
    regions = swap.cloud.get("region"), cloud.get("region")
    if all(regions) and regions[0] != regions[1]:
        return f"was made in the region {regions[0]}, but the results are from {regions[1]}"
    then, now = (catalog.Tolerance(one.get("release", "")) for one in (swap.cloud, cloud))
    if then.release not in (now.release, release) and set(then.releases).isdisjoint(now.releases):
        was = then.release or "an unknown release"
        return f"was made on {was}, but the results are from {now.release}"
    return None


def _service(endpoint: str) -> tuple[str, str]:
    """An endpoint's host and path, without the version, which clouds.yaml may leave out."""
    try:
        url = urllib.parse.urlsplit(endpoint)
    except ValueError:
        return endpoint, ""
    host = url.netloc.lower().removesuffix(_DEFAULT_PORTS.get(url.scheme, ""))
    return host, url.path.rstrip("/").removesuffix("/v3")
