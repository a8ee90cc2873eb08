"""Whatever was stated, the guest's ports say which MAC is on which cable."""

import hypothesis
from hypothesis import strategies as st

from hil.change import NicChange
from hil.checks.observed import Baseline, Observed
from hil.guest import Interface
from hil.model import Mac
from hil.swap import witnesses

macs = st.binary(min_size=5, max_size=5).map(lambda octets: Mac("02:" + octets.hex(":")))


@hypothesis.seed(0)
@hypothesis.settings(deadline=None, database=None)
@hypothesis.given(
    pool=st.lists(macs, min_size=13, max_size=13, unique=True),
    ports=st.integers(1, 4),
    slot=st.sampled_from(["0000:3b:00", "0000:d8:00", None]),
    renamed=st.booleans(),
    data=st.data(),
)
def test_the_guest_puts_any_statement_right(pool, ports, slot, renamed, data):
    onboard, old, new = pool[0], pool[1 : 1 + ports], pool[5 : 5 + ports]
    fitted = data.draw(st.sampled_from([old, new]))
    stated = data.draw(st.permutations([*old, *new, *pool[9:]]))[:ports]
    changes = [
        NicChange(f"nic{n}", old[n], interface=f"ens{9 + n}", place=slot and f"0000:3b:00.{n}/0")
        for n in range(ports)
    ]
    for change, mac in zip(changes, stated, strict=True):
        change.fit(mac)
    names = [f"enp7s{9 + n}" if renamed else f"ens{9 + n}" for n in range(ports)]
    found = [
        Interface(names[n], mac, (), True, place=slot and f"{slot}.{n}/0")
        for n, mac in enumerate(fitted)
    ]
    interfaces = data.draw(st.permutations([*found, Interface("eno1", onboard, (), True)]))
    seen = Observed(changes, Baseline(guest_macs=[onboard, *old]), interfaces=interfaces)
    wrong = witnesses.contradiction(seen)
    corrected = wrong.macs if wrong else {}
    assert [corrected.get(change.name, change.fitted) for change in changes] == fitted
