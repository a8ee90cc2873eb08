#!/usr/bin/env python3
"""Run the suite on the lab for each release and backend, and write docs/releases.md.

A stream that is already in the folder is not made again, so an interrupted matrix continues.
Each lab's logs are kept beside its stream.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from hil import catalog
from hil.errors import HilError, InputError
from hil.lab.instance import Lab
from hil.lab.paths import ETC
from mac_update_tempest.certify import include_list, profiles, stream, suite
from mac_update_tempest.certify.judge import judge
from mac_update_tempest.report.model import Report, Status

PAGE = Path(__file__).resolve().parent.parent / "docs/releases.md"
MAC_UPDATE = str(Path(sys.executable).with_name("mac-update"))
TEMPEST_RUN = ["tempest", "run", "--subunit", "--config-file", str(ETC / "tempest.conf")]
TIMEOUT = 3600
EVERYTHING = "baremetal+backend"
NOT_TESTED = "-"
INTRODUCTION = """\
<!-- Written by tools/release_matrix.py. Run it again rather than editing this page. -->
# Releases

What the tests found on the [lab](lab.md), with each series' newest point releases, unpatched.
`tox -e releases` writes this page. A dash means that the run had no test of that requirement. Only
a run that shows `cost` had the backend tests."""
DEVIATIONS = """\
An empty cell means that the run did not show the [defect](upstream-defects.md), perhaps because
it had no test of it."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the RELEASE-BACKEND.subunit files are")
    parser.add_argument("--release", nargs="+", choices=catalog.RELEASES, default=catalog.RELEASES)
    parser.add_argument("--backend", nargs="+", choices=catalog.BACKENDS, default=catalog.BACKENDS)
    parser.add_argument("--nova", action="store_true", help="run the VM scenarios too")
    parser.add_argument("--profile", default=EVERYTHING, help="the tests (default: %(default)s)")
    parser.add_argument("--no-run", action="store_true", help="only read the existing streams")
    parser.add_argument("--page", type=Path, default=PAGE, help="the page to write")
    args = parser.parse_args()
    reports = []
    for release, backend in itertools.product(args.release, args.backend):
        path = args.folder / f"{release}-{backend}.subunit"
        if not path.exists() and not args.no_run:
            run_suite(release, backend, args.nova, path, args.profile)
        if path.exists():
            reports.append(read(path, release, backend))
    if not reports:
        raise InputError(f"{args.folder} has no stream named RELEASE-BACKEND.subunit")
    args.page.write_text("\n".join(page(reports)) + "\n", "utf-8")
    print(f"wrote {args.page}")
    sys.exit(any(report.having(Status.FAIL) for report in reports))


def run_suite(
    release: str, backend: str, nova: bool, path: Path, profile: str = EVERYTHING
) -> None:
    def lab(action: str, *arguments: str) -> list[str]:
        return [MAC_UPDATE, "lab", action, "--name", name, *arguments]

    name = f"matrix-{os.getpid()}"
    options = ["--release", release, "--backend", backend, *(["--nova"] if nova else [])]
    # What Ironic does with a boot file does not depend on the backend, so once is enough.
    options += ["--netboot"] if backend == catalog.BACKENDS[0] and profile == EVERYTHING else []
    tests = include_list(profile + ("+vm" if nova else ""))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        Path(folder, "tests").write_text("\n".join(tests))
        try:
            subprocess.run(lab("up", *options), check=True, timeout=TIMEOUT)
            with Path(folder, "results").open("wb") as results:
                tempest = lab("exec", "--", *TEMPEST_RUN, "--include-list", "tests")
                subprocess.run(tempest, cwd=folder, stdout=results, check=True, timeout=TIMEOUT)
            logs = path.with_suffix(".logs")
            shutil.copytree(Lab(name).directory / "log", logs, dirs_exist_ok=True)
        finally:
            subprocess.run(lab("down"), timeout=TIMEOUT)
        Path(folder, "results").rename(path)


def read(path: Path, release: str, backend: str) -> Report:
    """The tests that the stream has. Its name must agree with the cloud that it recorded."""
    cases, run = suite.installed(), stream.read([path])
    report = judge(run, profiles.load("api", cases), cases)
    if report.gaps:
        raise InputError(f"{path}: {report.gaps[0]}")
    recorded = report.cloud.get("release"), report.cloud.get("backend")
    if recorded != (release, backend):
        raise InputError(f"{path} was recorded on release {recorded[0]} with {recorded[1]}")
    return replace(report, results=[result for result in report.results if result.attempts])


def page(reports: list[Report]) -> Iterator[str]:
    def table(title: str) -> str:
        heads = (f"{report.cloud['release']} {report.cloud['backend']}" for report in reports)
        return f"| {title} | {' | '.join(heads)} |\n|---|" + "---|" * len(reports)

    def row(name: str, cell: Callable[[Report, str], str]) -> str:
        return f"| `{name}` | {' | '.join(cell(report, name) for report in reports)} |"

    yield f"{INTRODUCTION}\n\n## Requirements\n\n{table('Requirement')}"
    yield from (row(name, _requirement) for name in catalog.requirements())
    yield f"\n## Known deviations\n\n{DEVIATIONS}\n\n{table('Deviation')}"
    yield from (row(name, _deviation) for name in catalog.deviations())
    yield "\n## Runs\n\n| Release | Backend | Tests | Versions |\n|---|---|---|---|"
    for report in reports:
        cloud = report.cloud
        versions = ", ".join(f"{name} {version}" for name, version in cloud["versions"].items())
        yield f"| {cloud['release']} | {cloud['backend']} | {report.tally} | {versions} |"


def _requirement(report: Report, name: str) -> str:
    status = next(row.status for row in report.requirements if row.id == name)
    return {Status.NOT_SHOWN: NOT_TESTED, Status.FAIL: "**fail**"}.get(status, status.value)


def _deviation(report: Report, name: str) -> str:
    seen = next((one for one in report.deviations if one.id == name), None)
    return "" if not seen else "**seen, not tolerated**" if seen.objection else "seen"


if __name__ == "__main__":
    try:
        main()
    except (HilError, subprocess.SubprocessError) as error:
        sys.exit(f"release_matrix: {error}")
