"""Address blocks for the tests' subnets, cut from a range that may be as small as a /25."""

import collections
import itertools

import netaddr

# The range gives at least four blocks, which is the most that one network needs.
SPARE_BITS = 2
USUAL_LENGTH = {4: 24, 6: 64}
# A /27 is the least that holds the main subnet's ports. SLAAC needs a /64.
LONGEST_RANGE = {4: 25, 6: 62}


class Blocks:
    """Hands out the blocks of a range.

    Subnets of different networks may overlap, so blocks are used again when they run out.

    The first IPv4 block is given only once, since its subnet shares a router with others.
    """

    def __init__(self, cidr: str) -> None:
        whole = netaddr.IPNetwork(cidr)
        length = USUAL_LENGTH[whole.version]
        if whole.version == 4:
            length = max(length, whole.prefixlen + SPARE_BITS)
        self._first = netaddr.IPNetwork(f"{whole.network}/{length}")
        self._count = 2 ** max(length - whole.prefixlen, 0)
        reusable = range(1 if whole.version == 4 else 0, self._count)
        self._order = itertools.chain(range(reusable.start), itertools.cycle(reusable))
        self._used: dict[str, set[int]] = collections.defaultdict(set)

    def take(self, network_id: str) -> str | None:
        """A block that this network does not have yet, or None if there is none."""
        for index in itertools.islice(self._order, self._count):
            if index not in self._used[network_id]:
                self._used[network_id].add(index)
                return str(self._first.next(index))
        return None


def is_too_small(cidr: str) -> bool:
    whole = netaddr.IPNetwork(cidr)
    return bool(whole.prefixlen > LONGEST_RANGE[whole.version])
