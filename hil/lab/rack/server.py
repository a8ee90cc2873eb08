"""A server's power, as its BMC drives it. No call blocks: a slow BMC gets its commands re-sent."""

import subprocess
import threading
from collections.abc import Callable
from typing import IO

from hil.lab.rack import firmware, host
from hil.lab.rack.libvirt import LibvirtMachine
from hil.lab.rack.machines import Machine, NamespaceMachine, QemuMachine
from hil.lab.rack.node import RackNode

MACHINES: dict[str, Callable[[RackNode], Machine]] = {
    "qemu": QemuMachine,
    "netboot": QemuMachine,
    "namespace": NamespaceMachine,
    "libvirt": LibvirtMachine,
}


class Server:
    """A server with its power switch."""

    def __init__(self, node: RackNode) -> None:
        self.node = node
        self.machine = MACHINES[node.machine](node)
        self.boot_device = "default"
        self._pending: IO[str] | None = None  # the power lock, until the system starts
        self._firmware: subprocess.Popen[bytes] | None = None
        self._was_started = False
        self._lock = threading.RLock()

    def is_on(self) -> bool:
        with self._lock:
            return self._firmware is not None or self.machine.running()

    def control(self, action: str) -> None:
        """Carry out a power command: on, off, soft or reset."""
        self.node.log(f"power {action}")
        with self._lock:
            if action in ("off", "reset"):
                self.unplug()
            if action in ("on", "reset"):
                self._switch_on()
            if action == "soft" and self._firmware:
                self.unplug()
            elif action == "soft" and self.machine.running():
                self.machine.press_power_button()

    def set_locator(self, lit: bool) -> None:
        self.node.log("locator on" if lit else "locator off")
        self.node.set_flag("locator", lit)

    def set_boot_device(self, device: str) -> None:
        self.node.log(f"boot {device}")
        self.boot_device = device

    def unplug(self) -> None:
        with self._lock:
            if self._firmware:
                self._firmware.kill()
                self._firmware.wait(host.TIMEOUT)
                self._firmware = None
            if self._pending:
                self._pending.close()
                self._pending = None
            self.machine.cut_power()

    def _switch_on(self) -> None:
        if self._pending or self.machine.running():
            return
        self._pending = self.node.power_lock(host.TIMEOUT)
        # The first start is the lab's own, and nobody wants to wait for that.
        if self.node.power_on_delay and self._was_started:
            threading.Timer(self.node.power_on_delay, self._start, [self._pending]).start()
        else:
            self._start(self._pending)

    def _start(self, power_lock: IO[str]) -> None:
        with self._lock:
            if self._pending is not power_lock:
                return
            self._was_started = True
            if self.node.firmware == "pxe" or self.node.firmware_delay:
                self._start_firmware(power_lock)
            else:
                self._start_system(power_lock)

    def _start_firmware(self, power_lock: IO[str]) -> None:
        argv = firmware.command(self.node, self.machine.macs())
        with self.node.console_file.open("ab") as console:
            process = subprocess.Popen(argv, stdin=power_lock, stdout=console, stderr=console)
        self._firmware = process

        def hand_over() -> None:
            process.wait()
            with self._lock:
                if self._firmware is not process:
                    return
                if process.returncode:
                    self.unplug()
                else:
                    self._firmware = None
                    self._start_system(power_lock)

        threading.Thread(target=hand_over, daemon=True).start()

    def _start_system(self, power_lock: IO[str]) -> None:
        self._pending = None
        with power_lock:
            self.machine.start(power_lock)
