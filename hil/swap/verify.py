"""Released fronts for the steps that check, and for the registry of checks."""

from hil.checks import registry, results
from hil.swap import _judging
from hil.swap.probes.dhcp import PROBE_TIMEOUT, SILENT_PROBES
from hil.swap.probes.guest import COMMAND_TIMEOUT
from hil.swap.probes.reach import LAST_CHANCE
from hil.swap.run import Run
from hil.swap.steps import await_address, check_cloud, check_server, power_on

__all__ = [
    "COMMAND_TIMEOUT",
    "LAST_CHANCE",
    "PROBE_TIMEOUT",
    "SILENT_PROBES",
    "Verifier",
    "expected_checks",
    "works",
]


def expected_checks(run: Run) -> list[results.Check]:
    """Those that apply to this swap. One that is never measured ends as "not run"."""
    checks, skipped = registry.with_commands(run.scenario.commands), run.scenario.skip_checks
    return [one for one in checks if not one.applies(run.seen) and one.name not in skipped]


def works(run: Run) -> bool:
    return _judging.works(run)


class Verifier:
    """Made just before power-on, so that it misses no packet and counts no earlier one."""

    def __init__(self, run: Run) -> None:
        self._run = run
        power_on.begin_watching(run, run.timeouts.boot)
        run.seen.restarted = True

    def check_server(self, _: Run) -> None:
        await_address.AWAIT_ADDRESS.do(self._run)
        check_server.CHECK_SERVER.do(self._run)
        _judging.judge(self._run)

    def check_cloud(self, _: Run) -> None:
        check_cloud.CHECK_CLOUD.do(self._run)
        _judging.judge(self._run)
