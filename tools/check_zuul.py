#!/usr/bin/env python3
"""Check zuul.d with Zuul's own schemas, and against the repositories that its jobs build on.

Needs the zuul package. Give it git clones of tempest, devstack, neutron, ironic and
networking-generic-switch.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import voluptuous
import yaml
from zuul import configloader

ZUUL_D = Path(__file__).resolve().parent.parent / "zuul.d"
ROLE_DEFAULTS = ZUUL_D.parent / "roles/mac-update-certify/defaults/main.yaml"
ROLE_VARIABLES = set(yaml.safe_load(ROLE_DEFAULTS.read_text()))
SCHEMAS = {
    "job": configloader.JobParser.schema,
    "project": configloader.ProjectParser(None).schema,
}


class Loader(yaml.SafeLoader):
    """Zuul's own tags, such as !encrypted, hold nothing that is checked here."""


Loader.add_multi_constructor("!", lambda loader, suffix, node: None)


def git(clone: Path, *arguments: str) -> str:
    return subprocess.run(["git", "-C", clone, *arguments], capture_output=True, text=True).stdout


def upstream_items(clone: Path) -> Iterator[dict[str, Any]]:
    paths = git(clone, "ls-tree", "-r", "--name-only", "HEAD", "zuul.d", ".zuul.yaml").split()
    if not paths:
        sys.exit(f"{clone} is not a git clone with Zuul jobs")
    for path in paths:
        if path.endswith(".yaml"):
            yield from yaml.load(git(clone, "show", f"HEAD:{path}"), Loader)


def schema_problems(items: list[dict[str, Any]]) -> Iterator[str]:
    for item in items:
        [(kind, body)] = item.items()
        try:
            SCHEMAS[kind](body)
        except voluptuous.Invalid as error:
            yield f"{kind} {body.get('name', '')}: {error}"


def reference_problems(ours: list[dict[str, Any]], clones: list[Path]) -> Iterator[str]:
    everything = ours + [item for clone in clones for item in upstream_items(clone)]
    jobs = {item["job"]["name"]: item["job"] for item in everything if "job" in item}
    nodesets = {item["nodeset"]["name"] for item in everything if "nodeset" in item}
    for item in ours:
        for pipeline, contents in item.get("project", {}).items():
            yield from (f"{pipeline}: no job {name}" for name in set(contents["jobs"]) - set(jobs))
    for job in (item["job"] for item in ours if "job" in item):
        ancestor = job
        while ancestor and ancestor["name"] != "devstack-tempest":
            ancestor = jobs.get(ancestor.get("parent"))
        if not ancestor:
            yield f"{job['name']}: its parents do not lead to devstack-tempest"
        if "nodeset" in job and job["nodeset"] not in nodesets:
            yield f"{job['name']}: no nodeset {job['nodeset']}"
        variables = job.get("vars", {})
        names = [*variables.keys() - ROLE_VARIABLES, *variables.get("devstack_localrc", ())]
        for name in names + list(variables.get("devstack_services", ())):
            if not any(is_read(name, clone) for clone in clones):
                yield f"{job['name']}: no role or devstack script reads {name}"


def branch_problems(ours: list[dict[str, Any]], clones: list[Path]) -> Iterator[str]:
    """Zuul takes master in place of a branch that does not exist. Tempest has no other."""
    listed = [git(clone, "branch", "--all", "--format=%(refname)").split() for clone in clones]
    refs = [ref for refs in listed for ref in refs]
    for job in (item["job"] for item in ours if "job" in item):
        branch = job.get("override-checkout")
        if branch and not any(ref.endswith(f"/{branch}") for ref in refs):
            yield f"{job['name']}: no clone has the branch {branch}"


def is_read(name: str, clone: Path) -> bool:
    places = "roles", "playbooks", "lib", "devstack", "stackrc", "stack.sh"
    return bool(git(clone, "grep", "-lwF", "-e", name, "HEAD", "--", *places))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", metavar="CLONE", nargs="+", type=Path)
    clones = parser.parse_args().clones
    ours = [item for path in ZUUL_D.glob("*.yaml") for item in yaml.safe_load(path.read_text())]
    problems = [
        *schema_problems(ours),
        *reference_problems(ours, clones),
        *branch_problems(ours, clones),
    ]
    print("\n".join(problems) or f"{len(ours)} items of zuul.d are valid")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
