"""Services hand each other values, and are held to what they say they need and give."""

from dataclasses import replace

import pytest

from hil.errors import HilError
from hil.lab.definition import Service
from hil.lab.options import LabOptions
from hil.lab.plan import make_plan
from hil.lab.site import Site
from hil.lab.supervisor import Supervisor
from hil.lab.values import TEMPEST, Value

NETWORK = Value("a network")
GIVER = Service("giver", finish=(lambda _: {NETWORK: "net-1"},), gives=(NETWORK,))
TAKER = Service(
    "taker", prepare=(lambda site: {TEMPEST: {"network": {"id": site[NETWORK]}}},), needs=(NETWORK,)
)


def boot(folder, *services):
    plan = replace(make_plan(LabOptions()), services={each.name: each for each in services})
    site = Site(folder, LabOptions(), plan, {}, None, print)
    Supervisor(site, {}).boot()
    return site


def test_a_service_waits_for_the_value_that_it_needs(tmp_path):
    answers = iter([False, False, True])
    site = boot(tmp_path, TAKER, replace(GIVER, ready=lambda _: next(answers)))
    assert site.for_tempest == [{"network": {"id": "net-1"}}]


@pytest.mark.parametrize(
    ("services", "message"),
    [
        ([TAKER], "taker needs a network, which no service of this lab gives"),
        ([GIVER, replace(TAKER, needs=(), after=("giver",))], "does not say that it needs"),
        ([replace(GIVER, gives=())], "giver gives a network, and does not say"),
        ([replace(GIVER, finish=())], "giver has started, and has not given a network"),
        ([GIVER, replace(GIVER, name="other", after=("giver",))], "a network was given twice"),
    ],
)
def test_a_service_that_breaks_its_word_stops_the_lab(services, message, tmp_path):
    with pytest.raises(HilError, match=message):
        boot(tmp_path, *services)


def test_a_step_cannot_change_the_lab(tmp_path):
    with pytest.raises(AttributeError):
        boot(tmp_path, Service("meddler", prepare=(lambda site: setattr(site, "note", 1),)))
