"""Finds a Markdown page's links and paths that lead nowhere, and commands that would not parse."""

import argparse
import collections
import configparser
import contextlib
import functools
import io
import itertools
import re
import shlex
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from support import surface

ROOT = Path(__file__).parents[2]
_SHELLS = ("", "sh", "bash", "shell", "console")
_PROGRAM = re.compile(r"(?:\S*bin/)?(mac-update|tox)|(?:\./)?(tools/[\w./-]+)")
_SOURCE_PATH = re.compile(r"(hil|mac_update_tempest|tests|scenarios|roles|playbooks)/[a-z0-9_./-]+")
_PLACEHOLDER = re.compile(r"[A-Z][A-Z_=|,-]*(\.\.\.)?|\$\w+")


def problems(page):
    tokens = _tokens(page)
    found = [(line, link, _broken_link(page, link)) for line, link in _links(tokens)]
    for line, text, whole in _code(tokens):
        found += [(line, text, cause) for cause in _broken_commands(text, whole)]
    spans = [(line, token.content) for line, token in tokens if token.type == "code_inline"]
    found += [(line, text, _broken_path(text)) for line, text in spans]
    return [f"{page.name}:{line}: {what}: {cause}" for line, what, cause in found if cause]


@functools.cache
def _tokens(page):
    """Each with the line on which its block starts."""
    found, line = [], 1
    for block in MarkdownIt().enable("table").parse(page.read_text("utf-8")):
        line = block.map[0] + 1 if block.map else line
        found += [(line, token) for token in [block, *(block.children or ())]]
    return found


def _links(tokens):
    for line, token in tokens:
        if token.type in ("link_open", "image"):
            yield line, token.attrs.get("href") or token.attrs.get("src") or ""
        elif token.type.startswith("html"):
            yield from ((line, link) for link in re.findall('(?:href|src)="(.*?)"', token.content))


def _broken_link(page, link):
    parts = urlsplit(link)
    if parts.scheme:
        return None
    target = page.parent / unquote(parts.path) if parts.path else page
    if not target.exists():
        return "there is no such file"
    if parts.fragment and target.suffix == ".md" and parts.fragment not in _anchors(target):
        return "there is no such heading"
    return None


def _broken_path(text):
    """Why a path of the source does not hold, if the text is one without a placeholder."""
    return _SOURCE_PATH.fullmatch(text) and not (ROOT / text).exists() and "there is no such path"


def _anchors(page):
    """As GitHub and Gitea make them from the headings."""
    seen = collections.Counter()
    for (_, token), (_, heading) in itertools.pairwise(_tokens(page)):
        if token.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            anchor = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def _code(tokens):
    """Lines of shell, and whether each must be whole: a sentence may name only a part of one."""
    for line, token in tokens:
        if token.type == "code_inline":
            yield line, token.content, False
        elif token.type in ("fence", "code_block") and token.info in _SHELLS:
            for text in token.content.replace("\\\n", " ").splitlines():
                typed = re.sub(r"^[$#] " if token.info == "console" else r"^\$ ", "", text)
                # What has no prompt in a console is output.
                if typed != text or token.info != "console":
                    yield line, typed, bool(token.info)


def _broken_commands(text, whole):
    if not re.search("mac-update|tox|tools/", text):
        return
    lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError as error:
        yield whole and str(error)
        return
    for at, word in enumerate(words):
        rest = list(itertools.takewhile(lambda one: one[:1] not in "|&;<>()", words[at + 1 :]))
        if " " in word and words[at - 1] == "-c":
            yield from _broken_commands(word, whole)
        elif program := _PROGRAM.fullmatch(word):
            yield _broken_command(program[1] or program[2], rest, whole)


def _broken_command(program, arguments, whole):
    if program == "tox":
        tox = configparser.ConfigParser(interpolation=None)
        tox.read(ROOT / "tox.ini")
        chosen = [names for flag, names in itertools.pairwise(arguments) if flag == "-e"]
        names = [name for name in ",".join(chosen).split(",") if name and not name.isupper()]
        return any(f"testenv:{name}" not in tox for name in names) and "tox.ini lacks it"
    if program == "tools/demo":
        return _refusal(["demo", *arguments], whole)
    if program == "mac-update":
        return arguments and _refusal(arguments, whole)
    return not (ROOT / program).exists() and "there is no such tool"


def _refusal(arguments, whole):
    parser = surface.parser(arguments[0])
    actions = {}
    for each in _with_subcommands(parser):
        each.allow_abbrev = False
        actions |= each._option_string_actions
        for demand in [*each._actions, *each._mutually_exclusive_groups]:
            demand.required &= whole
    # A placeholder stands for any value that its flag takes, and "..." for any more arguments.
    filled = []
    for flag, word in itertools.pairwise(["", *arguments]):
        if flag in actions and actions[flag].nargs != 0 and _PLACEHOLDER.fullmatch(word):
            actions[flag].type = actions[flag].choices = None
        if word not in ("...", "OPTIONS", "[OPTIONS]", "COMMAND") or flag == "--":
            filled.append(word)
    with contextlib.redirect_stderr(io.StringIO()) as said, contextlib.redirect_stdout(said):
        try:
            parser.parse_args(filled)
        except SystemExit as stop:
            cause = said.getvalue().splitlines()[-1]
            return stop.code and (whole or "expected one argument" not in cause) and cause
    return None


def _with_subcommands(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                yield from _with_subcommands(child)
