"""mac-update demo: boot the embedded lab, run the plugin on it with Tempest, and report."""

import argparse
import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import subunit
import testtools

from hil.errors import HilError, InputError
from hil.lab import launch, options
from hil.lab.instance import Lab
from hil.lab.parts import choose_parts
from hil.lab.paths import ETC
from hil.swap import scenario
from mac_update_tempest import certify
from mac_update_tempest.certify import suite
from mac_update_tempest.cli.lab import timed_progress
from mac_update_tempest.cli.main import add_json_argument

RESULTS = "results.subunit"
RUN_TIMEOUT = 4 * 3600
MOST_SCENARIO_WORKERS = 4
# cloud-init ties the Debian guest to its MACs, and the default scenario would rightly refuse it.
PINNED_GUEST = "pinned-guest"
WORDS = {"success": "ok", "fail": "FAILED", "skip": "skipped"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        default=Path("mac-update-results"),
        metavar="DIR",
        help="where to write the report (default: %(default)s)",
    )
    add_json_argument(parser)
    add(
        "--scenario",
        metavar="NAME_OR_FILE",
        help=f"the swap to make (default: nic-replacement, or {PINNED_GUEST} with --guest debian)",
    )
    add("--regex", help="run only the tests whose names match; the verdict cannot then be a pass")
    options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    chosen = options.LabOptions.from_args(args)
    profile = profile_for(chosen)
    settings = _scenario_setting(args.scenario, chosen)
    tests = _select(profile, args.regex)
    certify.check_destination(args.out)
    progress = timed_progress()
    lab = Lab(f"demo-{os.getpid()}")
    progress(f"starting lab {lab.name}")
    with launch.running(lab, chosen, progress):
        progress(f"tempest run: {len(tests)} tests of the profile {profile}")
        _run_tempest(lab, tests, settings, progress)
        deaths = lab.deaths()
        status = certify.report_results(
            lab.directory / "log" / RESULTS, profile, args.out, args.json
        )
        _hand_back(args.out)
        if status or deaths:
            print(f"The lab's logs are in {lab.keep_logs()}", file=sys.stderr)
    if deaths:
        raise HilError("a service of the lab died during the run: " + "\n".join(deaths))
    return status


def profile_for(chosen: options.LabOptions) -> str:
    """All that this lab can prove is required of it, so that no demo passes by skipping."""
    profiles = {
        "baremetal" if _has_rack(chosen) else "api": True,
        "vm": chosen.nova,
        "backend": chosen.backend != "ovn",
    }
    features = [f"needs-{name}" for part in choose_parts(chosen) for name in part.features]
    return "+".join([*(name for name, wanted in profiles.items() if wanted), *features])


def _has_rack(chosen: options.LabOptions) -> bool:
    return chosen.ironic and chosen.rack.nodes > 0


def _select(profile: str, regex: str | None) -> list[str]:
    tests = certify.include_list(profile)
    if regex is None:
        return tests
    try:
        pattern = re.compile(regex)
    except re.error as error:
        raise InputError(f"--regex {regex!r}: {error}") from None
    matching = {f"id-{c.id}" for c in suite.installed() if pattern.search(suite.PACKAGE + c.name)}
    if not (narrowed := [test for test in tests if test in matching]):
        raise InputError(f"--regex {regex!r} matches no test of the profile {profile}")
    return narrowed


def _scenario_setting(name: str | None, chosen: options.LabOptions) -> dict[str, str]:
    if name is None and chosen.rack.guest == "debian":
        name = PINNED_GUEST
    if name is None:
        return {}
    if not _has_rack(chosen):
        raise InputError("--scenario needs a server to swap; leave out --no-ironic and --nodes 0")
    scenario.load(name)
    value = name if name in scenario.built_in() else str(Path(name).resolve())
    # oslo.config would read a lone $ as the start of another option's name.
    return {"OS_MAC_UPDATE_HIL__SCENARIO": value.replace("$", "$$")}


def schedule(cores: int) -> list[dict[str, object]]:
    """Tempest's worker file, in which tests that wait for different things run side by side.

    Without past timings, stestr deals classes out in turn, and one worker may get all long ones.
    """
    # Ironic's NIC tests are one class, which takes about as long as all of Neutron's API tests.
    nics, neutron = (
        re.escape(suite.PACKAGE + start) for start in ("api.ironic.test_nics.", "api.test_")
    )
    return [
        {"worker": [nics]},
        {"worker": [neutron]},
        {"worker": [f"^(?!{nics}|{neutron})"], "concurrency": min(cores, MOST_SCENARIO_WORKERS)},
    ]


def _run_tempest(
    lab: Lab, tests: list[str], settings: dict[str, str], progress: Callable[[str], None]
) -> None:
    """Tempest's exit status is not looked at: the verdict comes from its results."""
    workspace = lab.directory / "tempest"
    workspace.mkdir()
    (workspace / "include.txt").write_text("\n".join(tests) + "\n")
    (workspace / "workers.yaml").write_text(json.dumps(schedule(len(os.sched_getaffinity(0)))))
    command = ["tempest", "run", "--subunit", "--config-file", str(ETC / "tempest.conf")]
    command += ["--include-list", "include.txt", "--worker-file", "workers.yaml"]
    with (
        (lab.directory / "log/tempest-run.log").open("wb") as errors,
        (lab.directory / "log" / RESULTS).open("wb") as results,
    ):
        tempest = subprocess.Popen(
            lab.command(command),
            cwd=workspace,
            env={**lab.environment(), **settings},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
        )
        assert tempest.stdout
        limit = threading.Timer(RUN_TIMEOUT, tempest.kill)
        limit.start()
        try:
            _relay(tempest.stdout, results, progress)
        finally:
            limit.cancel()
            tempest.kill()
            tempest.wait()


def _relay(stream: IO[bytes], results: IO[bytes], progress: Callable[[str], None]) -> None:
    def show(test: Any) -> None:
        name = test["id"].replace(suite.PACKAGE, "").partition("[")[0]
        # Each worker first lists its tests, with the status "exists".
        if word := WORDS.get(test["status"]):
            progress(f"{word:<8}{name}")

    sink = testtools.CopyStreamResult(
        [subunit.StreamResultToBytes(results), testtools.StreamToDict(show)]
    )
    sink.startTestRun()
    subunit.ByteStreamToStreamResult(stream, non_subunit_name="stdout").run(sink)
    sink.stopTestRun()


def _hand_back(bundle: Path) -> None:
    """Under sudo, the report belongs to the user who asked for it."""
    user, group = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if user.isdigit() and group.isdigit():
        for path in (bundle, *bundle.rglob("*")):
            os.lchown(path, int(user), int(group))
