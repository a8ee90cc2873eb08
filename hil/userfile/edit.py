"""Change, add or remove single values in YAML or JSON, and leave every other byte as it is."""

import bisect
import json
import re
from collections.abc import Iterable, Mapping

import yaml

from hil.userfile import tree
from hil.userfile.document import Document, Keys
from hil.userfile.text import LINE_END, text_and_encoding

Splice = tuple[int, int, str]  # the text from one offset to another, and what takes its place


def edited(raw: bytes, document: Document, changes: Mapping[Keys, str | None]) -> bytes:
    """Return `raw`, from which `document` was read, with the changes. None removes one.

    An anchor can carry a change to other places, so the caller must read the result again.
    """
    original = _Original(raw, document)
    splices: set[Splice] = set()
    for keys, new in changes.items():
        value = document.find(keys)
        splices |= set(original.removal(value)) if new is None else {original.change(value, new)}
    return original.spliced(splices)


def inserted(raw: bytes, document: Document, before: Keys, key: str, text: str) -> bytes:
    """Like `edited`, with a new key in front of an existing one."""
    original, value = _Original(raw, document), document.find(before)
    assert value.key_start
    at, line = original.offset(value.key_start), value.key_start[0]
    if value.in_braces:
        return original.spliced([(at, at, f"{json.dumps(key)}: {json.dumps(text)}, ")])
    indent = re.sub(r"\S", " ", original.text[original.starts[line] : at])
    return original.spliced([(at, at, f"{key}: {json.dumps(text)}{original.newline}{indent}")])


def appended(raw: bytes, document: Document, keys: Keys, item: Mapping[str, str]) -> bytes:
    """Like `edited`, with one more item at the end of a list that has some."""
    original, items = _Original(raw, document), document.find(keys).content
    assert isinstance(items, list)
    last = items[-1]
    assert last.span
    if last.in_braces:
        at = original.offset(last.span[1])
        return original.spliced([(at, at, f", {json.dumps(item)}")])
    dash = original.dash(last)
    indent = original.text[original.starts[original.line_of(dash)] : dash]
    at = original.ends[last.span[1][0]]
    return original.spliced([(at, at, f"{original.newline}{indent}- {json.dumps(item)}")])


class _Original:
    def __init__(self, raw: bytes, document: Document) -> None:
        _, self.encoding = text_and_encoding(raw, document.source)
        # Unlike that text, this one keeps any byte order mark.
        self.text = text = raw.decode(self.encoding)
        breaks = list(LINE_END.finditer(text))
        self.newline = breaks[0][0] if breaks else "\n"
        self.starts = [0, *(found.end() for found in breaks)]
        self.ends = [*(found.start() for found in breaks), len(text.rstrip("\x1a"))]

    def offset(self, spot: tree.Spot) -> int:
        line, left = spot
        return self.ends[line] - left

    def line_of(self, offset: int) -> int:
        return bisect.bisect_right(self.starts, offset) - 1

    def dash(self, item: tree.Value) -> int:
        """Where an item of a list without brackets begins."""
        assert item.span
        return self.text.rfind("-", 0, self.offset(item.span[0]))

    def spliced(self, splices: Iterable[Splice]) -> bytes:
        pieces, done = [], 0
        for start, end, replacement in sorted(splices):
            pieces += [self.text[done:start], replacement]
            done = max(done, end)
        return "".join([*pieces, self.text[done:]]).encode(self.encoding)

    def change(self, value: tree.Value, new: str) -> Splice:
        assert value.span and isinstance(value.content, str)
        start, end = map(self.offset, value.span)
        old = value.content
        # The span includes any anchor and quotes. An alias, or an escape, is replaced whole.
        at = -1 if self.text[start] == "*" else self.text.rfind(old, start, end)
        simple = re.fullmatch(r"\w([\w./: -]*\w)?", new, re.ASCII)
        if at >= 0 and value.plain and not (simple and _is_text(old) and _is_text(new)):
            return at, end, json.dumps(new)
        return (at, at + len(old), new) if at >= 0 and simple else (start, end, json.dumps(new))

    def removal(self, value: tree.Value) -> list[Splice]:
        assert value.span
        start, end = self.offset(value.key_start or value.span[0]), self.offset(value.span[1])
        if not (value.key_start or value.in_braces):
            start = self.dash(value)
        first, last = self.line_of(start), value.span[1][0]
        commas: list[Splice] = []
        if value.in_braces:
            if following := re.compile(r"\s*,[ \t]*").match(self.text, end):
                end = following.end()
            elif (before := self.text[:start].rstrip()).endswith(","):
                # JSON allows no comma after the last entry.
                same_line = len(before) > self.starts[first]
                commas = [(len(before) - 1, start if same_line else len(before), "")]
        indent, rest = self.text[self.starts[first] : start], self.text[end : self.ends[last]]
        if not (indent + rest).strip() and last + 1 < len(self.starts):
            return [*commas, (self.starts[first], self.starts[last + 1], "")]
        return [*commas, (start, end + len(rest) - len(rest.lstrip()), "")]


def _is_text(plain: str) -> bool:
    """Whether other YAML readers take it for text without quotes. They misread all-digit MACs."""
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, plain, (True, False))
    return str(tag).endswith(":str")
