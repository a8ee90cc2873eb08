"""Types for the part of Tempest's base class that the tests use, since Tempest ships none.

Without them mypy would accept any attribute of a test class, misspelt or not.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from tempest import clients, test

Json = dict[str, Any]
# `addCleanup` or `addClassResourceCleanup`.
OnCleanup = Callable[..., object]

if TYPE_CHECKING:
    import testtools

    class BaseTestCase(testtools.TestCase):
        credentials: ClassVar[Sequence[str | list[str]]]
        os_admin: ClassVar[clients.Manager]
        os_primary: ClassVar[clients.Manager]

        @classmethod
        def skip_checks(cls) -> None: ...
        @classmethod
        def setup_credentials(cls) -> None: ...
        @classmethod
        def setup_clients(cls) -> None: ...
        @classmethod
        def resource_setup(cls) -> None: ...
        @classmethod
        def set_network_resources(cls) -> None: ...
        @classmethod
        def addClassResourceCleanup(cls, fn: OnCleanup, *args: Any, **kwargs: Any) -> None: ...
        @classmethod
        def get_client_manager(cls, *args: Any, **kwargs: Any) -> clients.Manager: ...
        @classmethod
        def _get_credentials_provider(cls) -> Any: ...

    class Mixin(BaseTestCase):
        """A mixin goes before a Tempest class, so it may use all that such a class has."""

else:
    BaseTestCase, Mixin = test.BaseTestCase, object
