"""The model-based tests' own logic: building, judging, shrinking and printing."""

import copy
import subprocess

import pytest

from mac_update_tempest.tests.api.model import (
    builder,
    commands,
    forms,
    ironic_moves,
    moves,
    search,
    spec,
    stage,
)
from mac_update_tempest.tests.api.model.compare import Reading
from mac_update_tempest.tests.api.model.state import Model
from mac_update_tempest.tests.api.model.steps import Create, Update
from mac_update_tempest.tests.api.neutron import Answer

FEATURES = (
    "binding-host bulk-ports fip-port-details floating-ips manager member own-project qos "
    "quota_details port-mac-address-regenerate rbac-policies reader revision-if-match "
    "security-group security-groups-remote-address-group service spellings trunk"
)
BASIC = {"name", "admin_state_up", "device_id", "device_owner", "fixed_ips", spec.MAC}
BASIC |= {"binding:host_id", "binding:profile", "binding:vnic_type"}


def make_stage(features, attributes, ipv6):
    ipv4 = iter(["192.0.2.128/26", "192.0.2.192/26"])
    blocks = (f"2001:db8:{number}::/64" for number in range(ipv6))
    return stage.Stage(stage.subnets(ipv4, blocks), set(features.split()), attributes)


FULL = make_stage(FEATURES, {*BASIC, *forms.LEGAL, "tags", spec.PORT_SECURITY}, 3)
BARE = make_stage("", BASIC, 0)


def sequence(seed, on=FULL, module=moves, rounds=1):
    return builder.build_sequence(on, seed, rounds, module.opening, module.MOVES, module.LATER)


def plans(steps, on=FULL):
    model = Model(on)
    for step in steps:
        yield step.plan(model)
        search.rehearse(model, step)


@pytest.mark.parametrize("module", [moves, ironic_moves])
@pytest.mark.parametrize("on", [FULL, BARE])
def test_a_seed_gives_one_sequence_on_any_cloud(module, on):
    for seed in range(15):
        steps = sequence(seed, on, module, rounds=2)
        assert (
            steps
            == sequence(seed, on, module, rounds=2)
            != sequence(seed + 1, on, module, rounds=2)
        )


def test_a_cloud_is_sent_no_attribute_that_it_lacks():
    for seed in range(10):
        for plan in plans(sequence(seed, BARE), BARE):
            assert set((plan.call.body or {}).get("port", {})) <= {
                *BASIC,
                "network_id",
                "project_id",
            }


def test_only_a_cloud_that_creates_ports_in_bulk_is_asked_to():
    def bulk_requests(on):
        return sum("ports" in (plan.call.body or {}) for plan in plans(sequence(1, on), on))

    assert (bulk_requests(FULL), bulk_requests(BARE)) == (3, 0)


def test_the_gate_sends_every_legal_form_beside_a_mac():
    updates = [
        plan for plan in plans(sequence(1)) if plan.call.method == "PUT" and not plan.refusals
    ]
    requests = [plan.call.body.get("port", {}) for plan in updates]
    sent = {repr(item) for request in requests if spec.MAC in request for item in request.items()}
    wanted = [(key, form) for key, legal in forms.LEGAL.items() for form in legal]
    wanted += [("binding:vnic_type", kind) for kind in forms.VNIC_TYPES]
    assert set(map(repr, wanted)) <= sent


@pytest.mark.parametrize("module", [moves, ironic_moves])
def test_the_commands_are_a_script_that_sets_each_name_before_its_use(module):
    lines = [plan.command for plan in plans(sequence(1, module=module, rounds=2))]
    others = {"$host": "host=a", "$public": "public=b", "$node": ironic_moves.node_commands("flat")}
    stubs = "set -eu; openstack() { echo id; }; curl() { :; }\n"
    script = stubs + commands.script(FULL, others, lines)
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


class OnePortCloud:
    """It stores what it is sent, and then lets `bug` alter the port."""

    stage = BARE

    def __init__(self, bug):
        self.bug, self.ports = bug, {}

    def send(self, call):
        request = call.body["port"]
        name = call.makes[0] if call.makes else call.path.removeprefix("ports/")
        blank = {"id": name, "name": "", "device_id": "", "device_owner": ""}
        port = self.ports[name] = {**self.ports.get(name, blank), **request}
        self.bug(port, request)
        return Answer(200, port)

    def read(self):
        return Reading(copy.deepcopy(self.ports))

    def read_stage(self):
        return {}

    def clear(self):
        self.ports = {}


def forget_name(port, request):
    if spec.MAC in request and "network_id" not in request and port["device_id"]:
        port["name"] = "forgotten"


NEW = {"network_id": stage.AWAY, "project_id": "$project", "fixed_ips": []}
SEQUENCE = [
    Create({"$port1": {**NEW, spec.MAC: "02:00:00:00:00:01", "name": "first"}}),
    Create({"$port2": {**NEW, spec.MAC: "02:00:00:00:00:02"}}),
    Update("$port1", {"device_id": "server", "name": "second"}),
    Update("$port2", {spec.MAC: "02:00:00:00:00:03"}),
    Update("$port1", {spec.MAC: "02:00:00:00:00:04", "device_owner": "compute:a"}),
    Update("$port2", {"name": "never sent"}),
]


def run(steps, bug=forget_name):
    return search.run(OnePortCloud(bug), steps, lambda deviation: False)


def test_a_right_cloud_passes_and_a_wrong_one_stops_at_its_step():
    assert run(SEQUENCE, lambda port, request: None).complaints == []
    failed = run(SEQUENCE)
    assert failed.steps == SEQUENCE[:5]
    assert "$port1 has name = 'forgotten', not 'second'" in failed.complaints


def test_an_accepted_duplicate_is_a_failure():
    failed = run([*SEQUENCE[:2], Update("$port1", {spec.MAC: "02:00:00:00:00:02"})])
    assert failed.complaints == ["expected 409 MacAddressInUse, but it was accepted"]


@pytest.mark.parametrize(("second", "in_set_up"), [(SEQUENCE[1], True), (SEQUENCE[4], False)])
def test_a_refusal_counts_as_set_up_only_in_a_sequence_without_updates(second, in_set_up):
    class Refusing(OnePortCloud):
        def send(self, call):
            return Answer(500, None) if self.ports else super().send(call)

    steps = [SEQUENCE[0], second]
    failed = search.run(Refusing(lambda port, request: None), steps, lambda deviation: False)
    assert (bool(failed.complaints), failed.failed_in_set_up) == (True, in_set_up)


def test_shrinking_keeps_only_what_the_failure_needs():
    assert search.shrink(run(SEQUENCE), run, 60).steps == [
        Create({"$port1": {**NEW, spec.MAC: "02:00:00:00:00:01"}}),
        Update("$port1", {"device_id": "server"}),
        Update("$port1", {spec.MAC: "02:00:00:00:00:04"}),
    ]


def test_the_steps_that_concern_other_ports_go_first():
    replayed = []
    search.shrink(run(SEQUENCE), lambda steps: replayed.append(steps) or run(steps), 60)
    assert replayed[:2] == [[SEQUENCE[0], SEQUENCE[4]], [SEQUENCE[0], SEQUENCE[2], SEQUENCE[4]]]


def test_without_time_nothing_is_shrunk():
    failed = run(SEQUENCE)
    assert search.shrink(failed, run, 0) is failed
