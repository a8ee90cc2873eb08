"""The accounts that the tests use: stamp the dynamic ones, and note all in the run's ledger."""

import functools
import logging
from pathlib import Path
from typing import Any

from tempest import config
from tempest.lib.common import dynamic_creds
from tempest.lib.common.utils import data_utils

from mac_update_tempest.cleanup import ledger

CONF = config.CONF
LOG = logging.getLogger(__name__)


def new_name(kind: str) -> str:
    """A name with this run's stamp, by which `mac-update cleanup` knows what the run made."""
    return str(data_utils.rand_name(f"{ledger.STAMP}-{kind}", prefix=CONF.resource_name_prefix))


def added_roles() -> list[str]:
    """The roles that Tempest gives every account, in lower case, which policy ignores."""
    added = CONF.auth.tempest_roles if CONF.auth.use_dynamic_credentials else None
    return [role.lower() for role in added or ()]


def is_dynamic(provider: object) -> bool:
    return isinstance(provider, dynamic_creds.DynamicCredentialProvider)


@functools.cache
def stamp_accounts_of(provider: Any) -> None:
    """Have the provider put this run's stamp on the projects and users that it makes.

    Tempest has no hook for this, and a project's name has no room for the stamp.
    """
    _ledger()  # It must exist before anything that carries the stamp.
    if is_dynamic(provider):
        stamp = data_utils.rand_name(f"{ledger.STAMP}-account", prefix=None)
        projects, users = provider.tenants_admin_client, provider.users_admin_client
        projects.create_project = functools.partial(projects.create_project, tags=[stamp])
        users.create_user = functools.partial(users.create_user, description=stamp)


def note(credentials: Any) -> None:
    if book := _ledger():
        book.note_account(credentials.project_id, credentials.user_id)


@functools.cache
def _ledger() -> ledger.Ledger | None:
    # Imported on use, since listing the tests must stay quick.
    from hil.swap.run_folder import default_state_dir

    try:
        return ledger.Ledger(Path(CONF.mac_update_hil.state_dir or default_state_dir()))
    except OSError as error:
        LOG.warning("No ledger, so 'mac-update cleanup' will need --ended for this run: %s", error)
        return None
