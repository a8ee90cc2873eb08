"""Change the NIC of a libvirt domain, such as a virtual node of a devstack gate, through virsh."""

import os
from collections.abc import Mapping, Sequence
from typing import Any
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from hil.drivers import local
from hil.drivers.hooks import ARGV, TEXT, check_options, require_program, wanted_mac
from hil.errors import ShellError, SwapperError
from hil.model import Fidelity, FittedNic, Mac
from hil.protocols import SwapJob
from hil.secret import redact

OPTIONS = {"uri": TEXT, "domain": TEXT, "virsh": ARGV}
VIRSH_TIMEOUT = 60


class LibvirtSwapper:
    fidelity = Fidelity.VIRTUAL

    def __init__(self, options: Mapping[str, Any]) -> None:
        check_options("libvirt", options, OPTIONS)
        uri = options.get("uri", "qemu:///system")
        self._virsh = (*options.get("virsh", ["virsh"]), "--quiet", "--connect", uri)
        self._domain = options.get("domain")

    def plan(self, job: SwapJob) -> Sequence[str]:
        require_program("virsh", self._virsh)
        wanted = wanted_mac("libvirt", job)
        self._mac_element(job, self._definition(job))
        return [f"define the domain {self._name(job)} anew, with {wanted} for {job.nic.mac}"]

    def apply(self, job: SwapJob) -> FittedNic:
        wanted = wanted_mac("libvirt", job)
        self._set(job, wanted)
        return FittedNic(wanted)

    def observe(self, job: SwapJob) -> FittedNic:
        element = self._mac_element(job, self._definition(job))
        return FittedNic(Mac(element.getAttribute("address")))

    def revert(self, job: SwapJob) -> None:
        self._set(job, job.nic.mac)

    def _set(self, job: SwapJob, mac: Mac) -> None:
        definition = self._definition(job)
        element = self._mac_element(job, definition)
        if element.getAttribute("address").lower() == mac:
            return
        # The BMC says that its server is off. If this domain runs, it is not that server.
        if (state := self._run("domstate", "--domain", self._name(job)).strip()) != "shut off":
            raise SwapperError(f"the domain {self._name(job)} is {state}, so it is left alone")
        element.setAttribute("address", mac)
        # One definition replaces the other, so a crash cannot leave the domain without its NIC.
        self._run("define", "--file", "/dev/stdin", stdin=definition.toxml())
        if (fitted := self.observe(job).mac) != mac:
            raise SwapperError(f"libvirt took the definition with {mac}, but shows {fitted}")

    def _name(self, job: SwapJob) -> str:
        return self._domain or job.node.name

    def _definition(self, job: SwapJob) -> minidom.Document:
        # Without --security-info, defining it again would drop the console's password.
        xml = self._run("dumpxml", "--inactive", "--security-info", "--domain", self._name(job))
        try:
            # Unlike ElementTree, minidom keeps the namespace prefixes of other tools' metadata.
            return minidom.parseString(xml)
        except ExpatError as error:
            raise SwapperError(f"virsh printed no XML for {self._name(job)}: {error}") from None

    def _mac_element(self, job: SwapJob, definition: minidom.Document) -> minidom.Element:
        elements = [
            element
            for element in definition.getElementsByTagName("mac")
            if element.parentNode and element.parentNode.nodeName == "interface"
        ]
        ours = {job.nic.mac, job.nic.spare_mac or job.nic.mac}
        found = [each for each in elements if each.getAttribute("address").lower() in ours]
        if len(found) != 1:
            shown = ", ".join(each.getAttribute("address") for each in elements)
            raise SwapperError(
                f"exactly one NIC of the domain {self._name(job)} must have "
                f"{' or '.join(sorted(ours))}, but it has {shown or 'no NIC'}"
            )
        return found[0]

    def _run(self, command: str, *arguments: str, stdin: str = "") -> str:
        # virsh translates the names of states.
        env = {**os.environ, "LC_ALL": "C"}
        try:
            done = local.run([*self._virsh, command, *arguments], VIRSH_TIMEOUT, stdin, env)
        except ShellError as error:
            raise SwapperError(str(error)) from None
        if done.status:
            raise SwapperError(f"virsh {command} failed: {redact(' '.join(done.stderr.split()))}")
        return done.stdout
