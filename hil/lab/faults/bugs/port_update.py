"""For faults that act when Neutron is asked to change a port's MAC."""

import functools
from collections.abc import Callable
from typing import Any

from .kit import Body, Call, fault

PLUGIN = "neutron.plugins.ml2.plugin:Ml2Plugin"
MODEL = "NeutronModelTest"
HOST = "binding:host_id"
PAIRS = "allowed_address_pairs"
Port = dict[str, Any]


class Update:
    """A request for a new MAC, with the port as it was before."""

    def __init__(self, call: Call) -> None:
        self.proceed = call.proceed
        self.fire = call.fire
        self.plugin = call["self"]
        self.context = call["context"].elevated()
        self.request: Port = call["port"]["port"]
        self.old: Port = self.plugin.get_port(self.context, call["id"])
        self._original = call.original

    def write(self, attributes: Port, port: Port | None = None) -> Port:
        """Make an update of the fault's own, to this port unless another is given."""
        port_id = (port or self.old)["id"]
        return dict(self._original(self.plugin, self.context, port_id, {"port": attributes}))

    def also(self, attributes: Port) -> Port:
        """Carry on as if the request had named these attributes too."""
        self.fire()
        self.request.update({**attributes, **self.request})
        return dict(self.proceed())

    def refuse(self, reason: str) -> Port:
        """Answer the request with a 400."""
        from neutron_lib import exceptions

        self.fire()
        raise exceptions.BadRequest(resource="port", msg=reason)

    def execute(self, statement: str, **values: object) -> int:
        """Change the database behind Neutron's back, and count the rows. `:id` is the port's."""
        import sqlalchemy
        from neutron_lib.db import api

        with api.CONTEXT_WRITER.using(self.context):
            result = self.context.session.execute(
                sqlalchemy.text(statement), {"id": self.old["id"], **values}
            )
            return int(result.rowcount)

    def others(self, **filters: object) -> list[Port]:
        wanted = {name: [value] for name, value in filters.items()}
        ports = self.plugin.get_ports(self.context, filters=wanted)
        return [port for port in ports if port["id"] != self.old["id"]]


def on_mac_change(
    tests: str, when: Callable[[Port], object] = lambda port: True
) -> Callable[[Callable[[Update], Port]], Body]:
    """Like `fault`. The function stands in for the update of each port for which `when` holds."""

    def decorate(misbehave: Callable[[Update], Port]) -> Body:
        @functools.wraps(misbehave)
        def body(call: Call) -> Any:
            if "mac_address" not in call["port"]["port"]:
                return call.proceed()
            update = Update(call)
            changes = update.request["mac_address"] != update.old["mac_address"]
            return misbehave(update) if changes and when(update.old) else call.proceed()

        return fault(f"{PLUGIN}.update_port", tests)(body)

    return decorate
