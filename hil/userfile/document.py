"""A parsed file that can say on which line each of its values stands."""

import difflib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hil.errors import InputError
from hil.userfile import tree
from hil.userfile.text import read_text

if TYPE_CHECKING:
    from jsonschema import ValidationError

Keys = Sequence[str | int]

MOST_PROBLEMS = 20
_MOST_SOUGHT = 200  # problems; a small file can expand to a million, and each takes time and memory
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping of keys to values",
    "null": "empty",
}
_LIMITS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "minItems": "needs at least {} item(s)",
    "maxItems": "takes at most {} item(s)",
    "minLength": "needs at least {} character(s)",
    "maxLength": "takes at most {} characters",
    "minProperties": "needs at least {} key(s)",
    "maxProperties": "takes at most {} key(s)",
    "pattern": "must match {}",
    "const": "must be {}",
    "format": "must be a valid {}",
    "uniqueItems": "lists an item twice",
}


def load_yaml(path: Path | str, schema: Mapping[str, Any] | None = None) -> "Document":
    """Read a YAML or JSON file, and check it against a JSON schema."""
    return parse_yaml(read_text(path), str(path), schema)


def parse_yaml(text: str, source: str, schema: Mapping[str, Any] | None = None) -> "Document":
    document = Document(source, tree.parse(text, source))
    if schema:
        document.validate(schema)
    return document


def refuse(problems: Iterable[str]) -> None:
    """Raise one error for all the problems, so that one edit can correct them."""
    found = list(itertools.islice(problems, _MOST_SOUGHT))
    lines = list(dict.fromkeys(found))
    if len(lines) > MOST_PROBLEMS:
        at_least = "at least " if len(found) == _MOST_SOUGHT else ""
        lines[MOST_PROBLEMS:] = [f"and {at_least}{len(lines) - MOST_PROBLEMS} more"]
    if lines:
        raise InputError("\n".join(lines))


def dotted(keys: Keys) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")


class Document:
    """A parsed file. `data` holds only what JSON can: dates, and words like `off`, are text."""

    def __init__(self, source: str, root: tree.Value) -> None:
        self.source = source
        self._retyped: set[tuple[Keys, str]] = set()
        self.reset(root)

    def reset(self, root: tree.Value) -> None:
        self.root = root
        self.data = root.data()

    def part(self, keys: Keys) -> "Document":
        """That value as a document of its own, with its lines in this one."""
        return Document(self.source, self.find(keys))

    def line(self, keys: Keys) -> int:
        """The line of that value, or of the nearest one around it that exists."""
        return self.find(keys).line

    def error(self, keys: Keys, cause: str) -> InputError:
        """An error about `data[keys[0]][keys[1]]...`, for the caller to raise."""
        parts = (f"{self.source}:{self.line(keys)}", dotted(keys), cause)
        return InputError(": ".join(filter(None, parts)))

    def validate(self, schema: Mapping[str, Any]) -> None:
        """Check `data`, and give each scalar the type that the schema asks for.

        So `serial: 1234` is text and `port: "623"` a number. A subschema's `errorMessage`
        replaces the generated cause.
        """
        # Importing jsonschema takes longer than Tempest's discovery of all our tests.
        from jsonschema import Draft202012Validator as Standard
        from jsonschema import validators

        # The standard takes 623.0 for an integer, and a socket does not.
        types = Standard.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
        strict = validators.extend(Standard, type_checker=types)
        self._retyped.clear()
        validator = strict(schema, format_checker=Standard.FORMAT_CHECKER)
        errors, retyped = self._sift(validator.iter_errors(self.data))
        # A value of the right type meets checks that did not apply to it before.
        while retyped:
            errors, retyped = self._sift(validator.iter_errors(self.data))
        explained = (problem for error in errors for problem in _explain(error))
        problems = list(itertools.islice(explained, _MOST_SOUGHT))
        problems.sort(key=lambda problem: self.line(problem[0]))
        refuse(str(self.error(keys, cause)) for keys, cause in problems)

    def _sift(self, errors: Iterable["ValidationError"]) -> tuple[list["ValidationError"], bool]:
        """The first errors that retyping does not cure, and whether it cured any."""
        left, retyped = [], False
        for error in errors:
            if self._retype(error):
                retyped = True
            else:
                left.append(error)
            if len(left) == _MOST_SOUGHT:
                break
        return left, retyped

    def find(self, keys: Keys) -> tree.Value:
        """Return that value, or the nearest one around it that exists."""
        value: Any = self.root
        for key in keys:
            try:
                child = value.content[key]
            except (LookupError, TypeError):
                break
            if not isinstance(child, tree.Value):
                break
            value = child
        return value

    def _retype(self, error: "ValidationError") -> bool:
        keys = list(error.absolute_path)
        spelling = self.find(keys).content
        if not keys or not isinstance(spelling, str) or error.instance is None:
            return False
        wanted: Any = error.validator_value
        if error.validator == "type":
            converted = _convert(spelling, _listed(wanted))
        elif error.validator in ("enum", "const"):
            converted = {str(one).lower(): one for one in _listed(wanted)}.get(spelling.lower())
        else:
            return False
        # A schema may ask for two types, and a value must not go back and forth between them.
        attempt = tuple(keys), repr(converted)
        if converted is None or attempt in self._retyped:
            return False
        self._retyped.add(attempt)
        parent = self.data
        for key in keys[:-1]:
            parent = parent[key]
        parent[keys[-1]] = converted
        return True


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _convert(spelling: str, types: list[str]) -> object:
    if "string" in types:
        return spelling
    if "boolean" in types and spelling.lower() in _TRUTH:
        return _TRUTH[spelling.lower()]
    whole = re.fullmatch(r"(-?(0|[1-9][0-9]{0,17}))(\.00?)?", spelling)
    if {"integer", "number"} & set(types) and whole:
        return int(whole[1])
    if "number" in types and re.fullmatch(r"-?[0-9]{0,17}\.[0-9]+", spelling):
        return float(spelling)
    return None


def _explain(error: "ValidationError") -> Iterator[tuple[Keys, str]]:
    """Yield the error's places and causes. jsonschema's own words would quote a password."""
    keys = list(error.absolute_path)
    schema: Any = error.schema
    wanted: Any = error.validator_value
    instance: Any = error.instance
    if isinstance(schema, dict) and "errorMessage" in schema:
        yield keys, schema["errorMessage"]
    elif error.validator == "additionalProperties":
        known = list(schema.get("properties", ()))
        for key in instance:
            if key not in known:
                yield _unknown_key(keys, key, instance[key], known)
    elif error.validator == "required":
        yield from ((keys, f"{key} is missing") for key in wanted if key not in instance)
    elif error.validator == "type":
        empty = "is empty, but " if instance is None else ""
        yield keys, f"{empty}must be {' or '.join(_TYPES[name] for name in _listed(wanted))}"
    elif error.validator == "enum":
        yield keys, f"must be one of {', '.join(map(str, wanted))}"
    else:
        yield keys, _LIMITS.get(str(error.validator), "is not allowed in this form").format(wanted)


def _unknown_key(keys: Keys, key: str, value: object, known: list[str]) -> tuple[Keys, str]:
    # In `{password: ab,cd}` the end of the password becomes a key without a value.
    if value is None or not re.fullmatch(r"[\w -]{1,40}", key):
        return keys, f"holds an unknown key; known are {', '.join(known)}"
    if close := difflib.get_close_matches(key.lower(), known, 1):
        return [*keys, key], f"unknown key; did you mean {close[0]}?"
    return [*keys, key], f"unknown key; known are {', '.join(known)}"
