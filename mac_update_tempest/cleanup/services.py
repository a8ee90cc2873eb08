"""Requests to the four services that the tests create things in."""

import contextlib
import urllib.parse
from collections.abc import Iterator
from typing import Any

from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1 import identity
from openstack import connection
from openstack import exceptions as sdk_errors

from hil.errors import CloudError, InputError

Json = dict[str, Any]

# The first that list a user's key pairs, and that filter nodes by project.
MICROVERSIONS = {"compute": "2.10", "baremetal": "1.65"}
NAMES = {"identity": "Keystone", "network": "Neutron", "compute": "Nova", "baremetal": "Ironic"}


class Service:
    """One service of the cloud. A path follows the service's version, as in "ports/ID"."""

    def __init__(self, region: Any, service_type: str) -> None:
        self._cloud = connection.Connection(config=region)
        self._type = service_type
        self._login: identity.Token | None = None  # in place of the cloud's own

    def exists(self) -> bool:
        with self._translating("look for it in the catalog"):
            try:
                return bool(self._endpoint())
            except keystone_errors.EndpointNotFound:
                return False

    def use_system_scope(self) -> None:
        """From now on ask as the same user, with whatever roles it has on the whole system."""
        keystone, token = self._cloud.config.get_auth_args()["auth_url"], self._cloud.auth_token
        self._login = identity.Token(keystone, str(token), system_scope="all")

    def call(self, method: str, path: str, body: Json | None = None) -> Json | None:
        """Send a request and return its answer, or None if there is no such thing."""
        with self._translating(f"{method} {path.partition('?')[0]}"):
            response = getattr(self._cloud, self._type).request(
                path,
                method,
                json=body,
                auth=self._login,
                microversion=MICROVERSIONS.get(self._type),
            )
            if response.status_code == 404:
                return None
            sdk_errors.raise_from_response(response)
            return dict(response.json()) if response.content else {}

    def listed(self, path: str, optional: bool = False, **filters: object) -> Iterator[Json]:
        """Every page. An `optional` collection is empty if its extension is off."""
        key = path.removesuffix("/detail").split("/")[-1].removeprefix("os-").replace("-", "_")
        query = urllib.parse.urlencode(filters, doseq=True)
        while page := self.call("GET", f"{path}?{query}"):
            if page.get("truncated"):
                raise CloudError(f"{NAMES[self._type]} cuts its list of {key} short")
            yield from page[key]
            if not (page[key] and (link := _next_page(page, key))):
                return
            # Behind a proxy the link may name a host that we cannot reach.
            query, optional = urllib.parse.urlsplit(link).query, False
        if not optional:
            raise CloudError(f"{NAMES[self._type]} gave no list of {key}")

    def _endpoint(self) -> str | None:
        config = self._cloud.config
        return config.get_endpoint(self._type) or config.get_endpoint_from_catalog(self._type)

    def _tls_fails(self) -> bool:
        """Whether TLS to the service fails. Version discovery only calls it unavailable."""
        try:
            self._cloud.session.get(str(self._endpoint()), authenticated=False, raise_exc=False)
        except keystone_errors.ClientException as error:
            return isinstance(error, keystone_errors.SSLError)
        return False

    @contextlib.contextmanager
    def _translating(self, request: str) -> Iterator[None]:
        name = NAMES[self._type]
        try:
            yield
        except sdk_errors.HttpException as error:
            words = f"{name} would not {request}: {error.status_code} {error.details}"
            raise CloudError(words, error.status_code) from None
        except keystone_errors.Unauthorized:
            raise InputError("Keystone refused the cloud's credentials; check them") from None
        except keystone_errors.Forbidden:
            raise InputError("Keystone gives these credentials no such token") from None
        except (sdk_errors.SDKException, keystone_errors.ClientException, ValueError) as error:
            cause = str(error).partition(": HTTP")[0]
            if isinstance(error, keystone_errors.DiscoveryFailure) and self._tls_fails():
                cause = "TLS fails. If its authority is private, give cacert in clouds.yaml"
            raise CloudError(f"{name} cannot be asked to {request}: {cause}") from None


class Services:
    """The cloud's services. `nova` and `ironic` are None on a cloud without them."""

    def __init__(self, region: Any, ironic_region: Any) -> None:
        self.keystone, self.neutron = Service(region, "identity"), Service(region, "network")
        nova, ironic = Service(region, "compute"), Service(ironic_region, "baremetal")
        self.nova = nova if nova.exists() else None
        self.ironic = _seeing_all_nodes(ironic) if ironic.exists() else None


def _seeing_all_nodes(ironic: Service) -> Service:
    """Ironic, with a token that sees every node.

    By default Ironic hides the tests' nodes from the token of a project that does not own them.
    """
    if not _sees_all_nodes(ironic):
        ironic.use_system_scope()
        with contextlib.suppress(InputError):  # The user has no role on the system.
            if _sees_all_nodes(ironic):
                return ironic
        raise InputError(
            "Ironic hides other projects' nodes from these credentials; "
            "name a system-scoped administrator with --os-ironic-cloud"
        )
    return ironic


def _sees_all_nodes(ironic: Service) -> bool:
    # A plain list would only come out shorter, with no error.
    try:
        ironic.call("GET", "nodes?project=another")
    except CloudError as error:
        if error.status == 403:
            return False
        raise
    return True


def _next_page(page: Json, key: str) -> str | None:
    """The link to a list's next page, which each service keeps in a place of its own."""
    links = {link["rel"]: link["href"] for link in page.get(f"{key}_links", [])}
    return page.get("next") or page.get("links", {}).get("next") or links.get("next")
