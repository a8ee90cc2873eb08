#!/usr/bin/env python3
"""Write the pages of docs/ that derive from the tests and from scenarios/."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from hil import catalog
from mac_update_tempest.certify import suite

DOCS = Path(__file__).resolve().parent.parent / "docs"
NOTICE = "<!-- Written by tools/generate_docs.py. Edit the tests or scenarios/, then run it. -->"
NOT_TOLERATED = """
## Defects that no test tolerates

**The DHCP agent can lose a MAC**, from 2026.1 on, while it sets a network up again after a
resynchronisation or an update of the network. `configure_dhcp_for_network` starts dnsmasq, and then
caches a second reading of the network without reloading it. If the port has changed once more by
then, the MAC's notification is discarded as stale, and a test fails with "got no lease". To see it
on 2026.2, rename the network, update the MAC and rename the port without a pause, and look in
dnsmasq's `host` file. The workaround is to update the network again.

**An address pair with a MAC of its own carries no traffic** on 2026.1 with Debian's OVN 23.03 or
25.03, even before any update. Neutron 28 writes it only as a `VRRPv3` port security entry, which
OVN knows from 26.03 on. Neutron 29 adds a plain entry. The backend test
`test_pair_with_a_mac_of_its_own_stays` therefore fails there, and with it `tox -e releases`.

**With DVR, a changed port is not like its twin.** Both backend [twins](tests.md#twins) fail on
2026.2, and with them `tools/demo --backend ovs-dvr`. To see it, give that demo
`--regex scenario.backend.test_twins`. `tox -e dataplane` has these tests too.

- A distributed router keeps a permanent neighbour entry for the old SLAAC address, and can forward
  that address's traffic to the old MAC.
- Once a virtual IP's own port has a new MAC, the router sends the address's traffic to that MAC,
  and no longer to the VM whose address pair holds it.
- In some runs `br-int` lacks the flow of table 60 that delivers to the VM's new MAC, or the VM's
  floating IP is in the router's `snat` namespace. Their causes are not known."""


def requirements_page() -> Iterator[str]:
    yield f"""{NOTICE}
# Requirements

This page lists what a cloud must do when a port's MAC address changes. Each test names the
requirements that it proves, as `proves-ID` tags, so `tempest run --regex proves-dhcp` runs the
tests of one. A test with a feature in brackets is skipped on a cloud that lacks the feature, and
the [profile](certification.md#profiles) decides how that counts.

| Requirement | A cloud must | Tests | Known deviations |
|---|---|---|---|"""
    for name, text in catalog.requirements().items():
        deviations = [one for one in catalog.deviations().values() if one.requirement == name]
        links = ", ".join(_link(deviation) for deviation in deviations)
        yield _row(f"[`{name}`](#{name})", text, str(len(_proving(name))), links)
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

A known deviation is one precise wrong behaviour of unpatched OpenStack. Its test asserts the right
behaviour, and ends as a skip that names the deviation if the cloud is wrong in exactly that way.
On a release or backend that is not listed for it, and under the `strict` profile, the test fails.
The [release table](releases.md) shows where the tests saw each one.

| Severity | Meaning | Deviations |
|---|---|---|"""
    by_severity = {
        severity: [one for one in catalog.deviations().values() if one.severity == severity]
        for severity in catalog.SEVERITIES
    }
    for severity, deviations in by_severity.items():
        links = ", ".join(f"[`{one.id}`](#{one.id})" for one in deviations)
        yield _row(severity, catalog.SEVERITIES[severity], links)
    yield """
Each entry is written so that it can be filed as a bug. Its commands need an administrator and the
`openstack` client, and the last comment is what they print. `tox -e defects` runs them on a new
[lab](lab.md), except those with upper-case placeholders, which need a running server."""
    for deviation in itertools.chain(*by_severity.values()):
        expected = catalog.requirements()[deviation.requirement]
        yield f"""
## {deviation.id}

- **Expected** (`{deviation.requirement}`): {expected}
- **Actual:** {deviation.effect.strip()}
- **Severity:** {deviation.severity}
- **Affects:** {deviation.affects.strip()}
- **Known on:** {_range(deviation)}
- **Workaround:** {deviation.workaround.strip()}
- **Fix:** {deviation.fix.strip()}"""
        if deviation.reproduce:
            yield f"\n```sh\n{deviation.reproduce.strip()}\n```"
    yield NOT_TOLERATED


def pages() -> dict[Path, str]:
    lines = {"requirements.md": requirements_page(), "upstream-defects.md": defects_page()}
    return {DOCS / name: "\n".join(page) + "\n" for name, page in lines.items()}


def _proving(requirement: str) -> list[suite.Case]:
    return [case for case in suite.installed() if requirement in case.proves]


def _link(deviation: catalog.Deviation) -> str:
    return f"[`{deviation.id}`](upstream-defects.md#{deviation.id})"


def _range(deviation: catalog.Deviation) -> str:
    backends = f", with {', '.join(deviation.backends)}" if deviation.backends else ""
    fixed = ", ".join(deviation.fixed_in)
    untolerated = (
        f". It is not tolerated on {fixed}, where a point release fixes it" if fixed else ""
    )
    return ", ".join(deviation.releases) + backends + untolerated


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    for path, content in pages().items():
        path.write_text(content, "utf-8")
        print(f"wrote {path}")
