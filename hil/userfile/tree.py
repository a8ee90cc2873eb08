"""YAML's events to plain data, with the line and the spelling of every value.

PyYAML's own loaders let a repeated key win silently, and read `52:54:00:12:30:45` as a number.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from hil.errors import InputError

DEEPEST = 40
MOST_VALUES = 1_000_000  # counted with aliases expanded

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
# Twelve digits may be a MAC, and a leading or trailing zero may matter: those stay text.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,10}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,10})\.(0|[0-9]{0,3}[1-9])")


@dataclass(slots=True)
class Value:
    line: int
    content: "str | list[Value] | dict[str, Value]"
    plain: bool = False  # a scalar without quotes
    size: int = 1
    height: int = 0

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
    # Text pasted from a web page has no-break spaces where YAML needs real ones.
    text = re.sub(r"(?m)(?:^|(?<=[:,-]))[ \xa0]+", lambda gap: " " * len(gap[0]), text)
    if re.match(r"(\s*//.*\n)*\s*[\[{]", text):
        text = re.sub(r"(?m)^[ \t]*//.*", "", text)  # comment lines in JSON
    try:
        return _Builder(text, source).document()
    except yaml.YAMLError as error:
        if tab := re.search(r"(?m)^ *\t[ \t]*[^\s#]", text):
            return _parse_tabbed(text, source, text.count("\n", 0, tab.start()) + 1)
        raise _syntax_error(error, source) from None


def _parse_tabbed(text: str, source: str, line: int) -> Value:
    """Accept tabs where the meaning does not depend on how wide the editor showed them."""
    lines = [(line.removesuffix(line.lstrip()), line.lstrip()) for line in text.split("\n")]
    readings = []
    for width in (2, 4, 8):
        spaced = "\n".join(indent.expandtabs(width) + rest for indent, rest in lines)
        try:
            readings.append(_Builder(spaced, source).document())
        except yaml.YAMLError as error:
            failure = error
    if not readings:
        raise _syntax_error(failure, source, "; if the cause is a tab, indent with spaces")
    if any(reading != readings[0] for reading in readings):
        raise InputError(f"{source}:{line}: the meaning depends on a tab's width: use spaces")
    return readings[0]


def _syntax_error(error: yaml.YAMLError, source: str, advice: str = "") -> InputError:
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        return InputError(f"{source}: not valid YAML or JSON")
    # Without libyaml, the problem quotes the text that was found.
    problem = re.sub(r"(found|got|character|handle) ['\"].*", r"\1 ...", error.problem or "")
    if "cannot start any token" in problem and not advice:
        advice = "; quote text that starts with @, % or `"
    if error.context_mark and error.context_mark.line != error.problem_mark.line:
        problem += f", {error.context} that starts on line {error.context_mark.line + 1}"
    line = error.problem_mark.line + 1
    return InputError(f"{source}:{line}: not valid YAML or JSON: {problem}{advice}")


class _Builder:
    def __init__(self, text: str, source: str) -> None:
        self.events: Iterator[Any] = yaml.parse(text, _LOADER)
        self.source = source
        self.anchors: dict[str, Value] = {}

    def document(self) -> Value:
        documents = [
            self._value(next(self.events), 0)
            for event in self.events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        documents = [document for document in documents if document.content != ""]
        if not documents:
            raise InputError(f"{self.source} is empty")
        if len(documents) > 1:
            raise self._error(documents[1].line, "a second document starts here: keep one a file")
        return documents[0]

    def _error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.source}:{line}: {cause}")

    def _value(self, event: Any, depth: int) -> Value:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self._error(line, "an unknown alias: quote text that starts with *")
            known = self.anchors[str(event.anchor)]
            return Value(line, known.content, known.plain, known.size, known.height)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise self._error(line, "tags are not supported: quote text that starts with !")
        if isinstance(event, yaml.ScalarEvent):
            value = Value(line, event.value, plain=not event.style and not event.tag)
            if value.plain and event.value.startswith(tuple("\u201c\u201d\u201e\u2018\u2019")):
                raise self._error(line, "typographic quotes: use straight ones")
            # An escape can spell these, and no path, argument or terminal takes them.
            if not value.plain and re.search("[\x00\ud800-\udfff]", event.value):
                raise self._error(line, "an escape gives a character that text cannot hold")
        else:
            value = self._collection(event, line, depth)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def _collection(self, start: Any, line: int, depth: int) -> Value:
        if depth > DEEPEST:
            raise self._error(line, f"nested more than {DEEPEST} deep")
        items = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            items.append(self._value(event, depth + 1))
        size = 1 + sum(item.size for item in items)
        height = 1 + max((item.height for item in items), default=0)
        if size > MOST_VALUES or height > DEEPEST:
            raise self._error(line, "too large or too deep, with its aliases expanded")
        is_list = isinstance(start, yaml.SequenceStartEvent)
        return Value(line, items if is_list else self._mapping(items), size=size, height=height)

    def _mapping(self, items: list[Value]) -> dict[str, Value]:
        own: dict[str, Value] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key.content, str):
                raise self._error(key.line, "a key must be text: quote a value that starts with {")
            if key.content in own:
                first = own[key.content].line
                raise self._error(key.line, f"this key is given twice, first on line {first}")
            value.line = key.line
            own[key.content] = value
        if merge := own.pop("<<", None):
            for base in merge.content if isinstance(merge.content, list) else [merge]:
                if not isinstance(base.content, dict):
                    raise self._error(merge.line, "<< must name a mapping")
                own = {**base.content, **own}
        return own
