"""Turn stored JSON back into the dataclasses that it was made from."""

import functools
from typing import Any, TypeVar

T = TypeVar("T")


def decode(kind: type[T], data: object) -> T:
    """Check the data against the class's annotations, and build it. Raise ValueError if unfit."""
    from pydantic import ValidationError

    try:
        return _adapter(kind).validate_python(data)  # type: ignore[arg-type]
    except ValidationError as error:
        # Without the value, which may be long or private.
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


@functools.cache
def _adapter(kind: type) -> Any:
    # Imported late, because Tempest loads the plugin to list any test.
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
