"""JUnit XML, in which a dashboard is green only if the verdict is a pass."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from mac_update_tempest.report import account
from mac_update_tempest.report.model import TESTS_PACKAGE, Report, Result, Status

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
    tests = SubElement(root, "testsuite", name=name, timestamp=report.created.removesuffix("Z"))
    facts = {"verdict": report.verdict.value, **report.cloud, "versions": None}
    facts = {**report.cloud.get("versions", {}), **facts}
    properties = SubElement(tests, "properties")
    for key, value in facts.items():
        if value not in (None, []):
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            SubElement(properties, "property", name=key, value=text)
    tests.extend(_case(result, report) for result in report.results)
    for swap in report.swaps:
        for check, reason in swap.inapplicable.items():
            case = SubElement(tests, "testcase", classname=swap.node, name=check)
            SubElement(case, "skipped", message=f"It does not apply: {reason}")
    for number, gap in enumerate(report.gaps, 1):
        case = SubElement(tests, "testcase", classname="certification", name=f"gap {number}")
        SubElement(case, "error", type="incomplete", message=gap)
    said = [*report.caveats, *(line for swap in report.swaps for line in account.lines(swap))]
    if said:
        SubElement(tests, "system-out").text = "\n".join(said)
    totals = {"tests": "", "failures": "/failure", "errors": "/error", "skipped": "/skipped"}
    for total, child in totals.items():
        tests.set(total, str(len(tests.findall("testcase" + child))))
    tests.set("time", f"{sum(map(_seconds, report.results)):.3f}")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _case(result: Result, report: Report) -> Element:
    if report.profile and ": " not in result.name:
        owner, _, name = (TESTS_PACKAGE + result.name).rpartition(".")
    else:
        owner, _, name = result.name.rpartition(": ")
    case = Element("testcase", classname=owner, name=name, time=f"{_seconds(result):.3f}")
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


def _seconds(result: Result) -> float:
    return sum(attempt.seconds or 0 for attempt in result.attempts)
