"""Schemas for other tools' files. They check only the keys that are read, and keep digits text."""

from typing import Any

TEXT = {"type": ["string", "null"]}


def mapping(*texts: str, **others: Any) -> dict[str, Any]:
    """A mapping that may be left empty."""
    return {"type": ["object", "null"], "properties": dict.fromkeys(texts, TEXT) | others}


def listing(item: dict[str, Any]) -> dict[str, Any]:
    """A list of mappings, none of them empty."""
    return {"type": ["array", "null"], "items": item | {"type": "object"}}
