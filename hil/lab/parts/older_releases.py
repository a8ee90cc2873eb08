"""What the releases before 2025.1 do differently."""

from collections.abc import Sequence
from dataclasses import replace

from hil.lab.definition import Part
from hil.lab.parts.core import ML2_EXTENSIONS, configured, serve
from hil.lab.parts.nova import GLANCE_SERVER

FIRST_WITH_WSGI_MODULES = "2025.1"
COMMANDS = {
    "keystone": serve("keystone.server.wsgi:initialize_public_application", 5000),
    # Its OVN driver does not yet work under a WSGI server.
    "neutron": configured("neutron-server", "neutron"),
    "placement": serve("placement.wsgi:init_application", 8778),
    "nova": serve("nova.api.openstack.compute.wsgi:init_application", 8774),
    "glance": f"{GLANCE_SERVER} glance.common.wsgi_app:init_app()",
}
# {ML2 extension driver: the release that brought it}
EXTENSION_DRIVERS = {"port_trusted": "2024.2"}


def adapted(release: str, parts: Sequence[Part]) -> list[Part]:
    """Adapt the parts to a release, by one more whose services replace those of the same names."""
    if release >= FIRST_WITH_WSGI_MODULES:
        return list(parts)
    services = [each for part in parts for each in part.services if each.name in COMMANDS]
    drivers = [name for name in ML2_EXTENSIONS if EXTENSION_DRIVERS.get(name, "") <= release]
    older = Part(
        services=tuple(replace(each, command=COMMANDS[each.name]) for each in services),
        settings={
            "neutron": {
                # Its one worker stops answering once a hundred idle connections are left open.
                "DEFAULT": {"bind_host": "127.0.0.1", "wsgi_keep_alive": False},
                "ml2": {"extension_drivers": ",".join(drivers)},
            }
        },
    )
    return [*parts, older]
