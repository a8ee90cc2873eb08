"""Nova does not free a VM's port, or does not follow its new MAC."""

from collections.abc import Callable
from typing import Any

from .dataplane import OVN_LAB, former_mac
from .kit import Body, Call, fault

NETWORK_API = "nova.network.neutron:API"


def on_nova(target: str, tests: str) -> Callable[[Body], Body]:
    # A port that stays bound shows as a wait that ends, so the waits are the cost.
    lab = ("--nova", *OVN_LAB, "--set", "tempest:validation.ssh_timeout=90")
    return fault(target, tests, r"\.scenario\.test_vm", lab)


@on_nova(f"{NETWORK_API}.unbind_ports", "test_shelve")
def nova_offload_keeps_binding(call: Call) -> Any:
    """The port of a shelved and offloaded VM stays bound (Nova bug 1983471)."""
    return call.proceed() if call["detach"] else call.fire()


@on_nova(f"{NETWORK_API}._build_vif_model", "test_detach")
def nova_plugs_old_mac(call: Call) -> Any:
    """Nova remembers a port's first MAC, and gives the VM a NIC with that."""
    vif = call.proceed()
    if old := former_mac(vif["id"], vif["address"]):
        call.fire()
        vif["address"] = old
    return vif


@on_nova(f"{NETWORK_API}.deallocate_port_for_instance", "test_detach")
def nova_detach_deletes_port(call: Call) -> Any:
    """A user's port is deleted when it is detached for its new MAC (Nova bug 1158684)."""
    from nova.network import neutron

    detached = call.proceed()
    call.fire()
    neutron.get_client(call["context"], admin=True).delete_port(call["port_id"])
    return detached
