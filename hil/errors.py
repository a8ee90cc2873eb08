"""Expected errors. Each message names the cause and, where there is one, the remedy."""

import importlib
from types import ModuleType


class HilError(Exception):
    """Something went wrong that the user can act on. The command shows it without a traceback."""


class InputError(HilError):
    """A file, an option or the machine's set-up is unusable. Nothing was changed."""


class Refused(HilError):
    """It is not safe to touch this node, or to go on touching it."""


class DeadlineExceeded(HilError):
    """Something did not happen in the time allowed."""


class Unavailable(HilError):
    """The other side is not answering, or is busy. Asking again later may work."""


class BmcError(HilError):
    """The BMC refused a login or a command. Asking again will not help."""


class BmcUnavailable(BmcError, Unavailable):
    """The BMC is silent or out of sessions."""


class ShellError(HilError):
    """A command could not be run: login refused, no common algorithm, or time ran out."""


class ShellUnavailable(ShellError, Unavailable):
    """The host cannot be reached, or dropped the connection."""


class HostKeyMismatch(ShellError):
    """The host showed another key than the pinned one."""


class WireError(HilError):
    """The capture could not start, or broke. What it did not see proves nothing."""


class SwapperError(HilError):
    """The NIC could not be changed, or changed back."""


class CloudError(HilError):
    """The cloud refused a request."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class CloudUnavailable(CloudError, Unavailable):
    """A service of the cloud is down or busy."""


class PortChanged(CloudUnavailable):
    """The port was changed after it was read, so Neutron did not apply the update."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise missing_extra(error, extra) from None


def missing_extra(error: ModuleNotFoundError, extra: str) -> InputError:
    return InputError(
        f"{error.name} is not installed; in a checkout of mac-update-tempest, "
        f"run: pip install '.[{extra}]'"
    )
