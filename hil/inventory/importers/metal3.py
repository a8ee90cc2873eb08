"""Metal3's BareMetalHost, with its Secret and HardwareData, and OpenShift's install-config.yaml."""

import base64
import re
from collections.abc import Iterator, Mapping
from typing import Any

from hil import userfile
from hil.inventory.importers import ironic, structured
from hil.inventory.importers.draft import Draft, Entry, canonical, filled, pci_slot
from hil.inventory.importers.structured import listing, mapping

_SWITCH_PORT = mapping("switchID", "portID", "switchSystemName")
_HARDWARE = mapping(
    systemVendor=mapping("serialNumber"),
    nics=listing(mapping("name", "mac", "pciAddress", lldp=_SWITCH_PORT)),
)
_SHAPES = {
    "BareMetalHost": {
        "spec": mapping(
            "bootMACAddress",
            bmc=mapping(
                "address", "credentialsName", disableCertificateVerification={"type": "boolean"}
            ),
            networkInterfaces=listing(mapping("name", "macAddress", switchPort=_SWITCH_PORT)),
        ),
        "status": mapping(hardware=_HARDWARE),
    },
    "HardwareData": {"spec": mapping(hardware=_HARDWARE)},
    "Secret": {"data": mapping("username"), "stringData": mapping("username")},
}
# driver[+transport]://host[:port][/system][?options]. Without a driver, it is IPMI.
_ADDRESS = re.compile(
    r"(?:(?P<driver>[a-z][\w-]*)(?:\+(?P<transport>https?))?://)?"
    r"(?P<host>[^/?]*)(?P<path>[^?]*)(?:\?(?P<options>.*))?",
    re.DOTALL | re.IGNORECASE,
)

_INSTALL_HOST = mapping(
    "name",
    "bootMACAddress",
    bmc=mapping("address", "username", disableCertificateVerification={"type": "boolean"}),
)
# OpenShift's installer makes a BareMetalHost of each host, in this namespace.
_INSTALL_NAMESPACE = "openshift-machine-api"

Key = tuple[str, str | None, str | None]  # kind, namespace and name


def recognises(document: userfile.Document) -> bool:
    data = document.data
    first = data[0] if isinstance(data, list) and data else data
    return (
        isinstance(first, dict)
        and "apiVersion" in first
        and bool({"kind", "baseDomain"} & set(first))
    )


def read(documents: list[userfile.Document], draft: Draft) -> None:
    """Add a node to the draft for each host in the documents."""
    manifests = []
    for document in documents:
        if isinstance(document.data, dict) and "baseDomain" in document.data:
            _read_install_config(document, draft)
        else:
            manifests.append(document)
    found = [one for document in manifests for one in _objects(document)]
    known = {_key(one.data): one.data for one in found}
    for one in found:
        kind, namespace, name = _key(one.data)
        if kind == "BareMetalHost":
            _add_host(draft, one.line([]), one.data, known)
        elif kind != "HardwareData" or ("BareMetalHost", namespace, name) not in known:
            notes = structured.unread_notes(one.data, {})
            draft.notes += [f"the object on line {one.line([])}: {note}" for note in notes]


def _read_install_config(document: userfile.Document, draft: Draft) -> None:
    document.validate(mapping(platform=mapping(baremetal=mapping(hosts=listing(_INSTALL_HOST)))))
    keys = ("platform", "baremetal", "hosts")
    if not (hosts := _at(document.data, *keys)):
        raise document.error(keys, "this install-config.yaml lists no bare-metal hosts")
    for index, host in enumerate(hosts):
        name, mac, bmc = host.get("name"), host.get("bootMACAddress"), dict(host.get("bmc") or {})
        entry = draft.add(
            document.line([*keys, index]),
            name,
            [{"mac": mac}] if mac else [],
            ironic_node=name and f"{_INSTALL_NAMESPACE}~{name}",
        )
        _add_bmc(draft, entry, bmc, bmc.pop("username", None))
        entry.notes += structured.unread_notes(host | {"bmc": bmc}, entry.data)


def _objects(document: userfile.Document, kind: str = "") -> Iterator[userfile.Document]:
    """Yield each object, also from the lists of `kubectl get`, whose items may have no kind."""
    if isinstance(document.data, list):
        for index in range(len(document.data)):
            yield from _objects(document.part([index]), kind)
        return
    head = mapping("kind", metadata=mapping("name", "namespace")) | {"type": "object"}
    document.validate(head)
    kind = document.data["kind"] = document.data.get("kind") or kind
    if kind.endswith("List") and isinstance(document.data.get("items"), list):
        yield from _objects(document.part(["items"]), kind.removesuffix("List"))
    else:
        document.validate(mapping(**_SHAPES.get(kind, {})))
        yield document


def _at(data: Any, *keys: str) -> Any:
    for key in keys:
        data = (data or {}).get(key)
    return data


def _key(data: Mapping[str, Any]) -> Key:
    return data["kind"], _at(data, "metadata", "namespace"), _at(data, "metadata", "name")


def _add_host(draft: Draft, line: int, host: dict[str, Any], known: Mapping[Key, Any]) -> None:
    _, namespace, name = _key(host)
    inspected = _at(known.get(("HardwareData", namespace, name)), "spec", "hardware")
    hardware = inspected or _at(host, "status", "hardware")
    # Metal3 enrols a host anew whenever Ironic loses its database, so only the name lasts.
    ironic_node = f"{namespace}~{name}" if namespace and name else None
    entry = draft.add(line, name, _nics(host, hardware), ironic_node=ironic_node)
    if not namespace:
        entry.notes.append("has no namespace: set ironic_node to NAMESPACE~NAME")
    bmc = dict(_at(host, "spec", "bmc") or {})
    credentials = bmc.pop("credentialsName", None)
    secret = known.get(("Secret", namespace, credentials))
    if credentials and not secret:
        entry.notes.append("its BMC's user is in a Secret, and the file has none of that name")
    _add_bmc(draft, entry, bmc, _username(secret, entry))
    if "bmc" in entry.data:
        entry.data["bmc"] |= filled(serial=_at(hardware, "systemVendor", "serialNumber"))
    rest = host | {"spec": (host.get("spec") or {}) | {"bmc": bmc}}
    entry.notes += structured.unread_notes(rest, entry.data)


def _nics(host: Mapping[str, Any], hardware: Any) -> list[dict[str, Any]]:
    """List each NIC once, the boot NIC first. Inspection repeats one for each of its VLANs."""
    nics: dict[str, dict[str, Any]] = {}

    def add(mac: str | None, switch_port: Any = None, **rest: Any) -> None:
        if mac:
            link = filled(
                switch_id=_at(switch_port, "switchID"),
                port_id=_at(switch_port, "portID"),
                switch_info=_at(switch_port, "switchSystemName"),
            )
            nics.setdefault(canonical(mac) or mac, {"mac": mac}).update(filled(link=link, **rest))

    add(_at(host, "spec", "bootMACAddress"))
    # An InfiniBand port's longer address is no MAC. It is noted, as what else is left.
    inspected = [nic for nic in _at(hardware, "nics") or [] if canonical(nic.get("mac"))]
    for nic in inspected:
        add(nic["mac"], nic.get("lldp"), slot=pci_slot(nic.get("pciAddress")))
    named = {nic.get("name"): nic["mac"] for nic in inspected}
    for nic in _at(host, "spec", "networkInterfaces") or []:
        add(nic.get("macAddress") or named.get(nic.get("name")), nic.get("switchPort"))
    return list(nics.values())


def _username(secret: Any, entry: Entry) -> str | None:
    if plain := _at(secret, "stringData", "username"):
        return str(plain).strip()
    encoded = "".join((_at(secret, "data", "username") or "").split())
    try:
        return base64.b64decode(encoded, validate=True).decode().strip()
    except ValueError:
        entry.notes.append("not read: its Secret's data.username, which is not text in base64")
        return None


def _add_bmc(draft: Draft, entry: Entry, bmc: dict[str, Any], username: str | None) -> None:
    """Give the entry its BMC, and remove the keys that were read from `bmc`."""
    parts = _ADDRESS.fullmatch((bmc.pop("address", None) or "").strip())
    assert parts, "every part of the pattern may be empty"
    unverified = bmc.pop("disableCertificateVerification", False)
    driver, host = (parts["driver"] or "ipmi").lower(), parts["host"]
    if parts["options"]:
        entry.notes.append("not read: the options after the ? in spec.bmc.address")
    if driver in ("ipmi", "libvirt") or not host:
        draft.add_bmc(entry, "ipmi", host, username=username)
    elif "redfish" in driver or "virtualmedia" in driver:
        is_root = parts["path"].strip("/") in ("", "redfish/v1")
        info = {
            "redfish_address": f"{(parts['transport'] or 'https').lower()}://{host}",
            "redfish_system_id": None if is_root else parts["path"],
            "redfish_username": username,
            "redfish_verify_ca": not unverified,
        }
        ironic.add_driver_info(draft, entry, "redfish", info)
    else:
        draft.add_bmc(entry, driver, host, username=username)
