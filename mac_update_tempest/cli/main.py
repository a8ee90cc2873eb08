"""Find the subcommand, run it, and turn expected errors into a line and an exit status.

A subcommand is a module of this package with `add_arguments(parser)` and `run(args) -> int`.
"""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hil.errors import HilError, InputError, missing_extra
from hil.explain import explain
from hil.secret import redact

EXIT_FAIL = 1
EXIT_USAGE = 2
EXIT_INCOMPLETE = 3

# name: (the extra that it needs, what it does)
COMMANDS = {
    "demo": ("lab", "boot the embedded lab, run the plugin on it and report"),
    "lab": ("lab", "start, inspect, enter or stop the embedded lab"),
    "faults": ("lab", "list the bugs that the lab can inject, or score the tests on them"),
    "inventory": ("hil", "import or check a rack's inventory"),
    "audit": ("hil", "show where the cloud, the BMCs and the guests disagree"),
    "doctor": ("hil", "look at each node without changing anything"),
    "plan": ("hil", "print what a swap would do"),
    "unpin": ("hil", "ready running guests for any future card"),
    "swap": ("hil", "replace NICs and check the cloud"),
    "adopt": ("hil", "put the cloud right for a card that is already in"),
    "status": ("hil", "show unfinished swaps, their nodes, and how far a campaign is"),
    "confirm": ("hil", "tell a waiting swap that the new card is in"),
    "ready": ("hil", "tell a swap of several servers that the next one may go down"),
    "stop": ("hil", "have a swap of several servers start no more of them"),
    "resume": ("hil", "finish an interrupted swap"),
    "recover": ("hil", "undo an interrupted swap, as far as software can"),
    "cleanup": ("hil", "list or delete what a killed test run left in the cloud"),
    "profile": ("report", "list the certification profiles, or the tests of one"),
    "certify": ("report", "judge Tempest results against a profile and write a bundle"),
    "verify": ("report", "check that a bundle is unedited, and has a verdict or profile"),
    "diff": ("report", "show what changed between two bundles"),
    "history": ("report", "draw several bundles' requirements and deviations on one page"),
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name outside the locale's alphabet must not end a report half way.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Libraries log tracebacks of errors that we go on to explain in one line.
    logging.getLogger().addHandler(logging.NullHandler())
    try:
        chosen = next((word for word in arguments if word != "--debug"), None)
        args = _parser(chosen).parse_args(arguments)
        if "debug" in args:
            _log_to_stderr()
        return int(args.run(args))
    except HilError as error:
        print(f"mac-update: {redact(str(error))}", file=sys.stderr)
        return EXIT_USAGE if isinstance(error, InputError) else EXIT_FAIL
    except KeyboardInterrupt:
        print("mac-update: interrupted", file=sys.stderr)
        return EXIT_INCOMPLETE
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Keep Python from failing on its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_INCOMPLETE
    except Exception as error:
        print(f"mac-update: {explain(error)}. --debug shows where", file=sys.stderr)
        return EXIT_FAIL


class _ShowVersion(argparse.Action):
    """Find the version only when it is asked for, since that may run git."""

    def __call__(self, parser: argparse.ArgumentParser, *given: Any, **named: Any) -> None:
        from mac_update_tempest.version import build_version

        print(build_version())
        parser.exit()


class _Masking(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def _log_to_stderr() -> None:
    """Log to standard error, from our own loggers only: the libraries' print tokens."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Masking("debug %(asctime)s %(name)s: %(message)s"))
    for logger in map(logging.getLogger, ("hil", "mac_update_tempest")):
        logger.setLevel(logging.DEBUG)
        logger.addHandler(handler)


def add_json_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of the summary")


def add_signers_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allowed-signers",
        type=Path,
        metavar="FILE",
        help="accept only a bundle that is signed by a key in this file, in ssh-keygen's format",
    )


def add_cloud_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--os-cloud", metavar="NAME", help="entry of clouds.yaml (default: OS_*)")
    parser.add_argument(
        "--os-ironic-cloud",
        metavar="NAME",
        help="a second entry, where Ironic needs a system-scoped token",
    )


def _add_debug_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--debug",
        action="store_true",
        default=argparse.SUPPRESS,
        help="log each request and command on standard error, without secrets",
    )


class _CommandParser(argparse.ArgumentParser):
    """Lets the names of nodes follow an option. Argparse cannot do that for a whole program."""

    names_nodes = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if not self.names_nodes:
            return super().parse_known_args(args, namespace)
        self.names_nodes = False  # That method calls this one.
        return self.parse_known_intermixed_args(args, namespace)


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mac-update",
        description="Prove that an OpenStack cloud copes with a port's MAC address changing.",
        epilog="Exit status: 0 pass, 1 fail, 2 bad usage or input, 3 incomplete.",
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    _add_debug_flag(parser)
    commands = parser.add_subparsers(metavar="COMMAND", required=True, parser_class=_CommandParser)
    for name, (extra, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            try:
                module = importlib.import_module(f"{__package__}.{name}")
            except ModuleNotFoundError as error:
                raise missing_extra(error, extra) from None
            module.add_arguments(command)
            _add_debug_flag(command)
            command.set_defaults(run=module.run)
            command.names_nodes = name in ("audit", "doctor", "plan", "unpin", "swap", "adopt")
    return parser
