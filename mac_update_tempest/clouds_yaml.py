"""Reach a cloud with the credentials in clouds.yaml or OS_* variables, as other tools do."""

import logging
import os
import urllib.parse
from typing import Any, TypeVar

import yaml
from keystoneauth1 import exceptions as keystone_errors
from openstack import config as sdk_config
from openstack import exceptions as sdk_errors
from tempest.lib.common import rest_client
from tempest.lib.services.network import PortsClient

from hil.errors import CloudError, CloudUnavailable, InputError
from hil.secret import mask_by_name
from hil.snapshot import Rights
from mac_update_tempest.cloud import PASSING_STATUSES, OpenStack
from mac_update_tempest.services.ironic import IronicClient

# Binding a port can include a login to a physical switch.
REQUEST_TIMEOUT = 180

_LOG = logging.getLogger(__name__)

Client = TypeVar("Client", bound=rest_client.RestClient)


def connect(name: str | None = None, ironic_name: str | None = None) -> OpenStack:
    """Make the clients. `ironic_name` is a second entry, for a system-scoped token."""
    region = load_region(name)
    ironic_region = load_region(ironic_name) if ironic_name else region
    return OpenStack(
        _client(IronicClient, ironic_region, "baremetal"),
        _client(PortsClient, region, "network"),
        _client(rest_client.RestClient, region, "compute"),
        _Keystoneauth(ironic_region, "baremetal").rights,
        lambda: _identity(region, ironic_region),
    )


def _identity(region: Any, ironic_region: Any) -> dict[str, str]:
    url = region.config["auth"].get("auth_url")
    parts = urllib.parse.urlsplit(url or _Keystoneauth(ironic_region, "baremetal").base_url())
    endpoint = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return {"endpoint": endpoint} | ({"region": region.region_name} if region.region_name else {})


def load_region(name: str | None) -> Any:
    try:
        # The loader reads OS_REGION_NAME only for the cloud that OS_* variables make up.
        region = sdk_config.OpenStackConfig().get_one(
            cloud=name,
            region_name=os.environ.get("OS_REGION_NAME", ""),
            api_timeout=REQUEST_TIMEOUT,
        )
        mask_by_name(region.config.get("auth") or {})
        region.get_session()
    except yaml.YAMLError as error:
        # The error's own text quotes the line, which may hold the password.
        mark = getattr(error, "problem_mark", None)
        where = f"{mark.name}, line {mark.line + 1}," if mark else "clouds.yaml"
        raise InputError(f"{where} is not valid YAML") from None
    except (sdk_errors.SDKException, keystone_errors.ClientException) as error:
        raise InputError(
            f"no usable cloud credentials: {str(error).rstrip('.')}. Name an entry of clouds.yaml "
            "with --os-cloud or OS_CLOUD, or set OS_AUTH_URL and the other OS_* variables"
        ) from None
    return region


def _client(kind: type[Client], region: Any, service: str) -> Client:
    transport = _Keystoneauth(region, service)
    client = kind(transport, service, region.region_name)
    client.http_obj = transport
    return client


class _Response(dict[str, str]):
    def __init__(self, response: Any) -> None:
        super().__init__({name.lower(): value for name, value in response.headers.items()})
        self.status = response.status_code
        self.reason = response.reason
        self["status"] = str(self.status)


class _Keystoneauth:
    """Stands in for a tempest.lib client's auth provider and its HTTP pool.

    That brings every login method and TLS setting of clouds.yaml, and renews expired tokens.
    """

    def __init__(self, region: Any, service: str) -> None:
        self._region = region
        self._service = service

    def base_url(self, filters: object = None) -> str:
        session = self._region.get_session()
        try:
            url = self._region.get_endpoint(self._service)
            if not url and hasattr(session.auth, "get_access"):
                url = self._region.get_endpoint_from_catalog(self._service)
            elif not url and self._service == "baremetal":
                # A login without Keystone, such as Bifrost's http_basic, names Ironic itself.
                url = session.auth.get_endpoint(session)
        except keystone_errors.EndpointNotFound:
            url = None
        except keystone_errors.ClientException as error:
            raise self._translated(error) from None
        if not url:
            where = f" in the region {self._region.region_name}" if self._region.region_name else ""
            raise InputError(f"the cloud's catalog has no {self._service} endpoint{where}")
        return str(url).rstrip("/").removesuffix("/v2.0")

    def rights(self) -> Rights | None:
        session = self._region.get_session()
        if not hasattr(session.auth, "get_access"):
            return None
        try:
            access = session.auth.get_access(session)
        except keystone_errors.ClientException as error:
            raise self._translated(error) from None
        return Rights(frozenset(access.role_names), access.project_id)

    def auth_request(
        self, method: str, url: str, headers: object, body: object, filters: object
    ) -> tuple[str, object, object]:
        return urllib.parse.urljoin(self.base_url() + "/", url.lstrip("/")), headers, body

    def request(
        self, url: str, method: str, headers: dict[str, str], body: str | None, **_: object
    ) -> tuple[_Response, bytes]:
        try:
            response = self._region.get_session().request(
                url, method, headers=headers, data=body, raise_exc=False
            )
        except keystone_errors.ClientException as error:
            _LOG.debug("%s %s: %s", method, url, type(error).__name__)
            raise self._translated(error) from None
        _LOG.debug("%s %s %s: %d", method, url, body or "", response.status_code)
        return _Response(response), response.content

    def _translated(self, error: Exception) -> CloudError:
        status = getattr(error, "http_status", None)
        if status == 401:
            return CloudError("Keystone refused the cloud's credentials; check them", status)
        down = keystone_errors.ConnectionError, keystone_errors.DiscoveryFailure
        passing = status in PASSING_STATUSES or (
            isinstance(error, down) and not isinstance(error, keystone_errors.SSLError)
        )
        # What follows the URL is the connection library's long account of its retries.
        cause = str(error).partition(": HTTP")[0]
        kind = CloudUnavailable if passing else CloudError
        return kind(f"the {self._service} service cannot be reached: {cause}", status)
