"""YAML's events to plain data, with the line and the spelling of every value.

PyYAML's own loaders let a repeated key win silently, and read `52:54:00:12:30:45` as a number.
"""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from hil.errors import InputError

DEEPEST = 40
# Both are counted with aliases and merge keys expanded.
MOST_VALUES = 1_000_000
MOST_CHARACTERS = 16_000_000

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_TYPOGRAPHIC_QUOTES = tuple("\u201c\u201d\u201e\u2018\u2019")
# Twelve digits may be a MAC, and a leading or trailing zero may matter: those stay text.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,10}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,10})\.(0|[0-9]{0,3}[1-9])")
# JSON escapes an emoji as two halves, which YAML refuses. An escaped backslash starts no escape.
_SURROGATE_PAIR = re.compile(r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")

# A line's index, and the characters left in it. Unlike a column, that survives expanding tabs.
Spot = tuple[int, int]


@dataclass(slots=True)
class Value:
    line: int
    content: "str | list[Value] | dict[str, Value]"
    plain: bool = False  # a scalar without quotes
    size: int = 1
    height: int = 0
    characters: int = 0
    # Where it is written, and its key if it has one.
    span: tuple[Spot, Spot] | None = field(default=None, compare=False)
    key_start: Spot | None = field(default=None, compare=False)
    in_braces: bool = field(default=False, compare=False)

    def data(self) -> Any:
        if isinstance(self.content, dict):
            return {key: value.data() for key, value in self.content.items()}
        if isinstance(self.content, list):
            return [value.data() for value in self.content]
        if not self.plain:
            return self.content
        if _INTEGER.fullmatch(self.content):
            return int(self.content)
        if _DECIMAL.fullmatch(self.content):
            return float(self.content)
        return _WORDS.get(self.content.lower(), self.content)


def parse(text: str, source: str) -> Value:
    first, *others = parse_all(text, source)
    if others:
        raise InputError(
            f"{source}:{others[0].line}: a second document starts here: keep one a file"
        )
    return first


def parse_all(text: str, source: str) -> list[Value]:
    """Parse every document that holds something. There is at least one."""
    # Text pasted from a web page has no-break spaces where YAML needs real ones.
    text = re.sub(r"(?m)(?:^|(?<=[:,-]))[ \xa0]+", lambda gap: " " * len(gap[0]), text)
    if re.match(r"(\s*//.*\n)*\s*[\[{]", text):
        text = re.sub(r"(?m)^[ \t]*//.*", "", text)  # comment lines in JSON
        text = _SURROGATE_PAIR.sub(_as_one_escape, text)
    try:
        return _Builder(_without_tabs(text), source).documents()
    except yaml.YAMLError as error:
        raise _syntax_error(error, text, source) from None


def _as_one_escape(found: re.Match[str]) -> str:
    character = json.loads(f'"{found[0]}"')
    return found[0] if character == "\\" else f"\\U{ord(character):08x}"


def _without_tabs(text: str) -> str:
    """Make two spaces of each tab that starts a line, unless tabs stand for spaces elsewhere."""
    indents = sorted(set(re.findall(r"(?m)^[ \t]+(?=[^\s#])", text)))
    if all(deeper.startswith(indent) for indent, deeper in itertools.pairwise(indents)):
        return re.sub(r"(?m)^\t+", lambda tabs: tabs[0].expandtabs(2), text)
    return text


def _syntax_error(error: yaml.YAMLError, text: str, source: str) -> InputError:
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        return InputError(f"{source}: not valid YAML or JSON")
    problem, advice = error.problem or "", ""
    if re.search(r"(?m)^ *\t", text):
        advice = "; if the cause is a tab, indent with spaces"
    elif "cannot start any token" in problem:
        advice = "; quote text that starts with @, % or `"
    if error.context_mark and error.context_mark.line != error.problem_mark.line:
        problem += f", {error.context} that starts on line {error.context_mark.line + 1}"
    line = error.problem_mark.line + 1
    return InputError(f"{source}:{line}: not valid YAML or JSON: {problem}{advice}")


class _Builder:
    def __init__(self, text: str, source: str) -> None:
        self.events: Iterator[Any] = yaml.parse(text, yaml.CSafeLoader)
        self.source = source
        self.anchors: dict[str, Value] = {}
        self.line_lengths = [*map(len, text.split("\n")), 0]
        self.values = self.characters = 0

    def documents(self) -> list[Value]:
        documents = [
            self._value(next(self.events), 0)
            for event in self.events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        documents = [document for document in documents if document.content != ""]
        if not documents:
            raise InputError(f"{self.source} is empty")
        return documents

    def _error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.source}:{line}: {cause}")

    def _value(self, event: Any, depth: int) -> Value:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self._error(line, "an unknown alias: quote text that starts with *")
            value = replace(self.anchors[str(event.anchor)], line=line, span=self._span(event))
            self._count(line, value.size, value.characters)
            return value
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise self._error(line, "tags are not supported: quote text that starts with !")
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, line)
        else:
            value = self._collection(event, line, depth)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def _count(self, line: int, values: int, characters: int) -> None:
        """Add to the running totals, and refuse before anything past the limit is built."""
        self.values += values
        self.characters += characters
        if self.values > MOST_VALUES or self.characters > MOST_CHARACTERS:
            limit = f"{MOST_VALUES:,} values and {MOST_CHARACTERS:,} characters"
            raise self._error(line, f"too large, with its aliases expanded: the limit is {limit}")

    def _span(self, event: Any) -> tuple[Spot, Spot]:
        start, end, lengths = event.start_mark, event.end_mark, self.line_lengths
        return (
            (start.line, lengths[start.line] - start.column),
            (end.line, lengths[end.line] - end.column),
        )

    def _scalar(self, event: Any, line: int) -> Value:
        text, plain = event.value, not event.style and not event.tag
        if plain and text.startswith(_TYPOGRAPHIC_QUOTES):
            raise self._error(line, "typographic quotes: use straight ones")
        # An escape can spell these, and no path, argument or terminal takes them.
        if not plain and re.search("[\x00\ud800-\udfff]", text):
            raise self._error(line, "an escape gives a character that text cannot hold")
        self._count(line, 1, len(text))
        return Value(line, text, plain, characters=len(text), span=self._span(event))

    def _collection(self, start: Any, line: int, depth: int) -> Value:
        if depth > DEEPEST:
            raise self._error(line, f"nested more than {DEEPEST} deep")
        values, characters = self.values, self.characters
        self._count(line, 1, 0)
        items = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            items.append(self._value(event, depth + 1))
        height = 1 + max((item.height for item in items), default=0)
        if height > DEEPEST:
            raise self._error(line, f"nested more than {DEEPEST} deep, with its aliases expanded")
        is_list = isinstance(start, yaml.SequenceStartEvent)
        for item in items:
            item.in_braces = bool(start.flow_style)
        # Without brackets, the event of the end lies at whatever comes next.
        last = self._span(event) if start.flow_style else items[-1].span
        return Value(
            line,
            items if is_list else self._mapping(items),
            size=self.values - values,
            height=height,
            characters=self.characters - characters,
            span=last and (self._span(start)[0], last[1]),
        )

    def _mapping(self, items: list[Value]) -> dict[str, Value]:
        own: dict[str, Value] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key.content, str):
                raise self._error(key.line, "a key must be text: quote a value that starts with {")
            if key.content in own:
                first = own[key.content].line
                raise self._error(key.line, f"this key is given twice, first on line {first}")
            value.line, value.key_start = key.line, key.span and key.span[0]
            own[key.content] = value
        if not (merge := own.pop("<<", None)):
            return own
        merged: dict[str, Value] = {}
        for base in reversed(merge.content) if isinstance(merge.content, list) else [merge]:
            if not isinstance(base.content, dict):
                raise self._error(merge.line, "<< must name a mapping")
            merged |= base.content
        return merged | own
