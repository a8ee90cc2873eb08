"""mac-update plan: print every action of a swap, or the technician's work order, and do none."""

import argparse
import json

from hil.errors import InputError
from hil.swap.guard import Level
from mac_update_tempest.cli import common, doctor, work_order
from mac_update_tempest.cli.main import EXIT_FAIL


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_node_arguments(parser, "every node that has opted in", common.LOOKING_CONCURRENCY)
    parser.add_argument(
        "--work-order",
        action="store_true",
        help="print a sheet for the technician: where each card is, and what to type",
    )


def run(args: argparse.Namespace) -> int:
    if args.work_order and args.json:
        raise InputError("a work order is text: give --work-order or --json, and not both")
    examined = doctor.examine(args, planning=True)
    if args.work_order:
        print(work_order.text(args, examined))
    elif args.json:
        nodes = [{**one.to_json(), "actions": one.actions} for one in examined]
        print(json.dumps({"version": 1, "nodes": nodes}, indent=1))
    else:
        for one in examined:
            print(f"{one.survey.rig.node.name}:")
            for finding in one.findings:
                if finding.level is not Level.OK:
                    print(f"  {finding.level.value}: {finding.message}")
            for number, action in enumerate(one.actions, 1):
                print(f"  {number:2}. {action}")
        print("Nothing was changed.")
    return 0 if all(one.ready for one in examined) else EXIT_FAIL
