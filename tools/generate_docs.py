#!/usr/bin/env python3
"""Write the pages of docs/ that derive from the tests and from scenarios/."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from hil import catalog
from mac_update_tempest.certify import suite

DOCS = Path(__file__).resolve().parent.parent / "docs"
NOTICE = "<!-- Written by tools/generate_docs.py. Edit the tests or scenarios/, then run it. -->"


def requirements_page() -> Iterator[str]:
    yield f"""{NOTICE}
# Requirements

What a cloud must do when a port's MAC address changes. Each test names the requirements that it
proves, as `proves-ID` tags, so `tempest run --regex proves-dhcp` runs the tests of one. A test
with a feature in brackets is skipped on a cloud that lacks it; see
[certification](certification.md) for how that counts.

| Requirement | A cloud must | Tests | Known deviations |
|---|---|---|---|"""
    for name, text in catalog.requirements().items():
        deviations = [one for one in catalog.deviations().values() if one.requirement == name]
        links = ", ".join(_link(deviation) for deviation in deviations)
        yield _row(f"[`{name}`](#{name})", text, str(len(_proving(name))), links)
    yield """
## Known deviations

A known deviation is one precise wrong behaviour of stock OpenStack. Its test asserts the right
behaviour, and ends as a skip that names the deviation if the cloud is wrong in exactly that way.
On any other release or backend, and under the `strict` profile, it fails.

| Deviation | Effect | Way round | Tolerated on |
|---|---|---|---|"""
    for deviation in catalog.deviations().values():
        yield _row(_link(deviation), deviation.effect, deviation.way_round, _range(deviation))
    yield f"\n## Tests\n\nClass names start at `{suite.PACKAGE.rstrip('.')}`."
    for name in catalog.requirements():
        yield f"\n### {name}\n\n| Class | Tests |\n|---|---|"
        classes = defaultdict(list)
        for case in _proving(name):
            owner, _, method = case.name.rpartition(".")
            needs = f" ({', '.join(case.needs)})" if case.needs else ""
            classes[owner].append(f"`{method}`{needs}")
        for owner, methods in classes.items():
            yield _row(f"`{owner}`", "<br>".join(methods))


def defects_page() -> Iterator[str]:
    yield f"""{NOTICE}
# Upstream defects

The known deviations of unpatched OpenStack, each written so that it can be filed as a bug. The
[release table](releases.md) shows on which releases and backends the tests saw each.

The commands need an administrator and the `openstack` client, and the last comment is what they
print. `tox -e defects` runs each on a new [lab](lab.md), except those with upper-case placeholders,
which need a running server."""
    for deviation in catalog.deviations().values():
        expected = catalog.requirements()[deviation.requirement]
        yield f"""
## {deviation.id}

- **Expected** (`{deviation.requirement}`): {expected}
- **Actual:** {deviation.effect.strip()}
- **Known on:** {_range(deviation)}
- **Way round:** {deviation.way_round.strip()}"""
        if deviation.reproduce:
            yield f"\n```sh\n{deviation.reproduce.strip()}\n```"


def pages() -> dict[Path, str]:
    lines = {"requirements.md": requirements_page(), "upstream-defects.md": defects_page()}
    return {DOCS / name: "\n".join(page) + "\n" for name, page in lines.items()}


def _proving(requirement: str) -> list[suite.Case]:
    return [case for case in suite.installed() if requirement in case.proves]


def _link(deviation: catalog.Deviation) -> str:
    return f"[`{deviation.id}`](upstream-defects.md#{deviation.id})"


def _range(deviation: catalog.Deviation) -> str:
    backends = f", with {', '.join(deviation.backends)}" if deviation.backends else ""
    return ", ".join(deviation.releases) + backends


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    for path, content in pages().items():
        path.write_text(content, "utf-8")
        print(f"wrote {path}")
