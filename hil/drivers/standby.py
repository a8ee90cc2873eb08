"""Move a server to a second NIC that is cabled already, by toggling their switch ports."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from hil.drivers.hooks import ARGV, FIDELITY, TEXT, check_options, require_program, run_hook
from hil.errors import InputError, SwapperError
from hil.model import Fidelity, FittedNic, Mac
from hil.protocols import SwapJob
from hil.secret import redact

COMMANDS = ("enable", "disable", "status")
LINK_KEYS = ("switch_id", "port_id", "switch_info")
LINK = {"type": "object", "required": ["switch_id", "port_id"], "additionalProperties": TEXT}
OPTIONS = {
    "links": {"type": "object", "minProperties": 1, "additionalProperties": LINK},
    **dict.fromkeys(COMMANDS, ARGV),
    "fidelity": FIDELITY,
}
STATES = {"enabled": True, "disabled": False}
SWITCH_TIMEOUT = 300


class StandbySwapper:
    reverts = moves_switch_port = True

    def __init__(self, options: Mapping[str, Any]) -> None:
        check_options("standby", options, OPTIONS, required=["links", "enable", "disable"])
        self._links = {Mac(mac): dict(link) for mac, link in options["links"].items()}
        if len(self._links) != len(options["links"]):
            raise InputError("the standby swapper's links name one MAC twice")
        self._commands = {name: tuple(options[name]) for name in COMMANDS if name in options}
        self.fidelity = Fidelity(options.get("fidelity", Fidelity.OTHER_NIC))

    def plan(self, job: SwapJob) -> Sequence[str]:
        for name, argv in self._commands.items():
            require_program(name, argv)
        old, standby = self._pair(job)
        return [f"disable {_describe(old)}", f"enable {_describe(standby)}"]

    def apply(self, job: SwapJob) -> FittedNic:
        old, standby = self._pair(job)
        self._move(job, old, standby)
        return standby

    def observe(self, job: SwapJob) -> FittedNic | None:
        if "status" not in self._commands:
            return None
        enabled = [nic for nic in self._pair(job) if self._is_enabled(job, nic)]
        # With both or neither, a move was interrupted. `apply` and `revert` each finish it.
        return enabled[0] if len(enabled) == 1 else None

    def revert(self, job: SwapJob) -> None:
        old, standby = self._pair(job)
        self._move(job, standby, old)

    def _pair(self, job: SwapJob) -> tuple[FittedNic, FittedNic]:
        others = [mac for mac in self._links if mac != job.nic.mac]
        spare = job.nic.spare_mac or (others[0] if len(others) == 1 else None)
        if not spare or spare not in others:
            raise InputError(
                f"the standby swapper's links must hold the spare_mac of {job.node.name}'s NIC"
            )
        old = FittedNic(job.nic.mac, self._links.get(job.nic.mac) or job.nic.link)
        standby = FittedNic(spare, self._links[spare])
        if "port_id" not in old.link:
            raise InputError(f"the standby swapper needs the link of {job.nic.mac} too")
        if all(old.link.get(key) == standby.link[key] for key in ("switch_id", "port_id")):
            raise InputError(f"{old.mac} and {spare} cannot both be on {old.link['port_id']}")
        return old, standby

    def _move(self, job: SwapJob, source: FittedNic, target: FittedNic) -> None:
        # In this order, a crash between the two never leaves both NICs on the network.
        for action, nic in (("disable", source), ("enable", target)):
            self._switch(job, action, nic)

    def _switch(self, job: SwapJob, action: str, nic: FittedNic) -> None:
        checked, wanted = "status" in self._commands, action == "enable"
        if checked and self._is_enabled(job, nic) == wanted:
            return
        limited = replace(job, timeout=min(job.timeout, SWITCH_TIMEOUT))
        run_hook(limited, action, self._commands[action], _facts(nic))
        if checked and self._is_enabled(job, nic) != wanted:
            raise SwapperError(
                f"the {action} command succeeded, but did not {action} {_describe(nic)}"
            )

    def _is_enabled(self, job: SwapJob, nic: FittedNic) -> bool:
        output = run_hook(job, "status", self._commands["status"], _facts(nic), changes=False)
        last = output.strip().rpartition("\n")[2].strip().lower()
        if last not in STATES:
            raise SwapperError(
                "the status command's last line must be enabled or disabled, "
                f"but it printed {redact(output)[-200:]!r}"
            )
        return STATES[last]


def _facts(nic: FittedNic) -> dict[str, str]:
    return {"PORT_MAC": nic.mac, **{key.upper(): nic.link.get(key, "") for key in LINK_KEYS}}


def _describe(nic: FittedNic) -> str:
    switch = nic.link.get("switch_info") or nic.link.get("switch_id")
    return f"port {nic.link['port_id']} of switch {switch} ({nic.mac})"
