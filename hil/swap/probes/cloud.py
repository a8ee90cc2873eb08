"""What Ironic and Neutron say in the end."""

from hil.checks import cloud as cloud_checks
from hil.record import Outcome
from hil.swap.run import Run


def read(run: Run) -> None:
    """Only a binding may still be on its way: some ports go ACTIVE once the server is on."""
    for _ in run.clock.attempts(run.timeouts.cloud):
        now = run.claims.look()
        run.seen.nics, run.seen.ports = now.nics, now.ports
        bindings = (
            cloud_checks.binding_kept(vif.port, now.ports[vif.id], change.link)
            for change, vif in run.seen.vifs
        )
        if all(binding.outcome is Outcome.PASS for binding in bindings):
            return
