"""Read an inventory file into the model, with `common` handed down to its nodes."""

import functools
import json
import os
from collections.abc import Mapping
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

from hil import userfile
from hil.inventory import rules
from hil.model import (
    BmcAccess,
    Doubt,
    Inventory,
    Mac,
    Nic,
    Node,
    SshAccess,
    SwapperChoice,
    WireAccess,
)
from hil.secret import Secret
from hil.userfile import tree
from hil.userfile.text import decode

_KEY_BY_KEY = ("bmc", "ssh", "wire")


@functools.cache
def schema() -> dict[str, Any]:
    return json.loads(resources.files(__package__).joinpath("schema.json").read_text())


def load(path: Path | str) -> Inventory:
    """Read and check an inventory. No secret is fetched and no host is contacted."""
    return build(userfile.load_yaml(path), Path(path).absolute().parent)


def read(raw: bytes, path: Path) -> tuple[userfile.Document, Inventory]:
    """Read an inventory that is about to be edited, or has just been."""
    document = userfile.parse_yaml(decode(raw, str(path)), str(path))
    return document, build(document, Path())


def build(document: userfile.Document, folder: Path) -> Inventory:
    """Check a parsed inventory and convert it. Relative paths start at `folder`."""
    if not isinstance(document.data, dict) or "version" not in document.data:
        raise document.error(
            [],
            "an inventory starts with `version: 2`; "
            "convert other formats with `mac-update inventory import`",
        )
    _hand_down(document, schema())
    document.validate(schema())
    userfile.refuse(
        str(document.error(keys, cause))
        for keys, cause in rules.problems(document.data, document.line)
    )
    convert = _Converter(folder)
    return Inventory(
        nodes=tuple(convert.node(node) for node in document.data["nodes"]),
        lock_url=document.data.get("lock_url"),
        lock_password=convert.secret(document.data.get("lock_password")),
    )


def ssh_access(data: dict[str, Any], folder: Path) -> SshAccess:
    """Convert an `ssh` of another file that reuses the schema. Paths start at `folder`."""
    return _Converter(folder).ssh(data)


class _Converter:
    """Makes the model of checked data. Keys are field names, so only richer types are listed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def node(self, data: dict[str, Any]) -> Node:
        return Node(
            **_with(
                data,
                nics=lambda nics: tuple(Nic(**_with(nic, mac=Mac, spare_mac=Mac)) for nic in nics),
                bmc=lambda bmc: BmcAccess(**_with(bmc, password=self.secret, ca_file=self.path)),
                ssh=self.ssh,
                wire=lambda wire: WireAccess(**_with(wire, ssh=self.ssh, python=tuple)),
                swapper=lambda swapper: SwapperChoice(**swapper),
                hook=self.argv,
                accept=lambda doubts: tuple(map(Doubt, doubts)),
            )
        )

    def ssh(self, data: dict[str, Any]) -> SshAccess:
        return SshAccess(
            **_with(
                data,
                key_file=self.path,
                passphrase=self.secret,
                password=self.secret,
                host_key=lambda key: " ".join(key.split()[:2]),
                jump=self.ssh,
            )
        )

    def secret(self, data: dict[str, Any] | None) -> Secret | None:
        return Secret(**_with(data, file=self.path, command=self.argv)) if data else None

    def argv(self, argv: list[str]) -> tuple[str, ...]:
        program, *arguments = argv
        return (str(self.path(program)) if "/" in program else program, *arguments)

    def path(self, text: str) -> Path:
        # Path.expanduser raises for an unknown user; this leaves the text to fail as a file name.
        return self.folder / os.path.expanduser(text)  # noqa: PTH111


def _with(data: dict[str, Any], **converters: Any) -> dict[str, Any]:
    given = {key: value for key, value in data.items() if value is not None}
    return {key: converters[key](v) if key in converters else v for key, v in given.items()}


def _hand_down(document: userfile.Document, schema: Mapping[str, Any]) -> None:
    """Make the document what it would be with `common` written out in each node.

    The values keep their lines, so an error points at the place to correct.
    """
    root = document.root.content
    if not isinstance(root, dict) or "common" not in root:
        return
    if str(document.data["version"]) == "1":
        raise document.error(["common"], "needs `version: 2`, which changes nothing else")
    alone = userfile.Document(document.source, tree.Value(0, {"common": root["common"]}))
    alone.validate({"properties": {"common": {"$ref": "#/$defs/common"}}, "$defs": schema["$defs"]})
    rest = dict(root)
    common = rest.pop("common")
    if "nodes" in rest and isinstance(nodes := rest["nodes"].content, list):
        if (
            common.size * len(nodes) > tree.MOST_VALUES
            or common.characters * len(nodes) > tree.MOST_CHARACTERS
        ):
            raise document.error(["common"], "too large, when it is repeated for every node")
        rest["nodes"] = replace(
            rest["nodes"], content=[_with_common(node, common) for node in nodes]
        )
    document.reset(replace(document.root, content=rest))


def _with_common(node: tree.Value, common: tree.Value) -> tree.Value:
    if not isinstance(node.content, dict) or not isinstance(common.content, dict):
        return node
    merged = dict(node.content)
    for key, shared in common.content.items():
        own = merged.get(key)
        if own is None:
            # A node that names no BMC has none, and one that does needs no other power.
            if key != "bmc" and not (key == "power" and "bmc" in merged):
                merged[key] = shared
        elif own.plain and own.data() is None:
            del merged[key]
        elif key in _KEY_BY_KEY and isinstance(own.content, dict):
            assert isinstance(shared.content, dict)
            given = _for_bmc(shared.content, own.content) if key == "bmc" else shared.content
            merged[key] = replace(own, content=given | own.content)
    return replace(node, content=merged)


def _for_bmc(shared: dict[str, tree.Value], own: dict[str, tree.Value]) -> dict[str, tree.Value]:
    """Keep the common keys that fit this BMC's protocol, and no CA beside its fingerprint."""
    stated = (shared | own).get("protocol")
    protocol = str(stated and stated.content).lower()
    return {
        key: value
        for key, value in shared.items()
        if rules.ONLY_FOR.get(key, protocol) == protocol
        and not (key == "ca_file" and "fingerprint" in own)
    }
