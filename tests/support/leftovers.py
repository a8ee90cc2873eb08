"""What exists in a lab's cloud, for telling whether a run left something behind."""

import openstack

NEUTRON = (
    "networks",
    "subnets",
    "ports",
    "routers",
    "ips",
    "security_groups",
    "qos_policies",
    "rbac_policies",
    "segments",
    "trunks",
)


def resources(lab):
    with lab.entered():
        cloud, system = (openstack.connect(cloud=name) for name in ("lab", "lab-system"))
        listings = {kind: getattr(cloud.network, kind) for kind in NEUTRON}
        listings |= {
            kind: getattr(system.identity, kind) for kind in ("users", "projects", "roles")
        }
        listings |= {"nodes": system.baremetal.nodes, "nics": system.baremetal.ports}
        return {
            (kind, found.id, found.name)
            for kind, listing in listings.items()
            for found in listing()
        }
