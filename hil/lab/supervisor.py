"""Start the lab's services, each as soon as those that it needs are ready, and watch them."""

import contextlib
import os
import shlex
import signal
import subprocess
from collections.abc import Mapping
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter

from hil.clock import CLOCK
from hil.errors import DeadlineExceeded, HilError, InputError
from hil.lab.context import Context
from hil.lab.definition import READY_TIMEOUT, Service, Step
from hil.lab.logs import log_tail
from hil.lab.paths import LAB
from hil.lab.plan import Plan

STOP_TIMEOUT = 5


class Supervisor:
    """Runs a plan's services."""

    def __init__(self, plan: Plan, context: Context, fault_environment: Mapping[str, str]) -> None:
        self._plan = plan
        self._context = context
        self._fault_environment = fault_environment
        self._services = dict(plan.services)
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._stopped: set[str] = set()

    def boot(self) -> None:
        """Start every service, and return when all are ready."""
        needs = {name: self._plan.waits_for(name) for name in self._services}
        pool = ThreadPoolExecutor(len(needs))
        jobs: dict[str, Future[None]] = {}
        for name in TopologicalSorter(needs).static_order():
            jobs[name] = pool.submit(self._boot_one, name, [jobs[other] for other in needs[name]])
        while True:
            done, waiting = wait(jobs.values(), timeout=0.2, return_when=FIRST_EXCEPTION)
            # A death comes first: it is the cause of whatever else went wrong.
            for name in list(self._processes):
                self._expect_running(name)
            for job in done:
                job.result()
            if not waiting:
                return pool.shutdown()

    def start(self, name: str) -> None:
        """Start a daemon unless it runs, and wait until it is ready."""
        service = self._daemon(name)
        process = self._processes.get(name)
        if process is None or process.poll() is not None:
            self._spawn(service)
            self._stopped.discard(name)
        self._await_ready(service)

    def _await_ready(self, service: Service) -> None:
        name, context = service.name, self._context.for_service(service)

        def ready() -> object:
            if service.command:
                self._expect_running(name)
            return service.ready is None or service.ready(context)

        try:
            CLOCK.wait_for(f"{name} to be ready", ready, READY_TIMEOUT, service.interval)
        except DeadlineExceeded as error:
            if not service.command:
                raise
            raise DeadlineExceeded(f"{error}. Its log ends:\n{log_tail(name)}") from None

    def stop(self, name: str) -> None:
        """Stop a daemon, by force if it does not end in time."""
        self._daemon(name)
        self._stopped.add(name)
        process = self._processes[name]
        for signum in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signum)
                process.wait(STOP_TIMEOUT)

    def states(self) -> dict[str, dict[str, str]]:
        """Each daemon's state and, if it has died, the end of its log."""
        return {name: self._state(name) for name in sorted(self._processes)}

    def _state(self, name: str) -> dict[str, str]:
        status = self._processes[name].poll()
        if status is None:
            return {"state": "running"}
        if name in self._stopped:
            return {"state": "stopped"}
        how = f"exited with status {status}" if status >= 0 else f"was killed by signal {-status}"
        return {"state": "dead", "detail": f"{name} {how}. Its log ends:\n{log_tail(name)}"}

    def _expect_running(self, name: str) -> None:
        if detail := self._state(name).get("detail"):
            raise HilError(detail)

    def _daemon(self, name: str) -> Service:
        daemons = sorted(key for key, service in self._services.items() if service.command)
        if name not in daemons:
            raise InputError(f"this lab has no service {name!r}; it has {', '.join(daemons)}")
        return self._services[name]

    def _boot_one(self, name: str, earlier: list[Future[None]]) -> None:
        for job in earlier:
            job.result()
        service = self._services[name]
        self._run(service, service.prepare)
        for daemon in service.brings(self._context.for_service(service)):
            self._services[daemon.name] = daemon
            self._spawn(daemon)
        if service.command:
            self._spawn(service)
        self._await_ready(service)
        self._run(service, service.finish)
        self._context.expect_given(service)
        self._context.progress(f"{name} is ready")

    def _run(self, service: Service, steps: tuple[Step, ...]) -> None:
        for step in steps:
            if isinstance(step, str):
                self._context.run(step, service.venv)
            else:
                self._context.accept(service, step(self._context.for_service(service)) or {})

    def _spawn(self, service: Service) -> None:
        environment = {**self._context.environment(service.venv), **service.env}
        if service.venv:
            for key, value in self._fault_environment.items():
                both = key == "PYTHONPATH" and key in environment
                environment[key] = f"{value}:{environment[key]}" if both else value
        with (LAB / f"log/{service.name}.log").open("ab") as log:
            self._processes[service.name] = subprocess.Popen(
                shlex.split(service.command or ""),
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
