"""See the server work with the card that it began with."""

import contextlib

from hil import guest
from hil.errors import ShellError
from hil.swap.engine import NotWorking
from hil.swap.run import Run
from hil.swap.step import Step


def see_it_work(run: Run) -> str:
    if not run.baseline.answered:
        return "it was not seen working before the swap either"
    rig, address, timeout = run.rig, run.address, run.timeouts.boot
    tools = rig.drivers.tools
    rig.flush_peer_arp(address)
    run.clock.wait_for(f"{address} to answer ping", lambda: rig.ping(address), timeout)
    if shell := run.guest():
        found = run.clock.wait_for("SSH", lambda: tools.interfaces(shell), timeout)
        if not guest.find_interface(found, run.port_mac):
            raise NotWorking(f"the server answers, but has no interface with {run.port_mac}")
        # Its other peers may have learnt the other card's MAC by now.
        for interface in found if run.scenario.announce else ():
            if set(interface.addresses) & set(run.addresses):
                with contextlib.suppress(ShellError):
                    tools.announce(shell, interface)
    return f"{address} answers with {run.fitted_mac}"


CHECK_RESTORED = Step("check-restored", see_it_work, lambda run: ["see the server work again"])
