"""What the installed product offers to callers, one line for each thing.

Run as a program, with a release's Python, it prints that release's `names.txt`.
"""

import argparse
import contextlib
import functools
import pkgutil
import re
import unittest
from unittest import mock

from hil import catalog
from mac_update_tempest import config, plugin
from mac_update_tempest.cli import main

# What another package needs to write a check or a swapper.
_EXTENSION_NAMES = {
    "hil.checks.results": ["Check", "Check.passed", "Check.failed"],
    "hil.checks.observed": ["Observed"],
    "hil.record": ["Blame", "CheckResult"],
    "hil.protocols": ["Bmc", "NicSwapper", "SwapJob"],
    "hil.clock": ["Clock"],
    "hil.model": ["Fidelity", "FittedNic", "Mac", "Nic", "Node"],
    "hil.errors": ["InputError", "SwapperError"],
}
_TESTS = "mac_update_tempest.tests."


def offered():
    return [*_python_names(), *_words()]


def _python_names():
    for module, names in _EXTENSION_NAMES.items():
        for name in names:
            with contextlib.suppress(ImportError, AttributeError):
                pkgutil.resolve_name(f"{module}:{name}")
                yield f"python {module}:{name}"


def _words():
    for name in main.COMMANDS:
        yield from _command_words(parser(name), name)
    for group, options in config.list_opts():
        for option in options:
            for name in [option.name, *(old.name for old in option.deprecated_opts)]:
                yield f"option [{group.name}] {name}"
    yield from _test_ids()


def parser(command):
    """The parser that `mac-update COMMAND` builds."""
    with (
        mock.patch.object(
            argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit
        ) as parse,
        contextlib.suppress(SystemExit),
    ):
        main.main([command])
    return parse.call_args.args[0]


def _command_words(current, chosen=None, words="command mac-update"):
    yield words
    position = 0
    for action in current._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name in [chosen] if chosen else action.choices:
                yield from _command_words(action.choices[name], words=f"{words} {name}")
        elif not isinstance(action, argparse._HelpAction):
            position += not action.option_strings
            for flag in action.option_strings or [f"ARGUMENT-{position}"]:
                yield f"{words} {flag}"
                yield from (f"{words} {flag} {choice}" for choice in _choices(action))


def _choices(action):
    if action.type is catalog.release_name:
        return map(action.type, catalog.RELEASES)
    return action.choices or ()


@functools.cache
def _test_ids():
    def walk(suite):
        for test in suite:
            yield from walk(test) if isinstance(test, unittest.TestSuite) else [test.id()]

    folder, top = plugin.MacUpdatePlugin().load_tests()
    return [
        "test " + re.sub(r"\[.*?\bid-([\w-]+).*", r" \1", name.removeprefix(_TESTS))
        for name in walk(unittest.TestLoader().discover(folder, top_level_dir=top))
    ]


if __name__ == "__main__":
    print(*sorted(set(offered())), sep="\n")
