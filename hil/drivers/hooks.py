"""What swappers and the hook share: checking options, and running a user's command."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jsonschema

from hil.drivers import local
from hil.errors import DeadlineExceeded, InputError, ShellError, SwapperError
from hil.files import try_lock
from hil.model import Fidelity, Mac
from hil.protocols import SwapJob
from hil.secret import mask_by_name, redact

ARGV = {"type": "array", "minItems": 1, "items": {"type": "string"}}
TEXT = {"type": "string", "minLength": 1}
FIDELITY = {"enum": [each.value for each in Fidelity]}
QUOTED_OUTPUT = 600
# A swap may take a day. A command that only looks may not.
LOOK_TIMEOUT = 60


def check_options(
    driver: str,
    options: Mapping[str, Any],
    properties: Mapping[str, Any],
    required: Sequence[str] = (),
) -> None:
    what = f"the {driver} swapper"
    if unknown := sorted(map(str, set(options) - set(properties))):
        raise InputError(f"{what} has no option {unknown[0]!r}: it takes {', '.join(properties)}")
    if missing := [name for name in required if name not in options]:
        raise InputError(f"{what} needs the option {missing[0]!r}")
    for name, value in options.items():
        plain = list(value) if isinstance(value, tuple) else value
        for error in jsonschema.Draft202012Validator(properties[name]).iter_errors(plain):
            # A command is not quoted back, in case its author put a password in it.
            is_command = properties[name] is ARGV
            problem = "write a list of quoted words; no shell is used" if is_command else ""
            raise InputError(f"{what}'s option {name!r}: {problem or error.message}")


def wanted_mac(driver: str, job: SwapJob) -> Mac:
    if not job.nic.spare_mac:
        raise InputError(f"the {driver} swapper needs a spare_mac for {job.node.name}'s NIC")
    return job.nic.spare_mac


def unexpected(job: SwapJob, fitted: Mac) -> SwapperError:
    return SwapperError(
        f"{job.node.name} has {fitted} fitted, which is neither the old NIC {job.nic.mac} "
        f"nor the spare {job.nic.spare_mac}"
    )


def require_program(option: str, argv: Sequence[str]) -> None:
    if not shutil.which(argv[0]):
        raise InputError(f"the {option} command {argv[0]!r} is not found, or not executable")


def run_hook(
    job: SwapJob,
    action: str,
    argv: Sequence[str],
    facts: Mapping[str, str],
    changes: bool = True,
    stdin: str = "",
) -> str:
    """Run the command with the facts in its environment, and return what it printed."""
    card = job.card or [job.nic]
    known = {
        "ACTION": action,
        "RUN_ID": job.run_id,
        "RUN_DIR": str(job.directory),
        "NODE": job.node.name,
        "NIC": job.nic.name,
        "SLOT": job.nic.slot or "",
        "OLD_MAC": job.nic.mac,
        "NEW_MAC": job.nic.spare_mac or "",
        "OLD_MACS": " ".join(nic.mac for nic in card),
        "NEW_MACS": " ".join(nic.spare_mac for nic in card if nic.spare_mac),
        **facts,
    }
    env = {**os.environ, **{f"MAC_UPDATE_{name}": value for name, value in known.items()}}
    # The command may print what it inherits, as under `sh -x`.
    mask_by_name(os.environ)
    limit = job.timeout if changes else min(job.timeout, LOOK_TIMEOUT)
    with _turn(job) as lock:
        try:
            kept = lock if changes else ()
            done = local.run(argv, limit, stdin, env, kept, heed=lambda: job.clock.sleep(0))
        except ShellError as error:
            raise SwapperError(f"the {action} command failed: {error}") from None
    if done.status:
        said = redact(done.stderr.strip() or done.stdout.strip(), foreign=True)[-QUOTED_OUTPUT:]
        raise SwapperError(
            f"the {action} command {argv[0]} ended with status {done.status}: {said or 'no output'}"
        )
    return done.stdout


@contextlib.contextmanager
def _turn(job: SwapJob) -> Iterator[Sequence[int]]:
    """A command outlives a harness that is killed. It inherits this lock, so a resume waits."""
    if not job.directory.is_dir():
        yield ()
        return
    with (job.directory / "command.lock").open("a") as lock:
        try:
            if not try_lock(lock):
                job.say("waiting for the command of an interrupted run to end")
                what = "an interrupted run's command to end"
                job.clock.wait_for(what, lambda: try_lock(lock), job.timeout)
        except DeadlineExceeded as error:
            raise SwapperError(f"{error}; it holds {lock.name}") from None
        try:
            yield (lock.fileno(),)
        finally:
            # Closing is not enough: a daemon that the command started may have the file open.
            fcntl.flock(lock, fcntl.LOCK_UN)
