"""`mac-update inventory import|check`."""

import argparse
import json
import re
import sys
from typing import Any

from hil import inventory
from hil.errors import InputError, import_extra
from hil.inventory import importers, readiness
from hil.model import Node


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    summary = "check an inventory, without reading a secret or contacting a host"
    check = actions.add_parser("check", help=summary, description=summary)
    check.add_argument("file", metavar="FILE")
    check.add_argument("--json", action="store_true", help="print the result as JSON")
    check.set_defaults(action=_check)

    summary = "print an inventory made from another tool's file, or from a cloud"
    convert = actions.add_parser("import", help=summary, description=summary)
    source = convert.add_mutually_exclusive_group(required=True)
    source.add_argument("file", metavar="FILE", nargs="?")
    source.add_argument("--from-ironic", action="store_true", help="read Ironic's nodes and ports")
    convert.add_argument("--format", choices=importers.FORMATS, help="default: told from the text")
    convert.add_argument(
        "--column",
        metavar="HEADING=FIELD",
        action="append",
        type=_column,
        default=[],
        help="what a spreadsheet's column holds, or `ignore`; may be repeated",
    )
    convert.add_argument(
        "--protocol", choices=("ipmi", "redfish"), help="for BMCs whose entry names neither"
    )
    convert.add_argument(
        "--password-env",
        metavar="NAME",
        type=_variable,
        help="one variable for every BMC's password (default: one for each node)",
    )
    convert.add_argument("--os-cloud", metavar="NAME", help="the entry of clouds.yaml to use")
    convert.add_argument(
        "--node", action="append", default=[], help="take only this Ironic node; may be repeated"
    )
    convert.set_defaults(action=_import)


def run(args: argparse.Namespace) -> int:
    args.action(args)
    return 0


def _column(text: str) -> tuple[str, str]:
    heading, _, field = text.rpartition("=")
    if not heading:
        raise argparse.ArgumentTypeError("expected HEADING=FIELD, as in 'Mgmt IP=bmc_address'")
    return heading, field.strip()


def _variable(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise argparse.ArgumentTypeError("expected a variable's name, without $")
    return text


def _import(args: argparse.Namespace) -> None:
    if args.from_ironic and (args.format or args.column):
        raise InputError("--format and --column apply to a file, not to --from-ironic")
    if args.file is not None and (args.node or args.os_cloud):
        raise InputError("--node and --os-cloud apply only to --from-ironic")
    if args.from_ironic:
        draft = _read_ironic(args)
    else:
        draft = importers.from_file(args.file, args.format, dict(args.column), args.protocol)
    # An inventory is UTF-8, whatever the terminal is.
    sys.stdout.buffer.write(draft.render(args.password_env).encode())
    sys.stdout.flush()
    for remark in draft.remarks():
        print(f"note: {remark}", file=sys.stderr)
    print(f"imported {len(draft.entries)} node(s), none opted in", file=sys.stderr)


def _read_ironic(args: argparse.Namespace) -> importers.Draft:
    # The clients take a second to import, which reading a file need not pay.
    clouds_yaml = import_extra("mac_update_tempest.clouds_yaml", "hil")
    from mac_update_tempest.cloud import asking

    ironic = clouds_yaml.connect(args.os_cloud).ironic
    with asking("Ironic", "list its nodes and ports"):
        nodes, ports = ironic.list_resources("nodes"), ironic.list_resources("ports")
    if not nodes:
        raise InputError(
            "Ironic shows these credentials no node. A project sees only the nodes that it owns "
            "or leases: name a system-scoped entry of clouds.yaml with --os-cloud"
        )
    if args.node:
        if absent := set(args.node) - {node[key] for node in nodes for key in ("name", "uuid")}:
            raise InputError(f"Ironic has no node {', '.join(sorted(absent))}")
        nodes = [node for node in nodes if {node["name"], node["uuid"]} & set(args.node)]
    return importers.from_ironic(nodes, ports, args.protocol)


def _check(args: argparse.Namespace) -> None:
    nodes = [_summary(node) for node in inventory.load(args.file).nodes]
    if args.json:
        print(json.dumps({"version": 1, "nodes": nodes}, indent=2))
        return
    rows = [("NODE", "MAC", "BMC", "SWAP")] + [
        (node["name"], node["macs"][0], node["bmc"] or "none", _verdict(node)) for node in nodes
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    opted_in = sum(node["allow_swap"] for node in nodes)
    print(f"{args.file} is valid: {len(nodes)} node(s), {opted_in} opted in")


def _summary(node: Node) -> dict[str, Any]:
    bmc = node.bmc
    return {
        "name": node.name,
        "macs": [nic.mac for nic in node.nics],
        "bmc": bmc and f"{bmc.protocol} {bmc.address}{f' port {bmc.port}' if bmc.port else ''}",
        "allow_swap": node.allow_swap,
        "lacks": readiness.lacks(node),
    }


def _verdict(node: dict[str, Any]) -> str:
    if not node["allow_swap"]:
        return "not opted in"
    return f"opted in, but lacks {', '.join(node['lacks'])}" if node["lacks"] else "opted in"
