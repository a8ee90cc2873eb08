"""Read every view that Neutron's API has of a twin: whatever was built is read."""

import urllib.parse
from collections.abc import Iterator, Mapping
from typing import Any

from mac_update_tempest.tests.api.twins.comparison import Harmless
from mac_update_tempest.tests.api.twins.topology import VM, Twin
from mac_update_tempest.tests.tempest_internals import Json

HARMLESS = (
    Harmless(
        r"^GET .* (created_at|updated_at|revision_number) = .*",
        "The twins were made at different times, and one has had more updates.",
    ),
    Harmless(
        r"^GET .* (status = |availability_zones ).*",
        "Agents and schedulers fill these in in their own time.",
    ),
)


def read(twin: Twin) -> Json:
    """The answer to each request, by the request. An error is an answer too."""
    site = twin.site
    ports = f"ports?network_id={site.id('network')}"
    addresses = [f"ip_address={address}" for address in site.addresses.values()]
    searches = (
        _query(mac_address=list(site.macs.values()), fields="id"),
        _query(mac_address=list(site.old_macs.values()), fields="id"),
        _query(fixed_ips=addresses, fields=["id", "mac_address"]),
    )
    paths = [*site.paths.values(), *twin.paths.values(), *twin.lists, *_lists(twin), ports]
    paths += [f"{ports}&{search}" for search in searches]
    answers = {f"GET {path}": twin.admin.ask("GET", path).body for path in paths}
    if site.service and site.has("binding-extended"):
        path = f"{twin.paths[VM]}/bindings"
        answers[f"GET {path}"] = site.service.ask("GET", path).body
    # Agents add and bind the network's own ports in their own time.
    answers[f"GET {ports}"] = [
        port for port in answers[f"GET {ports}"] if not port["device_owner"].startswith("network:")
    ]
    return answers


def _lists(twin: Twin) -> Iterator[str]:
    """The lists of what names a port, which Neutron builds by other code than a single read."""
    for path in (*twin.paths.values(), *filter(None, [twin.site.paths.get("floating-ip")])):
        collection, _, member = path.rpartition("/")
        if collection != "ports":
            yield f"{collection}?id={member}"


def _query(**parameters: object) -> str:
    return urllib.parse.urlencode(parameters, doseq=True, safe=":=")


def wrong_copies(view: object, macs: Mapping[Any, str], owner: object = None) -> Iterator[str]:
    """Where a view repeats a port's MAC and has it wrong, as it might for both twins alike.

    `macs` are by the ports' ids. An address pair may have any MAC.
    """
    if isinstance(view, list):
        for entry in view:
            yield from wrong_copies(entry, macs, owner)
    elif isinstance(view, dict):
        owner = view.get("port_id", view.get("id", owner))
        if owner in macs and view.get("mac_address", macs[owner]) != macs[owner]:
            yield f"port {owner} has {macs[owner]}, but a view says {view}"
        for key, inner in view.items():
            if key != "allowed_address_pairs":
                yield from wrong_copies(inner, macs, owner)
