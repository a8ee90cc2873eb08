"""Learn a cloud's OpenStack release from its APIs.

Ironic and Nova give their highest microversion, which names a release or a few. Neutron has no
microversions, and its drivers filter its extensions, so an extension gives only a lower limit.
"""

import http.client
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import urllib3
from tempest.lib import exceptions
from tempest.lib.common import rest_client

from hil import catalog
from hil.errors import HilError

_Microversion = tuple[int, int]

# The highest microversion of each release, oldest first.
_IRONIC = {
    "2024.1": (1, 90),
    "2024.2": (1, 93),
    "2025.1": (1, 96),
    "2025.2": (1, 101),
    "2026.1": (1, 111),
    "2026.2": (1, 115),
}
_NOVA = {
    "2024.1": (2, 96),
    "2024.2": (2, 96),
    "2025.1": (2, 100),
    "2025.2": (2, 100),
    "2026.1": (2, 103),
    "2026.2": (2, 104),
}
# An extension of Neutron that came with each release, newest first.
_NEUTRON = {
    "2026.2": "security-groups-default-statefulness",
    "2026.1": "network-ip-availability-details",
    "2025.1": "tag-creation",
}
# Places on the line of releases, before and after all that the tables have.
_OLDER, _NEWER = f"older than {min(_IRONIC)}", f"newer than {max(_IRONIC)}"
_LINE = [_OLDER, *_IRONIC, _NEWER]


@dataclass(frozen=True)
class Release:
    name: str  # for `catalog.Tolerance`: "2026.1", "2025.1 or 2025.2", "newer than 2026.2"
    source: str  # how it was learnt, for reports


def learn(
    configured: str | None = None,
    *,
    ironic: object = None,
    nova: object = None,
    extensions: Iterable[str] = (),
    option: str = "[mac_update] release",
) -> Release:
    """Work out the release.

    `ironic` and `nova` are version documents, and `extensions` are Neutron's aliases.

    A release that the user `configured`, with `option`, is taken at their word.
    """
    if configured:
        return Release(configured, f"set by {option}")
    clues = dict(_clues(ironic, nova, set(extensions)))
    if not clues:
        return Release(_name(catalog.RELEASES), "unknown, because no API gave a sign of it")
    source = f"learnt from {', '.join(clues)}"
    if agreed := [name for name in _LINE if all(name in fits for fits in clues.values())]:
        return Release(_name(agreed), source)
    # Part way through an upgrade, each service may show the deviations of its own release.
    earliest = [_LINE.index(fits[0]) for fits in clues.values()]
    return Release(_name(_LINE[min(earliest) : max(earliest) + 1]), f"{source}, which disagree")


def version_document(client: rest_client.RestClient) -> object:
    """What the client's service serves at its root. None if it is absent or does not answer."""
    try:
        root = re.sub(r"/v\d+(\.\d+)?(/[^/]*)?/?$", "", client.base_url).rstrip("/")
        response, body = client.raw_request(f"{root}/", "GET", {"Accept": "application/json"})
        return json.loads(body) if response.status in (200, 300) else None
    except (
        exceptions.TempestException,
        HilError,
        http.client.HTTPException,
        urllib3.exceptions.HTTPError,
        OSError,
        ValueError,
    ):
        return None


def _clues(ironic: object, nova: object, extensions: set[str]) -> Iterator[tuple[str, list[str]]]:
    """What was seen, with the releases that fit it."""
    for service, document, table in (("Ironic", ironic, _IRONIC), ("Nova", nova, _NOVA)):
        if highest := max(_microversions(document), default=None):
            yield f"{service}'s microversion {highest[0]}.{highest[1]}", _fitting(highest, table)
    for release, alias in _NEUTRON.items():
        if alias in extensions:
            yield f"Neutron's extension {alias}", _LINE[_LINE.index(release) :]
            return


def _microversions(document: Any) -> Iterator[_Microversion]:
    """The highest microversions in a service's root document, or in that of one version."""
    if not isinstance(document, Mapping):
        return
    listed = document.get("versions")
    for entry in listed if isinstance(listed, list) else [document.get("version")]:
        text = str(entry.get("version")) if isinstance(entry, Mapping) else ""
        if match := re.fullmatch(r"(\d{1,4})\.(\d{1,4})", text):
            yield int(match[1]), int(match[2])


def _fitting(highest: _Microversion, table: Mapping[str, _Microversion]) -> list[str]:
    """The releases that a highest microversion fits.

    Master, and Ironic's bugfix branches, lie between two releases and may act like either.
    """
    if exact := [release for release, version in table.items() if version == highest]:
        return exact
    below = [release for release, version in table.items() if version < highest]
    above = [release for release, version in table.items() if version > highest]
    if not below:
        return [_OLDER]
    return [below[-1], above[0]] if above else [_NEWER]


def _name(releases: Iterable[str]) -> str:
    possible = list(releases)
    known = [name for name in possible if name not in (_OLDER, _NEWER)]
    if len(known) < 2:
        return (known or possible)[0]
    return f"{known[0]} {'or' if len(known) == 2 else 'to'} {known[-1]}"
