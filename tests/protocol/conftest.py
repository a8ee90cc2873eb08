import pytest
from support.scripted_redfish import scripted_bmc


@pytest.fixture
def scripted(tmp_path):
    with scripted_bmc(tmp_path) as server:
        yield server
