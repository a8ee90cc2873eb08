import pytest
from support.guest_box import open_box


@pytest.fixture
def box():
    with open_box() as opened:
        yield opened


@pytest.fixture(params=["debian", "busybox"])
def shell(request, box):
    return box.busybox() if request.param == "busybox" else box
