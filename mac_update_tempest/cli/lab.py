"""mac-update lab: start, inspect, enter or stop the embedded lab."""

import argparse
import json
import os
import sys
from collections.abc import Callable

from hil.clock import CLOCK
from hil.errors import InputError
from hil.lab import launch, options, preflight
from hil.lab.instance import DEFAULT_NAME, Lab, known_labs
from mac_update_tempest.cli.main import EXIT_FAIL, add_json_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def add(
        name: str, action: Callable[[Lab, argparse.Namespace], int], summary: str
    ) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary)
        command.add_argument("--name", default=DEFAULT_NAME, help="which lab, if you run several")
        command.set_defaults(action=action)
        return command

    options.add_arguments(add("up", _up, "start a lab and leave it running"))
    status = add("status", _status, "show each service's state; exit 1 unless all are running")
    add_json_argument(status)
    enter = add("exec", _exec, "run a command inside the lab")
    enter.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")
    service = add("service", _service, "stop or start one of the lab's services")
    service.add_argument("verb", choices=("stop", "start", "restart"))
    service.add_argument("service", metavar="SERVICE", help="a name from 'lab status'")
    add("down", _down, "stop the lab and remove its files")


def run(args: argparse.Namespace) -> int:
    lab = Lab(args.name)
    # Without this, another user's lab would only seem not to be running.
    if args.action is not _up:
        preflight.check_privileges()
    return int(args.action(lab, args))


def timed_progress() -> Callable[[str], None]:
    started = CLOCK.monotonic()
    return lambda line: print(f"[{CLOCK.monotonic() - started:5.1f} s] {line}", file=sys.stderr)


def _up(lab: Lab, args: argparse.Namespace) -> int:
    launch.up(lab, options.LabOptions.from_args(args), timed_progress())
    flag = "" if lab.name == DEFAULT_NAME else f" --name {lab.name}"
    print(f"Lab {lab.name} is up. Its settings and logs are in {lab.directory}")
    print(f"Enter it with: mac-update lab exec{flag} -- bash")
    return 0


def _status(lab: Lab, args: argparse.Namespace) -> int:
    services = lab.services() if lab.pid else {}
    if args.json:
        record = {"version": 1, "name": lab.name, "pid": lab.pid, "directory": str(lab.directory)}
        print(json.dumps({**record, "services": services}, indent=2))
    elif services:
        print(f"Lab {lab.name} is up, as process {lab.pid}, in {lab.directory}")
        for name, service in services.items():
            print(f"  {name:<24}{service['state']}")
        for death in lab.deaths():
            print(death)
    else:
        others = ", ".join(other.name for other in known_labs() if other.pid)
        print(f"Lab {lab.name} is not running." + (f" These are: {others}" if others else ""))
    healthy = {service["state"] for service in services.values()} == {"running"}
    return 0 if healthy else EXIT_FAIL


def _exec(lab: Lab, args: argparse.Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command:
        raise InputError("say what to run, such as: mac-update lab exec -- bash")
    for death in lab.deaths():
        print(f"mac-update: warning: {death}", file=sys.stderr, flush=True)
    argv = lab.command(command)
    os.execve(argv[0], argv, lab.environment())


def _service(lab: Lab, args: argparse.Namespace) -> int:
    if args.verb != "start":
        lab.stop_service(args.service)
    if args.verb != "stop":
        lab.start_service(args.service)
    return 0


def _down(lab: Lab, _: argparse.Namespace) -> int:
    was_running = lab.pid is not None
    lab.down()
    print(f"Lab {lab.name} {'is down' if was_running else 'was not running'}.")
    return 0
