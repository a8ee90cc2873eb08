"""mac-update plan: print every action of a swap, and do none."""

import argparse
import json

from hil.swap.guard import Level
from mac_update_tempest.cli import common, doctor
from mac_update_tempest.cli.main import EXIT_FAIL


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_node_arguments(parser, "every node that has opted in", common.LOOKING_CONCURRENCY)


def run(args: argparse.Namespace) -> int:
    examined = doctor.examine(args, planning=True)
    if args.json:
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
