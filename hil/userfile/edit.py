"""Change single values in a YAML or JSON file, and leave every other byte as it is."""

import json
import re
from collections.abc import Mapping

import yaml

from hil.userfile import tree
from hil.userfile.document import Document, Keys
from hil.userfile.text import LINE_END, text_and_encoding

Splice = tuple[int, int, str]  # the text from one offset to another, and what takes its place


def edited(raw: bytes, document: Document, changes: Mapping[Keys, str | None]) -> bytes:
    """Return `raw`, from which `document` was read, with the changes. None removes a key.

    An anchor can carry a change to other places, so the caller must read the result again.
    """
    _, encoding = text_and_encoding(raw, document.source)
    # Unlike that text, this one keeps any byte order mark.
    original = _Original(raw.decode(encoding))
    splices: set[Splice] = set()
    for keys, new in changes.items():
        value = document.find(keys)
        splices |= set(original.removal(value)) if new is None else {original.change(value, new)}
    pieces, done = [], 0
    for start, end, replacement in sorted(splices):
        pieces += [original.text[done:start], replacement]
        done = max(done, end)
    return "".join([*pieces, original.text[done:]]).encode(encoding)


class _Original:
    def __init__(self, text: str) -> None:
        self.text = text
        breaks = list(LINE_END.finditer(text))
        self.starts = [0, *(found.end() for found in breaks)]
        self.ends = [*(found.start() for found in breaks), len(text.rstrip("\x1a"))]

    def offset(self, spot: tree.Spot) -> int:
        line, left = spot
        return self.ends[line] - left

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
        assert value.span and value.key_start
        start, end = self.offset(value.key_start), self.offset(value.span[1])
        commas: list[Splice] = []
        if value.in_braces:
            if following := re.compile(r"\s*,[ \t]*").match(self.text, end):
                end = following.end()
            elif (before := self.text[:start].rstrip()).endswith(","):
                # JSON allows no comma after the last entry.
                same_line = len(before) > self.starts[value.key_start[0]]
                commas = [(len(before) - 1, start if same_line else len(before), "")]
        first, last = value.key_start[0], value.span[1][0]
        indent, rest = self.text[self.starts[first] : start], self.text[end : self.ends[last]]
        if not (indent + rest).strip() and last + 1 < len(self.starts):
            return [*commas, (self.starts[first], self.starts[last + 1], "")]
        return [*commas, (start, end + len(rest) - len(rest.lstrip()), "")]


def _is_text(plain: str) -> bool:
    """Whether other YAML readers take it for text without quotes. They misread all-digit MACs."""
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, plain, (True, False))
    return str(tag).endswith(":str")
