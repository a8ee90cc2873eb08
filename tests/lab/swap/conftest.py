import pytest
from support.server import Server


@pytest.fixture(scope="module")
def first_nic_returns(lab, tmp_path_factory):
    """Within a module, each test starts from the NIC that the last one left, to save swaps."""
    found = Server(lab, tmp_path_factory.mktemp("first-nic"))
    first_mac = found.mac
    yield
    if found.mac != first_mac:
        entry = found.entry()
        entry["nics"][0]["spare_mac"] = str(first_mac)
        restored = found.run("swap", *found.arguments(entry))
        assert restored.returncode == 0, restored.stdout


@pytest.fixture
def server(lab, tmp_path, first_nic_returns):
    """The shared lab's first server."""
    found = Server(lab, tmp_path)
    yield found
    if found.look()["node"]["maintenance"]:
        found.run("recover")
