"""`mac-update inventory import|check`."""

import argparse
import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hil import inventory
from hil.errors import InputError, import_extra
from hil.inventory import importers, readiness
from hil.inventory.importers import learn
from hil.model import Node
from mac_update_tempest.cli.main import EXIT_INCOMPLETE, add_cloud_arguments, add_json_argument

if TYPE_CHECKING:
    from mac_update_tempest.cli.ironic_source import IronicSource


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    summary = "check an inventory, without reading a secret or contacting a host"
    check = actions.add_parser("check", help=summary, description=summary)
    check.add_argument("file", metavar="FILE")
    add_json_argument(check)
    check.set_defaults(action=_check)

    summary = "print an inventory made from another tool's file, or from a cloud"
    convert = actions.add_parser("import", help=summary, description=summary)
    source = convert.add_mutually_exclusive_group(required=True)
    source.add_argument("file", metavar="FILE", nargs="?")
    source.add_argument("--from-ironic", action="store_true", help="read Ironic's nodes and ports")
    convert.add_argument("--format", choices=importers.FORMATS, help="default: detect it")
    convert.add_argument(
        "--column",
        metavar="HEADING=FIELD",
        action="append",
        type=_column,
        default=[],
        help="what a spreadsheet's column holds, or `ignore`; may be repeated",
    )
    convert.add_argument(
        "--sheet",
        metavar="NAME",
        action="append",
        default=[],
        help="take only this sheet of a workbook; may be repeated",
    )
    convert.add_argument(
        "--learn",
        metavar="WHAT",
        action="extend",
        type=_topics,
        default=[],
        help=f"ask the BMCs and Ironic for {', '.join(learn.TOPICS)} or all of these, and for "
        f"each certificate's {learn.FINGERPRINT}; separate several with commas",
    )
    convert.add_argument(
        "--ca-file", metavar="FILE", type=Path, help="the CA of the Redfish BMCs' certificates"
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
    add_cloud_arguments(convert)
    convert.add_argument(
        "--node", action="append", default=[], help="take only this Ironic node; may be repeated"
    )
    convert.set_defaults(action=_import)


def run(args: argparse.Namespace) -> int:
    return args.action(args) or 0


def _column(text: str) -> tuple[str, str]:
    heading, _, field = text.rpartition("=")
    if not heading:
        raise argparse.ArgumentTypeError("expected HEADING=FIELD, as in 'Mgmt IP=bmc_address'")
    return heading, field.strip()


def _variable(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise argparse.ArgumentTypeError("expected a variable's name, without $")
    return text


def _topics(text: str) -> list[str]:
    topics = [topic.strip() for topic in text.split(",")]
    known = (*learn.TOPICS, "all", learn.FINGERPRINT)
    if not set(topics) <= set(known):
        raise argparse.ArgumentTypeError(f"expected some of {','.join(known)}")
    return topics


def _import(args: argparse.Namespace) -> int:
    names_cloud = args.os_cloud or args.os_ironic_cloud
    if args.from_ironic and (args.format or args.column or args.sheet):
        raise InputError("--format, --column and --sheet apply to a file, not to --from-ironic")
    if args.file is not None and (args.node or (names_cloud and not args.learn)):
        raise InputError("--node applies only to --from-ironic, and --os-cloud to that or --learn")
    if args.ca_file and learn.FINGERPRINT in args.learn:
        raise InputError("a fingerprint replaces --ca-file: choose one of them")
    ironic = None
    if args.from_ironic or names_cloud or "instance" in args.learn:
        # The clients take a second to import, which reading a file need not pay.
        source = import_extra("mac_update_tempest.cli.ironic_source", "hil")
        ironic = source.IronicSource(args.os_cloud, args.os_ironic_cloud)
    if ironic and args.from_ironic:
        draft = ironic.draft(args.node, args.protocol)
    else:
        columns = dict(args.column)
        draft = importers.from_file(args.file, args.format, columns, args.protocol, args.sheet)
    if args.ca_file:
        learn.trust(draft, args.ca_file)
    unanswered = _complete(draft, ironic, args)
    # An inventory is UTF-8, whatever the terminal is.
    sys.stdout.buffer.write(draft.render(args.password_env).encode())
    sys.stdout.flush()
    for remark in draft.remarks():
        print(f"note: {remark}", file=sys.stderr)
    gaps = f"; --learn is incomplete for {len(unanswered)}" if unanswered else ""
    print(f"imported {len(draft.entries)} node(s), none opted in{gaps}", file=sys.stderr)
    return EXIT_INCOMPLETE if unanswered else 0


def _complete(
    draft: importers.Draft, ironic: "IronicSource | None", args: argparse.Namespace
) -> set[str]:
    """Do what --learn asks. Return the names of the nodes for which an answer is missing."""
    topics = {*args.learn, *(learn.TOPICS if "all" in args.learn else ())}
    unanswered = learn.pin_certificates(draft) if learn.FINGERPRINT in topics else []
    if topics & {"identity", "cards"}:
        print("asking the BMCs, which changes nothing", file=sys.stderr)
        unanswered += learn.from_bmcs(draft, topics, args.password_env)
    if ironic and topics & {"instance", "cards"}:
        unanswered += ironic.teach(draft, topics)
    if "cards" in topics:
        learn.note_unplaced(draft)
    return set(unanswered)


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
    place = bmc and f"{bmc.protocol} {bmc.address}{f' port {bmc.port}' if bmc.port else ''}"
    return {
        "name": node.name,
        "macs": [nic.mac for nic in node.nics],
        "bmc": "through Ironic" if node.power == "ironic" else place,
        "allow_swap": node.allow_swap,
        "lacks": readiness.lacks(node),
    }


def _verdict(node: dict[str, Any]) -> str:
    if not node["allow_swap"]:
        return "not opted in"
    return f"opted in, but lacks {', '.join(node['lacks'])}" if node["lacks"] else "opted in"
