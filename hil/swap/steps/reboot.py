"""Have Nova reboot the instance, as its user will one day, and see it come back."""

from hil import guest
from hil.errors import DeadlineExceeded, ShellError
from hil.protocols import Shell
from hil.record import Blame
from hil.swap.run import Run
from hil.swap.step import Step

# A container shares its host's boot id, so the start of its first process counts too.
_WHICH_BOOT = ["sh", "-c", "cat /proc/sys/kernel/random/boot_id; cut -d' ' -f22 /proc/1/stat"]
_COMMAND_TIMEOUT = 30


def _reboot(run: Run) -> str:
    instance, cloud, seen = run.baseline.instance, run.rig.whole_cloud, run.seen
    if not (instance and run.watch.shell and cloud.instance(instance)):
        return "it takes a Nova instance and an ssh login"
    before = run.watch.shell.run(_WHICH_BOOT, _COMMAND_TIMEOUT).stdout

    def is_active() -> bool:
        now = run.clock.abandonable(lambda: cloud.instance(instance))
        return bool(now and now.status == "ACTIVE")

    run.claims.reboot_instance(instance)
    blame = Blame.CLOUD
    try:
        limit = run.timeouts.shutdown + run.timeouts.power
        run.clock.wait_for("Nova to finish the reboot", is_active, limit, interval=1)
        blame = Blame.GUEST
        shell = _await_return(run)
    except (DeadlineExceeded, ShellError) as error:
        seen.reboot_trouble = blame, f"after one more reboot: {error}"
        return ""
    if shell.run(_WHICH_BOOT, _COMMAND_TIMEOUT).stdout == before:
        seen.reboot_trouble = Blame.CLOUD, "Nova reported a reboot, but the guest did not restart"
    seen.rebooted = True
    return ""


def _await_return(run: Run) -> Shell:
    shell, tools = run.guest(), run.rig.drivers.tools
    assert shell
    had = run.seen.guest_addresses & set(run.addresses)

    def is_whole() -> bool:
        found = tools.interfaces(shell)
        held = {address for interface in found for address in interface.addresses}
        macs = (change.fitted for change in run.changes if run.seen.card_port(change.fitted))
        return had <= held and all(guest.find_card_port(found, mac) for mac in macs)

    boot = run.timeouts.boot
    run.clock.wait_for(f"{run.address} to answer ping", lambda: run.rig.ping(run.address), boot)
    run.clock.wait_for(f"the guest to have {', '.join(sorted(had))}", is_whole, boot)
    return shell


REBOOT = Step(
    "reboot",
    _reboot,
    lambda run: ["have Nova reboot the instance, and see it come back"],
    applies=lambda run: run.scenario.reboot_through_nova,
)
