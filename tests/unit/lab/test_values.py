"""Services hand each other values, and are held to what they say they need and give."""

from dataclasses import replace

import pytest

from hil.errors import HilError
from hil.lab.context import TEMPEST, Context, Value
from hil.lab.definition import Service
from hil.lab.options import LabOptions
from hil.lab.plan import make_plan
from hil.lab.supervisor import Supervisor

NETWORK = Value("a network")
GIVER = Service("giver", finish=(lambda _: {NETWORK: "net-1"},), gives=(NETWORK,))
TAKER = Service(
    "taker",
    prepare=(lambda context: {TEMPEST: {"network": {"id": context[NETWORK]}}},),
    needs=(NETWORK,),
)


def boot(folder, *services):
    plan = replace(make_plan(LabOptions()), services={each.name: each for each in services})
    context = Context(folder, LabOptions(), {}, {}, None, print)
    Supervisor(plan, context, {}).boot()
    return context


def test_a_service_waits_for_the_value_that_it_needs(tmp_path):
    answers = iter([False, False, True])
    context = boot(tmp_path, TAKER, replace(GIVER, ready=lambda _: next(answers)))
    assert context.for_tempest == [{"network": {"id": "net-1"}}]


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
        boot(tmp_path, Service("meddler", prepare=(lambda context: setattr(context, "note", 1),)))
