"""Lets a `Cloud` that has only the first release's methods stand where a `WholeCloud` is used."""

from collections.abc import Mapping
from typing import Any, cast

from hil.errors import CloudError
from hil.model import Power
from hil.protocols import Cloud, WholeCloud
from hil.snapshot import Port


def whole(cloud: Cloud) -> WholeCloud:
    return cloud if isinstance(cloud, WholeCloud) else cast(WholeCloud, _PlainCloud(cloud))


class _PlainCloud:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cloud, name)

    def update_port(self, port_id: str, changes: Port, revision: int | None = None) -> None:
        self._cloud.update_port(port_id, changes)

    def subnet(self, subnet_id: str) -> Mapping[str, Any]:
        return {}

    def rights(self) -> None:
        return None

    def set_power(self, node: str, state: Power) -> None:
        raise CloudError(f"tell Ironic that the power of node {node} is {state.value}")

    def instance(self, instance_id: str) -> None:
        return None

    def describe(self) -> Mapping[str, str]:
        return {}
