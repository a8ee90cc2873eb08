"""Run a POSIX shell script in a guest, and know that all of its output arrived."""

import logging

from hil.errors import ShellError
from hil.protocols import Shell
from hil.secret import redact

_LOG = logging.getLogger(__name__)

TIMEOUT = 60
NEEDS_ROOT = """
[ "$(id -u)" = 0 ] || { echo "that takes root, or sudo without a password" >&2; exit 1; }
"""

# Login scripts may print before and after ours.
_BEGIN, _END = "mac-update-begin", "mac-update-end"
# An ordinary user's PATH has no sbin. sudo resets both variables, so each script sets them.
_SET_UP = "export PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin LC_ALL=C"
_NO_SHELL = (
    "its login has no POSIX shell, as on Windows, and mac-update can look only into Linux. To "
    "swap without looking, give the node `ssh: null` or leave --ssh out, and use --pins ignore"
)
_PASS_ON_FAILURE = "status=$?; [ $status = 0 ] || exit $status"
_AS_ROOT_IF_ALLOWED = """
if [ "$(id -u)" != 0 ]; then
    for become in sudo doas; do
        $become -n sh -c : </dev/null >/dev/null 2>&1 && exec $become -n "$@"
    done
fi
exec "$@"
"""


class GuestError(ShellError):
    """The guest was reached, but could not do or tell what was asked."""


def run_script(
    shell: Shell,
    purpose: str,
    script: str,
    *args: str,
    root: bool = False,
    stdin: str = "",
    secret_output: bool = False,
) -> str:
    """Run the script in the guest, and return its output.

    With `root`, it goes through sudo or doas if they need no password. `purpose` completes "the
    guest could not ...". With `secret_output`, an error never quotes the output.
    """
    # Not `( ... ) || exit`, which would switch off a `set -e` in the script.
    whole = f"{_SET_UP}\necho\necho {_BEGIN}\n(\n{script}\n)\n{_PASS_ON_FAILURE}\necho {_END}"
    argv = ["sh", "-c", whole, "sh", *args]
    if root:
        argv = ["sh", "-c", _AS_ROOT_IF_ALLOWED, "sh", *argv]
    _LOG.debug("asking the guest to %s", purpose)
    result = shell.run(argv, timeout=TIMEOUT, stdin=stdin)
    _, began, rest = result.stdout.replace("\r\n", "\n").partition(f"{_BEGIN}\n")
    output, ended, _ = rest.rpartition(_END)
    if result.status or not ended:
        said = result.stderr or ("" if secret_output else result.stdout)
        said = " ".join(redact(said).split())[-300:]
        # From 128 on, the status is that of a signal, or of a login that turns the user away.
        if not began and 0 <= result.status < 128:
            raise GuestError(f"the guest could not {purpose}: {_NO_SHELL} (it said: {said!r})")
        raise GuestError(f"the guest could not {purpose} (status {result.status}): {said}")
    return output
