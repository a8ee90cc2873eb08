"""What changed between the records of two bundles."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mac_update_tempest.report import bundle, model, scrub, stored

ABSENT = "absent"
BEST_FIRST = (
    "pass",
    "pass on a rerun",
    "deviation",
    "deviation on a rerun",
    "not shown",
    ABSENT,
    "waived",
    "incomplete",
    "fail",
)
GRADED = ("verdict", "requirement", "test")

# (kind, a key that survives renames) -> (the name to show, the value)
Facts = dict[tuple[str, str], tuple[str, str]]


@dataclass(frozen=True)
class Change:
    kind: str
    name: str
    old: str
    new: str
    worse: bool


def between(
    old_folder: Path, new_folder: Path, allowed_signers: Path | None = None
) -> list[Change]:
    """Verify both bundles, and list what differs between them."""
    old, new = (_read(folder, allowed_signers) for folder in (old_folder, new_folder))
    kinds = list(dict.fromkeys(kind for kind, _ in (*old, *new)))
    changes = []
    for key, (name, _) in sorted({**old, **new}.items(), key=lambda item: kinds.index(item[0][0])):
        before, after = (facts.get(key, (name, ABSENT))[1] for facts in (old, new))
        if before != after:
            changes.append(Change(key[0], name, before, after, _worse(key[0], before, after)))
    return changes


def _worse(kind: str, before: str, after: str) -> bool:
    if kind not in GRADED or (before, after) == ("not shown", ABSENT):
        return False
    return BEST_FIRST.index(after) > BEST_FIRST.index(before)


def _read(folder: Path, allowed_signers: Path | None) -> Facts:
    with stored.record_of(folder, "compared", allowed_signers) as record:
        facts = _facts(record)
    if (found := bundle.verify(folder, allowed_signers)).signed:
        signer = f"by {scrub.text(found.signer)}" if found.signer else "present"
        facts["signature", ""] = "", signer
    return facts


def _facts(record: dict[str, Any]) -> Facts:
    facts: Facts = {}

    def add(kind: str, name: str, value: object, key: str | None = None) -> None:
        if kind in GRADED and value not in BEST_FIRST:
            raise ValueError(value)
        if value is not None:
            facts[kind, key or name] = scrub.text(name), scrub.text(str(value))

    add("verdict", "", record["verdict"])
    add("profile", "", record["profile"])
    add("version", "mac-update-tempest", record["tool"])
    for name, version in record["cloud"].get("versions", {}).items():
        add("version", name, version)
    for name in ("endpoint", "region", "release", "backend"):
        add("cloud", name, record["cloud"].get(name))
    add("cloud", "network interfaces", model.network_interfaces(record["cloud"]))
    add("cloud", "not stock", ", ".join(model.modifications(record["cloud"])) or None)
    for swap in record["swaps"]:
        add("fidelity", swap["node"], swap["fidelity"])
        for name, version in swap["firmware"].items():
            add("firmware", f"{swap['node']} {name}", version)
    for row in record["requirements"]:
        add("requirement", row["id"], row["status"] if row["tests"] else ABSENT)
    for deviation in record["deviations"]:
        add("deviation", deviation["id"], "refused" if deviation["objection"] else "tolerated")
    for result in record["results"]:
        status = result["status"] + (" on a rerun" if result["rerun"] else "")
        add("test", result["name"], status, result["id"])
    return facts
