"""Taking a DHCPv6 lease, for which BusyBox has no client."""

from hil.errors import WireError
from hil.model import Mac, WireAccess
from hil.protocols import Shell
from hil.wire.observer import START_TIMEOUT, python_of, source_of


def lease_dhcp6(shell: Shell, access: WireAccess, mac: Mac, timeout: float) -> str | None:
    """The address leased to the interface, which has that MAC and a usable link-local address."""
    argv = [*python_of(access), "-", access.interface, mac, str(timeout)]
    result = shell.run(argv, timeout + START_TIMEOUT, stdin=source_of("dhcp6_client.py"))
    if result.status:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise WireError(f"the DHCPv6 client on {access.interface} could not run: {cause}")
    return result.stdout.strip().rpartition("\n")[2] or None
