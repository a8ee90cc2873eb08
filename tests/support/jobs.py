"""The jobs of zuul.d, each with what it inherits from its parents in this repository."""

from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
_DECLARED = {
    item["job"]["name"]: item["job"]
    for path in sorted(ROOT.glob("zuul.d/*.yaml"))
    for item in yaml.safe_load(path.read_text())
    if "job" in item
}


def _merged(parent, child):
    if not (isinstance(parent, dict) and isinstance(child, dict)):
        return child
    return parent | {key: _merged(parent.get(key), value) for key, value in child.items()}


def _with_ancestors(job):
    """Its `parent` is then the first one that another repository defines."""
    if job["parent"] not in _DECLARED:
        return job
    parent = _with_ancestors(_DECLARED[job["parent"]])
    return _merged(parent, job) | {"parent": parent["parent"]}


JOBS = {name: _with_ancestors(job) for name, job in _DECLARED.items() if not job.get("abstract")}
TEMPEST_JOBS = {name: job for name, job in JOBS.items() if "tempest_plugins" in job["vars"]}


def series(job):
    """The release whose branch the job names, or master."""
    return job.get("override-checkout", "master").rpartition("/")[2]


def tempest_settings(job):
    return job["vars"]["devstack_local_conf"]["test-config"]["$TEMPEST_CONFIG"]
