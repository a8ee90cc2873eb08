"""JUnit XML, in which a dashboard is green only if the verdict is a pass."""

from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from hil.record import Outcome, SwapRecord, Verdict
from mac_update_tempest.report import account, servers, swap_summary
from mac_update_tempest.report.model import TESTS_PACKAGE, Report, Result, Status
from mac_update_tempest.report.servers import Server

CHILD = {
    Status.FAIL: "failure",
    Status.INCOMPLETE: "error",
    Status.WAIVED: "skipped",
    Status.DEVIATION: "skipped",
    Status.NOT_SHOWN: "skipped",
}


def render(report: Report) -> bytes:
    root = Element("testsuites")
    name = f"mac-update {report.profile or 'swap'}"
    began = report.tested[0] if report.tested else report.created
    tests = SubElement(root, "testsuite", name=name, timestamp=began.removesuffix("Z"))
    tests.append(_properties(report))
    if report.profile:
        tests.extend(_certification_cases(report))
        said = [*report.caveats, *(line for swap in report.swaps for line in account.lines(swap))]
    else:
        tests.extend(_swap_cases(report))
        said = [line.plain for line in swap_summary.lines(report)]
        said += [f"  Warning: {warning}" for warning in servers.warnings(report.swaps)]
    if said:
        SubElement(tests, "system-out").text = "\n".join(said)
    totals = {"tests": "", "failures": "/failure", "errors": "/error", "skipped": "/skipped"}
    for total, child in totals.items():
        tests.set(total, str(len(tests.findall("testcase" + child))))
    tests.set("time", f"{sum(float(case.get('time', 0)) for case in tests):.3f}")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _properties(report: Report) -> Element:
    facts = {"verdict": report.verdict.value, **report.cloud, "versions": None}
    facts = {**report.cloud.get("versions", {}), **facts}
    for swap in report.swaps:
        if swap.outage:
            facts[f"{swap.node}.outage_seconds"] = f"{swap.outage.seconds:.3f}"
    properties = Element("properties")
    for key, value in facts.items():
        if value not in (None, []):
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            SubElement(properties, "property", name=key, value=text)
    return properties


def _swap_cases(report: Report) -> Iterator[Element]:
    for server in report.servers:
        yield _procedure(server)
        if server.swap:
            yield from _checks(server.swap)
    if not report.servers:
        yield from _gaps(report, "swap")


def _procedure(server: Server) -> Element:
    """The server's run as a whole, which has its time. A check takes none of its own."""
    case, swap = Element("testcase", classname=server.name, name="procedure"), server.swap
    if not swap or swap.verdict is not Verdict.PASS:
        tag = "failure" if swap and swap.verdict is Verdict.FAIL else "error"
        said = [f"{server.name} {server.standing}", *server.problems, server.next_step]
        message = " ".join(filter(None, said))
        SubElement(case, tag, type=server.state.value, message=message).text = message
    if swap and swap.steps:
        case.set("time", f"{max(swap.steps[-1].end - swap.steps[0].start, 0):.3f}")
        steps = (f"{step.end - step.start:.3f} s {step.name} {step.note}" for step in swap.steps)
        SubElement(case, "system-out").text = "\n".join(step.rstrip() for step in steps)
    return case


def _checks(swap: SwapRecord) -> Iterator[Element]:
    for check in account.checks_reached(swap):
        case = Element("testcase", classname=swap.node, name=check.name)
        message = account.explain(check)
        if check.outcome is Outcome.FAIL:
            SubElement(case, "failure", type="fail", message=message).text = message
        elif check.outcome is Outcome.NOT_RUN and not check.skipped:
            SubElement(case, "error", type="incomplete", message=message).text = message
        elif check.outcome is not Outcome.PASS and check.deviation not in swap.worked_around:
            SubElement(case, "skipped", message=message)
        else:
            SubElement(case, "system-out").text = account.finding(swap, check)
        yield case


def _certification_cases(report: Report) -> Iterator[Element]:
    yield from map(_case, report.results)
    for swap in report.swaps:
        for check, reason in swap.inapplicable.items():
            case = Element("testcase", classname=swap.node, name=check)
            SubElement(case, "skipped", message=f"It does not apply: {reason}")
            yield case
    yield from _gaps(report, "certification")


def _gaps(report: Report, owner: str) -> Iterator[Element]:
    for number, gap in enumerate(report.gaps, 1):
        case = Element("testcase", classname=owner, name=f"gap {number}")
        SubElement(case, "error", type="incomplete", message=gap)
        yield case


def _case(result: Result) -> Element:
    if ": " in result.name:
        owner, _, name = result.name.rpartition(": ")
    else:
        owner, _, name = (TESTS_PACKAGE + result.name).rpartition(".")
    case = Element("testcase", classname=owner, name=name)
    if timed := [one.seconds for one in result.attempts if one.seconds is not None]:
        case.set("time", f"{sum(timed):.3f}")
    failures = [one for one in result.attempts if one.status in (Status.FAIL, Status.INCOMPLETE)]
    if tag := CHILD.get(result.status):
        message = result.message
        if waiver := result.waiver:
            message = f"Waived by {waiver.owner} until {waiver.expires}: {waiver.reason}"
        child = SubElement(case, tag, message=message)
        if tag != "skipped":
            child.set("type", result.status.value)
            child.text = (failures[-1].traceback if failures else "") or message
    if result.rerun:
        for failure in failures:  # Surefire's element, which dashboards show as a flaky test
            flaky = SubElement(case, "flakyFailure", type="fail", message=failure.message)
            SubElement(flaky, "stackTrace").text = failure.traceback
    lines = [f"id: {result.id}", f"proves: {', '.join(result.proves)}"]
    lines += [f"nudge {nudge.id}: {nudge.seen}" for nudge in result.nudges]
    SubElement(case, "system-out").text = "\n".join(lines)
    return case
