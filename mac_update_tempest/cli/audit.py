"""mac-update audit: where Ironic, Neutron, the BMCs and the guests disagree. It only looks."""

import argparse
import contextlib
import dataclasses
import functools
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from hil import inventory
from hil.audit import fleet, hardware, server
from hil.audit.fleet import Enrolled
from hil.audit.repairs import Invocation
from hil.audit.row import Kind, Row, State, Topic
from hil.errors import CloudError, InputError
from hil.inventory.importers.ironic import SCOPE
from hil.model import Node
from hil.swap.rig import Rig
from mac_update_tempest import clouds_yaml
from mac_update_tempest.cli import common
from mac_update_tempest.cli.main import (
    EXIT_FAIL,
    EXIT_INCOMPLETE,
    add_cloud_arguments,
    add_json_argument,
)
from mac_update_tempest.cloud import OpenStack
from mac_update_tempest.report import scrub

_CELLS = {State.DIFFERS: "DIFFERS", State.UNSEEN: "UNSEEN", State.UNCHECKED: "-"}
_TOTALS = {
    State.OK: "agree",
    State.DIFFERS: "disagree",
    State.UNSEEN: "not fully seen",
    State.UNCHECKED: "with nothing to compare",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inventory",
        nargs="?",
        metavar="INVENTORY",
        help="says how to reach the BMCs and guests (default: only the cloud is checked)",
    )
    parser.add_argument("nodes", nargs="*", metavar="NODE", help="default: every node")
    add_cloud_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    path, names = _inventory_and_names(args)
    entries = None
    if path:
        rack = inventory.load(path)
        entries = common.named_nodes(rack, names) if names else list(rack.nodes)
    cloud = clouds_yaml.connect(args.os_cloud, args.os_ironic_cloud)
    call = Invocation(path, args.os_cloud, args.os_ironic_cloud)
    try:
        enrolled = fleet.read_ironic(cloud)
        if not enrolled:
            raise CloudError(f"Ironic shows these credentials no node. {SCOPE}")
        notes = [] if names else _left_out(cloud, enrolled, entries)
    except CloudError as error:
        common.tell(f"mac-update: {error}")
        return EXIT_INCOMPLETE
    if entries is None:
        chosen = _named(enrolled, names) if names else enrolled
        order, coming = [one.name for one in chosen], _cloud_alone(cloud, chosen, call)
    else:
        order, coming = (
            [one.name for one in entries],
            _with_hardware(cloud, enrolled, entries, call),
        )
    arrived = list(coming if args.json else _tabulated(coming, order, entries is not None))
    place = {name: number for number, name in enumerate(order)}
    rows = sorted(arrived, key=lambda row: place[row.node])
    if args.json:
        nodes = [_to_json(row) for row in rows]
        found = {"version": 1, "nodes": nodes, "total": _total(rows), "notes": notes}
        print(json.dumps(scrub.data(found), indent=1))
    else:
        _print_findings(rows)
        print(f"\n{_summary(rows, entries is not None)}", *notes, sep="\n")
    verdicts = {row.verdict for row in rows}
    if State.DIFFERS in verdicts:
        return EXIT_FAIL
    return EXIT_INCOMPLETE if State.UNSEEN in verdicts else 0


def _inventory_and_names(args: argparse.Namespace) -> tuple[str | None, list[str]]:
    """The first word is a node's name, unless it is a file's or looks like one."""
    if (first := args.inventory) is None:
        return None, args.nodes
    if Path(first).is_file() or "/" in first or first.endswith((".yaml", ".yml")):
        return first, args.nodes
    return None, [first, *args.nodes]


def _by_name_or_uuid(enrolled: Sequence[Enrolled]) -> dict[str, Enrolled]:
    return {key: one for one in enrolled for key in (one.name, one.node.uuid)}


def _named(enrolled: Sequence[Enrolled], names: Sequence[str]) -> list[Enrolled]:
    known = _by_name_or_uuid(enrolled)
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"{unknown[0]!r} is neither a file nor a node that Ironic shows. {SCOPE}")
    return list({known[name].name: known[name] for name in names}.values())


def _left_out(
    cloud: OpenStack, enrolled: Sequence[Enrolled], entries: Sequence[Node] | None
) -> list[str]:
    """Say which nodes an audit of everything does not cover."""
    if entries is None:
        project = rights.project if (rights := cloud.rights()) else None
        if project and all(project in (one.node.owner, one.node.lessee) for one in enrolled):
            return ["Ironic may hide other projects' nodes from this token: see --os-ironic-cloud."]
        return []
    listed = {entry.ironic_node or entry.name for entry in entries}
    others = sum(listed.isdisjoint((one.name, one.node.uuid)) for one in enrolled)
    return [f"The inventory leaves out {others} of Ironic's nodes."] if others else []


def _cloud_alone(cloud: OpenStack, chosen: Sequence[Enrolled], call: Invocation) -> Iterator[Row]:
    fleet.read_neutron(cloud, chosen)
    return (server.judge(one, None, hardware.Hardware(), call) for one in chosen)


def _with_hardware(
    cloud: OpenStack, enrolled: Sequence[Enrolled], entries: Sequence[Node], call: Invocation
) -> Iterator[Row]:
    def look(rig: Rig, one: Enrolled) -> Row:
        with rig:
            return server.judge(one, rig.node, hardware.look(rig, one), call)

    known = _by_name_or_uuid(enrolled)
    matched = [(entry, known.get(entry.ironic_node or entry.name)) for entry in entries]
    fleet.read_neutron(cloud, [one for _, one in matched if one])
    yield from (server.not_enrolled(entry) for entry, one in matched if not one)
    # After Ctrl-C too, since a BMC has only a few sessions to give.
    with contextlib.ExitStack() as rigs:
        yield from hardware.side_by_side(
            [
                functools.partial(look, rigs.enter_context(Rig(entry, cloud)), one)
                for entry, one in matched
                if one
            ]
        )


def _tabulated(rows: Iterator[Row], names: Sequence[str], with_hardware: bool) -> Iterator[Row]:
    """Print each row as it comes, so that a silent server keeps no other's back."""
    topics = list(Topic) if with_hardware else [Topic.IRONIC, Topic.NEUTRON, Topic.PAIRS]
    width = max(map(len, ["NODE", *names]))

    def show(name: str, cells: Sequence[str], rest: str) -> None:
        columns = (
            cell.ljust(max(7, len(topic))) for topic, cell in zip(topics, cells, strict=True)
        )
        print(scrub.text("  ".join([name.ljust(width), *columns, rest]).rstrip()), flush=True)

    show("NODE", [topic.name for topic in topics], "STATE")
    for row in rows:
        states = [row.state(topic) for topic in topics]
        standing = [row.provision_state, "in maintenance" if row.maintenance else None]
        cells = [_CELLS.get(state, state.value) for state in states]
        show(row.node, cells, ", ".join(filter(None, standing)))
        yield row


def _print_findings(rows: Sequence[Row]) -> None:
    for row in rows:
        # One cause, such as a login that fails, can hide several topics.
        topics: dict[str, list[str]] = {}
        for finding in row.findings:
            topics.setdefault(finding.message, []).append(finding.topic.value)
        lines = [f"{', '.join(names)}: {message}" for message, names in topics.items()]
        if row.run:
            lines.append(f"the run {row.run} has not finished with it")
        lines += [f"$ {command}" for command in row.repairs]
        if lines:
            print(scrub.text("\n  ".join([f"\n{row.node}:", *lines])))


def _total(rows: Sequence[Row]) -> dict[str, int]:
    verdicts = Counter(row.verdict for row in rows)
    return {
        "servers": len(rows),
        **{state.value: verdicts[state] for state in _TOTALS},
        "pinned": sum(any(one.kind is Kind.PIN for one in row.findings) for row in rows),
        "stale_pairs": sum(one.kind is Kind.PAIR for row in rows for one in row.findings),
    }


def _summary(rows: Sequence[Row], with_hardware: bool) -> str:
    total = _total(rows)
    counts = [f"{total[state]} {words}" for state, words in _TOTALS.items() if total[state]]
    guests = sum(Topic.PINS in row.checked for row in rows)
    hardware_part = (
        f"Pinned guests: {total['pinned']} of the {guests} that were read."
        if with_hardware
        else "Without an inventory, no BMC or guest was asked."
    )
    return (
        f"Servers: {total['servers']} ({', '.join(counts)}). "
        f"Address pairs on a MAC that has gone: {total['stale_pairs']}.\n{hardware_part}"
    )


def _to_json(row: Row) -> dict[str, object]:
    return {
        "node": row.node,
        "uuid": row.uuid,
        "provision_state": row.provision_state,
        "maintenance": row.maintenance,
        "run": row.run,
        "verdict": row.verdict.value,
        "states": {topic.value: row.state(topic).value for topic in Topic},
        "macs": {topic.value: macs for topic, macs in row.macs.items()},
        "findings": [
            dataclasses.asdict(one) | {"topic": one.topic.value, "kind": one.kind.label}
            for one in row.findings
        ],
        "repairs": row.repairs,
    }
