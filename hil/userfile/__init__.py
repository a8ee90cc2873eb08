"""Read files that people write. Errors give file, line and cause, and never quote a value."""

from hil.userfile.document import Document, Keys, dotted, load_yaml, parse_yaml, refuse
from hil.userfile.text import SIZE_LIMIT, read_text

__all__ = [
    "SIZE_LIMIT",
    "Document",
    "Keys",
    "dotted",
    "load_yaml",
    "parse_yaml",
    "read_text",
    "refuse",
]
