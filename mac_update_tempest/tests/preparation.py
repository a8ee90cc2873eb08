"""Tell a test that could not be set up from one that found a fault in a MAC update.

Tempest fails both. A certification counts the first as having no result, because a cloud that
cannot create a trunk, for example, has not been shown to break any requirement.
"""

import contextlib
from collections.abc import Iterator

from tempest.lib import exceptions

_mac_was_updated = False


class SetUpFailed(Exception):
    """The cloud failed before the test had updated a MAC. `evidence.SET_UP_FAILED` names it."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # of the cloud's answer


def note_mac_update() -> None:
    """From here until the test ends, any failure may be the update's doing."""
    global _mac_was_updated
    _mac_was_updated = True


def reset() -> None:
    """Forget the updates of the test that has ended."""
    global _mac_was_updated
    _mac_was_updated = False


@contextlib.contextmanager
def creating(what: str) -> Iterator[None]:
    """Raise SetUpFailed for an error of the API, unless the test has updated a MAC already."""
    try:
        yield
    except exceptions.RestClientException as error:
        if _mac_was_updated:
            raise
        status = error.resp.status if hasattr(error, "resp") else None
        raise SetUpFailed(f"The cloud did not create {what}: {error}", status) from error
