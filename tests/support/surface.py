"""What the installed product offers to callers, one line for each thing.

Run as a program, with a release's Python, it prints that release's `names.txt`.
"""

import argparse
import contextlib
import enum
import functools
import importlib
import inspect
import pkgutil
import re
import unittest
from unittest import mock

from hil import catalog
from mac_update_tempest import config, plugin
from mac_update_tempest.cli import main

# Private modules, and code that only runs inside one of the lab's OpenStack services.
_NOT_OFFERED = re.compile(r"\._|^hil\.lab\.(faults\.bugs|fixes\.)")
_TESTS = "mac_update_tempest.tests."


def offered():
    return [*_definitions(), *_words()]


def new_python_names(released):
    """The public functions, classes and methods that no release had. Tests are meant to be new."""
    known = {line.partition("(")[0] for line in released}
    names = {line.partition("(")[0] for line in _definitions()} - known
    return sorted(name.removeprefix("python ") for name in names if ".test_" not in name)


def broken(lines):
    """Each line of a release's list that no longer holds, with the reason."""
    words = set(_words())
    causes = {
        line: _broken_definition(line.removeprefix("python "))
        if line.startswith("python ")
        else line not in words and "it is gone"
        for line in lines
    }
    return {line: cause for line, cause in causes.items() if cause}


def _definitions():
    for top in ("hil", "mac_update_tempest"):
        for found in pkgutil.walk_packages(importlib.import_module(top).__path__, f"{top}."):
            if _NOT_OFFERED.search(found.name):
                continue
            for name, thing in _public(importlib.import_module(found.name)):
                if callable(thing) and getattr(thing, "__module__", None) == found.name:
                    yield f"python {found.name}:{name}{_parameters(thing)}"
                    for member in _members(thing):
                        parameters = _parameters(getattr(thing, member))
                        yield f"python {found.name}:{name}.{member}{parameters}"


def _public(holder):
    return [(name, thing) for name, thing in vars(holder).items() if not name.startswith("_")]


def _members(thing):
    if not inspect.isclass(thing):
        return []
    own = {
        name
        for name, member in _public(thing)
        if inspect.isroutine(member) or isinstance(member, property)
    }
    return own | set(getattr(thing, "__members__", ()))


def _parameters(thing):
    """As in "(old, new=, *, strict=)". Empty where they are Python's or Tempest's, not ours."""
    if inspect.isclass(thing) and (
        issubclass(thing, enum.Enum | unittest.TestCase) or getattr(thing, "_is_protocol", False)
    ):
        return ""
    try:
        found = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return ""
    bare = [
        one.replace(annotation=one.empty, default=one.empty if one.default is one.empty else ...)
        for one in found
    ]
    return str(inspect.Signature(bare)).replace("Ellipsis", "")


def _broken_definition(line):
    path, _, parameters = line.removesuffix(")").partition("(")
    try:
        thing = pkgutil.resolve_name(path)
    except (ImportError, AttributeError) as error:
        return f"it is gone: {error}"
    if "(" not in line:
        return None
    if not callable(thing):
        return "it can no longer be called"
    signature = inspect.signature(thing)
    for by_position, by_name in _calls(list(filter(None, parameters.split(", ")))):
        try:
            bound = signature.bind(*by_position, **{name: name for name in by_name})
        except TypeError as error:
            return f"a call fails: {error}"
        # Each argument's value is the name of the parameter that it used to reach.
        for name, value in bound.arguments.items():
            if isinstance(value, str) and value not in (name, "*"):
                return f"the argument {value} now reaches the parameter {name}"
    return None


def _calls(parameters):
    """The longest calls that the parameters allowed, by position and by name, and the shortest."""
    star = next((at for at, one in enumerate(parameters) if one[0] == "*"), len(parameters))
    slash = parameters.index("/") if "/" in parameters else 0
    only_position, either, only_name = (
        [one for one in part if one[0] not in "*/"]
        for part in (parameters[:slash], parameters[slash:star], parameters[star:])
    )
    any_more = ["*"] if any(re.match(r"\*\w", one) for one in parameters) else []
    required = [[one for one in part if "=" not in one] for part in (either, only_name)]
    for by_position, by_name in [
        (only_position + either + any_more, only_name),
        (only_position, either + only_name),
        ([one for one in only_position if "=" not in one] + required[0], required[1]),
    ]:
        yield [one.rstrip("=") for one in by_position], [one.rstrip("=") for one in by_name]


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
